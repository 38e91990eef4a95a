"""What attributes say of a fact: a director is born before the film, and an author's books are of one age.

Training picks a few comparisons for each relation. Each gives one number for a fact, and that number's bin
has log-odds for the fact being true. A relation's log-odds are fitted together, so they add up.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.system.compiled import kernel

BINS = 10
SAMPLED_OTHERS = 12


class Compared(IntEnum):
    DIFFERENCE = 0
    """An attribute of the head, less one of the tail."""
    HEADS = 1
    """The head's `distance` to the tail's other heads."""
    TAILS = 2
    """The tail's `distance` to the head's other tails."""


class Comparisons(NamedTuple):
    first: Rows
    """(relations + 1,): where each relation's comparisons start. Empty on a graph without attributes."""
    compared: Rows
    """(comparisons,) of `Compared`."""
    columns: Rows
    """(comparisons, 2): the attribute of the head and that of the tail. A distance has its one attribute twice."""
    edges: Floats
    """(comparisons, BINS - 1). A number's bin is the count of edges that it exceeds."""
    log_odds: Floats
    """(comparisons, BINS)"""


def no_comparisons() -> Comparisons:
    rows, floats = np.empty((0, 2), np.int32), np.empty((0, BINS), np.float32)
    return Comparisons(rows.flatten(), rows.flatten(), rows, floats[:, 1:].copy(), floats)


@kernel(inline="always")
def distance(
    quantile: float, quantiles: Floats, column: int, others: Rows, start: int, end: int, left_out: int
) -> float:
    """From a quantile to the nearest among `others[start:end]`; NaN if there is nothing to compare.

    It is multiplied by their number, since among many, one is near by chance. A long list is sampled evenly.
    """
    least, count = np.inf, 0
    for position in range(start, end, max(1, (end - start + SAMPLED_OTHERS - 1) // SAMPLED_OTHERS)):
        apart = abs(quantile - quantiles[others[position], column])
        if others[position] != left_out and not np.isnan(apart):
            least, count = min(least, apart), count + 1
    return least * count if count else np.nan
