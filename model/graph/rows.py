"""Arrays of row numbers, which stand for ids everywhere inside the model."""

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int32]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]


def both_directions(triples: Rows) -> Rows:
    """(2n, 3) of entity, directed relation, answer: every tail query, then every head query."""
    head, relation, tail = triples.T
    forward, backward = (head, 2 * relation, tail), (tail, 2 * relation + 1, head)
    return np.concatenate([np.stack(forward, 1), np.stack(backward, 1)]).astype(np.int32)


def degrees(triples: Rows, entities: int) -> Rows:
    return np.bincount(triples[:, ::2].ravel(), minlength=entities).astype(np.int32)


def are_in(rows: Rows, sorted_rows: Rows) -> NDArray[np.bool_]:
    """As `np.isin`, in a time that does not grow with `sorted_rows`."""
    return sorted_rows.searchsorted(rows, "right") > sorted_rows.searchsorted(rows)
