"""Models of a bundle's graph that have each never seen some of its facts.

Embeddings and rules are costly, so they leave out a whole fold. Edges are cheap, so a fold is judged a part at a time,
with the edges of all the other parts as evidence.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.graph.inverses import find_inverses
from mckgc.model.graph.rows import Rows, both_directions
from mckgc.training.assembly import Assembler
from mckgc.training.data.inverse_relations import inverse_pairs, missing_twins
from mckgc.training.embedding.hyperparameters import Hyperparameters, choose_hyperparameters
from mckgc.training.embedding.loop import for_bundle
from mckgc.training.embedding.step import Learner, initial_weights
from mckgc.training.processes import Processes
from mckgc.training.settings import TrainSettings

FOLDS, PARTS_A_FOLD = 4, 6
PARTS = FOLDS * PARTS_A_FOLD
# Telling a wrong answer from the right one takes a much smaller model than ranking the right one first.
DIMENSION, NEGATIVES, EPOCHS = 64, 256, (2, 4)
# So many facts have their twin only where a program wrote them, and it wrote the twins of the errors too.
MECHANICAL_SHARE = 0.999


def draw_parts(facts: Rows, entities: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Each fact's part, whose fold is the remainder by `FOLDS`.

    The facts between two entities go to different folds, so that each is evidence for the others. Mechanical twins
    are one fact, and stay together.
    """
    ends = np.sort(facts[:, ::2], axis=1).astype(np.int64)
    pairs, pair = np.unique(ends[:, 0] * entities + ends[:, 1], return_inverse=True)
    # A fact's number among those of its pair is that of its directed relation, read from the lower row.
    directed = 2 * facts[:, 1] + (facts[:, 0] > facts[:, 2])
    same = np.arange(directed.max() // 2 * 2 + 2)
    for relation, inverse, share in find_inverses(facts).iter_rows():
        if share >= MECHANICAL_SHARE:
            for own, twin in ((2 * relation, 2 * inverse + 1), (2 * relation + 1, 2 * inverse)):
                same[own] = same[twin] = min(same[own], same[twin])
    statements, statement = np.unique(pair * len(same) + same[directed], return_inverse=True)
    number = statement - statements.searchsorted(pair * len(same))
    parts: NDArray[np.int64] = (rng.permutation(len(pairs))[pair] + number) % PARTS
    return parts


def _hyperparameters(model: TrainedModel, seed: int) -> Hyperparameters:
    """All the folds together learn for no longer than the first model of a training does."""
    settings = TrainSettings.model_validate({"seed": seed, "dimension": DIMENSION, "negatives": NEGATIVES})
    hyper = choose_hyperparameters(settings, model.triples, len(model.entities))
    return replace(hyper, epochs=int(np.clip(hyper.epochs // FOLDS, *EPOCHS)))


def fold_models(
    model: TrainedModel,
    parts: NDArray[np.int64],
    folds: Sequence[int],
    device: torch.device,
    seed: int,
    advance: Callable[[float], object],
) -> Iterator[TrainedModel]:
    """Each has the bundle's second stage. `advance` is told each share of the learning that is done."""
    hyper, inverses = _hyperparameters(model, seed), inverse_pairs(model.triples)
    assembler = Assembler.like(model, seed, device)
    seen = 2 * (FOLDS - 1) / FOLDS * len(folds) * len(parts) * hyper.epochs
    for fold in folds:
        facts = model.triples[parts % FOLDS != fold]
        start = initial_weights(hyper, len(model.entities), len(model.relations), model.modalities)
        learner = Learner(start, model.modalities, facts, hyper, Processes(device), missing_twins(facts, inverses))
        for epoch in range(1, hyper.epochs + 1):
            learner.run_epoch(both_directions(facts), epoch, lambda queries: advance(queries / seen))
        weights = for_bundle(learner.weights())
        del learner
        yield replace(assembler.model(weights, facts), stage=model.stage, removed=model.removed)
