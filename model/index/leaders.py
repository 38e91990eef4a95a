"""A query's best rows so far, as an approximate search reads int8 codes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mckgc.model.graph.adjacency import contains
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.index.instructions import prefetch
from mckgc.model.index.quantization import Bytes, Codes, code_dot, quantise
from mckgc.model.index.search import UNMASKED, Mask, Search
from mckgc.model.system.compiled import kernel
from mckgc.model.system.scratch import pieces, scratch

# Rows kept beyond those asked for, so that rescoring can put the rounding right.
SPARE_ROWS = 16
# A search reads so many rows before it rules any out.
FIRST_ROWS = 2048
# Rows that lie far apart are fetched so far ahead, a cache line at a time.
FETCHED_AHEAD, LINE_BYTES = 8, 64


class Arranged(NamedTuple):
    """A table's codes in the order that a scan reads them, which halves the time of reading."""

    rows: Rows
    code: Bytes
    scale: Floats


class Leaders(NamedTuple):
    query: Bytes
    """(1, width)"""
    query_scale: np.float32
    hidden: Rows
    """Sorted."""
    allowed: Mask
    rows: Rows
    """Best first, and -1 where there is none yet."""
    scores: Floats


Scan = Callable[[Arranged, Floats, Sequence[Leaders]], None]
"""Offers each query's leaders the rows that may belong among them."""


def arranged(codes: Codes, rows: Rows) -> Arranged:
    code = scratch(codes.code.shape, np.int8)
    for piece in pieces(len(rows)):
        code[piece] = codes.code[rows[piece]]
    return Arranged(rows, code, codes.scale[rows])


def no_leaders(vector: Floats, search: Search) -> Leaders:
    (depth, hidden, _, allowed), query = search, quantise(vector[None])
    rows, scores = np.full(depth + SPARE_ROWS, -1, np.int32), np.full(depth + SPARE_ROWS, -np.inf, np.float32)
    allowed = UNMASKED if allowed is None else allowed
    return Leaders(query.code, query.scale[0], np.sort(hidden), allowed, rows, scores)


@kernel()
def floor_of(leaders: Leaders) -> np.float32:
    """The score of the last row that was asked for. A re-ranker may put any row of its shortlist first."""
    return np.float32(leaders.scores[-1 - SPARE_ROWS])


@kernel()
def offer(leaders: Leaders, table: Arranged, places: Rows) -> None:
    """Each of the rows at these places that beats the last of the leaders takes its rank among them."""
    (query, query_scale, hidden, allowed, rows, scores), (row_at, code, scale) = leaders, table
    for position, place in enumerate(places):
        for column in range(0, code.shape[1], LINE_BYTES):
            prefetch(code, places[min(position + FETCHED_AHEAD, len(places) - 1)], column)
        score = np.float32(code_dot(code, place, query, 0)) * scale[place] * query_scale
        if score > scores[-1] and (not len(allowed) or allowed[row_at[place]]) and not contains(hidden, row_at[place]):
            rank = len(rows) - 1
            while rank and scores[rank - 1] < score:
                rows[rank], scores[rank] = rows[rank - 1], scores[rank - 1]
                rank -= 1
            rows[rank], scores[rank] = row_at[place], score
