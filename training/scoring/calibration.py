"""Fitting probabilities to held-out facts, and measuring how well they hold on others."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mckgc.model.graph.rows import Floats, Rows, are_in
from mckgc.model.ranking.candidate_order import CandidateOrder, Doubles
from mckgc.model.ranking.pipeline import Question, Ranker, Selection
from mckgc.model.ranking.relations import RelationRanker, embedding_mix
from mckgc.model.scoring.calibration import MAX_LOG_SLOPE, TOP, share_terms, uncalibrated
from mckgc.training.evaluation import distinct_queries
from mckgc.training.scoring.reranker import Groups
from mckgc.training.summary import Calibration, CalibrationBin

# Pulls the weights toward their start, which matters only when held-out facts are few.
PRIOR_STRENGTH = 1.0
MOST_PAIRS = 2_000
MOST_PAIR_ROWS = 2_000_000
BINS = 10


class Example(NamedTuple):
    """A query's best scores, whether each is a held-out answer, and its description."""

    scores: Floats
    right: NDArray[np.bool_]
    normaliser: float
    context: Doubles


def _minimise(start: Doubles, loss: Callable[[Tensor], Tensor], examples: int) -> Doubles:
    weights = torch.tensor(start, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        total = (loss(weights) + PRIOR_STRENGTH * (weights - torch.from_numpy(start)).square().sum()) / examples
        total.backward()
        return total

    optimizer.step(closure)
    return weights.detach().numpy()


def fit_calibration(examples: Iterable[Example]) -> Doubles:
    kept = [each for each in examples if len(each.scores)]
    if not kept:
        return uncalibrated()
    terms = torch.from_numpy(np.concatenate([share_terms(each.scores, each.normaliser) for each in kept]))
    right = torch.from_numpy(np.concatenate([each.right for each in kept])).double()
    contexts = torch.from_numpy(np.stack([each.context for each in kept]))
    query = torch.from_numpy(np.repeat(np.arange(len(kept)), [len(each.scores) for each in kept]))

    def loss(weights: Tensor) -> Tensor:
        offset, slopes = (contexts @ weights.T).split([1, 2], 1)
        odds = offset[query, 0] + (slopes.clamp_max(MAX_LOG_SLOPE).exp()[query] * terms).sum(1)
        return functional.binary_cross_entropy_with_logits(odds, right, reduction="sum")

    return _minimise(uncalibrated(), loss, len(kept))


def _example(order: CandidateOrder, answers: Rows) -> Example:
    right = are_in(order.shortlist[:TOP], answers)
    return Example(order.shortlist_scores[:TOP], right, order.normaliser, order.context)


def calibrate_embedding(ranker: Ranker, held_out: Rows) -> Doubles:
    return fit_calibration(
        _example(order, own)
        for questions, answers in distinct_queries(ranker, held_out, False)
        for order, own in zip(ranker.orders(questions), answers, strict=True)
    )


def calibrate_reranked(ranker: Ranker, groups: Groups, scores: Floats) -> Doubles:
    """`scores` must come from networks that were not fitted on their groups."""
    examples = []
    for row, relation, own, length, right in zip(
        groups.subjects.tolist(), groups.relations.tolist(), scores, groups.lengths, groups.right, strict=True
    ):
        question = Question(ranker.subject(row), relation, True)
        order = np.argsort(-own[:length], kind="stable")
        top = order[: 2 * TOP]
        examples.append(Example(own[top], right[top], *ranker.describe(question, own[order])))
    return fit_calibration(examples)


def calibrate_relations(ranker: Ranker, held_out: Rows) -> tuple[Doubles, Doubles, Doubles]:
    """The calibrations of relation prediction, without and with re-ranking, and the mix that re-ranks."""
    relations, count = RelationRanker(ranker), len(ranker.model.relations)
    learned = np.bincount(ranker.model.triples[:, 1], minlength=count) > 0
    pairs: dict[tuple[int, int], list[int]] = {}
    for head, relation, tail in held_out.tolist():
        if learned[relation]:
            pairs.setdefault((head, tail), []).append(relation)
    if not pairs:
        return uncalibrated(), uncalibrated(), embedding_mix()
    sample = list(pairs)[:: len(pairs) // max(1, min(MOST_PAIRS, MOST_PAIR_ROWS // int(learned.sum()))) + 1]
    asked = [relations.features(ranker.subject(head), ranker.subject(tail)) for head, tail in sample]
    answers = [np.array(sorted(pairs[pair]), np.int32) for pair in sample]
    features = torch.from_numpy(np.stack([values for values, _ in asked])).double()
    right, hidden = torch.zeros(2, len(sample), count, dtype=torch.float64)
    for position, ((_, known), own) in enumerate(zip(asked, answers, strict=True)):
        right[position, own.tolist()], hidden[position, known.tolist()] = 1, -1e4
    mix = _minimise(embedding_mix(), lambda w: -((features @ w + hidden).log_softmax(1) * right).sum(), len(sample))
    plain, reranked = (
        fit_calibration(_example(relations.order(*each, chosen), own) for each, own in zip(asked, answers, strict=True))
        for chosen in (None, mix)
    )
    return plain, reranked, mix


def calibration_error(predicted: Doubles, right: NDArray[np.bool_]) -> tuple[float, list[CalibrationBin]]:
    """Expected calibration error over bins of equal width."""
    number = np.minimum((predicted * BINS).astype(np.int64), BINS - 1)
    bins = [
        CalibrationBin(predicted=predicted[own].mean(), observed=right[own].mean(), count=own.sum())
        for own in (number == each for each in np.unique(number))
    ]
    return sum(abs(each.predicted - each.observed) * each.count for each in bins) / len(predicted), bins


def measure_calibration(ranker: Ranker, held_out: Rows) -> Calibration | None:
    predicted, right = [], []
    for questions, answers in distinct_queries(ranker, held_out, True):
        for scored, own in zip(ranker.top(questions, [Selection(10)] * len(questions)), answers, strict=True):
            if len(scored.rows):
                predicted.append(scored.probabilities)
                right.append(are_in(scored.rows, own))
    if not predicted:
        return None
    at_1, _ = calibration_error(np.array([each[0] for each in predicted]), np.array([each[0] for each in right]))
    at_10, bins = calibration_error(np.concatenate(predicted), np.concatenate(right))
    return Calibration(error_at_1=at_1, error_at_10=at_10, bins=bins)
