"""Sorting by row numbers, in linear time and with no array wider than they are."""

import numpy as np

from mckgc.model.graph.rows import Rows
from mckgc.model.system.compiled import kernel
from mckgc.model.system.scratch import pieces, scratch


@kernel()
def _counting_sort(table: Rows, column: int, lowest: int, starts: Rows, order: Rows, out: Rows) -> None:
    for row in order:
        starts[table[row, column] - lowest + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for row in order:
        key = table[row, column] - lowest
        out[starts[key]] = row
        starts[key] += 1


def row_numbers(count: int) -> Rows:
    numbers = scratch((count,), np.int32)
    for piece in pieces(count):
        numbers[piece] = np.arange(piece.start, piece.stop)
    return numbers


def sorted_by(table: Rows, columns: tuple[int, ...], order: Rows | None = None) -> Rows:
    """The table's row numbers, sorted by these columns. Equal rows keep their `order`."""
    order = row_numbers(len(table)) if order is None else order
    for column in reversed(columns):
        lowest, highest = int(table[:, column].min(initial=0)), int(table[:, column].max(initial=0))
        starts, out = scratch((highest - lowest + 2,), np.int32), scratch((len(order),), np.int32)
        _counting_sort(table, column, lowest, starts, order, out)
        order = out
    return order


def grouped_by(table: Rows, column: int) -> dict[int, Rows]:
    """The row numbers that have each value in a column of few, small numbers."""
    order, sizes = sorted_by(table, (column,)), np.bincount(table[:, column])
    return {value: rows for value, rows in enumerate(np.split(order, sizes.cumsum()[:-1])) if len(rows)}
