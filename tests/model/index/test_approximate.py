"""The approximate index against the exact one."""

import numpy as np
import pytest

from mckgc.model.index import approximate as module
from mckgc.model.index.approximate import approximate, build_approximate
from mckgc.model.index.int8 import Int8Index
from mckgc.model.index.quantization import quantise
from mckgc.model.index.search import Search


def test_the_approximate_index_reaches_the_recall_it_reports_on_other_queries():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(60, 32))
    table, vectors = (
        (centres[rng.integers(60, size=rows)] + 0.4 * rng.normal(size=(rows, 32))).astype(np.float32)
        for rows in (8000, 3500)
    )
    exact = Int8Index(table, quantise(table))
    built = build_approximate(table, quantise(table), lambda count: (vectors[:count], [Search(10)] * count))
    index = approximate(built, table, exact)
    fresh, searches = vectors[3000:], [Search(10)] * 500
    pairs = zip(index.search(fresh, searches), exact.search(fresh, searches), strict=True)
    recall = np.mean([len(set(found.rows) & set(true.rows)) / 10 for found, true in pairs])
    assert index.recall >= 0.99
    assert recall == pytest.approx(index.recall, abs=0.008)
    assert built["reach"] < 0.5


@pytest.mark.parametrize("depth", [10, 100])
def test_at_full_reach_the_approximate_index_misses_nothing_among_uneven_lists(depth):
    rng = np.random.default_rng(0)
    table = (rng.normal(size=(12_000, 8)) * rng.lognormal(0, 0.5, (12_000, 1))).astype(np.float32)
    vectors, exact = rng.normal(size=(100, 8)).astype(np.float32), Int8Index(table, quantise(table))
    searches = [Search(depth, hits.rows) for hits in exact.search(vectors, [Search(30)] * len(vectors))]
    built = build_approximate(table, quantise(table), lambda _: (vectors, searches)) | {"reach": np.ones(1)}
    found, true = (index.search(vectors, searches) for index in (approximate(built, table, None), exact))
    assert [hits.rows.tolist() for hits in found] == [hits.rows.tolist() for hits in true]


def test_filters_hold_and_the_estimated_places_give_the_exact_mrr(monkeypatch):
    monkeypatch.setattr(module, "SAMPLED_RIVALS", 500)
    rng = np.random.default_rng(0)
    table, vectors = (rng.normal(size=(rows, 16)).astype(np.float32) for rows in (10_000, 400))
    exact, allowed = Int8Index(table, quantise(table)), rng.random(len(table)) < 0.5
    searches = [Search(10, hits.rows, None, allowed) for hits in exact.search(vectors, [Search(5)] * 400)]
    index = approximate(build_approximate(table, quantise(table), lambda _: (vectors, searches)), table, exact)
    for search, hits in zip(searches, index.search(vectors, searches), strict=True):
        assert allowed[hits.rows].sum() == len(set(hits.rows) - set(search.hidden)) == 10
    targets = np.argsort(-vectors @ table.T)[np.arange(400), (8000 ** rng.random(400)).astype(int)].astype(np.int32)
    filters = [search.hidden for search in searches], [allowed] * 400
    found, true = (each.places(vectors, targets, *filters) for each in (index, exact))
    assert np.mean(1 / (1 + found)) == pytest.approx(np.mean(1 / (1 + true)), abs=0.001)
    assert found[true > 500].mean() == pytest.approx(true[true > 500].mean(), rel=0.1)
