import numpy as np
import polars as pl

from mckgc.model.graph.adjacency import build_adjacency
from mckgc.model.graph.namesakes import MOST_NAMESAKES, Namesakes
from mckgc.model.graph.vocabulary import Names


def qualifiers(entities, links):
    table = pl.DataFrame(
        [(f"Q{row}", *each) for row, each in enumerate(entities)], ["id", "label", "types"], orient="row"
    )
    triples = np.array([(head, 0, tail) for head, tail in links], np.int32)
    degree = np.bincount(triples[:, ::2].ravel(), minlength=len(table)).astype(np.int32)
    namesakes = Namesakes(Names(table, "entity", KeyError), build_adjacency(triples, len(table)), degree)
    return [namesakes.qualifier(row) for row in range(len(table))]


def test_namesakes_are_told_apart_by_type_then_by_a_neighbour_then_by_id():
    cities = [("Valencia", ["city"])] * 3
    others = [("Valencia", ["club"]), ("Spain", ["country"]), ("Venezuela", ["country"]), ("Earth", ["planet"])]
    found = qualifiers(cities + others, [(0, 4), (1, 5), (0, 6), (1, 6), (2, 6)])
    assert found == ["Spain", "Venezuela", "Q2", "club", None, None, None]


def test_a_label_that_very_many_share_is_qualified_by_ids():
    count = MOST_NAMESAKES + 1
    assert qualifiers([("Untitled", [f"type{n}"]) for n in range(count)], [(0, 1)]) == [f"Q{n}" for n in range(count)]
