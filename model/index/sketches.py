"""Scanning a sketch of each row, a quarter of the size of its int8 code, for the few rows that are worth reading.

A sketch is the signs of the row after a random rotation. They estimate its score without bias, and with an error that
does not depend on how the rows lie (RaBitQ: Gao and Long, 2024). A query keeps only the signs of its largest
dimensions, each of which votes for the rows that have the same sign there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from mckgc.model.graph.rows import Floats
from mckgc.model.index.instructions import lowest_bit
from mckgc.model.index.leaders import FIRST_ROWS, Arranged, Leaders, arranged, floor_of, offer
from mckgc.model.index.quantization import Codes
from mckgc.model.index.votes import MOST_VOTERS, VOTERS_A_GROUP, WORDS, flag_elected
from mckgc.model.system.compiled import kernel
from mckgc.model.system.scratch import pieces, scratch

Words = NDArray[np.int64]

BLOCK_ROWS = 64 * WORDS
BITS_A_DIMENSION, FEWEST_BITS = 2, 256
# The share of a normal vector's dimensions whose signs alone resemble it most.
VOTING = 0.54
# The share of a normal number's variance that its sign explains.
EXPLAINED_BY_SIGN = 2 / np.pi
# In standard deviations of the estimate's error. It rules out 1% of the rows that only just reach a score.
MARGIN = 2.3
# The blocks that are scanned before the floors are raised double, up to this many.
MOST_BLOCKS = 256
SKETCHED_BLOCKS = 16


class Sketches(NamedTuple):
    mean: Floats
    """What is sketched is each row's offset from this."""
    rotation: Floats
    """(width, bits), with orthonormal rows."""
    signs: Words
    """(blocks, bits, WORDS), with a bit for each of a block's rows."""
    lengths: Floats
    """Of each block's longest offset."""


def _product(left: Floats, right: Floats) -> Floats:
    return (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()


def sketch_rows(table: Floats, codes: Codes) -> tuple[Sketches, Arranged]:
    """The longest offsets come first, so the likeliest answers are early and a block's rows about equally long."""
    (count, width), mean = table.shape, table.mean(0, np.float64).astype(np.float32)
    bits = max(FEWEST_BITS, BITS_A_DIMENSION * width)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(bits, width))).Q.T.astype(np.float32, order="C")
    parts = list(pieces(count, SKETCHED_BLOCKS * BLOCK_ROWS))
    lengths = np.concatenate([np.linalg.norm(table[piece] - mean, axis=1) for piece in parts])
    order = np.argsort(-lengths, kind="stable").astype(np.int32)
    signs = scratch((-(-count // BLOCK_ROWS), bits, WORDS), np.int64)
    for piece, blocks in zip(parts, pieces(len(signs), SKETCHED_BLOCKS), strict=True):
        offsets = table[np.resize(order[piece], len(signs[blocks]) * BLOCK_ROWS)] - mean
        packed = np.packbits(_product(rotation.T, offsets.T) > 0, 1, "little").view(np.int64)
        signs[blocks] = packed.reshape(bits, -1, WORDS).swapaxes(0, 1)
    return Sketches(mean, rotation, signs, lengths[order[::BLOCK_ROWS]]), arranged(codes, order)


def _voters(rotation: Floats, vectors: Floats) -> tuple[Words, Floats, Floats]:
    """Each query's voters, as `flag_elected` takes them, and the two terms of the votes that a row needs.

    To be read, it needs the first plus the second times the score that its offset must reach over that offset's length.
    """
    rotated, bits = _product(vectors, rotation), rotation.shape[1]
    count = min(MOST_VOTERS, round(VOTING * bits / VOTERS_A_GROUP) * VOTERS_A_GROUP)
    chosen = np.sort(np.argpartition(-np.abs(rotated), count - 1)[:, :count])
    values = np.take_along_axis(rotated, chosen, 1)
    squares, total = np.maximum(np.vecdot(rotated, rotated), np.float32(1e-30)), np.abs(values).sum(1)
    # Of the votes for less those against: their standard deviation, and their mean for each unit of cosine.
    spread = np.sqrt(count - EXPLAINED_BY_SIGN * total**2 / squares)
    lead = total * np.sqrt(EXPLAINED_BY_SIGN * bits / squares)
    return np.stack([chosen, -(values < 0).astype(np.int64)], 2), (count - MARGIN * spread) / 2, lead / squares**0.5 / 2


@kernel()
def _flag_contenders(signs: Words, voters: Words, least: NDArray[np.int64]) -> Words:
    """(queries, blocks, WORDS), from the votes that each block's rows need. The queries share one reading of it."""
    flags, count = np.zeros((least.size, WORDS), np.int64), voters.shape[1]
    for block in range(len(signs)):
        for query in range(len(voters)):
            if least[query, block] <= count:
                row = query * len(signs) + block
                flag_elected(signs, block, voters, query, count // VOTERS_A_GROUP, least[query, block], flags, row)
    return flags.reshape(len(voters), -1)


@kernel()
def _offer_flagged(leaders: Leaders, flags: Words, start: int, table: Arranged) -> None:
    places, count, allowed, rows = np.empty(64 * len(flags), np.int32), 0, leaders.allowed, table.rows
    for word in range(len(flags)):
        left = flags[word]
        while left:
            places[count], left = start + 64 * word + lowest_bit(left), left & (left - 1)
            count += places[count] < len(rows) and (not len(allowed) or allowed[rows[places[count]]])
    offer(leaders, table, places[:count])


def scan_sketches(sketches: Sketches, table: Arranged, vectors: Floats, leaders: Sequence[Leaders]) -> None:
    mean, rotation, signs, lengths = sketches
    (voters, base, slope), of_mean, start = _voters(rotation, vectors), np.vecdot(vectors, mean), 0
    while start < len(signs):
        blocks = slice(start, start + min(max(start, FIRST_ROWS // BLOCK_ROWS), MOST_BLOCKS))
        gaps = np.array([floor_of(each) for each in leaders]) - of_mean
        least = base[:, None] + (slope * gaps.clip(0))[:, None] / np.maximum(lengths[blocks], 1e-20)
        # A short row may be the one that reaches a floor below the mean, so then all are read.
        least = np.where(gaps[:, None] > 0, np.ceil(least).clip(0, MOST_VOTERS + 1), 0).astype(np.int64)
        for each, flags in zip(leaders, _flag_contenders(signs[blocks], voters, least), strict=True):
            _offer_flagged(each, flags, start * BLOCK_ROWS, table)
        start = blocks.stop
