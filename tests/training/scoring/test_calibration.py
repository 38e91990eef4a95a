import numpy as np
import pytest

from mckgc.model.scoring.calibration import describe_query, log_odds, probabilities
from mckgc.training.reliability import calibration_error
from mckgc.training.scoring.calibration import Labelled, fit_calibration


def examples(rng, count):
    """Queries whose scores are overconfident: the truth follows half of each gap."""
    for _ in range(count):
        scores = -np.sort(-3 * rng.normal(size=10)).astype(np.float32)
        chances = np.exp(scores / 2) / np.exp(scores / 2).sum()
        described = describe_query(scores, 0, 1, np.zeros(6, np.float32))
        yield Labelled(scores, rng.random(10) < 0.7 * chances, *described)


def test_fitted_probabilities_hold_on_other_queries():
    rng = np.random.default_rng(0)
    weights, fresh = fit_calibration(examples(rng, 3000)), list(examples(rng, 3000))
    predicted = np.array([probabilities(log_odds(weights, e.scores, e.normaliser, e.context)) for e in fresh])
    right = np.array([each.right for each in fresh])
    assert calibration_error(predicted.ravel(), right.ravel())[0] < 0.01
    assert calibration_error(predicted[:, 0], right[:, 0])[0] < 0.03


def test_calibration_error_weighs_each_bins_gap_by_its_size():
    predicted, right = np.array([0.9, 0.9, 0.9, 0.25]), np.array([True, True, False, True])
    assert calibration_error(predicted, right)[0] == pytest.approx(3 / 4 * (0.9 - 2 / 3) + 1 / 4 * 0.75)
