"""Fitting the re-ranker on held-out facts, against a model that never saw them."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mckgc.model.evidence.features.gather import COLUMNS
from mckgc.model.graph.adjacency import answers, build_adjacency
from mckgc.model.graph.rows import Doubles, Floats, Rows, are_in
from mckgc.model.index.search import NO_ROWS
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.scoring.reranker import Reranker
from mckgc.model.system.hardware import fast_dtype
from mckgc.model.system.scratch import pieces, scratch
from mckgc.training.data.inverse_relations import missing_twins
from mckgc.training.data.splits import emphasis
from mckgc.training.examples import Example, in_batches
from mckgc.training.standardising import safe_spread
from mckgc.training.threads import in_threads

FEATURES = len(COLUMNS)
NETWORKS = 4
HIDDEN = (64, 16)
EPOCHS = 15
MOST_STEPS = 6000
# Queries with several answers each teach more. Their mean number, up to this, multiplies the steps, and its square
# divides the weight decay.
MOST_ANSWERS = 3
BATCH = 64
# A step sees this many of each shortlist's candidates, drawn by scores that are renewed this many times in all.
SAMPLED, RENEWALS = 20, 6
RATE = 6e-3
WEIGHT_DECAY = 0.1
RELATION_DECAY = 0.7
# A relation's own linear weights have few examples, so they move at this share of the pace.
RELATION_PACE = 0.25
RANK_WEIGHT = 12.0
RANK_MARGIN = 1.0
FEWEST_GROUPS = 100
PADDING = -1e4
# A missing twin that is not held out is mostly true all the same. It counts as a rival at this much less log-odds.
TWIN_DISCOUNT = 2.0
# The queries of the relations that the user wants predicted make up this share of the loss.
TARGET_SHARE = 0.25


class Groups(NamedTuple):
    """One shortlist for each example, padded to one length."""

    relations: Rows
    features: NDArray[np.float16]
    """(groups, length, FEATURES)"""
    right: NDArray[np.bool_]
    """(groups, length)"""
    missing_twin: NDArray[np.bool_]
    """(groups, length): missing twins of the model's facts that are not among the right."""
    fits: NDArray[np.bool_]
    """(groups, length): the candidates that can be answers. The others sink whatever they score, so teach nothing."""
    missed: Rows
    """How many of each query's held-out answers are not on its shortlist."""


class FittedReranker(NamedTuple):
    reranker: Reranker
    scores: Floats
    """(groups, length), each from the network that was not fitted on that group."""


def _labelled_shortlists(
    ranker: Ranker, examples: Sequence[Example], inverses: Rows
) -> Iterator[tuple[NDArray[np.generic], ...]]:
    """Nothing but the model shapes a shortlist; the held-out facts only label it."""
    twins = build_adjacency(missing_twins(ranker.model.triples, inverses), len(ranker.embeddings))
    shortlists = chain.from_iterable(in_threads(lambda batch: ranker.shortlists(batch[0]), in_batches(examples, True)))
    for (question, own, _), (rows, values) in zip(examples, shortlists, strict=True):
        row, fits = question.subject.row, ranker.truth.fits(question, rows)
        right = are_in(rows, own) & fits
        missing_twin = are_in(rows, answers(twins, row, question.relation) if row >= 0 else NO_ROWS)
        yield values, right, missing_twin & ~right, fits


def collect_groups(sources: Sequence[tuple[Ranker, Sequence[Example]]], inverses: Rows) -> Groups:
    """The examples of one model after another. Their features are large enough to go to disk."""
    examples = [each for _, own in sources for each in own]
    shape = len(examples), sum(sources[0][0].shortlist_sizes(examples[0].question.subject))
    features = scratch((*shape, FEATURES), np.float16)
    right, missing_twin, fits = np.zeros((3, *shape), np.bool_)
    for at, parts in enumerate(chain.from_iterable(_labelled_shortlists(*source, inverses) for source in sources)):
        for table, part in zip((features, right, missing_twin, fits), parts, strict=True):
            table[at, : len(part)] = part
    relations = np.array([each.question.relation for each in examples], np.int32)
    missed = np.array([len(each.answers) for each in examples], np.int32) - right.sum(1, np.int32)
    return Groups(relations, features, right, missing_twin, fits, missed)


class _Ensemble(nn.Module):
    """The networks of `Reranker`, on standardised features. They start as the embedding's own order."""

    def __init__(self, relations: int, start: Tensor, generator: torch.Generator) -> None:
        super().__init__()
        (first, second), width = HIDDEN, len(start)

        def random(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(shape, generator=generator) / shape[1] ** 0.5)

        self.input_weight, self.hidden_weight = random(NETWORKS, width, first), random(NETWORKS, first, second)
        self.input_bias = nn.Parameter(torch.zeros(NETWORKS, 1, 1, first))
        self.relation_bias = nn.Parameter(torch.zeros(NETWORKS, relations, first))
        self.hidden_bias = nn.Parameter(torch.zeros(NETWORKS, 1, second))
        self.output_weight = nn.Parameter(torch.zeros(NETWORKS, second, 1))
        self.direct_weight = nn.Parameter(torch.zeros(NETWORKS, 1, width))
        self.relation_weight = nn.Parameter(torch.zeros(NETWORKS, relations, width))
        self.output_bias = nn.Parameter(torch.zeros(NETWORKS, 1, 1))
        self.start = nn.Buffer(start)

    def forward(self, features: Tensor, relations: Tensor) -> Tensor:
        """(NETWORKS, B, length) from (NETWORKS, B, length, features) and (NETWORKS, B): each has its own batch."""
        dtype, flat = features.dtype, features.flatten(1, 2)
        own = torch.arange(NETWORKS, device=relations.device)[:, None], relations
        bias = self.relation_bias[own][:, :, None] + self.input_bias
        first = ((flat @ self.input_weight.to(dtype)).unflatten(1, features.shape[1:3]) + bias.to(dtype)).relu_()
        second = torch.baddbmm(self.hidden_bias.to(dtype), first.flatten(1, 2), self.hidden_weight.to(dtype)).relu_()
        weight = self.start + self.direct_weight + RELATION_PACE * self.relation_weight[own]
        # On a CPU, a row times a matrix is several times faster than a matrix times a column.
        direct = weight[:, :, None].to(dtype) @ features.mT
        deep = self.output_weight.mT.to(dtype) @ second.mT
        return deep.view(features.shape[:3]).float() + direct[:, :, 0].float() + self.output_bias

    @torch.no_grad()
    def averaged(self, mean: Tensor, spread: Tensor) -> Reranker:
        """With the standardisation folded into the first layer."""
        input_weight = self.input_weight.permute(1, 0, 2).flatten(1) / spread[:, None]
        biases = (self.input_bias.flatten() - mean @ input_weight, self.relation_bias.permute(1, 0, 2).flatten(1))
        linear = (
            torch.cat([self.start + self.direct_weight.mean(0), RELATION_PACE * self.relation_weight.mean(0)]) / spread
        )
        linear = torch.column_stack([linear, -linear @ mean])
        linear[0, -1] += self.output_bias.mean()
        parts = (
            input_weight,
            *biases,
            self.hidden_weight,
            self.hidden_bias,
            self.output_weight / NETWORKS,
            linear[0],
            linear[1:],
        )
        return Reranker(*(part.detach().cpu().contiguous().numpy() for part in parts))


def _weights(groups: Groups, targets: Rows) -> Doubles:
    return emphasis(groups.relations // 2, targets, TARGET_SHARE)


def _mrr(scores: Floats, groups: Groups, weights: Doubles) -> float:
    """Filtered, and counting an answer that is off the list as zero."""
    group, place = np.nonzero(groups.right)
    wrong = ~groups.right & ~groups.missing_twin & groups.fits
    ranks = 1 + ((scores[group] >= scores[group, place, None]) & wrong[group]).sum(1)
    return float((weights[group] / ranks).sum() / (weights[group].sum() + weights @ groups.missed))


def gain(groups: Groups, scores: Floats, targets: Rows = NO_ROWS) -> float:
    """In MRR, over the embedding's order, which a shortlist starts in."""
    weights = _weights(groups, targets)
    return _mrr(scores, groups, weights) - _mrr(-np.indices(scores.shape, np.float32)[1], groups, weights)


def priority_sample(weights: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Draws `count` places of each row, and gives the chance of each: its weight over a threshold, up to one.

    A sum over the sample, with each term divided by its chance, is on average the sum over the row (Duffield, Lund
    and Thorup, 2007). The weights must be positive.
    """
    priorities = weights / (1 - torch.rand(weights.shape, generator=generator)).to(weights.device)
    highest, places = nn.functional.pad(priorities, (0, 1)).topk(count + 1)
    return places[..., :-1], (weights.gather(-1, places[..., :-1]) / highest[..., -1:]).clamp_max(1)


def _loss(scores: Tensor, right: Tensor, missed: Tensor, chances: Tensor) -> Tensor:
    """Each query's cross-entropy, less a smooth reciprocal rank of each answer among the wrong candidates.

    Cross-entropy alone spends the networks on answers far down long lists, where a place more or less matters little.
    Each candidate was drawn with one of the `chances`, and stands for those that were not.
    """
    masses, counts = scores - chances.log(), right / chances
    # All that is off the list has a score of zero.
    normaliser = nn.functional.pad(masses, (0, 1)).logsumexp(-1)
    likelihood = (scores * counts).sum(-1) - normaliser * (counts.sum(-1) + missed)
    rivals = (masses + PADDING * right).logsumexp(-1, keepdim=True)
    return -likelihood - RANK_WEIGHT * ((scores - rivals + RANK_MARGIN).sigmoid() * counts).sum(-1)


def _standardised(groups: Groups) -> tuple[Tensor, list[str], Tensor, Tensor]:
    """Only the features that vary, which are often two thirds of them, with their names, means and spreads."""
    raw, sample = torch.from_numpy(groups.features), slice(None, None, len(groups.features) // 2000 + 1)
    spread, mean = torch.std_mean(raw[sample][torch.from_numpy(groups.fits[sample])].float(), 0)
    varying = (spread := safe_spread(spread)).isfinite().nonzero()[:, 0]
    mean, spread = mean[varying], spread[varying]
    features = torch.from_numpy(scratch((*raw.shape[:2], len(varying)), np.float16))
    for piece in pieces(len(raw), BATCH):
        features[piece] = (raw[piece][..., varying] - mean) / spread
    return features, [COLUMNS[column] for column in varying.tolist()], mean, spread


def fit_reranker(
    groups: Groups, relations: int, seed: int, device: torch.device, targets: Rows = NO_ROWS
) -> FittedReranker:
    """Each network leaves out one fold of the queries, which then measures it and calibrates the whole."""
    generator = torch.Generator().manual_seed(seed)
    features, names, mean, spread = _standardised(groups)
    features, real = features.to(device), torch.from_numpy(groups.fits)
    padding = torch.where(real, 0, PADDING).to(device)
    offsets = padding - TWIN_DISCOUNT * torch.from_numpy(groups.missing_twin).to(device)
    right, missed = (torch.from_numpy(each).to(device, torch.float32) for each in (groups.right, groups.missed))
    importance = torch.from_numpy(_weights(groups, targets)).to(device, torch.float32)
    importance /= importance.mean() * BATCH
    relation = torch.from_numpy(groups.relations).to(device, torch.int64)
    start = torch.tensor([name == "score_below_best" for name in names]) * spread
    model = _Ensemble(2 * relations, start, generator).to(device)
    nn.init.constant_(model.output_bias, -4.0)

    # Every network trains on the same number of queries; the few left over belong to the last.
    order = torch.randperm(len(real), generator=generator)
    size = len(order) // NETWORKS
    trained_on = torch.stack([order[: NETWORKS * size].roll(-size * (fold + 1))[:-size] for fold in range(NETWORKS)])
    steps = min(MOST_STEPS, max(100, EPOCHS * trained_on.shape[1] // BATCH))
    answers_each = min(MOST_ANSWERS, int(right.sum() + missed.sum()) // len(right))
    steps *= answers_each
    others = [parameter for parameter in model.parameters() if parameter is not model.relation_bias]
    decays = [
        {"params": others, "weight_decay": WEIGHT_DECAY / answers_each**2},
        {"params": [model.relation_bias], "weight_decay": RELATION_DECAY / answers_each**2},
    ]
    optimizer = torch.optim.AdamW(decays, RATE, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, steps, pct_start=0.1, cycle_momentum=False)
    passes = -(-steps * BATCH // trained_on.shape[1])
    draws = torch.cat([torch.randperm(trained_on.shape[1], generator=generator) for _ in range(passes)])
    dtype, length = fast_dtype(device), real.shape[1]
    unseen = torch.stack(
        [torch.cat([order[size * fold : size * (fold + 1)], order[NETWORKS * size :]]) for fold in range(NETWORKS)]
    )

    def taken(table: Tensor, chosen: Tensor) -> Tensor:
        return table.index_select(0, chosen.flatten()).to(dtype).view(*chosen.shape, *table.shape[1:])

    @torch.no_grad()
    def held_out_scores() -> Tensor:
        found = torch.empty(real.shape, device=device)
        for batch in unseen.to(device).split(BATCH // 4, 1):
            for rows, scores in zip(batch, model(taken(features, batch), relation[batch]), strict=True):
                found[rows] = scores
        return found + padding

    for step, batch in enumerate(trained_on[:, draws[: steps * BATCH]].to(device).split(BATCH, 1)):
        if step % -(-steps // RENEWALS) == 0:
            # The root of a candidate's share spreads the sample further down the list than the share would.
            weights = (held_out_scores().log_softmax(1) / 2).exp().add_(right).clamp_min_(1e-20)
        places, chances = priority_sample(weights[batch], min(SAMPLED, length), generator)
        places = places + length * batch[..., None]
        scores = model(taken(features.flatten(0, 1), places), relation[batch]) + offsets.take(places)
        loss = (_loss(scores, right.take(places), missed[batch], chances) * importance[batch]).sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    scores = held_out_scores().cpu().numpy()
    return FittedReranker(model.cpu().averaged(mean, spread).from_columns(names), scores)
