"""The exact index on a CPU: an int8 scan, then float32 for every row that its error bound cannot rule out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.rows import Doubles, Floats, Rows
from mckgc.model.index.instructions import lowest_bit
from mckgc.model.index.products import Multiplier, Products, by_loop, fastest_products
from mckgc.model.index.quantization import Bytes, Codes, best, inner_products, quantise, row_dot
from mckgc.model.index.search import NO_ROWS, UNMASKED, Hits, Mask, Search
from mckgc.model.system.compiled import REORDER, kernel
from mckgc.model.system.scratch import pieces

# A large table is scanned a piece at a time, so that the products stay in the processor's cache.
SCANNED_ROWS, SCANNED_TOGETHER = 65_536, 64
# An index that keeps no copy of its codes still copies one piece at a time for so many queries.
WORTH_A_COPY = 256
# Covers float32's own rounding, as a share of the two vectors' lengths multiplied.
ROUNDING = np.float32(1e-5)
TILE_QUERIES, TILE_ROWS = 1024, 512
HIDDEN_A_QUERY = 4096
UNWEIGHTED = np.empty(0, np.float32)
NO_HITS = Hits(NO_ROWS, np.empty(0, np.float32))

Filter = tuple[int, Rows, Floats, Mask]
"""A `Search`, with empty arrays for what it lacks."""


class Tally(NamedTuple):
    """Queries whose targets are being placed."""

    queries: Codes
    vectors: Floats
    scores: Floats
    """Of the targets."""
    hidden: NDArray[np.int64]
    """Sorted `query * entities + row`, the targets among them, and then one past the last."""
    cursors: NDArray[np.intp]
    """Each query's next position in `hidden`."""
    mask: NDArray[np.intp]
    """The number of each query's mask."""
    places: Doubles


@kernel(inline="always")
def _error_bound(queries: Codes, query: int) -> tuple[np.float32, np.float32]:
    """How far an int8 score can be off, for each unit of a row's `error` and of its `norm`.

    By Cauchy-Schwarz, |q·e - q̂·ê| ≤ (|q| + |q - q̂|) |e - ê| + |q - q̂| |e|.
    """
    error, norm = queries.error[query], queries.norm[query]
    return norm + error, error + ROUNDING * norm


@kernel()
def _bound(products: Rows | Floats, start: int, table: Codes, queries: Codes, query: int, upper: Floats) -> None:
    """Fills in an upper bound on the query's score for each row from `start` on."""
    scale, (per_error, per_norm) = queries.scale[query], _error_bound(queries, query)
    scales, errors, norms = table.scale[start:], table.error[start:], table.norm[start:]
    for row in range(len(products)):
        upper[row] = np.float32(products[row]) * scale * scales[row] + per_error * errors[row] + per_norm * norms[row]


@kernel(inline="always")
def _find_flags(eight_flags: NDArray[np.int64], positions: Rows) -> int:
    """Writes where the set flags are, and returns their number. Few are, so they are searched eight at a time."""
    count = 0
    for eight in range(len(eight_flags)):
        left = eight_flags[eight]
        while left:
            positions[count], left = 8 * eight + lowest_bit(left) // 8, left & (left - 1)
            count += 1
    return count


@kernel()
def _reaching(upper: Floats, floor: np.float32) -> Rows:
    flags, count = np.zeros(len(upper) + -len(upper) % 8, np.bool_), np.int32(0)
    for position in range(len(upper)):
        flags[position] = upper[position] >= floor
        count = np.int32(count + np.int32(upper[position] >= floor))
    positions = np.empty(count, np.int32)
    _find_flags(flags.view(np.int64), positions)
    return positions


@kernel()
def _select(upper: Floats, start: int, table: Floats, vector: Floats, search: Filter, so_far: Hits) -> Hits:
    """The best among those found so far and the rows from `start` on, which have these upper bounds."""
    depth, hidden, weights, allowed = search

    def scored(positions: Rows) -> Floats:
        scores: Floats = inner_products(table[start:], positions, vector)
        if len(weights):
            for place in range(len(positions)):
                scores[place] *= weights[start + positions[place]]
        return scores

    own_weights, own_allowed = weights[start : start + len(upper)], allowed[start : start + len(upper)]
    for position in range(len(own_weights)):
        upper[position] *= own_weights[position]
    for position in range(len(own_allowed)):
        upper[position] = upper[position] if own_allowed[position] else np.float32(-np.inf)
    for row in hidden:
        if 0 <= row - start < len(upper):
            upper[row - start] = -np.inf
    # Any `depth` rows give a score that the best `depth` all reach; the likeliest give a high one.
    floor, earlier = np.float32(np.inf), len(so_far.rows)
    for score in so_far.scores if earlier == depth else scored(best(upper, depth)):
        floor = min(floor, score)
    positions = _reaching(upper, floor)
    scores = np.concatenate((so_far.scores, scored(positions)))
    order = best(scores, depth)
    top_scores = np.empty(len(order), np.float32)
    for place, chosen in enumerate(order):
        top_scores[place] = scores[chosen]
        order[place] = so_far.rows[chosen] if chosen < earlier else start + positions[chosen - earlier]
    return Hits(order, top_scores)


@kernel(fastmath=REORDER)
def _count_rivals(products: Rows | Floats, start: int, codes: Codes, table: Floats, tally: Tally, masks: Mask) -> None:
    """Adds the rows of one tile, from `start`, that outscore each target. `masks` are of the tile."""
    queries, vectors, scores, hidden, cursors, mask, places = tally
    size = products.shape[1]
    scales, errors, norms = codes.scale[start:], codes.error[start:], codes.norm[start:]
    is_above, is_unsure = np.empty(size, np.bool_), np.zeros(size + -size % 8, np.bool_)
    eight_unsure, unsure = is_unsure.view(np.int64), np.empty(size, np.int32)
    for query in range(len(products)):
        scale, score, (per_error, per_norm) = queries.scale[query], scores[query], _error_bound(queries, query)
        above, allowed = np.int32(0), masks[mask[query]]
        for row in range(size):
            gap = np.float32(products[query, row]) * scale * scales[row] - score
            doubt = per_error * errors[row] + per_norm * norms[row]
            above = np.int32(above + np.int32((gap > doubt) & allowed[row]))
            is_above[row], is_unsure[row] = (gap > doubt) & allowed[row], (abs(gap) <= doubt) & allowed[row]
        place, origin = float(above), query * len(table) + start
        while hidden[cursors[query]] < origin + size:
            row = hidden[cursors[query]] - origin
            place -= is_above[row]
            is_above[row] = is_unsure[row] = False
            cursors[query] += 1
        for position in range(_find_flags(eight_unsure, unsure)):
            rival = row_dot(table, start + unsure[position], vectors, query)
            place += (rival > score) + 0.5 * (rival == score)
        places[query] += place


@kernel(fastmath=REORDER)
def _target_scores(table: Floats, targets: Rows, vectors: Floats) -> Floats:
    scores = np.empty(len(targets), np.float32)
    for query in range(len(targets)):
        scores[query] = row_dot(table, targets[query], vectors, query)
    return scores


class Int8Index:
    kind = "exact"
    recall = 1.0

    def __init__(
        self, embeddings: Floats, codes: Codes, products: Products | None = None, in_place: bool = False
    ) -> None:
        self._embeddings = embeddings
        self._codes = codes
        self._multiplier, self._largest_code, copies = products or fastest_products()
        self._keeps_no_copy = in_place and copies

    def _prepared(self, prepare: Callable[[Bytes], Multiplier]) -> Iterator[tuple[slice, Multiplier]]:
        code = self._codes.code
        return ((piece, prepare(code[piece])) for piece in pieces(len(code), SCANNED_ROWS))

    @cached_property
    def _kept_scans(self) -> list[tuple[slice, Multiplier]]:
        """Made on first use, since they may copy the codes, and `places` does without."""
        return list(self._prepared(self._multiplier))

    def _scans(self, queries: int) -> Iterable[tuple[slice, Multiplier]]:
        if self._keeps_no_copy:
            return self._prepared(self._multiplier if queries >= WORTH_A_COPY else by_loop)
        return self._kept_scans

    def search(self, vectors: Floats, searches: Sequence[Search]) -> list[Hits]:
        queries, found = quantise(vectors, self._largest_code), [NO_HITS] * len(searches)
        filters = [
            (depth, hidden, UNWEIGHTED if weights is None else weights, UNMASKED if allowed is None else allowed)
            for depth, hidden, weights, allowed in searches
        ]
        for piece, scan in self._scans(len(searches)) if searches else ():
            start, upper = piece.start, np.empty(piece.stop - piece.start, np.float32)
            for batch in pieces(len(searches), SCANNED_TOGETHER):
                for query, products in enumerate(scan(queries.code[batch]), batch.start):
                    _bound(products, start, self._codes, queries, query, upper)
                    found[query] = _select(upper, start, self._embeddings, vectors[query], filters[query], found[query])
        return found

    def places(self, vectors: Floats, targets: Rows, hidden: Sequence[Rows], allowed: Sequence[Mask | None]) -> Doubles:
        # Hidden rows are copied, so a query about a hub takes the room of many.
        room = np.cumsum([1 + len(rows) // HIDDEN_A_QUERY for rows in hidden])
        ends = [0, *np.flatnonzero(np.diff(room // TILE_QUERIES)) + 1, len(hidden)]
        parts = (slice(*bounds) for bounds in pairwise(ends))
        return np.concatenate([self._tally(vectors[it], targets[it], hidden[it], allowed[it]) for it in parts])

    def _tally(self, vectors: Floats, targets: Rows, hidden: Sequence[Rows], allowed: Sequence[Mask | None]) -> Doubles:
        """A target far down has hundreds of close rivals. Going tile by tile keeps their float32 rows in the cache."""
        table, codes = self._embeddings, self._codes
        origins = np.arange(len(vectors) + 1) * len(table)
        keys = np.repeat(origins[:-1], list(map(len, hidden))) + np.concatenate(hidden)
        keys = np.concatenate([keys, origins[:-1] + targets, origins[-1:]])
        keys.sort(kind="stable")
        scores, places = _target_scores(table, targets, vectors), np.zeros(len(vectors))
        _, first, mask = np.unique([id(each) for each in allowed], return_index=True, return_inverse=True)
        masks = [np.broadcast_to(True, len(table)) if (it := allowed[at]) is None else it for at in first.tolist()]
        queries = quantise(vectors, self._largest_code)
        tally = Tally(queries, vectors, scores, keys, keys.searchsorted(origins), mask, places)
        for tile in pieces(len(table), TILE_ROWS):
            products = self._multiplier(codes.code[tile])(queries.code)
            _count_rivals(products, tile.start, codes, table, tally, np.array([each[tile] for each in masks]))
        return places
