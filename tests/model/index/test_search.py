"""Every index against brute force."""

import platform
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model.index import int8, products
from mckgc.model.index.device import DeviceIndex
from mckgc.model.index.quantization import best, quantise
from mckgc.model.index.search import Embedded, Search, places_among
from tests.model.index.test_approximate import APPROXIMATE, approximate_index


def open_index(kind, table):
    if kind == "int8 in pieces":
        index = int8.Int8Index(table, quantise(table))
        with patch.object(int8, "SCANNED_ROWS", 37):
            index.search(table[:1], [Search(1)])
        return index
    if kind == "int8 in place":
        return int8.Int8Index(table, quantise(table), products.BY_NUMKONG, in_place=True)
    if kind in APPROXIMATE:
        return approximate_index(kind, table, open_index("int8 in place", table))
    if kind.startswith("int8"):
        return int8.Int8Index(table, quantise(table), getattr(products, f"BY_{kind.split()[-1].upper()}"))
    device = torch.device("cuda" if kind.endswith("cuda") else "cpu")
    if kind.startswith("device"):
        return DeviceIndex(table, device)
    if device.type == "cuda":
        pytest.importorskip("faiss")
    from mckgc.model.index.faiss_index import FaissIndex

    return FaissIndex(table, int8.Int8Index(table, quantise(table)), device)


ONEDNN = pytest.param("int8 by onednn", marks=pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86"))
EXACT = ["int8 by torch", "int8 by numkong", ONEDNN, "device", pytest.param("device cuda", marks=pytest.mark.gpu)]
ALL = [*EXACT, "int8 in place", "int8 in pieces", "faiss", pytest.param("faiss cuda", marks=pytest.mark.gpu)]


def random_table(rng, entities, width):
    """With uneven lengths, and rows so alike that low precision cannot order them."""
    table = rng.normal(size=(entities, width)) * rng.lognormal(size=(entities, 1))
    table[::3] = table[0] + 1e-3 * rng.normal(size=table[::3].shape)
    return table.astype(np.float32)


def brute_force(table, vector, search):
    scores = table.astype(np.float64) @ vector * (1 if search.weights is None else search.weights)
    rows = [r for r in range(len(table)) if r not in search.hidden and (search.allowed is None or search.allowed[r])]
    return scores, sorted(rows, key=lambda row: -scores[row])[: search.depth]


@pytest.mark.parametrize("kind", ALL)
@given(
    seed=st.integers(0, 10**6),
    entities=st.sampled_from([1, 3, 40, 700]),
    width=st.sampled_from([8, 30, 128]),
    batch=st.sampled_from([1, 2, 9]),
)
def test_search_equals_brute_force_with_every_filter(kind, seed, entities, width, batch):
    rng = np.random.default_rng(seed)
    table = random_table(rng, entities, width)
    vectors = (rng.normal(size=(batch, width)) + rng.integers(2) * table[0]).astype(np.float32)
    searches = [
        Search(
            int(rng.choice([1, 10, 1000])),
            np.flatnonzero(rng.random(entities) < rng.choice([0, 0.1, 0.95])).astype(np.int32),
            1 / np.linalg.norm(table, axis=1) if rng.random() < 0.2 else None,
            rng.random(entities) < rng.choice([0, 0.05, 0.8]) if rng.random() < 0.4 else None,
        )
        for _ in vectors
    ]
    for vector, search, hits in zip(vectors, searches, open_index(kind, table).search(vectors, searches), strict=True):
        scores, expected = brute_force(table, vector, search)
        rounding = 1e-6 * max(np.abs(scores).max(), np.linalg.norm(vector) * np.linalg.norm(table[0]))
        assert len(set(hits.rows)) == len(hits.rows)
        assert set(hits.rows) <= set(brute_force(table, vector, search._replace(depth=entities))[1])
        np.testing.assert_allclose(scores[hits.rows], scores[expected], atol=rounding, rtol=1e-5)
        np.testing.assert_allclose(hits.scores, scores[hits.rows], atol=rounding, rtol=1e-5)


@pytest.mark.parametrize("kind", ALL)
def test_three_thousand_hidden_rows_still_leave_ten_results(kind):
    rng = np.random.default_rng(0)
    table, vector = (rng.normal(size=(4000, 16)).astype(np.float32), rng.normal(size=(1, 16)).astype(np.float32))
    order = np.argsort(-(table @ vector[0])).astype(np.int32)
    [hits] = open_index(kind, table).search(vector, [Search(10, order[:3000])])
    assert hits.rows.tolist() == order[3000:3010].tolist()


@pytest.mark.parametrize("kind", ALL)
def test_equal_scores_come_in_row_order(kind):
    table = np.ones((500, 8), np.float32)
    [hits] = open_index(kind, table).search(table[:1], [Search(5, np.array([1], np.int32))])
    assert hits.rows.tolist() == [0, 2, 3, 4, 5]


@pytest.mark.parametrize("kind", [*EXACT, *APPROXIMATE])
@given(seed=st.integers(0, 10**6), cut=st.integers(0, 300))
def test_places_equal_a_count_over_all_scores(kind, seed, cut):
    rng = np.random.default_rng(seed)
    # Whole numbers make the scores exact, and ties common.
    table, vectors = (rng.integers(-9, 10, size=(rows, 8)).astype(np.float32) for rows in (300, 6))
    targets = rng.integers(300, size=6).astype(np.int32)
    hidden = [np.flatnonzero(rng.random(300) < 0.1).astype(np.int32) for _ in targets]
    allowed, expected = [None, rng.random(300) < 0.7, rng.random(300) < 0.1] * 2, []
    for scores, target, own, mask in zip(vectors @ table.T, targets, hidden, allowed, strict=True):
        rivals = np.delete(scores, [*own, target, *([] if mask is None else np.flatnonzero(~mask))])
        expected.append((rivals > scores[target]).sum() + (rivals == scores[target]).sum() / 2)
    assert open_index(kind, table).places(vectors, targets, hidden, allowed).tolist() == expected
    asked = vectors, Embedded(targets, table[targets]), hidden, allowed
    parts = (Embedded(rows, table[rows]) for rows in np.split(np.arange(300), [cut]))
    assert sum(places_among(partial(open_index, kind), part, *asked) for part in parts).tolist() == expected


@pytest.mark.parametrize("kind", EXACT)
@pytest.mark.parametrize(("entities", "queries"), [(1025, 1025), (513, 1), (1, 3), (1400, 70)])
def test_places_hold_across_tiles_with_twins_and_rows_hidden_twice(kind, entities, queries):
    rng = np.random.default_rng(0)
    distinct, vectors = (rng.normal(size=(rows, 100)).astype(np.float32) for rows in (40, queries))
    twin = rng.integers(40, size=entities)
    targets = rng.integers(entities, size=queries).astype(np.int32)
    hidden = list(rng.integers(entities, size=(queries, 60)).astype(np.int32))
    expected = []
    for scores, target, own in zip((vectors.astype(float) @ distinct.T)[:, twin], targets, hidden, strict=True):
        rivals = np.delete(scores, [*own, target])
        expected.append((rivals > scores[target]).sum() + (rivals == scores[target]).sum() / 2)
    assert open_index(kind, distinct[twin]).places(vectors, targets, hidden, [None] * queries).tolist() == expected


@given(st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 0.5, 2.0]), max_size=40), st.integers(0, 50))
def test_best_equals_a_stable_sort(values, count):
    expected = sorted((p for p, value in enumerate(values) if value > -np.inf), key=lambda p: -values[p])
    assert best(np.array(values, np.float32), count).tolist() == expected[:count]


def test_many_queries_of_an_index_that_keeps_no_copy_get_the_same_hits(monkeypatch):
    monkeypatch.setattr(int8, "SCANNED_ROWS", 37)
    rng = np.random.default_rng(0)
    table, vectors = random_table(rng, 200, 30), rng.normal(size=(int8.WORTH_A_COPY, 30)).astype(np.float32)
    index, searches = open_index("int8 in place", table), [Search(5)] * len(vectors)
    for vector, hits in zip(vectors, index.search(vectors, searches), strict=True):
        assert hits.rows.tolist() == index.search(vector[None], searches[:1])[0].rows.tolist()
