import numpy as np
import pytest
import torch

from mckgc.model.evidence.features.gather import COLUMNS
from mckgc.model.scoring.reranker import Scorer
from mckgc.training.scoring.reranker import NETWORKS, Groups, _Ensemble, fit_reranker, gain, priority_sample

LONGEST, FEATURES, GAP = 60, len(COLUMNS), COLUMNS.index("score_below_best")


def test_the_served_scorer_equals_the_mean_of_the_fitted_networks():
    torch.manual_seed(0)
    model = _Ensemble(4, torch.randn(FEATURES), torch.Generator().manual_seed(0)).requires_grad_(False)
    for parameter in model.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    features, mean, spread = torch.randn(LONGEST, FEATURES), torch.randn(FEATURES), torch.rand(FEATURES) + 0.5
    expected = model(((features - mean) / spread).expand(NETWORKS, 1, -1, -1), torch.full((NETWORKS, 1), 3)).mean(0)[0]
    found = Scorer(model.averaged(mean, spread))(features.numpy(), np.full(LONGEST, 3, np.int32))
    assert found == pytest.approx(expected.numpy(), abs=1e-3)


@pytest.mark.parametrize("informative", [True, False])
def test_the_gain_is_measured_on_queries_that_were_not_fitted(informative):
    rng, count = np.random.default_rng(0), 400
    features = rng.normal(size=(count, LONGEST, FEATURES)).astype(np.float16)
    features[:, :, GAP] = -0.3 * np.arange(LONGEST)
    right = np.arange(LONGEST) == rng.geometric(0.3, (count, 1)) - 1
    features[:, :, -1] += 4 * right * informative
    zeros = np.zeros(count, np.int32)
    groups = Groups(zeros, features, right, np.zeros_like(right), np.ones_like(right), zeros)
    gained = gain(groups, fit_reranker(groups, 1, 0, torch.device("cpu")).scores)
    assert gained > 0.3 if informative else gained < 0.01


def test_a_twin_that_is_seldom_held_out_still_comes_first():
    rng, count = np.random.default_rng(0), 400
    features = np.zeros((count, LONGEST, FEATURES), np.float16)
    features[:, :, GAP] = -0.3 * np.arange(LONGEST)
    twin = np.tile(np.arange(LONGEST) == 1, (count, 1))
    features[:, :, -1] = twin
    right = np.arange(LONGEST) == (rng.random((count, 1)) < 0.35)
    zeros = np.zeros(count, np.int32)

    def first(missing_twin):
        groups = Groups(zeros, features, right, missing_twin, np.ones_like(right), zeros)
        return set(fit_reranker(groups, 1, 0, torch.device("cpu")).scores.argmax(1).tolist())

    assert first(np.zeros_like(right)) == {0}
    assert first(twin & ~right) == {1}


def test_a_weighted_sample_of_a_shortlist_sums_to_the_whole_on_average():
    generator = torch.Generator().manual_seed(0)
    weights, values = torch.rand(2, LONGEST, generator=generator) + 0.01
    places, chances = priority_sample(weights.expand(20_000, -1), 10, generator)
    assert float((values[places] / chances).sum(1).mean()) == pytest.approx(float(values.sum()), rel=0.02)
    assert (priority_sample(weights, LONGEST, generator)[1] == 1).all()
