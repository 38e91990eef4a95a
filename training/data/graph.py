"""A knowledge graph as it was read: ids in tables, and facts as row numbers into them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.graph.aliases import aliases_of

if TYPE_CHECKING:
    import pandas as pd

type Triples = NDArray[np.int32]
"""(n, 3): the rows of a head, a relation and a tail."""


@dataclass(frozen=True)
class Graph:
    """Both tables are sorted by id and cover every file, so row numbers do not depend on file order."""

    entities: pl.DataFrame
    """id, label (or null), types, text (or null), images (absolute paths inside the graph's folder), attributes."""
    relations: pl.DataFrame
    """id, label (or null)."""
    train: Triples
    """Each split is sorted and holds a fact once, but splits may overlap. A single file is all train."""
    valid: Triples
    test: Triples
    has_splits: bool
    vectors: dict[ModalityName, Modality] = field(default_factory=dict)
    """Features that came with the graph, by entity row."""
    duplicates: int = 0
    """How many rows repeated an earlier row of the same split."""
    notes: tuple[str, ...] = ()
    """What the files held that was left out, in sentences."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The training settings that its `graph.toml` asks for."""

    def ids_of(self, triple: Triples) -> tuple[str, str, str]:
        head, relation, tail = triple.tolist()
        return self.entities["id"][head], self.relations["id"][relation], self.entities["id"][tail]


def translate(triples: Triples, graph: Graph, entities: pl.DataFrame, relations: pl.DataFrame) -> Triples:
    """`graph`'s triples as rows of other tables, with -1 for an id that they lack. A merged id is its survivor."""

    def rows(own: pl.DataFrame, other: pl.DataFrame) -> Triples:
        ids = pl.col("id").replace({alias: other["id"][row] for alias, row in aliases_of(other).items()})
        joined = own.select(ids).join(other.select("id").with_row_index(), on="id", how="left", maintain_order="left")
        return joined["index"].cast(pl.Int32).fill_null(-1).to_numpy()

    entity, relation = rows(graph.entities, entities), rows(graph.relations, relations)
    return np.stack([entity[triples[:, 0]], relation[triples[:, 1]], entity[triples[:, 2]]], 1)


type GraphSource = str | Path | pl.DataFrame | pd.DataFrame | Iterable[tuple[str, str, str]] | Graph
