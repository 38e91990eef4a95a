"""Arrays of row numbers, which stand for ids everywhere inside the model."""

import numpy as np
from numpy.typing import NDArray

from mckgc.model.system.scratch import pieces, scratch

Rows = NDArray[np.int32]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]


def both_directions(triples: Rows) -> Rows:
    """(2n, 3) of entity, directed relation, answer: every tail query, then every head query."""
    queries = scratch((2, len(triples), 3), np.int32)
    queries[0], queries[1] = triples, triples[:, ::-1]
    queries[:, :, 1] *= 2
    queries[1, :, 1] += 1
    return queries.reshape(-1, 3)


def degrees(triples: Rows, entities: int) -> Rows:
    counts = np.zeros(entities, np.int32)
    for piece in pieces(len(triples)):
        np.add.at(counts, triples[piece, ::2].ravel(), np.int32(1))
    return counts


def are_in(rows: Rows, sorted_rows: Rows) -> NDArray[np.bool_]:
    """As `np.isin`, in a time that does not grow with `sorted_rows`."""
    return sorted_rows.searchsorted(rows, "right") > sorted_rows.searchsorted(rows)


def unit_rows(vectors: Floats, shortest: float = 1e-12) -> Floats:
    """Each row divided by its length, or by `shortest` if that is more."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), shortest), np.float32)
