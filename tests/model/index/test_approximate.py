"""The approximate index against the exact one."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model.index import approximate, lists, sketches
from mckgc.model.index.approximate import ApproximateIndex, build_sketches, sketched_index
from mckgc.model.index.int8 import Int8Index
from mckgc.model.index.quantization import quantise
from mckgc.model.index.search import Search
from mckgc.model.index.votes import MOST_VOTERS, WORDS

APPROXIMATE = {"lists": (lists.partition, lists.scan_lists), "sketches": (sketches.sketch_rows, sketches.scan_sketches)}


def approximate_index(kind, table, exact=None):
    build, scan = APPROXIMATE[kind]
    built, arranged = build(table, quantise(table))
    return ApproximateIndex(partial(scan, built), arranged, table, exact)


def recall(index, table, vectors, searches):
    found, true = (each.search(vectors, searches) for each in (index, Int8Index(table, quantise(table))))
    return np.mean([own.scores >= right.scores[-1] for own, right in zip(found, true, strict=True)])


def clustered(rng, rows, width):
    return rng.normal(size=(60, width))[rng.integers(60, size=rows)] + 0.4 * rng.normal(size=(rows, width))


SHAPES = {
    "spread": lambda rng, rows, width: rng.normal(size=(rows, width)),
    "clustered": clustered,
    "uneven lengths": lambda rng, rows, width: rng.normal(size=(rows, width)) * rng.lognormal(size=(rows, 1)),
    "few directions": lambda rng, rows, width: rng.normal(size=(rows, width)) * 0.7 ** np.arange(width),
    "far from the origin": lambda rng, rows, width: rng.normal(size=(rows, width)) + 3,
    "sparse": lambda rng, rows, width: rng.normal(size=(rows, width)) * (rng.random((rows, width)) < 0.1),
}


@pytest.mark.parametrize("width", [24, 200])
@pytest.mark.parametrize("shape", SHAPES)
def test_sketches_reach_the_recall_they_report_on_other_queries_however_the_rows_lie(shape, width):
    vectors, table = np.split(SHAPES[shape](np.random.default_rng(0), 21_000, width).astype(np.float32), [800])
    built = build_sketches(table, quantise(table), lambda count: (vectors[:count], [Search(10)] * count))
    index = sketched_index(built, table, quantise(table))
    assert index.recall >= 0.99
    assert recall(index, table, vectors[600:], [Search(10)] * 200) == pytest.approx(index.recall, abs=0.008)
    assert recall(index, table, vectors[600:620], [Search(300)] * 20) >= 0.99


def test_the_rest_of_a_shortlist_is_found_behind_ten_rows_that_stand_far_out():
    table, vectors = (np.random.default_rng(rows).normal(size=(rows, 64)).astype(np.float32) for rows in (20_000, 20))
    table[:200] += 3 * vectors.repeat(10, 0)
    assert recall(approximate_index("sketches", table), table, vectors, [Search(50)] * 20) >= 0.99


def test_sketches_rule_out_most_rows(monkeypatch):
    table, vectors = (np.random.default_rng(rows).normal(size=(rows, 128)).astype(np.float32) for rows in (60_000, 20))
    flagged, flag = [], sketches._flag_contenders
    monkeypatch.setattr(sketches, "_flag_contenders", lambda *given: flagged.append(flag(*given)) or flagged[-1])
    approximate_index("sketches", table).search(vectors, [Search(10)] * 20)
    assert sum(np.bitwise_count(each.view(np.uint64)).sum() for each in flagged) < 0.15 * 60_000 * 20


@pytest.mark.parametrize("kind", APPROXIMATE)
def test_a_query_of_zeros_and_a_table_of_equal_rows_still_give_full_lists(kind):
    table, vectors = np.ones((5000, 8), np.float32), np.array([[0] * 8, [1] * 8, [-1] * 8], np.float32)
    found = approximate_index(kind, table).search(vectors, [Search(10)] * 3)
    assert [hits.scores.tolist() for hits in found] == [[0] * 10, [8] * 10, [-8] * 10]


@given(seed=st.integers(0, 10**6), count=st.sampled_from([16, 144, MOST_VOTERS]))
def test_the_flagged_rows_are_those_with_enough_votes(seed, count):
    rng = np.random.default_rng(seed)
    bits = rng.random((2, 1100, 64 * WORDS)) < rng.choice([0.02, 0.5, 1])
    chosen, flipped = rng.integers(1100, size=(3, count)), rng.random((3, count)) < rng.choice([0, 0.5])
    votes = (bits[:, chosen] ^ flipped[..., None]).sum(2).swapaxes(0, 1)
    least = np.where(rng.random((3, 2)) < 0.7, votes[..., 0], rng.choice([0, count, count + 1]))
    signs, voters = np.packbits(bits, 2, "little").view(np.int64), np.stack([chosen, -flipped.astype(np.int64)], 2)
    flags = np.unpackbits(sketches._flag_contenders(signs, voters, least.copy()).view(np.uint8), 1, bitorder="little")
    np.testing.assert_array_equal(flags.reshape(votes.shape), votes >= least[..., None])


@pytest.mark.parametrize("depth", [10, 100])
def test_at_full_reach_the_lists_miss_nothing_however_uneven(depth, monkeypatch):
    monkeypatch.setattr(lists, "REACH", 1)
    rng = np.random.default_rng(0)
    table = (rng.normal(size=(12_000, 8)) * rng.lognormal(0, 0.5, (12_000, 1))).astype(np.float32)
    vectors, exact = rng.normal(size=(100, 8)).astype(np.float32), Int8Index(table, quantise(table))
    searches = [Search(depth, hits.rows) for hits in exact.search(vectors, [Search(30)] * len(vectors))]
    assert recall(approximate_index("lists", table), table, vectors, searches) == 1


@pytest.mark.parametrize("kind", APPROXIMATE)
def test_filters_hold_and_the_estimated_places_give_the_exact_mrr(kind, monkeypatch):
    monkeypatch.setattr(approximate, "SAMPLED_RIVALS", 500)
    rng = np.random.default_rng(0)
    table, vectors = (rng.normal(size=(rows, 16)).astype(np.float32) for rows in (10_000, 400))
    exact, allowed = Int8Index(table, quantise(table)), rng.random(len(table)) < 0.5
    searches = [Search(10, hits.rows, None, allowed) for hits in exact.search(vectors, [Search(5)] * 400)]
    index = approximate_index(kind, table, exact)
    for search, hits in zip(searches, index.search(vectors, searches), strict=True):
        assert allowed[hits.rows].sum() == len(set(hits.rows) - set(search.hidden)) == 10
    targets = np.argsort(-vectors @ table.T)[np.arange(400), (8000 ** rng.random(400)).astype(int)].astype(np.int32)
    filters = [search.hidden for search in searches], [allowed] * 400
    found, true = (each.places(vectors, targets, *filters) for each in (index, exact))
    assert np.mean(1 / (1 + found)) == pytest.approx(np.mean(1 / (1 + true)), abs=0.001)
    assert found[true > 500].mean() == pytest.approx(true[true > 500].mean(), rel=0.1)
