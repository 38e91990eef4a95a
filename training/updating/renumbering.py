"""Merging and deleting entities, as a map from old rows to new ones."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.evidence.arrays import UnitCodes
from mckgc.model.evidence.links import Link
from mckgc.model.graph.rows import Rows, degrees
from mckgc.training.data.graph import Graph
from mckgc.training.data.triple_sets import NO_FACTS, union
from mckgc.training.mining.kernel_ridge import no_ridge
from mckgc.training.mining.links import word_evidence


class Renumbering:
    def __init__(self, entities: pl.DataFrame, survivors: Mapping[str, str], kept: pl.Series | None = None) -> None:
        """`survivors` has the id that each merged id goes into. Only the ids in `kept` remain, if it is given."""
        self._entities = entities
        members = entities.select(id=pl.col("id").replace(survivors), moved=pl.col("id").is_in(list(survivors)))
        members = members.with_row_index("old")
        if kept is not None:
            members = members.filter(pl.col("id").is_in(kept.implode()))
        members = members.sort("moved", "old")
        survivor_rows = members.unique("id", keep="first").sort("old")
        self._ids, self.survivor_rows = survivor_rows["id"], survivor_rows["old"].to_numpy()
        """For each new row, the old row of its survivor."""
        members = members.join(survivor_rows.select("id").with_row_index("new"), "id", maintain_order="left")
        self._members = members["old"].to_numpy()
        self.rows: Rows = np.full(len(entities), -1, np.int32)
        """For each old row its new one, or -1."""
        self.rows[self._members] = members["new"].to_numpy()
        self.deleted = len(entities) - len(members)
        self.merged = len(members) - len(survivor_rows)
        self.changes_nothing = self._ids.equals(entities["id"])

    def ends(self, facts: Rows) -> Rows:
        """The same facts by new rows, with -1 for a deleted end."""
        return np.stack([self.rows[facts[:, 0]], facts[:, 1], self.rows[facts[:, 2]]], 1)

    def facts(self, facts: Rows) -> Rows:
        """Without those of deleted entities, and those between two entities that are now one."""
        new = self.ends(facts)
        return union(new[(new >= 0).all(1) & ((new[:, 0] != new[:, 2]) | (facts[:, 0] == facts[:, 2]))])

    def table(self) -> pl.DataFrame:
        """A survivor keeps what it has, fills its blanks from the others, and gets the items of all their lists."""
        if not self.merged:
            return self._entities[self.survivor_rows].with_columns(self._ids)
        members = self._entities[self._members].with_columns(id=self.rows[self._members])
        columns = (_joined(pl.col(name), kind) for name, kind in members.schema.items() if name != "id")
        return members.group_by("id").agg(columns).sort("id").with_columns(self._ids).select(self._entities.columns)

    def modalities(self, modalities: Mapping[ModalityName, Modality]) -> dict[ModalityName, Modality]:
        """A merged entity takes the vector of the first of its parts that has one."""
        taken = {}
        for name, modality in modalities.items():
            # The text vector of an entity without a text is only that of its label.
            described = self._entities.get_column(name, default=None)
            rank = modality.present.astype(np.int8) * (
                1 if described is None else 1 + described.is_not_null().to_numpy()
            )
            members = self._members[np.argsort(-rank[self._members], kind="stable")]
            sources = members[np.unique(self.rows[members], return_index=True)[1]]
            taken[name] = replace(modality, vectors=modality.vectors[sources], present=modality.present[sources])
        return taken

    def sums[FloatT: np.floating](self, values: NDArray[FloatT]) -> NDArray[FloatT]:
        """For each new row, the sum of its old rows' values."""
        others = np.setdiff1d(self._members, self.survivor_rows)
        totals: NDArray[FloatT] = values[self.survivor_rows]
        np.add.at(totals, self.rows[others], values[others])
        return totals


def _joined(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if not isinstance(kind, pl.List):
        return column.first(ignore_nulls=True)
    items = column.explode(empty_as_null=False).drop_nulls()
    if not isinstance(kind.inner, pl.Struct):
        return items.unique(maintain_order=True)
    # A record's first field names it, and two values under one name would contradict each other.
    return items.filter(items.struct[0].is_first_distinct()).sort()


def merged_graph(graph: Graph, survivors: Mapping[str, str]) -> Graph:
    if not survivors or (renumbering := Renumbering(graph.entities, survivors)).changes_nothing:
        return graph
    train, valid, test = map(renumbering.facts, (graph.train, graph.valid, graph.test))
    vectors = renumbering.modalities(graph.vectors)
    return replace(graph, entities=renumbering.table(), train=train, valid=valid, test=test, vectors=vectors)


def renumbered_model(model: TrainedModel, renumbering: Renumbering, use_words: bool) -> TrainedModel:
    """Nothing of a deleted entity is left in it. It has no decisions and no kernel ridge, which an update restores."""
    if renumbering.changes_nothing:
        return model
    entities, relations, mined = renumbering.table(), len(model.relations), model.mined
    count, survivor_rows = len(model.entities), renumbering.survivor_rows
    # Each part of a merged entity counts by its facts.
    weights = degrees(model.triples, count).astype(np.float32) + np.float32(1e-3)
    shares = weights / renumbering.sums(weights)[renumbering.rows]
    structure = renumbering.sums(model.structure * shares[:, None]).astype(np.float16)
    side = word_evidence(entities, relations, use_words)
    similar = mined.links[
        (mined.links[:, 1] >= relations + Link.SIMILAR_TEXT) & np.isin(mined.links[:, 0], survivor_rows)
    ]
    return replace(
        model,
        entities=entities,
        triples=renumbering.facts(model.triples),
        removed=NO_FACTS,
        confirmed=NO_FACTS,
        distinct=NO_FACTS[:, :2],
        modalities=renumbering.modalities(model.modalities),
        structure=structure,
        squared_gradients=np.append(renumbering.sums(model.squared_gradients[:count]), model.squared_gradients[count:]),
        mined=replace(
            mined,
            links=np.concatenate([side.links, renumbering.facts(similar)]),
            lexicon=side.lexicon,
            words=side.words,
            propagated=UnitCodes(*(array[survivor_rows] for array in mined.propagated)),
            kernel_ridge=no_ridge(len(entities)),
        ),
    )
