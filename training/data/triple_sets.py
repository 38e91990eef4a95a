"""Set operations on (head, relation, tail) rows."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.graph.rows import Rows

NO_FACTS = np.empty((0, 3), np.int32)
SLOTS = ["head", "relation", "tail"]


def as_frame(triples: Rows) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(SLOTS, triples.T, strict=True)))


def among(triples: Rows, others: Rows) -> NDArray[np.bool_]:
    found = np.zeros(len(triples), np.bool_)
    found[as_frame(triples).with_row_index().join(as_frame(others), on=SLOTS, how="semi")["index"].to_numpy()] = True
    return found


def without(triples: Rows, others: Rows) -> Rows:
    return triples[~among(triples, others)]


def union(*parts: Rows) -> Rows:
    """Sorted, and each fact once."""
    return np.ascontiguousarray(as_frame(np.concatenate(parts)).unique().sort(SLOTS).to_numpy(writable=True))
