"""The candidates that the re-ranker orders: the best by embedding, and the best of the rest by rules."""

from typing import NamedTuple

import numpy as np

from mckgc.model.evidence.arrays import GraphEvidence, Probe
from mckgc.model.evidence.rules import Paths, walk
from mckgc.model.graph.adjacency import contains
from mckgc.model.graph.rows import Rows
from mckgc.model.index.quantization import best
from mckgc.model.system.compiled import kernel

BY_EMBEDDING = 50
BY_RULES = 40
# A new entity lacks all of its answers, and its embedding is rough. So its shortlist takes more of both.
FOR_NEW_ENTITIES = 100, 100


class Shortlist(NamedTuple):
    rows: Rows
    paths: Paths
    """Where the rules lead from the subject."""
    places: Rows
    """For each path, the position of its end in `rows`, or -1."""


@kernel()
def empty_keys(most: int) -> Rows:
    """A hash table for up to so many entities. A larger one would push the graph out of the processor's cache."""
    slots = 64
    while slots < 2 * most:
        slots *= 2
    return np.zeros(slots, np.int32)


@kernel(inline="always")
def slot_of(keys: Rows, entity: int) -> int:
    """An entity's slot in a hash table whose keys are rows plus one. Its cost does not follow the graph's size."""
    slot = ((entity * 2654435761) >> 7) & (len(keys) - 1)
    while keys[slot] != 0 and keys[slot] != entity + 1:
        slot = (slot + 1) & (len(keys) - 1)
    return slot


@kernel()
def choose_shortlist(graph: GraphEvidence, probe: Probe) -> Shortlist:
    top, hidden = probe.top, probe.hidden
    paths = walk(graph.rules, graph.entities.edges, probe.own.edges, probe.own_row, probe.row, probe.relation)
    size = len(top) + len(paths.node)
    keys = empty_keys(size)
    index_at = np.empty(len(keys), np.int32)
    reached, index_of = np.empty(size, np.int32), np.empty(size, np.int32)
    strongest, total = np.zeros(size, np.float32), np.zeros(size, np.float32)
    confidence, node, chance, ends = graph.rules.confidence, paths.node, paths.chance, paths.entity
    count = 0
    for item in range(size):
        path = item - len(top)
        entity = top[item] if path < 0 else ends[path]
        index_of[item] = -1
        if path >= 0 and confidence[node[path]] == 0:
            continue
        slot = slot_of(keys, entity)
        if keys[slot] == 0:
            keys[slot], index_at[slot], reached[count] = entity + 1, count, entity
            count += 1
        index = index_of[item] = index_at[slot]
        if path >= 0:
            strongest[index] = max(strongest[index], confidence[node[path]])
            total[index] += confidence[node[path]] * chance[path]
    for index in range(count):
        eligible = index >= len(top) and not contains(hidden, reached[index])
        total[index] = total[index] + 0.1 * strongest[index] if eligible else -np.inf
    chosen = best(total[:count], probe.by_rules)
    rows, place = np.empty(len(top) + len(chosen), np.int32), np.full(size + 1, -1, np.int32)
    for position in range(len(rows)):
        index = position if position < len(top) else chosen[position - len(top)]
        rows[position], place[index] = reached[index], position
    for item in range(size):
        index_of[item] = place[index_of[item]]
    return Shortlist(rows, paths, index_of[len(top) :])
