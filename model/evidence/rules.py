"""Path rules, and the one walk that applies them for mining, re-ranking and explaining."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from mckgc.model.graph.adjacency import Adjacency
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.system.compiled import kernel

MAX_PATHS = 4096
# How many paths one rule may spread into. With MAX_PATHS, it bounds a walk whatever the degrees.
RULE_BUDGET = 96
MIN_FAN_OUT = 3


class Kind(IntEnum):
    ONE_FACT = 0
    TWO_FACTS = 1
    THREE_FACTS = 2
    WORDS = 3
    WORDS_AND_FACTS = 4
    SIMILARITY = 5


class Rules(NamedTuple):
    """A forest with a root for each directed relation. The relations from a root to a node are a rule's body."""

    first_child: Rows
    """(nodes + 1,); a node's children are sorted by relation."""
    relation: Rows
    confidence: Floats
    """The share of walks along the body that end at an answer; zero at a node that is only on the way."""
    kind: Rows


class Paths(NamedTuple):
    """Path 0 is the start. Each other one extends its parent by an edge, and visits no entity twice."""

    node: Rows
    entity: Rows
    parent: Rows
    chance: Floats
    """That a random walk along the node's body takes this path."""


@kernel()
def walk(rules: Rules, edges: Adjacency, own: Adjacency, own_row: int, row: int, relation: int) -> Paths:
    """Every rule of `relation` followed from one entity, shortest paths first.

    The first step takes the edges at `own_row` of `own`: `edges` itself, or those of a new entity, whose `row`
    is -1. No rule's body is its own relation alone and no path returns to an entity, so a path to an answer
    never contains the fact that it supports.
    """
    node, entity = np.empty(MAX_PATHS, np.int32), np.empty(MAX_PATHS, np.int32)
    parent, budget = np.empty(MAX_PATHS, np.int32), np.empty(MAX_PATHS, np.int32)
    chance = np.empty(MAX_PATHS, np.float32)
    node[0], entity[0], parent[0], budget[0], chance[0] = relation, row, 0, RULE_BUDGET, 1.0
    first_child, rule_relation = rules.first_child, rules.relation
    first_group, group_relation, first_target, targets = own
    path, count = 0, 1
    while path < count < MAX_PATHS:
        if path == 1:
            first_group, group_relation, first_target, targets = edges
        child, last_child = first_child[node[path]], first_child[node[path] + 1]
        here = entity[path] if path else own_row
        group, last_group = (first_group[here], first_group[here + 1]) if child < last_child else (0, 0)
        while child < last_child and group < last_group:
            wanted, offered = rule_relation[child], group_relation[group]
            if wanted == offered:
                start, size = first_target[group], first_target[group + 1] - first_target[group]
                taken = min(size, max(MIN_FAN_OUT, budget[path]), MAX_PATHS - count)
                # An even sample of a large group, which starts at a different place for each path.
                stride = size // max(taken, 1)
                start += (entity[parent[path]] + 1) % (size - stride * (taken - 1)) if taken < size else 0
                share, rest = chance[path] / max(taken, 1), budget[path] // max(taken, 1)
                for step in range(taken):
                    target = targets[start + step * stride]
                    if target != row and target != entity[path] and target != entity[parent[path]]:
                        node[count], entity[count], parent[count] = child, target, path
                        budget[count], chance[count] = rest, share
                        count += 1
            child += wanted <= offered
            group += offered <= wanted
        path += 1
    return Paths(node[:count], entity[:count], parent[:count], chance[:count])
