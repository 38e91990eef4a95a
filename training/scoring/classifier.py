"""Fitting the chance that a fact is true, on all kinds of question.

A held-out fact is known to be true, but one that the user's graph lacks looks false. So a candidate is held out with
the chance that it is true, times the share of the missing facts that were held out. That share depends on how much
the user's graph lacks, which is fitted too, starting from what is assumed.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from mckgc.model.graph.rows import Doubles, Floats, Rows, are_in
from mckgc.model.index.search import Search
from mckgc.model.ranking.pipeline import Ranked, Ranker
from mckgc.model.ranking.questions import Question
from mckgc.model.scoring.calibration import probabilities
from mckgc.model.scoring.classifier import INPUTS, WIDEST_LOG_GAP, Classifier, describe_facts
from mckgc.training.examples import Example, in_batches
from mckgc.training.standardising import safe_spread
from mckgc.training.threads import in_threads

FEWEST_TRUE = 100
# Without the evidence, a query is followed this far down, and further for each answer that it has.
DEPTH, DEEPEST = 20, 1_000
# A wrong candidate is kept with at least this chance, and with more the likelier it looks.
LEAST_KEPT = 0.01
HIDDEN = 32
BATCH, RATE = 1_024, 1e-2
# A step for this many true candidates, within these bounds.
TRUE_A_STEP, STEPS = 10, (200, 1_500)
# The pull of the weights toward zero, and so of the result toward the prior. It fades as examples grow.
PRIOR_STRENGTH = 3.0
# How far the odds of a missing fact are expected to be from those assumed, as a logarithm.
ODDS_SPREAD = 0.5


class Source(NamedTuple):
    """A model, and questions whose answers it has not learned."""

    ranker: Ranker
    examples: Sequence[Example]
    held_out_odds: Doubles | None
    """For each directed relation, its held-out facts over those that the model has. None for new entities."""


class Candidates(NamedTuple):
    inputs: Floats
    relations: Rows
    held_out: NDArray[np.bool_]
    weights: Doubles


def _ranked_candidates(ranker: Ranker, ranked: Ranked, example: Example, rng: np.random.Generator) -> Candidates:
    if ranked.evidence is None:
        facts = ranker.embedded_facts(ranked, ranker.fitting(ranked.question, ranked.hits).rows)
    else:
        facts = ranker.listed_facts(ranked, len(ranked.evidence))
    held_out = are_in(facts.rows, example.answers)
    chances = np.where(held_out, 1, np.clip(3 * np.sqrt(probabilities(facts.conditional)), LEAST_KEPT, 1))
    kept = np.flatnonzero(rng.random(len(chances)) < chances)
    facts = facts._replace(rows=facts.rows[kept], conditional=facts.conditional[kept])
    inputs, has_twin = describe_facts(ranker.truth.tables, facts)
    inputs = inputs if ranked.evidence is None else np.hstack([inputs, ranked.evidence[kept]])
    # A missing twin's probability follows from counts alone.
    inputs, kept = inputs[~has_twin], kept[~has_twin]
    relations = np.full(len(kept), facts.relation, np.int32)
    return Candidates(inputs, relations, held_out[kept], example.weight / chances[kept])


def _batch_candidates(ranker: Ranker, batch: tuple[list[Question], Sequence[Example]]) -> Candidates | None:
    questions, examples = batch
    rng, ranked = np.random.default_rng([questions[0].subject.own_row, questions[0].relation]), ranker.rank(questions)
    if not questions[0].rerank:
        searches = [Search(min(DEPTH + len(each.order.known), DEEPEST), each.order.known) for each in ranked]
        deeper = ranker.index.search(np.stack([each.vector for each in ranked]), searches)
        for each, hits in zip(ranked, deeper, strict=True):
            each.hits = hits
    parts = [
        _ranked_candidates(ranker, *pair, rng)
        for pair in zip(ranked, examples, strict=True)
        if len(pair[0].order.shortlist)
    ]
    return Candidates(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _odds(source: Source) -> Doubles:
    """(2, roles): the odds that a fact was held out, and that the user's graph lacks it."""
    assumed = source.ranker.truth.odds[:, 0]
    if source.held_out_odds is None:
        # All that a new entity was not given is held out.
        return np.stack([np.ones_like(assumed), np.zeros_like(assumed)])
    return np.stack([source.held_out_odds, assumed])


def fit_classifier(sources: Sequence[Source], rerank: bool, seed: int) -> Classifier | None:
    """The first source is the real model. The others add examples, and what sets them apart is not kept."""
    found = [
        (number, each)
        for number, (ranker, examples, _) in enumerate(sources)
        for each in in_threads(partial(_batch_candidates, ranker), in_batches(examples, rerank))
        if each
    ]
    true = sum(int(each.held_out.sum()) for _, each in found)
    if true < FEWEST_TRUE:
        return None
    columns = (torch.from_numpy(np.concatenate(each)) for each in zip(*(each for _, each in found), strict=True))
    inputs, relations, held_out, weights = columns
    numbers = torch.from_numpy(np.concatenate([np.full(len(each.weights), number) for number, each in found]))
    del found
    held, assumed = torch.from_numpy(np.stack(list(map(_odds, sources)), 1)).float()[:, numbers, relations]
    roles = len(sources[0].ranker.truth.odds)
    conditional, gap = (inputs[:, INPUTS.index(name)].clone() for name in ("log_conditional", "narrower_gap"))
    spread, mean = torch.std_mean(inputs, 0)
    spread = safe_spread(spread)
    inputs.sub_(mean).div_(spread)

    generator = torch.Generator().manual_seed(seed)
    weight = torch.randn(inputs.shape[1], HIDDEN + 1, generator=generator) / inputs.shape[1] ** 0.5
    weight[:, -1] = 0
    shared, by_relation, by_source = torch.zeros(HIDDEN + 1), torch.zeros(roles, HIDDEN + 1), torch.zeros(HIDDEN + 1)
    output, log_lacking = torch.zeros(HIDDEN), torch.zeros(())
    parameters = [each.requires_grad_() for each in (weight, by_relation, output, by_source, shared, log_lacking)]
    optimizer = torch.optim.Adam(parameters, RATE, fused=True)
    steps = int(np.clip(true // TRUE_A_STEP, *STEPS))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, steps, pct_start=0.1, cycle_momentum=False)
    # True candidates are rare, so they are drawn more often than their share, and weigh less for it.
    draw = torch.where(held_out, 0.25 / true, 0.75 / max(len(held_out) - true, 1))
    loss_weights = (weights / draw / BATCH / weights[held_out].mean()).float()
    for batch in torch.multinomial(draw, steps * BATCH, True, generator=generator).split(BATCH):
        # Plain indexing would sum its gradient in an order that changes from run to run.
        hidden = (by_relation + shared).index_select(0, relations[batch]).addmm(inputs.index_select(0, batch), weight)
        hidden = hidden + (numbers[batch, None] > 0) * by_source
        odds = held[batch] + assumed[batch] * log_lacking.exp()
        log_prior = conditional[batch] + gap[batch].clamp_max(WIDEST_LOG_GAP) + odds.log()
        log_true = functional.logsigmoid(log_prior + hidden[:, -1] + hidden[:, :-1].relu() @ output)
        log_chance = log_true + (held[batch] / odds).log().clamp_max(-1e-4)
        likelihood = torch.where(held_out[batch], log_chance, (-log_chance.expm1()).log()) @ loss_weights[batch]
        penalty = PRIOR_STRENGTH * sum(each.square().sum() for each in (weight, by_relation, output))
        penalty = penalty + (log_lacking / ODDS_SPREAD) ** 2 / 2
        optimizer.zero_grad()
        ((penalty - likelihood) / true).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        weight = weight / spread[:, None]
        return Classifier(weight.numpy(), (by_relation + shared - mean @ weight).numpy(), output.detach().numpy())
