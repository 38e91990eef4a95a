"""The graph's facts, laid out so that compiled code can follow edges in both directions."""

from typing import NamedTuple

import numpy as np

from mckgc.model.graph.rows import Rows, both_directions
from mckgc.model.system.compiled import kernel


class Adjacency(NamedTuple):
    """Each entity's edges, in groups of one directed relation: 2r from head to tail, and 2r + 1 back.

    Groups are sorted by relation, and targets by row.
    """

    first_group: Rows
    """(entities + 1,)"""
    relation: Rows
    """(groups,)"""
    first_target: Rows
    """(groups + 1,)"""
    targets: Rows


def build_adjacency(triples: Rows, entities: int) -> Adjacency:
    """From distinct (head, relation, tail) rows."""
    source, relation, target = both_directions(triples).T
    key = source.astype(np.int64) * (int(relation.max(initial=0)) + 1) + relation
    order = np.lexsort((target, key))
    starts = np.flatnonzero(np.diff(key[order], prepend=-1))
    first_group = np.searchsorted(source[order[starts]], np.arange(entities + 1))
    arrays = first_group, relation[order[starts]], np.append(starts, len(order)), target[order]
    return Adjacency(*(np.ascontiguousarray(array, np.int32) for array in arrays))


@kernel()
def lower_bound(values: Rows, start: int, end: int, wanted: int) -> int:
    while start < end:
        middle = (start + end) >> 1
        if values[middle] < wanted:
            start = middle + 1
        else:
            end = middle
    return start


@kernel()
def answer_range(edges: Adjacency, entity: int, relation: int) -> tuple[int, int]:
    """Where `answers` lie among the targets."""
    end = edges.first_group[entity + 1]
    group = lower_bound(edges.relation, edges.first_group[entity], end, relation)
    if group == end or edges.relation[group] != relation:
        return 0, 0
    return edges.first_target[group], edges.first_target[group + 1]


@kernel()
def answers(edges: Adjacency, entity: int, relation: int) -> Rows:
    """The sorted targets of one entity under one directed relation."""
    start, end = answer_range(edges, entity, relation)
    return edges.targets[start:end]


@kernel()
def neighbours(edges: Adjacency, degree: Rows, entity: int) -> Rows:
    """The other end of each of an entity's facts."""
    start = edges.first_target[edges.first_group[entity]]
    return edges.targets[start : start + degree[entity]]


@kernel()
def contains(rows: Rows, wanted: int) -> bool:
    position = lower_bound(rows, 0, len(rows), wanted)
    return bool(position < len(rows) and rows[position] == wanted)


@kernel()
def relations_between(edges: Adjacency, entity: int, other: int) -> Rows:
    """The directed relations that lead from `entity` to `other`."""
    found, count = np.empty(edges.first_group[entity + 1] - edges.first_group[entity], np.int32), 0
    for group in range(edges.first_group[entity], edges.first_group[entity + 1]):
        if contains(edges.targets[edges.first_target[group] : edges.first_target[group + 1]], other):
            found[count] = edges.relation[group]
            count += 1
    return found[:count]
