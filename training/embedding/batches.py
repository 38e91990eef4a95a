"""The host's part of a step: the order of the queries, and which candidates count against them."""

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.adjacency import Adjacency, answers, lower_bound
from mckgc.model.graph.rows import Rows
from mckgc.model.graph.sorting import row_numbers, sorted_by
from mckgc.model.system.compiled import kernel
from mckgc.model.system.scratch import pieces, scratch

# A query costs a step as much with several answers as with one, but a hub's answers must not fill a step.
TOGETHER = 8


@kernel()
def _find_runs(queries: Rows, order: Rows, starts: Rows) -> int:
    """Writes where each run starts in `order`, and then where the last one ends. Returns the number of runs."""
    runs = 0
    for position, row in enumerate(order):
        last = order[position - 1]
        is_other = queries[row, 0] != queries[last, 0] or queries[row, 1] != queries[last, 1]
        if position == 0 or is_other or position - starts[runs - 1] == TOGETHER:
            starts[runs] = position
            runs += 1
    starts[runs] = len(order)
    return runs


@kernel()
def _copy_runs(queries: Rows, order: Rows, starts: Rows, runs: NDArray[np.intp], out: Rows) -> None:
    written = 0
    for run in runs:
        for row in order[starts[run] : starts[run + 1]]:
            for column in range(3):
                out[written, column] = queries[row, column]
            written += 1


def shuffled(queries: Rows, rng: np.random.Generator) -> Rows:
    """A random order in which the answers to one (entity, relation) come in runs of up to `TOGETHER`."""
    rng.shuffle(order := row_numbers(len(queries)))
    order, starts = sorted_by(queries, (0, 1), order), scratch((len(queries) + 1,), np.int32)
    runs = _find_runs(queries, order, starts)
    sort_keys, out = rng.random(out=scratch((len(queries),), np.float64)), scratch(queries.shape, np.int32)
    # In place, since a run never starts before its own number.
    for piece in pieces(runs):
        sort_keys[piece] = sort_keys[starts[piece]]
    _copy_runs(queries, order, starts, np.argsort(sort_keys[:runs]), out)
    return out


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
