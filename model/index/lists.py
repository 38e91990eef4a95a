"""A table's rows, sorted into lists of those that lie close together."""

from typing import NamedTuple

import numpy as np

from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.graph.sorting import sorted_by
from mckgc.model.index.products import fastest_products
from mckgc.model.index.quantization import Bytes, Codes, quantise
from mckgc.model.system.compiled import REORDER, kernel
from mckgc.model.system.scratch import pieces, scratch

POINTS_A_LIST = 48
ROUNDS = 8
ASSIGNED_AT_ONCE = 512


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


@kernel(fastmath=REORDER)
def _nearest(products: Rows | Floats, scales: Floats, centres: Codes) -> Rows:
    nearest, offsets = np.zeros(len(products), np.int32), centres.norm * centres.norm / np.float32(2)
    for row in range(len(products)):
        highest = np.float32(-np.inf)
        for centre in range(len(offsets)):
            closeness = np.float32(products[row, centre]) * scales[row] * centres.scale[centre] - offsets[centre]
            if closeness > highest:
                highest, nearest[row] = closeness, centre
    return nearest


def _assign(table: Floats, rows: Rows, centres: Floats) -> Rows:
    """The nearest centre of each of the rows, as far as int8 tells."""
    products, codes, nearest = fastest_products(), quantise(centres), np.empty(len(rows), np.int32)
    multiply = products.prepare(codes.code)
    for piece in pieces(len(rows), ASSIGNED_AT_ONCE):
        own = quantise(table[rows[piece]], products.largest_query_code)
        nearest[piece] = _nearest(multiply(own.code), own.scale, codes)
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


def _k_means(table: Floats, count: int) -> Floats:
    rng = np.random.default_rng(0)
    sample = rng.choice(len(table), min(len(table), POINTS_A_LIST * count), replace=False).astype(np.int32)
    centres, sample = table[sample[:count]], np.sort(sample)
    for _ in range(ROUNDS):
        nearest, sums = _assign(table, sample, centres), np.zeros_like(centres)
        _add_to_lists(table, sample, nearest, sums)
        sizes = np.bincount(nearest, minlength=count)[:, None]
        np.divide(sums, sizes, centres, where=sizes > 0)
    return centres


def partition(table: Floats, codes: Codes) -> Lists:
    """By distance, not by angle, which keeps the long embeddings of popular entities in lists of their own."""
    count = max(1, min(round(2 * len(table) ** 0.5), len(table) // POINTS_A_LIST))
    centres, radii = _k_means(table, count), np.zeros(count, np.float32)
    nearest = _assign(table, np.arange(len(table), dtype=np.int32), centres)
    _widen(table, nearest, centres, radii)
    members, code = sorted_by(nearest[:, None], (0,)), scratch(table.shape, np.int8)
    for piece in pieces(len(table)):
        code[piece] = codes.code[members[piece]]
    first_member = np.append(0, np.bincount(nearest, minlength=count).cumsum()).astype(np.int32)
    return Lists(first_member, members, code, codes.scale[members], centres, radii)
