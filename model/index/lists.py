"""A table's rows, sorted into lists of those that lie close together."""

from typing import NamedTuple

import numpy as np

from mckgc.model.graph.rows import Floats, Rows, unit_rows
from mckgc.model.graph.sorting import sorted_by
from mckgc.model.index.products import fastest_products
from mckgc.model.index.quantization import Bytes, Codes, quantise
from mckgc.model.system.compiled import REORDER, kernel
from mckgc.model.system.scratch import pieces, scratch

POINTS_A_DIRECTION, ROUNDS = 48, 6
LENGTH_QUANTILES = (0.5, 0.8, 0.95)
ASSIGNED_AT_ONCE = 256


class Lists(NamedTuple):
    first_member: Rows
    """(lists + 1,)"""
    members: Rows
    code: Bytes
    scale: Floats
    """The members' vectors as `scale * code`, in their order."""
    centres: Floats
    radii: Floats
    """How far each list's furthest member is from its centre."""


def _assign(table: Floats, rows: Rows, directions: Floats) -> Rows:
    """The direction that is nearest to each of the rows, as far as int8 tells."""
    products, codes, nearest = fastest_products(), quantise(directions), np.empty(len(rows), np.int32)
    multiply = products.prepare(codes.code)
    for piece in pieces(len(rows), ASSIGNED_AT_ONCE):
        cosines = multiply(quantise(table[rows[piece]], products.largest_query_code).code).astype(
            np.float32, copy=False
        )
        nearest[piece] = np.multiply(cosines, codes.scale, out=cosines).argmax(1)
    return nearest


@kernel()
def _add_to_lists(table: Floats, rows: Rows, nearest: Rows, sums: Floats) -> None:
    for place, row in enumerate(rows):
        for column in range(table.shape[1]):
            sums[nearest[place], column] += table[row, column]


@kernel(fastmath=REORDER)
def _widen(table: Floats, nearest: Rows, centres: Floats, radii: Floats) -> None:
    for row, own in enumerate(nearest):
        squares = np.float32(0)
        for column in range(table.shape[1]):
            offset = table[row, column] - centres[own, column]
            squares += offset * offset
        radii[own] = max(radii[own], np.sqrt(squares))


def _sums(table: Floats, rows: Rows, nearest: Rows, count: int) -> Floats:
    _add_to_lists(table, rows, nearest, sums := np.zeros((count, table.shape[1]), np.float32))
    return sums


def _spherical_k_means(table: Floats, count: int) -> Floats:
    """By angle. By distance, a centre near the origin would take every row that has no close one."""
    rng = np.random.default_rng(0)
    sample = rng.choice(len(table), min(len(table), POINTS_A_DIRECTION * count), replace=False).astype(np.int32)
    directions, sample = unit_rows(table[sample[:count]]), np.sort(sample)
    for _ in range(ROUNDS):
        directions = unit_rows(_sums(table, sample, _assign(table, sample, directions), count))
    return directions


def partition(table: Floats, codes: Codes) -> Lists:
    """A list has the rows of one direction and one band of lengths, since long embeddings answer most queries."""
    rows = np.arange(len(table), dtype=np.int32)
    directions = _spherical_k_means(table, max(1, min(round(2 * len(table) ** 0.5), len(table) // POINTS_A_DIRECTION)))
    bands = np.quantile(codes.norm, LENGTH_QUANTILES).searchsorted(codes.norm)
    cells = _assign(table, rows, directions) * (len(LENGTH_QUANTILES) + 1) + bands
    sizes = np.bincount(cells)
    nearest, sizes = ((sizes > 0).cumsum(dtype=np.int32) - 1)[cells], sizes[sizes > 0]
    centres = (_sums(table, rows, nearest, len(sizes)) / sizes[:, None]).astype(np.float32)
    _widen(table, nearest, centres, radii := np.zeros(len(sizes), np.float32))
    members, code = sorted_by(nearest[:, None], (0,)), scratch(table.shape, np.int8)
    for piece in pieces(len(table)):
        code[piece] = codes.code[members[piece]]
    first_member = np.append(0, sizes.cumsum()).astype(np.int32)
    return Lists(first_member, members, code, codes.scale[members], centres, radii)
