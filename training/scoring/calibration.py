"""Fitting the probabilities of a query's candidates, given that it lacks an answer."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mckgc.model.graph.adjacency import answers
from mckgc.model.graph.rows import Doubles, Floats, Rows, are_in
from mckgc.model.ranking.candidate_order import CandidateOrder
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.relations import RelationRanker, embedding_mix
from mckgc.model.scoring.calibration import MAX_LOG_SLOPE, TOP, RelationCalibrations, share_terms, uncalibrated
from mckgc.training.examples import Example, in_batches
from mckgc.training.scoring.reranker import Groups

# Pulls the weights toward their start, which matters only when held-out facts are few.
PRIOR_STRENGTH = 1.0
MOST_PAIRS = 2_000
MOST_PAIR_ROWS = 2_000_000


class Labelled(NamedTuple):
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


def fit_calibration(examples: Iterable[Labelled]) -> Doubles:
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


def _labelled(order: CandidateOrder, true: Rows) -> Labelled:
    right = are_in(order.shortlist[:TOP], true)
    return Labelled(order.shortlist_scores[:TOP], right, *order.calibrated[1:])


def calibrate_embedding(ranker: Ranker, examples: Sequence[Example]) -> Doubles:
    return fit_calibration(
        _labelled(ranked.order, example.answers)
        for questions, batch in in_batches(examples, False)
        for ranked, example in zip(ranker.rank(questions), batch, strict=True)
    )


def calibrate_reranked(ranker: Ranker, examples: Sequence[Example], groups: Groups, scores: Floats) -> Doubles:
    """`scores` must come from networks that were not fitted on their groups."""
    labelled = []
    for (question, _, _), own, fits, right in zip(examples, scores, groups.fits, groups.right, strict=True):
        order = np.flatnonzero(fits)[np.argsort(-own[fits], kind="stable")]
        known = len(answers(question.subject.arrays.edges, question.subject.own_row, question.relation))
        top = order[: 2 * TOP]
        labelled.append(Labelled(own[top], right[top], *ranker.describe(question, known, own[order])))
    return fit_calibration(labelled)


def calibrate_relations(ranker: Ranker, held_out: Rows) -> RelationCalibrations:
    """The calibrations of relation prediction, without and with re-ranking, and the mix that re-ranks."""
    relations, count = RelationRanker(ranker), len(ranker.model.relations)
    learned = np.bincount(ranker.model.triples[:, 1], minlength=count) > 0
    pairs: dict[tuple[int, int], list[int]] = {}
    for head, relation, tail in held_out.tolist():
        if learned[relation]:
            pairs.setdefault((head, tail), []).append(relation)
    if not pairs:
        return ranker.model.relation_calibrations
    sample = list(pairs)[:: len(pairs) // max(1, min(MOST_PAIRS, MOST_PAIR_ROWS // int(learned.sum()))) + 1]
    asked = [relations.features(ranker.subject(head), ranker.subject(tail)) for head, tail in sample]
    true = [np.array(sorted(pairs[pair]), np.int32) for pair in sample]
    features = torch.from_numpy(np.stack([values for values, _ in asked])).double()
    right, hidden = torch.zeros(2, len(sample), count, dtype=torch.float64)
    for position, ((_, known), own) in enumerate(zip(asked, true, strict=True)):
        right[position, own.tolist()], hidden[position, known.tolist()] = 1, -1e4
    mix = _minimise(embedding_mix(), lambda w: -((features @ w + hidden).log_softmax(1) * right).sum(), len(sample))
    plain, reranked = (
        fit_calibration(_labelled(relations.order(*each, chosen), own) for each, own in zip(asked, true, strict=True))
        for chosen in (None, mix)
    )
    return RelationCalibrations(plain, reranked, mix)
