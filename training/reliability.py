"""How well probabilities hold on held-out facts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.adjacency import answers, build_adjacency
from mckgc.model.graph.rows import Doubles, Rows, are_in
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.questions import Question, Selection
from mckgc.training.data.triple_sets import NO_FACTS, without
from mckgc.training.examples import Example, all_kinds, answered, in_batches
from mckgc.training.processes import ALONE, Processes
from mckgc.training.summary import Calibration, CalibrationBin, Threshold

BINS = 10
THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
MOST_QUERIES, MOST_CONDITIONAL = 4_000, 12_000


def calibration_error(
    predicted: Doubles, right: NDArray[np.bool_], weights: Doubles | None = None
) -> tuple[float, list[CalibrationBin]]:
    """Expected calibration error over bins of equal width."""
    weights = np.ones(len(predicted)) if weights is None else weights
    number = np.minimum((predicted * BINS).astype(np.int64), BINS - 1)
    error, bins = 0.0, []
    for own in (number == each for each in np.unique(number)):
        expected, observed = (float(np.average(each[own], weights=weights[own])) for each in (predicted, right))
        bins.append(CalibrationBin(predicted=expected, observed=observed, count=own.sum()))
        error += abs(expected - observed) * weights[own].sum() / weights.sum()
    return error, bins


def _measure(
    ranker: Ranker,
    examples: Sequence[Example],
    also_true: Rows,
    stands_for: float,
    rerank: bool,
    wanted: Selection,
    processes: Processes = ALONE,
) -> Calibration | None:
    skipped = build_adjacency(also_true, len(ranker.embeddings))

    def judged(batch: tuple[list[Question], Sequence[Example]]) -> list[tuple[NDArray[np.generic], ...]]:
        found: list[tuple[NDArray[np.generic], ...]] = []
        for (question, true, weight), top in zip(batch[1], ranker.top(batch[0], [wanted] * len(batch[0])), strict=True):
            kept = np.flatnonzero(~are_in(top.rows, answers(skipped, question.subject.row, question.relation)))
            right = are_in(top.rows[kept], true)
            found.append((top.probabilities[kept], right, weight * np.where(right, stands_for, 1), kept == 0))
        return found

    parts = [each for found in processes.map(judged, in_batches(examples, rerank)) for each in found]
    predicted, right, weights, first = map(np.concatenate, zip(*parts, strict=True))
    if not first.any():
        return None
    answers_in_all = stands_for * sum(each.weight * len(each.answers) for each in examples)
    thresholds = []
    for least in THRESHOLDS:
        if count := int((above := predicted >= least).sum()):
            found = weights[above & right].sum()
            precision, recall = found / weights[above].sum(), found / answers_in_all
            thresholds.append(Threshold(probability=least, precision=precision, recall=recall, count=count))
    at_1, _ = calibration_error(predicted[first], right[first], weights[first])
    at_10, bins = calibration_error(predicted, right, weights)
    return Calibration(error_at_1=at_1, error_at_10=at_10, bins=bins, thresholds=thresholds)


def measure_calibration(
    ranker: Ranker, held_out: Rows, also_true: Rows, rerank: bool, processes: Processes = ALONE
) -> Calibration | None:
    """Over all questions, counting as false whatever is neither held out nor `also_true`.

    The probabilities may have been fitted on `also_true`, so those facts are skipped, and `held_out` stands for them.
    """
    others = without(without(also_true, held_out), ranker.model.triples)
    examples = all_kinds(ranker, held_out, MOST_QUERIES, np.random.default_rng(0))
    return _measure(ranker, examples, others, 1 + len(others) / len(held_out), rerank, Selection(10), processes)


def measure_conditional_calibration(ranker: Ranker, held_out: Rows) -> Calibration | None:
    """With `assume_missing`, over the queries that do have a held-out answer."""
    return _measure(
        ranker, answered(ranker, held_out, MOST_CONDITIONAL), NO_FACTS, 1, True, Selection(10, assume_missing=True)
    )
