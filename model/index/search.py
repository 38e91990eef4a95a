"""The interface that every index has."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.rows import Doubles, Floats, Rows, are_in
from mckgc.model.index.quantization import best, inner_products

Mask = NDArray[np.bool_]
"""A flag for each entity."""

NO_ROWS = np.empty(0, np.int32)
UNMASKED = np.empty(0, np.bool_)
# A filter that keeps at most one entity in this many is narrow.
NARROW = 32


class Search(NamedTuple):
    depth: int
    hidden: Rows = NO_ROWS
    """Rows to leave out."""
    weights: Floats | None = None
    """A positive factor for each entity's score, which turns inner products into cosines."""
    allowed: Mask | None = None


class Hits(NamedTuple):
    """Best first, with float32 scores. Of equal scores the lower row comes first."""

    rows: Rows
    scores: Floats


class Index(Protocol):
    kind: str
    recall: float
    """At 10, against the exact ranking."""

    def search(self, vectors: Floats, searches: Sequence[Search]) -> list[Hits]:
        """One result for each query vector; shorter than its depth only when fewer rows qualify."""
        ...

    def places(self, vectors: Floats, targets: Rows, hidden: Sequence[Rows], allowed: Sequence[Mask | None]) -> Doubles:
        """How many allowed rows, neither hidden nor the target, outscore each target. A tie counts as half."""
        ...


def best_among(table: Floats, rows: Rows, vector: Floats, depth: int) -> Hits:
    """`rows` are sorted."""
    scores = inner_products(table, rows, vector)
    return Hits(rows[order := best(scores, depth)], scores[order])


def narrow_search(table: Floats, vector: Floats, search: Search) -> Hits | None:
    """Scores the few rows that a narrow filter allows, which is quicker than any scan. None for another search."""
    if search.allowed is None or np.count_nonzero(search.allowed) > len(table) // NARROW:
        return None
    allowed = search.allowed.copy()
    allowed[search.hidden] = False
    return best_among(table, np.flatnonzero(allowed).astype(np.int32), vector, search.depth)


class Embedded(NamedTuple):
    rows: NDArray[np.integer]
    embeddings: Floats


def places_among(
    index: Callable[[Floats], Index],
    rivals: Embedded,
    vectors: Floats,
    targets: Embedded,
    hidden: Sequence[Rows],
    allowed: Sequence[Mask | None],
) -> Doubles:
    """`Index.places` among only some entities, which are sorted. A target need not be one of them."""
    rows = rivals.rows.astype(np.int32)
    outside = ~are_in(wanted := targets.rows.astype(np.int32), rows)
    positions = np.where(outside, len(rows) + outside.cumsum() - 1, rows.searchsorted(wanted)).astype(np.int32)
    hidden = [rows.searchsorted(own[are_in(own, rows)]).astype(np.int32) for own in hidden]
    # The targets from outside are appended to the table, where they are nobody's rivals.
    masks, added = {id(mask): mask for mask in allowed}, int(outside.sum())
    for key, mask in masks.items():
        if added or mask is not None:
            masks[key] = np.pad(np.ones(len(rows), np.bool_) if mask is None else mask[rows], (0, added))
    table = np.concatenate([rivals.embeddings, targets.embeddings[outside]])
    return index(table).places(vectors, positions, hidden, [masks[id(mask)] for mask in allowed])
