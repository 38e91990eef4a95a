"""The one order of a query's candidates, which `k` and the filters only delete rows from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.rows import Doubles, Floats, Rows, are_in
from mckgc.model.scoring.calibration import log_odds

# Between the shortlist's last candidate and the first of the rest.
STEP = 0.01
# Taken off the score of a candidate of the wrong kind, which puts it behind every other.
SUNK = 1000.0


class Scored(NamedTuple):
    rows: Rows
    scores: Doubles
    probabilities: Doubles
    known: NDArray[np.bool_]

    def take(self, chosen: NDArray[np.integer | np.bool_]) -> "Scored":
        return Scored(self.rows[chosen], self.scores[chosen], self.probabilities[chosen], self.known[chosen])

    def at_least(self, probability: float) -> "Scored":
        return self.take(self.probabilities >= probability) if probability else self

    def best(self, count: int) -> "Scored":
        return self.take(np.lexsort((self.rows, -self.scores))[:count])


class Calibrated(NamedTuple):
    """A query's calibration, which turns its scores into log-odds, given that it lacks an answer."""

    weights: Doubles
    normaliser: float
    context: Doubles

    def __call__(self, scores: Floats) -> Doubles:
        return log_odds(self.weights, scores, self.normaliser, self.context)


@dataclass(slots=True)
class CandidateOrder:
    known: Rows
    """The answers that the graph has, sorted."""
    shortlist: Rows
    """The first unknown candidates, in order: the re-ranked shortlist, or else the embedding's best few."""
    shortlist_scores: Floats
    """By whichever of the two ordered them."""
    floor: float
    """An embedding score that no unknown candidate of the right kind exceeds, off the shortlist."""
    reranked: bool
    """Whether known facts come first and scores are log-odds; otherwise they are embedding scores."""
    calibrated: Calibrated

    def places(self, rows: Rows) -> NDArray[np.intp]:
        """Each row's position on the shortlist, or -1."""
        by_row = np.argsort(self.shortlist)
        listed = are_in(rows, self.shortlist[by_row])
        places = np.full(len(rows), -1)
        places[listed] = by_row[self.shortlist[by_row].searchsorted(rows[listed])]
        return places

    def score(self, rows: Rows, embedding_scores: Floats, fits: NDArray[np.bool_]) -> tuple[Doubles, Doubles]:
        """The rows' scores, and their log-odds given that the query lacks an answer. `fits` marks the right kind."""
        known = are_in(rows, self.known)
        scores, sunk = embedding_scores.astype(np.float64), SUNK * ~(fits | known)
        if not self.reranked:
            return scores - sunk, self.calibrated(embedding_scores) - sunk
        listed, places = (
            self.calibrated(self.shortlist_scores) if len(self.shortlist) else np.zeros(1),
            self.places(rows),
        )
        # An approximate index can miss a row above the floor, which then goes just behind the shortlist.
        gap = scores - self.floor
        odds = np.where(places < 0, listed[-1] + np.minimum(gap, 0) - STEP / (1 + np.maximum(gap, 0)), listed[places])
        return np.where(known, max(listed[0], 0) + 1 + np.logaddexp(0, scores), odds - sunk), odds - sunk
