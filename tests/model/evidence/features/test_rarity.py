from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model.evidence.features.rarity import LEAST_SHARE, MOST_LOG_RATIO, PRIOR_ENTITIES, WINDOW, degree_rarity


@given(st.lists(st.integers(0, 40), min_size=1, max_size=60))
def test_both_features_equal_plain_counts(degrees):
    table = degree_rarity(np.array(degrees, np.int32))
    for own in degrees:
        higher, alike = (sum(abs(each - centre) <= own // WINDOW for each in degrees) for centre in (own + 1, own))
        ratio = np.clip(log((higher + PRIOR_ENTITIES) / (alike + PRIOR_ENTITIES)), -MOST_LOG_RATIO, MOST_LOG_RATIO)
        share = np.mean([(each < own) + (each == own) / 2 for each in degrees])
        assert table[own] == pytest.approx([ratio, log(share + LEAST_SHARE)], abs=1e-5)


def test_the_ratio_tells_how_many_facts_were_hidden():
    rng, hidden_share = np.random.default_rng(0), 0.2
    whole = 5 + rng.geometric(0.3, 100_000)
    hidden = rng.binomial(whole, hidden_share)
    seen = (whole - hidden).astype(np.int32)
    table = degree_rarity(seen)
    for degree in range(3, 8):
        estimate = (degree + 1) * np.exp(table[degree, 0]) * hidden_share / (1 - hidden_share)
        assert estimate == pytest.approx(hidden[seen == degree].mean(), rel=0.1)
