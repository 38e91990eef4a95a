import numpy as np
import pytest

from mckgc.training.embedding.hyperparameters import choose_hyperparameters
from mckgc.training.settings import TrainSettings


def facts_among(entities, facts):
    rows = np.arange(facts, dtype=np.int32) % entities
    return np.stack([rows, np.zeros_like(rows), np.roll(rows, 1)], 1)


@pytest.mark.parametrize(
    ("entities", "facts", "dimension", "folds"),
    [
        (100, 200, 64, 5),
        (135, 6_000, 128, 5),
        (2_000, 24_000, 256, 5),
        (2_000, 50_000, 1536, 5),
        (4_000, 80_000, 768, 3),
        (6_000, 120_000, 256, 2),
        (600_000, 600_000, 128, 0),
    ],
)
def test_costly_defaults_go_only_to_graphs_that_can_afford_them(entities, facts, dimension, folds):
    hyper = choose_hyperparameters(TrainSettings(), facts_among(entities, facts), entities)
    assert (hyper.dimension, hyper.folds) == (dimension, folds)


def test_a_given_setting_wins_even_when_it_is_zero():
    hyper = choose_hyperparameters(TrainSettings(dimension=8, folds=0, relation_loss=0), facts_among(100, 5_000), 100)
    assert (hyper.dimension, hyper.folds, hyper.relation_loss) == (8, 0, 0)
