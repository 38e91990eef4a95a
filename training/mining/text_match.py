"""Learning each common relation's text matcher, by telling its facts from other pairings of the same entities."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mckgc.model.encoders.modality import Modality
from mckgc.model.evidence.text_match import TextMatchers, no_text_matchers
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.graph.sorting import grouped_by

RANK = 64
# All relations together see at most so many facts. One whose share of them is too small to learn from goes without.
EPOCHS, FACTS_SEEN, FEWEST_SEEN = 3, 250_000, 1_500
# A step takes so many facts, and so many random entities as further rivals for each end.
BATCH, STRANGERS = 256, 128
RATE, PRIOR_RATE, WEIGHT_DECAY = 8e-3, 1.2e-2, 0.05
# Turns cosines into log-odds.
SHARPNESS = 20
EXCLUDED = -1e4


def _loss(pairs: Rows, texts: Floats, factors: Tensor, likeness: Tensor, priors: Tensor) -> Tensor:
    """The first `BATCH` (head, tail) pairs are facts. Each end is to be picked out of all those on its side."""
    heads, tails = ends = [torch.from_numpy(texts[rows]) for rows in pairs.T]
    scores = (likeness * heads + heads @ factors[0].T @ factors[1]) @ tails.T
    total = scores.new_zeros(())
    for direction, matches in enumerate((scores, scores.T)):
        subjects, answers = pairs[:BATCH, direction, None], pairs[:, 1 - direction]
        # An entity is no rival where it is the answer once more, or the subject itself.
        excluded = torch.from_numpy((answers[:BATCH, None] == answers) | (subjects == answers)).fill_diagonal_(False)
        logits = SHARPNESS * (matches[:BATCH] + ends[1 - direction] @ priors[direction])
        total = total + functional.cross_entropy(logits.masked_fill(excluded, EXCLUDED), torch.arange(BATCH))
    return total


def _learn(pairs: Rows, steps: int, texts: Floats, described: Rows, rng: np.random.Generator) -> list[Tensor]:
    """The factors, likeness and priors of both directions. They start as the plain cosine."""
    width = texts.shape[1]
    factors, likeness, priors = torch.zeros(2, RANK, width), torch.ones(()), torch.zeros(2, width)
    factors[0] = torch.from_numpy(rng.normal(0, 0.25, (RANK, width)))
    learned = [each.requires_grad_() for each in (factors, likeness, priors)]
    groups = [{"params": learned[:1], "lr": RATE}, {"params": learned[1:], "lr": PRIOR_RATE}]
    optimizer = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    order = np.concatenate([rng.permutation(len(pairs)) for _ in range(-(-steps * BATCH // len(pairs)))])
    for batch in np.split(order[: steps * BATCH], steps):
        optimizer.zero_grad()
        _loss(np.concatenate([pairs[batch], rng.choice(described, (STRANGERS, 2))]), texts, *learned).backward()
        optimizer.step()
        schedule.step()
    return [each.detach() for each in (factors * SHARPNESS**0.5, likeness.expand(2) * SHARPNESS, priors * SHARPNESS)]


def learn_text_matchers(facts: Rows, texts: Modality | None, seed: int) -> TextMatchers:
    if texts is None:
        return no_text_matchers()
    facts, described = facts[texts.present[facts[:, ::2]].all(1)], np.flatnonzero(texts.present).astype(np.int32)
    rng, passes = np.random.default_rng(seed), min(EPOCHS, FACTS_SEEN / max(len(facts), 1))
    common = {relation: own for relation, own in grouped_by(facts, 1).items() if passes * len(own) >= FEWEST_SEEN}
    if not common:
        return no_text_matchers()
    vectors = texts.centred_rows()
    learned = [
        _learn(facts[own, ::2], round(passes * len(own) / BATCH), vectors, described, rng) for own in common.values()
    ]
    directed = np.array([2 * relation + direction for relation in common for direction in (0, 1)], np.int32)
    return TextMatchers(directed, *(torch.cat(parts).numpy() for parts in zip(*learned, strict=True)))
