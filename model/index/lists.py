"""A table's rows, sorted into lists of those that lie close together, and a scan of only the most promising lists.

A list's promise is its centre's score, plus a share of the most that a member can differ from that.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from mckgc.model.graph.rows import Floats, Rows, unit_rows
from mckgc.model.graph.sorting import sorted_by
from mckgc.model.index.leaders import FIRST_ROWS, Arranged, Leaders, arranged, floor_of, offer
from mckgc.model.index.products import fastest_products
from mckgc.model.index.quantization import Codes, quantise
from mckgc.model.system.compiled import REORDER, kernel
from mckgc.model.system.scratch import pieces

POINTS_A_DIRECTION, ROUNDS = 48, 6
LENGTH_QUANTILES = (0.5, 0.8, 0.95)
ASSIGNED_AT_ONCE = 256
# The share of a list's radius in its promise, and the most rows that a query reads once it has enough.
REACH, MOST_ROWS = 0.4, 16_384


class Lists(NamedTuple):
    first_member: Rows
    """(lists + 1,)"""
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


def partition(table: Floats, codes: Codes) -> tuple[Lists, Arranged]:
    """A list has the rows of one direction and one band of lengths, since long embeddings answer most queries."""
    rows = np.arange(len(table), dtype=np.int32)
    directions = _spherical_k_means(table, max(1, min(round(2 * len(table) ** 0.5), len(table) // POINTS_A_DIRECTION)))
    bands = np.quantile(codes.norm, LENGTH_QUANTILES).searchsorted(codes.norm)
    cells = _assign(table, rows, directions) * (len(LENGTH_QUANTILES) + 1) + bands
    sizes = np.bincount(cells)
    nearest, sizes = ((sizes > 0).cumsum(dtype=np.int32) - 1)[cells], sizes[sizes > 0]
    centres = (_sums(table, rows, nearest, len(sizes)) / sizes[:, None]).astype(np.float32)
    _widen(table, nearest, centres, radii := np.zeros(len(sizes), np.float32))
    first_member = np.append(0, sizes.cumsum()).astype(np.int32)
    return Lists(first_member, centres, radii), arranged(codes, sorted_by(nearest[:, None], (0,)))


@kernel()
def _read_lists(
    lists: Lists, members: Arranged, promise: Floats, order: Rows, most_rows: int, leaders: Leaders
) -> None:
    first_member, read = lists.first_member, 0
    for own in order:
        floor, start, end = floor_of(leaders), first_member[own], first_member[own + 1]
        if read >= FIRST_ROWS and floor > -np.inf and (promise[own] < floor or read >= most_rows):
            break
        offer(leaders, members, np.arange(start, end).astype(np.int32))
        read += end - start


def scan_lists(lists: Lists, members: Arranged, vectors: Floats, leaders: Sequence[Leaders]) -> None:
    of_centres = (torch.from_numpy(vectors) @ torch.from_numpy(lists.centres).T).numpy()
    for vector, scores, each in zip(vectors, of_centres, leaders, strict=True):
        promise = scores + np.float32(REACH) * np.linalg.norm(vector) * lists.radii
        _read_lists(lists, members, promise, np.argsort(-promise).astype(np.int32), MOST_ROWS, each)
