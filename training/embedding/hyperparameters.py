"""The settings that the user left open, chosen from the statistics of the facts to be learned."""

from dataclasses import dataclass, replace

import numpy as np

from mckgc.model.graph.rows import Rows
from mckgc.model.network.mckgc import Space
from mckgc.training.data.density import DENSE, mean_degree
from mckgc.training.settings import MOST_FOLDS, TrainSettings

FACTS_SEEN = 1_000_000
EPOCHS = (8, 30)
# Many facts constrain an embedding by themselves; few need small steps and a strong pull toward zero.
DEGREES = (4, 12, DENSE)
BY_DEGREE = {"learning_rate": (0.05, 0.1, 0.1), "n3": (0.08, 0.05, 0.01), "relation_loss": (0, 0, 0.25)}
# The first (least degree, most entities) that a graph meets gives its dimension. Only a dense graph gains from
# more dimensions, and only a small table can afford them.
DIMENSIONS = {(DENSE, 2_500): 1536, (DENSE, 5_000): 768, (0, 500_000): 256, (0, np.inf): 128}
# Under so many facts, more dimensions than these only cost time.
DIMENSIONS_OF_FEW_FACTS = {5_000: 64, 10_000: 128}
# Every fold gives the re-ranker more examples. Together they learn at most this many facts.
FOLDED_FACTS = 300_000
# So many validation facts fit the second stage better alone than among the examples of the folds' weaker models.
ENOUGH_WITHOUT_FOLDS = 12_000
# A fold's model need only resemble the real one, which it does at a fifth of the cost of a step.
FOLD_EPOCHS, FOLD_NEGATIVES = 8, 256
FOLD_NARROWING, NARROWEST_FOLD = 4, 64
MIN_STEPS_AN_EPOCH = 24


@dataclass(frozen=True)
class Hyperparameters:
    epochs: int
    patience: int
    folds: int
    seed: int
    dimension: int
    batch_size: int
    negatives: int
    learning_rate: float
    n3: float
    relation_loss: float
    structure_dropout: float
    spaces: list[Space]
    gates: bool
    projection: bool


def choose_hyperparameters(settings: TrainSettings, triples: Rows, entities: int, valid: int = 0) -> Hyperparameters:
    """`valid` is the number of validation facts."""
    degree = mean_degree(triples, entities)
    dimensions = [size for most, size in DIMENSIONS_OF_FEW_FACTS.items() if len(triples) < most]
    dimensions += [size for (least, most), size in DIMENSIONS.items() if degree >= least and entities <= most]
    automatic = {
        "epochs": int(np.clip(FACTS_SEEN / len(triples), *EPOCHS)),
        "folds": min(MOST_FOLDS, FOLDED_FACTS // len(triples)) if valid < ENOUGH_WITHOUT_FOLDS else 0,
        "dimension": dimensions[0],
        "batch_size": int(np.clip(2 * len(triples) // MIN_STEPS_AN_EPOCH, 16, 1024)),
        **{name: float(np.interp(degree, DEGREES, values)) for name, values in BY_DEGREE.items()},
    }
    chosen = settings.model_dump(include=set(Hyperparameters.__dataclass_fields__), exclude_none=True)
    return Hyperparameters(**(automatic | chosen))  # type: ignore[arg-type]


def for_folds(hyper: Hyperparameters, best_epoch: int) -> Hyperparameters:
    """Of a model that only gives the second stage its examples, and is never served."""
    return replace(
        hyper,
        epochs=min(FOLD_EPOCHS, best_epoch),
        dimension=min(hyper.dimension, max(NARROWEST_FOLD, hyper.dimension // FOLD_NARROWING)),
        negatives=min(FOLD_NEGATIVES, hyper.negatives),
        spaces=hyper.spaces[:1],
    )
