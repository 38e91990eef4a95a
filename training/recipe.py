"""The settings that the user left open, chosen from the statistics of the facts to be learned."""

from dataclasses import dataclass

import numpy as np

from mckgc.model.facts import Rows
from mckgc.training.settings import TrainSettings

# Beyond this, a table of 256 complex dimensions takes more than a gigabyte.
HUGE_GRAPH = 500_000
MIN_STEPS_AN_EPOCH = 24


@dataclass(frozen=True)
class Recipe:
    epochs: int
    patience: int
    seed: int
    dimension: int
    batch_size: int
    negatives: int
    learning_rate: float
    n3: float
    relation_loss: float
    structure_dropout: float


def choose_recipe(settings: TrainSettings, triples: Rows, entities: int) -> Recipe:
    degree = 2 * len(triples) / len(np.unique(triples[:, ::2]))
    automatic = {
        "epochs": 20 if len(triples) < 50_000 else 14 if len(triples) < 150_000 else 10,
        "dimension": 256 if entities < HUGE_GRAPH else 128,
        "batch_size": int(np.clip(2 * len(triples) // MIN_STEPS_AN_EPOCH, 16, 1024)),
        # Many facts an entity constrain its embedding by themselves, and leave it room to tell relations apart.
        "n3": float(np.interp(degree, [14, 30], [0.05, 0.01])),
        "relation_loss": float(np.interp(degree, [14, 30], [0, 0.25])),
    }
    chosen = settings.model_dump(include=set(Recipe.__dataclass_fields__), exclude_none=True)
    return Recipe(**(automatic | chosen))  # type: ignore[arg-type]
