"""Which comparisons of attributes tell a relation's facts from chance pairs of its heads and tails.

It is boosting with histograms: each round takes the comparison that most improves a logistic model. So of two
attributes that say the same, one is taken. Only the model's own facts are read, each as if the graph lacked it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.evidence.arrays import Properties
from mckgc.model.evidence.comparisons import BINS, Compared, Comparisons, distance, no_comparisons
from mckgc.model.graph.adjacency import Adjacency, answer_range, answers, contains
from mckgc.model.graph.rows import Doubles, Floats, Rows
from mckgc.model.system.compiled import kernel

FEWEST_FACTS, MOST_FACTS = 30, 5_000
MOST_COMPARISONS = 8
ROUNDS = 24
# The attributes of each end that are tried in differences, whose number grows with the square.
MOST_PAIRED = 12
# Twice the log-likelihood that a comparison must add. Chance gives about one for each bin.
LEAST_GAIN = 3 * BINS
# Pulls a bin's log-odds toward zero as twenty undecided examples would.
PRIOR = 5.0
# Most pairs lie in the middle, and what sets a fact apart lies at the ends.
EDGE_QUANTILES = np.array([0.02, 0.06, 0.14, 0.3, 0.5, 0.7, 0.86, 0.94, 0.98])


class _Pairs(NamedTuple):
    """The head of one fact with the tail of the same fact or of another."""

    of_head: Rows
    of_tail: Rows
    is_fact: NDArray[np.bool_]


class _Tried(NamedTuple):
    compared: Compared
    columns: tuple[int, int]
    edges: Floats
    pairs: NDArray[np.intp]
    """Those that have the attributes."""
    bins: NDArray[np.intp]


@kernel()
def _are_facts(edges: Adjacency, role: int, heads: Rows, tails: Rows) -> NDArray[np.bool_]:
    return np.array([contains(answers(edges, heads[at], role), tails[at]) for at in range(len(heads))])


@kernel()
def _distances(
    edges: Adjacency, role: int, quantiles: Floats, columns: Rows, own: Rows, other: Rows, left_out: Rows
) -> Floats:
    """(columns, pairs): from each `own` to the answers that `other` has under the role, but for `left_out`."""
    found = np.empty((len(columns), len(own)), np.float32)
    for at in range(len(own)):
        start, end = answer_range(edges, other[at], role)
        for place, column in enumerate(columns):
            quantile = quantiles[own[at], column]
            found[place, at] = distance(quantile, quantiles, column, edges.targets, start, end, left_out[at])
    return found


def _pairs(edges: Adjacency, facts: Rows, rng: np.random.Generator) -> _Pairs:
    """Chance pairs have the same heads and tails as the facts, so only how the two go together can tell them apart."""
    facts = facts[rng.permutation(len(facts))[:MOST_FACTS]]
    others = np.roll(facts, 1, 0)
    false = ~_are_facts(edges, 2 * int(facts[0, 1]), facts[:, 0].copy(), others[:, 2].copy())
    false &= facts[:, 0] != others[:, 2]
    # A fact stays only with its chance pair, or a popular tail would have more facts than pairs.
    facts, others = facts[false], others[false]
    return _Pairs(np.concatenate([facts, facts]), np.concatenate([facts, others]), np.repeat([True, False], len(facts)))


def _numbers(
    edges: Adjacency, properties: Properties, pairs: _Pairs
) -> Iterator[tuple[Compared, tuple[int, int], Floats]]:
    """Every comparison that enough of the pairs allow, with its number for each."""
    values, quantiles, _ = properties
    heads, relations, own_tails = np.ascontiguousarray(pairs.of_head.T)
    own_heads, _, tails = np.ascontiguousarray(pairs.of_tail.T)

    def usual(rows: Rows) -> Rows:
        counts = (~np.isnan(values[rows])).sum(0)
        return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= 2 * FEWEST_FACTS)].astype(np.int32)

    of_heads, of_tails, role = usual(heads), usual(tails), 2 * int(relations[0])
    for head in of_heads[:MOST_PAIRED].tolist():
        for tail in of_tails[:MOST_PAIRED].tolist():
            yield Compared.DIFFERENCE, (head, tail), values[heads, head] - values[tails, tail]
    for compared, columns, distances in (
        (Compared.HEADS, of_heads, _distances(edges, role + 1, quantiles, of_heads, heads, tails, own_heads)),
        (Compared.TAILS, of_tails, _distances(edges, role, quantiles, of_tails, tails, heads, own_tails)),
    ):
        yield from ((compared, (it, it), own) for it, own in zip(columns.tolist(), distances, strict=True))


def _binned(compared: Compared, columns: tuple[int, int], numbers: Floats) -> _Tried | None:
    pairs = np.flatnonzero(~np.isnan(numbers))
    if len(pairs) < 2 * FEWEST_FACTS:
        return None
    edges = np.sort(numbers[pairs])[(EDGE_QUANTILES * len(pairs)).astype(np.intp)]
    return _Tried(compared, columns, edges, pairs, edges.searchsorted(numbers[pairs]))


def _newton_step(tried: _Tried, residual: Doubles, weight: Doubles, so_far: Doubles | float) -> tuple[float, Doubles]:
    """The gain, and the change of each bin's log-odds."""
    slope = np.bincount(tried.bins, residual[tried.pairs], BINS) - PRIOR * so_far
    step = slope / (np.bincount(tried.bins, weight[tried.pairs], BINS) + PRIOR)
    return float(slope @ step), step


def _boosted(tried: list[_Tried], is_fact: NDArray[np.bool_]) -> list[tuple[_Tried, Doubles]]:
    chosen: dict[int, Doubles] = {}
    logits, promising = np.zeros(len(is_fact)), list(range(len(tried)))
    for _ in range(ROUNDS):
        chance = 1 / (1 + np.exp(-logits))
        residual, weight = is_fact - chance, chance * (1 - chance)
        steps = {at: _newton_step(tried[at], residual, weight, chosen.get(at, 0)) for at in promising}
        has_room = len(chosen) < MOST_COMPARISONS
        promising = [at for at in promising if at in chosen or (has_room and steps[at][0] >= LEAST_GAIN)]
        if not promising:
            break
        best = max((steps[at][0], at) for at in promising)[1]
        step = steps[best][1]
        chosen[best] = chosen.get(best, 0) + step
        logits[tried[best].pairs] += step[tried[best].bins]
    return [(tried[at], log_odds) for at, log_odds in chosen.items()]


def mine_comparisons(edges: Adjacency, facts: Rows, relations: int, properties: Properties, seed: int) -> Comparisons:
    """`edges` is the adjacency of `facts`."""
    if not properties.values.size:
        return no_comparisons()
    by_relation = np.split(facts[np.argsort(facts[:, 1], kind="stable")], np.bincount(facts[:, 1]).cumsum()[:-1])
    found: list[tuple[_Tried, Doubles]] = []
    counts = np.zeros(relations + 1, np.int32)
    for relation, own in enumerate(by_relation):
        if len(own) >= FEWEST_FACTS and len((pairs := _pairs(edges, own, np.random.default_rng(seed))).is_fact):
            tried = [it for numbers in _numbers(edges, properties, pairs) if (it := _binned(*numbers))]
            found += (chosen := _boosted(tried, pairs.is_fact))
            counts[relation + 1] = len(chosen)
    if not found:
        return no_comparisons()
    return Comparisons(
        counts.cumsum(dtype=np.int32),
        np.array([it.compared for it, _ in found], np.int32),
        np.array([it.columns for it, _ in found], np.int32),
        np.array([it.edges for it, _ in found], np.float32),
        np.array([log_odds for _, log_odds in found], np.float32),
    )
