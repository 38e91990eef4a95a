"""Duplicates made on purpose in a copy of a graph, from which `duplicates` learns what one looks like there."""

import numpy as np

from mckgc.model.graph.adjacency import Adjacency, answers
from mckgc.model.graph.rows import Rows

# Each fact is another chance to enter an entity anew, up to about this many.
MOST_CHANCES = 30
# The other duplicates come from a second source, which repeats some of the facts.
DISJOINT = 0.6


def choose_originals(degree: Rows, count: int, rng: np.random.Generator) -> Rows:
    chances = np.minimum(degree, MOST_CHANCES) + 0.2
    return rng.choice(len(degree), count, replace=False, p=chances / chances.sum()).astype(np.int32)


def split_entities(facts: Rows, originals: Rows, entities: int, rng: np.random.Generator) -> Rows:
    """The facts with a copy of each original, numbered on from `entities`, which takes or repeats some of its own."""
    number = np.full(entities + len(originals), -1)
    number[originals] = np.arange(len(originals))
    taken = rng.uniform(0.1, 0.5, len(originals))
    repeated = rng.random(len(originals)) * (rng.random(len(originals)) > DISJOINT)
    for end in (0, 2):
        own = np.flatnonzero(number[facts[:, end]] >= 0)
        copy = number[facts[own, end]]
        repeats, takes = rng.random(len(own)) < repeated[copy], rng.random(len(own)) < taken[copy]
        copied = facts[own]
        copied[:, end] = entities + copy
        facts = np.concatenate([np.delete(facts, own[takes & ~repeats], 0), copied[takes | repeats]])
    return facts


def peers(edges: Adjacency, originals: Rows, rng: np.random.Generator) -> Rows:
    """For each original, an entity at random that has one of its roles, and one that also has the same answer.

    Either may be the original itself.
    """
    owners = np.repeat(np.arange(len(edges.first_group) - 1), np.diff(edges.first_group))
    by_role = np.argsort(edges.relation, kind="stable")
    bounds = edges.relation[by_role].searchsorted(np.arange(edges.relation.max() + 2))
    found = np.stack([originals, originals], 1)
    for at, row in enumerate(originals.tolist()):
        if (start := edges.first_group[row]) < (end := edges.first_group[row + 1]):
            role = int(edges.relation[rng.integers(start, end)])
            found[at, 0] = owners[by_role[rng.integers(bounds[role], bounds[role + 1])]]
            found[at, 1] = rng.choice(answers(edges, int(rng.choice(answers(edges, row, role))), role ^ 1))
    return found
