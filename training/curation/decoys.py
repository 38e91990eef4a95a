"""Wrong facts made on purpose from a graph's own, from which the audit learns what an error looks like."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from mckgc.model.graph.rows import Rows
from mckgc.training.data.triple_sets import among

# Each decoy costs a query, as each end of a fact does.
DECOYS_A_FACT, MOST_DECOYS = 2, 40_000


class Mistake(IntEnum):
    """What stands in place of the right entity. How common each is in a graph is fitted."""

    TAIL_OF_ANOTHER_FACT = 0
    ANY_TAIL_OF_THE_RELATION = 1
    ANY_ENTITY_AS_TAIL = 2
    HEAD_OF_ANOTHER_FACT = 3
    ANY_ENTITY_AS_HEAD = 4


FIRST_OF_HEAD = Mistake.HEAD_OF_ANOTHER_FACT
# An entity of the wrong kind is easy to tell, and needs few examples.
SHARES = (0.4, 0.25, 0.05, 0.25, 0.05)


class Decoys(NamedTuple):
    facts: Rows
    sources: Rows
    """The position of the stored fact that each was made from."""
    mistakes: Rows


def _peers(facts: Rows, relations: Rows, rng: np.random.Generator) -> Rows:
    """One of `facts` at random for each of `relations`, which is its own."""
    facts = facts[np.argsort(facts[:, 1], kind="stable")]
    start, end = facts[:, 1].searchsorted(relations), facts[:, 1].searchsorted(relations, "right")
    drawn: Rows = facts[rng.integers(start, end)]
    return drawn


def draw_decoys(facts: Rows, entities: int, rng: np.random.Generator) -> Decoys:
    """None of them is in the graph, and none is a loop."""
    sources = rng.permutation(np.tile(np.arange(len(facts), dtype=np.int32), DECOYS_A_FACT))[:MOST_DECOYS]
    mistakes = rng.choice(len(Mistake), len(sources), p=SHARES).astype(np.int32)
    decoys, anything = facts[sources], rng.integers(entities, size=len(sources))
    one_for_each_tail = facts[np.unique(facts[:, 1].astype(np.int64) * entities + facts[:, 2], return_index=True)[1]]
    peers, tails = _peers(facts, decoys[:, 1], rng), _peers(one_for_each_tail, decoys[:, 1], rng)[:, 2]
    wrong = np.choose(mistakes, [peers[:, 2], tails, anything, peers[:, 0], anything])
    decoys[np.arange(len(decoys)), np.where(mistakes < FIRST_OF_HEAD, 2, 0)] = wrong
    kept = ~among(decoys, facts) & (decoys[:, 0] != decoys[:, 2])
    return Decoys(decoys[kept], sources[kept], mistakes[kept])
