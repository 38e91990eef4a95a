"""What the ranking pipeline is asked, in row numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.evidence.arrays import EntityArrays
from mckgc.model.graph.rows import Doubles, Floats, Rows, are_in
from mckgc.model.index.search import NO_ROWS
from mckgc.model.network.mckgc import Inputs


class Subject(NamedTuple):
    """The entity that a query is about."""

    row: int
    """Its row in the graph; -1 for a new entity."""
    arrays: EntityArrays
    own_row: int
    """Its row in `arrays`."""
    embedding: Floats
    inputs: Inputs | None = None
    """What the network takes, for a new entity. Those of the graph are looked up by row."""
    gaps: Doubles | None = None
    """What `Truth.new_gaps` gives, for a new entity."""


class Question(NamedTuple):
    subject: Subject
    relation: int
    """Directed: 2r asks for tails, 2r + 1 for heads."""
    rerank: bool


class Selection(NamedTuple):
    """Which rows of a query's order are wanted, and with which kind of probability."""

    k: int
    with_known: bool = False
    only: Rows | None = None
    without: Rows = NO_ROWS
    """Sorted."""
    allowed: NDArray[np.bool_] | None = None
    assume_missing: bool = False
    min_probability: float = 0

    def keep(self, rows: Rows) -> Rows:
        rows = rows if self.allowed is None else rows[self.allowed[rows]]
        return rows[~are_in(rows, self.without)] if len(self.without) else rows
