"""The interface that every index has."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.rows import Floats, Rows

NO_ROWS = np.empty(0, np.int32)


class Search(NamedTuple):
    depth: int
    hidden: Rows = NO_ROWS
    """Rows to leave out."""
    weights: Floats | None = None
    """A positive factor for each entity's score, which turns inner products into cosines."""
    allowed: NDArray[np.bool_] | None = None
    """A mask over the entities."""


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


class ExactIndex(Index, Protocol):
    def places(self, vectors: Floats, targets: Rows, hidden: Sequence[Rows]) -> NDArray[np.float64]:
        """How many rows, neither hidden nor the target, outscore each target. A tie counts as half."""
        ...
