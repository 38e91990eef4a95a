"""The exact index on a CPU: an int8 scan, then float32 for every row that its error bound cannot rule out."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray

from mckgc.model.hardware import has_int8_products
from mckgc.model.index.search import Hits, Search
from mckgc.model.rows import Floats, Rows
from mckgc.model.vectors import Bytes, Codes, best, code_dot, inner_products, quantise

SCAN_BYTES = 32 << 20
# Below this many queries, a product for each beats one product for all.
SMALLEST_MATRIX = 4
# Covers float32's own rounding, as a share of the two vectors' lengths multiplied.
ROUNDING = np.float32(1e-5)
BLOCK = 32


@njit(cache=True, nogil=True)
def _scan(queries: Bytes, table: Bytes, products: Rows) -> None:
    for row in range(len(table)):
        for query in range(len(queries)):
            products[query, row] = code_dot(table, row, queries, query)


@njit(cache=True, nogil=True)
def _bounds(products: Rows, table: Codes, queries: Codes, query: int, side: float) -> Floats:
    """Each row's upper (side 1) or lower (side -1) bound on its score.

    By Cauchy-Schwarz, |q·e - q̂·ê| ≤ (|q| + |q - q̂|) |e - ê| + |q - q̂| |e|.
    """
    scale, error, norm = queries.scale[query], queries.error[query], queries.norm[query]
    per_error, per_norm = np.float32(side) * (norm + error), np.float32(side) * (error + ROUNDING * norm)
    scales, errors, norms = table.scale, table.error, table.norm
    bounds = np.empty(len(products), np.float32)
    for row in range(len(products)):
        bounds[row] = np.float32(products[row]) * scale * scales[row] + per_error * errors[row] + per_norm * norms[row]
    return bounds


@njit(cache=True, nogil=True)
def _reaching(upper: Floats, floor: np.float32) -> Rows:
    rows, count = np.empty(len(upper), np.int32), 0
    for start in range(0, len(upper), BLOCK):
        block = upper[start : start + BLOCK]
        # Counting vectorises, and most blocks hold nothing.
        reaching = 0
        for position in range(len(block)):
            reaching += block[position] >= floor
        if reaching:
            for position in range(len(block)):
                rows[count] = start + position
                count += block[position] >= floor
    return rows[:count]


@njit(cache=True, nogil=True)
def _select(upper: Floats, table: Floats, vector: Floats, depth: int, hidden: Rows, weights: Floats) -> Hits:
    def scored(rows: Rows) -> Floats:
        scores: Floats = inner_products(table, rows, vector)
        if len(weights):
            for position in range(len(rows)):
                scores[position] *= weights[rows[position]]
        return scores

    for row in range(len(weights)):
        upper[row] *= weights[row]
    for row in hidden:
        upper[row] = -np.inf
    # Any `depth` rows give a score that the best `depth` all reach; the likeliest give a high one.
    floor = np.float32(np.inf)
    for score in scored(best(upper, depth)):
        floor = min(floor, score)
    rows = _reaching(upper, floor)
    scores = scored(rows)
    order = best(scores, depth)
    top_scores = np.empty(len(order), np.float32)
    for position in range(len(order)):
        top_scores[position], order[position] = scores[order[position]], rows[order[position]]
    return Hits(order, top_scores)


@njit(cache=True, nogil=True)
def _place(lower: Floats, upper: Floats, table: Floats, vector: Floats, target: Rows, hidden: Rows) -> float:
    score = inner_products(table, target, vector)[0]
    for row in hidden:
        lower[row] = upper[row] = -np.inf
    lower[target[0]] = upper[target[0]] = -np.inf
    above = 0
    for row in range(len(lower)):
        certain = lower[row] > score
        above += certain
        upper[row] = np.float32(-np.inf) if certain else upper[row]
    place = float(above)
    for rival in inner_products(table, _reaching(upper, score), vector):
        place += (rival > score) + 0.5 * (rival == score)
    return place


class Int8Index:
    kind = "exact"
    recall = 1.0

    def __init__(self, embeddings: Floats, codes: Codes) -> None:
        self._embeddings = embeddings
        self._codes = codes
        self._transposed = torch.from_numpy(codes.code).T
        self._use_torch = has_int8_products()
        self._unweighted = np.empty(0, np.float32)

    def _products(self, queries: Bytes) -> Iterator[Rows]:
        entities = len(self._embeddings)
        step = max(SMALLEST_MATRIX, min(64, SCAN_BYTES // (4 * entities)))
        if self._use_torch and len(queries) < SMALLEST_MATRIX:
            step = 1
        for start in range(0, len(queries), step):
            part = queries[start : start + step]
            if self._use_torch:
                yield from torch._int_mm(torch.from_numpy(part), self._transposed).numpy()
            else:
                products = np.empty((len(part), entities), np.int32)
                _scan(part, self._codes.code, products)
                yield from products

    def search(self, vectors: Floats, searches: Sequence[Search]) -> list[Hits]:
        queries = quantise(vectors)
        found = []
        for query, (products, search) in enumerate(zip(self._products(queries.code), searches, strict=True)):
            upper = _bounds(products, self._codes, queries, query, 1.0)
            if search.allowed is not None:
                upper[~search.allowed] = -np.inf
            weights = self._unweighted if search.weights is None else search.weights
            found.append(_select(upper, self._embeddings, vectors[query], search.depth, search.hidden, weights))
        return found

    def places(self, vectors: Floats, targets: Rows, hidden: Sequence[Rows]) -> NDArray[np.float64]:
        queries = quantise(vectors)
        places = np.empty(len(vectors))
        for query, products in enumerate(self._products(queries.code)):
            lower, upper = (_bounds(products, self._codes, queries, query, side) for side in (-1.0, 1.0))
            target = targets[query : query + 1]
            places[query] = _place(lower, upper, self._embeddings, vectors[query], target, hidden[query])
        return places
