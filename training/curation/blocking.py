"""The few pairs of entities that are worth comparing: those that share rare keys. The work is linear in the keys."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.adjacency import Adjacency
from mckgc.model.graph.rows import Rows
from mckgc.model.index.quantization import best
from mckgc.model.system.compiled import kernel

# Of a commoner key's holders, each meets only this many on either side.
WINDOW = 24
KEPT = 4

Keys = tuple[NDArray[np.integer], NDArray[np.int64]]
"""An entity's row, and a key that it has, for each of its keys."""


@kernel()
def _best_partners(first_key: Rows, places: Rows, holders: Rows, blocks: Rows, rows: Rows) -> Rows:
    """`holders` is sorted by key, and `blocks` has the start and end of each one's key there."""
    shared, met = np.zeros(len(first_key), np.float32), np.empty(len(first_key), np.int32)
    partners = np.full((len(rows), KEPT), -1, np.int32)
    for at, row in enumerate(rows):
        count = 0
        for place in places[first_key[row] : first_key[row + 1]]:
            start, end = blocks[place, 0], blocks[place, 1]
            for other in holders[max(start, place - WINDOW) : min(end, place + WINDOW + 1)]:
                if other != row:
                    if shared[other] == 0:
                        met[count] = other
                        count += 1
                    shared[other] += 1 / np.sqrt(end - start)
        scores = np.empty(count, np.float32)
        for position in range(count):
            other = met[position]
            # An entity with many keys would otherwise be everybody's partner.
            scores[position], shared[other] = shared[other] / np.sqrt(first_key[other + 1] - first_key[other]), 0
        for rank, position in enumerate(best(scores, KEPT)):
            partners[at, rank] = met[position]
    return partners


def fact_keys(edges: Adjacency) -> Keys:
    """Each (directed relation, answer) of each entity."""
    groups = np.repeat(np.arange(len(edges.relation)), np.diff(edges.first_target))
    owners = np.repeat(np.arange(len(edges.first_group) - 1), np.diff(edges.first_group))
    return owners[groups], edges.relation[groups].astype(np.int64) << 32 | edges.targets


def distinct_pairs(pairs: Rows) -> Rows:
    """Sorted, each once, with the lower row first."""
    low, high = np.sort(pairs, axis=1).astype(np.int64).T
    codes = np.unique((low << 32 | high)[low != high])
    return np.stack([codes >> 32, codes & 0xFFFFFFFF], 1).astype(np.int32)


def partners(families: Sequence[Keys], order: Rows, rows: Rows) -> Rows:
    """Pairs of each of `rows` with its best partners by each family of keys.

    `order` is each entity's place among the holders of a key, so that a window holds those most alike.
    """
    found = [np.empty((0, 2), np.int32)]
    for owners, keys in families:
        by_key = np.lexsort((order[owners], keys))
        holders, keys = owners[by_key].astype(np.int32), keys[by_key]
        blocks = np.stack([keys.searchsorted(keys, side) for side in ("left", "right")], 1).astype(np.int32)
        places = np.argsort(holders, kind="stable").astype(np.int32)
        first_key = holders[places].searchsorted(np.arange(len(order) + 1)).astype(np.int32)
        best_ones = _best_partners(first_key, places, holders, blocks, rows)
        found.append(np.stack([rows.repeat(KEPT), best_ones.ravel()], 1)[best_ones.ravel() >= 0])
    return distinct_pairs(np.concatenate(found))
