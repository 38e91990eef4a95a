from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mckgc.training.curation.blocking import KEPT, partners


@given(st.sets(st.tuples(st.integers(0, KEPT), st.integers(0, 6)), min_size=1))
def test_among_few_entities_the_partners_are_all_pairs_that_share_a_key(held):
    owners, keys = np.array(sorted(held)).T
    rows = np.arange(KEPT + 1, dtype=np.int32)
    expected = [[a, b] for a, b in combinations(rows.tolist(), 2) if set(keys[owners == a]) & set(keys[owners == b])]
    assert partners([(owners, keys)], rows, rows).tolist() == expected


def test_a_key_that_everyone_has_gives_each_only_a_few_partners():
    rows = np.arange(5_000, dtype=np.int32)
    assert len(partners([(rows, np.zeros(len(rows), np.int64))], rows, rows)) <= KEPT * len(rows)
