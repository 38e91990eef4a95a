"""The host's part of a step: the order of the queries, and which candidates count against them."""

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.adjacency import Adjacency, answers, lower_bound
from mckgc.model.graph.rows import Rows
from mckgc.model.system.compiled import kernel

# A query costs a step as much with several answers as with one, but a hub's answers must not fill a step.
TOGETHER = 8


def shuffled(queries: Rows, rng: np.random.Generator) -> Rows:
    """A random order in which the answers to one (entity, relation) come in runs of up to `TOGETHER`."""
    queries = rng.permutation(queries)
    keys = query_keys(queries)
    order = np.argsort(keys, kind="stable")
    keys, positions = keys[order], np.arange(len(order))
    first_of_run = positions - (positions - keys.searchsorted(keys)) % TOGETHER
    return queries[order[np.argsort(rng.random(len(order))[first_of_run], kind="stable")]]


def query_keys(queries: Rows) -> NDArray[np.int64]:
    return queries[:, 0].astype(np.int64) << 32 | queries[:, 1]


@kernel()
def sampled_answers(edges: Adjacency, queries: Rows, sampled: Rows) -> NDArray[np.int64]:
    """(2, n): positions in `queries`, and those of their answers in the sorted `sampled`."""
    askers, columns = [0][:0], [0][:0]
    for asker in range(len(queries)):
        own, position, column = answers(edges, queries[asker, 0], queries[asker, 1]), 0, 0
        # Each side skips ahead to the other, so a hub costs no more than the sample.
        while position < len(own) and column < len(sampled):
            if own[position] < sampled[column]:
                position = lower_bound(own, position, len(own), sampled[column])
            elif own[position] > sampled[column]:
                column = lower_bound(sampled, column, len(sampled), own[position])
            else:
                askers.append(asker)
                columns.append(column)
                position += 1
    return np.stack((np.array(askers), np.array(columns)))
