"""The tables and facts of a graph after an update."""

import polars as pl

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.encoders.attribute_values import merge_attributes
from mckgc.model.errors import DataError
from mckgc.model.graph.rows import Rows
from mckgc.training.data.graph import Graph, GraphSource, translate
from mckgc.training.data.triple_sets import NO_FACTS, among, union, without
from mckgc.training.log import Log
from mckgc.training.reading import read_graph


def _all_facts(graph: Graph) -> Rows:
    return union(graph.train, graph.valid, graph.test)


def merge_table(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """New ids go last, so that old rows keep their numbers. What `new` leaves blank is kept."""
    if "types" in new.columns:
        new = new.with_columns(pl.when(pl.col("types").list.len() > 0).then("types"))
    if "attributes" in new.columns:
        before = new.select("id").join(old, "id", "left", maintain_order="left")["attributes"]
        new = new.with_columns(merge_attributes(before, new["attributes"]))
    merged = pl.concat([old.update(new, on="id"), new.join(old, on="id", how="anti", maintain_order="left")])
    return merged.with_columns(pl.col("types").fill_null([])) if "types" in new.columns else merged


def changed_facts(
    model: TrainedModel,
    graph: Graph,
    entities: pl.DataFrame,
    relations: pl.DataFrame,
    remove: GraphSource | None,
    log: Log,
) -> tuple[Rows, Rows]:
    """The facts given, and the facts to take out, as rows of the grown tables."""
    given = translate(_all_facts(graph), graph, entities, relations)
    if remove is None:
        return given, NO_FACTS
    unwanted = read_graph(remove)
    removed = translate(_all_facts(unwanted), unwanted, entities, relations)
    if len(strangers := _all_facts(unwanted)[(removed < 0).any(1)]):
        raise DataError(
            f"{len(strangers):,} facts to remove name an unknown id, such as {unwanted.ids_of(strangers[0])}"
        )
    if among(removed, given).any():
        raise DataError(f"{among(removed, given).sum():,} facts are both added and removed")
    if absent := len(without(removed, model.triples)):
        log.note(f"{absent:,} facts to remove were not in the graph; they too will never be predicted.")
    return given, removed
