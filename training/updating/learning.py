"""Learning an update's facts from a warm start."""

import numpy as np
import torch
from tqdm import tqdm

from mckgc.model.graph.rows import Rows, both_directions, degrees
from mckgc.training.embedding.step import Learner
from mckgc.training.log import Log

# Old facts rehearsed for each new one, so that the entities they share do not forget them.
REHEARSED = 1.5
FEWEST_REHEARSED = 500


def _rehearsal(old: Rows, changed: Rows, entities: int, rng: np.random.Generator) -> Rows:
    """Old facts to learn again: mostly those of changed entities that have few, and so move the most."""
    pull = degrees(changed, entities) / (degrees(old, entities) + 1)
    weights = pull[old[:, 0]] + pull[old[:, 2]] + 0.01
    count = min(len(old), max(FEWEST_REHEARSED, round(REHEARSED * len(changed))))
    return old[rng.choice(len(old), count, replace=False, p=weights / weights.sum())] if count else old


def _changed_shares(kept: Rows, changed: Rows, entities: int, relations: int) -> torch.Tensor:
    """For each entity and then each directed relation; one for a row that has no old facts."""
    old, new = (
        np.concatenate([degrees(facts, entities), np.bincount(facts[:, 1], minlength=relations).repeat(2)])
        for facts in (kept, changed)
    )
    return torch.from_numpy((new + 1) / (old + new + 1)).float()


def learn_changes(learner: Learner, added: Rows, kept: Rows, dropped: Rows, log: Log) -> None:
    """A row learns at a pace equal to the share of its facts that changed.

    The steps show it few of its old facts. At the full pace it would forget the others.
    """
    hyper, entities = learner.hyper, len(learner.embedder.structure)
    rng = np.random.default_rng(hyper.seed)
    changed = np.concatenate([added, dropped])
    shares = _changed_shares(kept, changed, entities, learner.embedder.network.architecture.relations)
    # Adagrad divides a step by the root of these sums.
    damping = shares.to(learner.sums.device)[:, None] ** -2
    learner.sums *= damping
    with tqdm(desc="Updating", unit="query", unit_scale=True, disable=not log.progress) as bar:
        for epoch in range(1, hyper.epochs + 1 if len(changed) else 0):
            queries = both_directions(np.concatenate([added, _rehearsal(kept, changed, entities, rng)]))
            learner.run_epoch(queries, epoch, bar.update)
    learner.sums /= damping
