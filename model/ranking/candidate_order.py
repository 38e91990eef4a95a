"""The one order of a query's candidates, which `k` and the filters only delete rows from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.rows import Floats, Rows, are_in
from mckgc.model.scoring.calibration import log_odds, probabilities

Doubles = NDArray[np.float64]

# Between the shortlist's last candidate and the first of the rest.
STEP = 0.01


class Scored(NamedTuple):
    rows: Rows
    scores: Doubles
    probabilities: Doubles
    known: NDArray[np.bool_]

    def best(self, count: int) -> "Scored":
        order = np.lexsort((self.rows, -self.scores))[:count]
        return Scored(self.rows[order], self.scores[order], self.probabilities[order], self.known[order])


@dataclass(slots=True)
class CandidateOrder:
    vector: Floats
    known: Rows
    """The answers that the graph has, sorted."""
    shortlist: Rows
    """The first unknown candidates, in order: the re-ranked shortlist, or else the embedding's best few."""
    shortlist_scores: Floats
    """By whichever of the two ordered them."""
    floor: float
    """An embedding score that no unknown candidate off the shortlist exceeds."""
    reranked: bool
    """Whether known facts come first and scores are log-odds; otherwise they are embedding scores."""
    calibration: Doubles
    normaliser: float
    context: Doubles

    def _odds(self, scores: Floats) -> Doubles:
        return log_odds(self.calibration, scores, self.normaliser, self.context)

    def first(self, count: int) -> Scored:
        scores = self.shortlist_scores[:count]
        odds = self._odds(scores)
        shown = odds if self.reranked else scores.astype(np.float64)
        return Scored(self.shortlist[:count], shown, probabilities(odds), np.zeros(len(scores), np.bool_))

    def score(self, rows: Rows, embedding_scores: Floats) -> Scored:
        known = are_in(rows, self.known)
        scores = embedding_scores.astype(np.float64)
        if self.reranked:
            listed_odds = self._odds(self.shortlist_scores) if len(self.shortlist) else np.zeros(1)
            # An approximate index can miss a row above the floor, which then goes just behind the shortlist.
            gap = scores - self.floor
            odds = listed_odds[-1] + np.minimum(gap, 0) - STEP / (1 + np.maximum(gap, 0))
            listed = np.flatnonzero(are_in(rows, np.sort(self.shortlist)))
            by_row = np.argsort(self.shortlist)
            odds[listed] = listed_odds[by_row[self.shortlist[by_row].searchsorted(rows[listed])]]
            scores = np.where(known, max(listed_odds[0], 0) + 1 + np.logaddexp(0, scores), odds)
        else:
            odds = self._odds(embedding_scores)
        return Scored(rows, scores, np.where(known, 1.0, probabilities(odds)), known)
