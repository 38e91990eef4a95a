"""The interface that every index has."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.rows import Doubles, Floats, Rows, are_in

Mask = NDArray[np.bool_]
"""A flag for each entity."""

NO_ROWS = np.empty(0, np.int32)
UNMASKED = np.empty(0, np.bool_)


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
    distinct, added = {id(mask): mask for mask in allowed}, (0, int(outside.sum()))
    masks = {
        key: np.pad(np.ones(len(rows), np.bool_) if it is None else it[rows], added) for key, it in distinct.items()
    }
    table = np.concatenate([rivals.embeddings, targets.embeddings[outside]])
    return index(table).places(vectors, positions, hidden, [masks[id(mask)] for mask in allowed])
