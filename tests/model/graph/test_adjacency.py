import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model.graph.adjacency import answers, build_adjacency
from mckgc.model.graph.sorting import sorted_by

TRIPLES = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 2), st.integers(0, 6)), unique=True)


@given(TRIPLES)
def test_an_entity_has_the_answers_of_its_facts_in_both_directions(triples):
    edges = build_adjacency(np.array(triples, np.int32).reshape(-1, 3), 8)
    for entity, relation in np.ndindex(8, 3):
        assert list(answers(edges, entity, 2 * relation)) == sorted(t for *q, t in triples if q == [entity, relation])
        assert list(answers(edges, entity, 2 * relation + 1)) == sorted(
            h for h, *q in triples if q == [relation, entity]
        )


@given(TRIPLES)
def test_sorting_by_columns_is_stable(triples):
    table = np.array(triples, np.int32).reshape(-1, 3) - 1
    assert sorted_by(table, (2, 1)).tolist() == np.lexsort((table[:, 1], table[:, 2])).tolist()
