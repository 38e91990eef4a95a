"""Compiled primitives on tables of vectors: inner products, int8 codes, and choosing the best rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.index.instructions import LANES, wide_dot
from mckgc.model.system.compiled import REORDER, kernel
from mckgc.model.system.scratch import scratch

Bytes = NDArray[np.int8]
LARGEST_CODE = 127


class Codes(NamedTuple):
    """Vectors rounded to int8: each is `scale * code`, give or take a vector of length `error`."""

    code: Bytes
    scale: Floats
    error: Floats
    norm: Floats


@kernel(fastmath=REORDER)
def _quantise(vectors: Floats, codes: Codes, largest_code: int) -> None:
    code = codes.code
    for row in range(len(vectors)):
        largest = np.float32(1e-30)
        for column in range(vectors.shape[1]):
            largest = max(largest, abs(vectors[row, column]))
        scale = largest / np.float32(largest_code)
        inverse = np.float32(1) / scale
        error = norm = np.float32(0)
        for column in range(vectors.shape[1]):
            value = vectors[row, column]
            rounded = np.rint(value * inverse)
            code[row, column] = np.int8(rounded)
            error += (value - rounded * scale) * (value - rounded * scale)
            norm += value * value
        codes.scale[row], codes.error[row], codes.norm[row] = scale, np.sqrt(error), np.sqrt(norm)


def quantise(vectors: Floats, largest_code: int = LARGEST_CODE) -> Codes:
    codes = Codes(scratch(vectors.shape, np.int8), *np.empty((3, len(vectors)), np.float32))
    _quantise(vectors, codes, largest_code)
    return codes


@kernel(inline="always")
def code_dot(left: Bytes, left_row: int, right: Bytes, right_row: int) -> np.int32:
    blocks = left.shape[1] // LANES
    total: np.int32 = wide_dot(left, left_row, right, right_row, blocks)
    for column in range(blocks * LANES, left.shape[1]):
        total = np.int32(total + np.int32(left[left_row, column]) * np.int32(right[right_row, column]))
    return total


@kernel(inline="always")
def row_dot(left: Floats, left_row: int, right: Floats, right_row: int) -> np.float32:
    total = np.float32(0)
    for column in range(left.shape[1]):
        total += left[left_row, column] * right[right_row, column]
    return total


@kernel(fastmath=REORDER)
def inner_products(table: Floats, rows: Rows, vector: Floats) -> Floats:
    """Every score that is served comes from here, so a row scores the same however it was found."""
    scores = np.empty(len(rows), np.float32)
    for position in range(len(rows)):
        row, total = rows[position], np.float32(0)
        for column in range(len(vector)):
            total += table[row, column] * vector[column]
        scores[position] = total
    return scores


@kernel()
def best(values: Floats, count: int) -> Rows:
    """The positions of the `count` largest values above -inf: largest first, and the earlier of equals."""
    count = min(count, len(values))
    heap = np.empty(count, np.int32)
    if count == 0:
        return heap

    def worse(left: int, right: int) -> bool:
        return bool(values[left] < values[right] or (values[left] == values[right] and left > right))

    def replace_worst(position: int, size: int) -> None:
        parent, child = 0, 1
        while child < size:
            if child + 1 < size and worse(heap[child + 1], heap[child]):
                child += 1
            if not worse(heap[child], position):
                break
            heap[parent] = heap[child]
            parent, child = child, 2 * child + 1
        heap[parent] = position

    size, floor = 0, np.float32(-np.inf)
    for position in range(len(values)):
        if values[position] > floor:
            if size == count:
                replace_worst(position, size)
            else:
                child, size = size, size + 1
                while child > 0 and worse(position, heap[(child - 1) >> 1]):
                    heap[child] = heap[(child - 1) >> 1]
                    child = (child - 1) >> 1
                heap[child] = position
            if size == count:
                floor = values[heap[0]]
    for end in range(size - 1, 0, -1):
        last, heap[end] = heap[end], heap[0]
        replace_worst(last, end)
    return heap[:size]
