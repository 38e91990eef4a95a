"""The graph's facts, laid out so that compiled code can follow edges in both directions."""

from typing import NamedTuple

import numpy as np

from mckgc.model.graph.rows import Rows, both_directions
from mckgc.model.graph.sorting import sorted_by
from mckgc.model.system.compiled import kernel
from mckgc.model.system.scratch import scratch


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


@kernel()
def _group(queries: Rows, order: Rows, out: Adjacency) -> int:
    """Fills arrays that have room for a group for each edge. Returns the number of groups."""
    (first_group, relations, first_target, targets), groups, last = out, 0, -1
    for position, row in enumerate(order):
        source, relation, targets[position] = queries[row, 0], queries[row, 1], queries[row, 2]
        if source != last or relation != relations[groups - 1]:
            first_group[last + 1 : source + 1] = groups
            relations[groups], first_target[groups], last = relation, position, source
            groups += 1
    first_group[last + 1 :], first_target[groups] = groups, len(order)
    return groups


def build_adjacency(triples: Rows, entities: int) -> Adjacency:
    """From distinct (head, relation, tail) rows."""
    edges = len(queries := both_directions(triples))
    out = Adjacency(*(scratch((size,), np.int32) for size in (entities + 1, edges, edges + 1, edges)))
    groups = _group(queries, sorted_by(queries, (0, 1, 2)), out)
    return out._replace(relation=out.relation[:groups], first_target=out.first_target[: groups + 1])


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
