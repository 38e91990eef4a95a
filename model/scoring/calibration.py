"""From a query's scores to the log-odds that each candidate is an answer, given that the query lacks one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.rows import Floats
from mckgc.model.system.compiled import kernel

CONTEXT = 10
TERMS = 3
MAX_LOG_SLOPE = 3.0
# How many of a query's best unknown candidates set the scale of the embedding's probabilities.
TOP = 10


class RelationCalibrations(NamedTuple):
    """A calibration is (TERMS, CONTEXT): it turns a query's context into the coefficients of `log_odds`."""

    relation_embedding: NDArray[np.float64]
    relation_reranked: NDArray[np.float64]
    relation_mix: NDArray[np.float64]
    """The weight of each feature in a relation's re-ranked score."""


def uncalibrated() -> NDArray[np.float64]:
    """Half of a candidate's softmax share, roughly: where fitting starts, and stays without held-out facts."""
    weights = np.zeros((TERMS, CONTEXT))
    weights[:, 0] = -0.7, 0.0, -1.0
    return weights


@kernel()
def describe_query(top: Floats, known: int, degree: int, statistics: Floats) -> tuple[float, NDArray[np.float64]]:
    """The log-sum-exp of a query's best scores, given best first, and the context of its calibration."""
    mass = weighted = 0.0
    for score in top:
        gap = float(score - top[0])
        mass, weighted = mass + np.exp(gap), weighted + gap * np.exp(gap)
    normaliser = top[0] + np.log(mass)
    context = np.empty(CONTEXT)
    context[0], context[1], context[2] = 1.0, normaliser / 5, np.log(mass) - weighted / mass
    context[3], context[4], context[5] = np.log1p(known), known == 0, np.log1p(degree) / 2
    context[6], context[7], context[8] = statistics[1], statistics[2], statistics[3] / 2
    context[9] = -np.log1p(np.exp(-max(normaliser, -30.0)))
    return normaliser, context


@kernel()
def share_terms(scores: Floats, normaliser: float) -> NDArray[np.float64]:
    """(n, 2): log(share) and -log(1 - share) of each score's softmax share. Both rise with the score."""
    terms = np.empty((len(scores), 2))
    for position in range(len(scores)):
        log_share = min(scores[position] - normaliser, 0.0)
        terms[position, 0], terms[position, 1] = log_share, -np.log(1.001 - np.exp(log_share))
    return terms


@kernel()
def log_odds(
    weights: NDArray[np.float64], scores: Floats, normaliser: float, context: NDArray[np.float64]
) -> NDArray[np.float64]:
    """A beta calibration: an offset, plus the share's terms at slopes that are always positive."""
    offset = first = second = 0.0
    for column in range(CONTEXT):
        offset += weights[0, column] * context[column]
        first += weights[1, column] * context[column]
        second += weights[2, column] * context[column]
    first, second = np.exp(min(first, MAX_LOG_SLOPE)), np.exp(min(second, MAX_LOG_SLOPE))
    odds, terms = np.empty(len(scores)), share_terms(scores, normaliser)
    for position in range(len(scores)):
        odds[position] = offset + first * terms[position, 0] + second * terms[position, 1]
    return odds


@kernel()
def falling(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The nearest sequence that never rises, by pooling adjacent violators."""
    means, starts, pools = values.copy(), np.empty(len(values) + 1, np.int64), 0
    for position in range(len(values)):
        mean, start = values[position], position
        while pools and means[starts[pools - 1]] < mean:
            pools -= 1
            earlier = starts[pools]
            mean += (means[earlier] - mean) * (start - earlier) / (position + 1 - earlier)
            start = earlier
        means[start : position + 1], starts[pools] = mean, start
        pools += 1
    return means


def probabilities(odds: NDArray[np.float64]) -> NDArray[np.float64]:
    chances: NDArray[np.float64] = 1 / (1 + np.exp(-np.maximum(odds, -700)))
    return chances
