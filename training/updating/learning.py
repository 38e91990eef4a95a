"""Learning an update's facts from a warm start."""

from collections.abc import Callable

import numpy as np
import torch
from tqdm import tqdm

from mckgc.model.graph.rows import Rows, both_directions, degrees
from mckgc.training.data.triple_sets import without
from mckgc.training.embedding.loop import NEWEST_SHARE, copy_of
from mckgc.training.embedding.step import Learner, Weights
from mckgc.training.log import Log

# Old facts rehearsed for each new one, so that the entities they share do not forget them.
REHEARSED = 1.5
FEWEST_REHEARSED = 500
SETTLING_EPOCHS = 4


def _counts(facts: Rows, entities: int, relations: int) -> Rows:
    """The facts of each entity and then of each directed relation. A deleted end counts for none."""
    ends = facts[:, ::2].ravel()
    by_entity = np.bincount(ends[ends >= 0], minlength=entities)
    return np.concatenate([by_entity, np.bincount(facts[:, 1], minlength=relations).repeat(2)])


def _rehearsal(old: Rows, changes: Rows, count: int, rng: np.random.Generator) -> Rows:
    """Old facts to learn again: mostly those of changed entities that have few, and so move the most."""
    pull = changes / (degrees(old, len(changes)) + 1)
    weights = pull[old[:, 0]] + pull[old[:, 2]] + 0.01
    return old[rng.choice(len(old), count, replace=False, p=weights / weights.sum())] if count < len(old) else old


def _learn_nearby(learner: Learner, kept: Rows, new: Rows, lost: Rows, advance: Callable[[int], object]) -> None:
    """A row learns at a pace equal to the share of its facts that changed.

    The steps show it few of its old facts. At the full pace it would forget the others.
    """
    network, entities = learner.embedder.network, len(learner.embedder.structure)
    rng = np.random.default_rng(learner.hyper.seed)
    old, changes = (_counts(it, entities, network.architecture.relations) for it in (kept, np.concatenate([new, lost])))
    shares = torch.from_numpy((changes + 1) / (old + changes + 1)).to(learner.sums)[:, None]
    count = max(FEWEST_REHEARSED, round(REHEARSED * (len(new) + len(lost))))
    interaction = network.interaction.detach().clone()
    # Adagrad divides a step by the root of these sums.
    learner.sums /= shares**2
    for epoch in range(1, learner.hyper.epochs + 1):
        facts = np.concatenate([new, _rehearsal(kept, changes[:entities], count, rng)])
        learner.run_epoch(both_directions(facts), epoch, advance)
        # A bundle keeps no sums for this table, so its steps are shortened after they are taken.
        interaction.lerp_(network.interaction.detach(), shares[entities:])
        network.interaction.detach().copy_(interaction)
    learner.sums *= shares**2


def _learned(weights: Weights) -> list[torch.Tensor]:
    network, structure, sums = weights
    return [structure, sums, network.relation.detach(), network.interaction.detach()]


def _settle(learner: Learner, triples: Rows, advance: Callable[[int], object]) -> Weights:
    """Passes over all the facts spread a change through the graph. They are averaged, as in training."""
    average, queries = copy_of(learner.weights(), learner.processes.device), both_directions(triples)
    for epoch in range(1, SETTLING_EPOCHS + 1):
        learner.run_epoch(queries, learner.hyper.epochs + epoch, advance)
        for mean, newest in zip(_learned(average), _learned(learner.weights()), strict=True):
            mean.lerp_(newest, NEWEST_SHARE)
    return average


def learn_changes(learner: Learner, triples: Rows, new: Rows, lost: Rows, settle: bool, log: Log) -> Weights:
    """`triples` are all the facts, `new` among them. To `settle` takes a time that follows all of them."""
    with tqdm(desc="Updating", unit="query", unit_scale=True, disable=not log.progress) as bar:
        _learn_nearby(learner, without(triples, new), new, lost, bar.update)
        return _settle(learner, triples, bar.update) if settle else learner.weights()
