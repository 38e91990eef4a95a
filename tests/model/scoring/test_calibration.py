import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model.scoring.calibration import falling


@given(st.lists(st.floats(0, 1), max_size=12))
def test_falling_equals_the_min_max_formula_of_isotonic_regression(values):
    count = len(values)
    expected = [
        min(max(np.mean(values[start : end + 1]) for end in range(at, count)) for start in range(at + 1))
        for at in range(count)
    ]
    assert falling(np.array(values, np.float64)).tolist() == pytest.approx(expected)
