"""The chance that a fact is true, whatever was asked.

A calibrated score says which candidate it is, given that the query lacks an answer. A missing fact also leaves a gap at
both of its ends, so the *prior* multiplies that probability by the chance of the narrower gap. A small network,
fitted on all kinds of question, then corrects the prior. Without one, the prior stands, and errs low.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.evidence.arrays import STATISTICS, GraphEvidence
from mckgc.model.graph.adjacency import Adjacency, answer_range, answers, contains
from mckgc.model.graph.roles import RoleCounts, gap
from mckgc.model.graph.rows import Doubles, Floats, Rows
from mckgc.model.system.compiled import REORDER, kernel

# Nothing that the graph lacks is certain, and nothing is ruled out by counts alone.
HIGHEST, LEAST_GAP = 0.99, 1e-4
# Under a classifier the gap is bounded, and its product with the odds of a missing fact is not. A fact's own odds then
# follow those, as Bayes' rule has it, even where a query is sure to lack some answer.
WIDEST_LOG_GAP = float(np.log(10))
# A missing twin is as likely true as not when the relation lacks this many times the assumed share of its twins.
TWIN_ALLOWANCE = 3.5

_END = ("gap", "least_gap", "greatest_gap", "answers", "no_answer", "degree")
INPUTS = (
    *("log_conditional", "narrower_gap", "conditional_odds"),
    *("fact.score", "fact.reverse_score", "direct_rule", "is_linked"),
    *(f"{end}.{name}" for end in ("subject", "candidate") for name in _END),
    *(f"usage.{name}" for name in STATISTICS),
)
"""What the network sees of a fact. After re-ranking it also sees the evidence's features, whose names must differ."""
_SUBJECT, _WIDTH = INPUTS.index("subject.gap"), len(INPUTS)
_CANDIDATE, _USAGE = _SUBJECT + len(_END), _SUBJECT + 2 * len(_END)

Tables = Sequence[tuple[GraphEvidence, RoleCounts]]
"""The graph's arrays, `boxed`."""


class Classifier(NamedTuple):
    """One hidden layer beside a linear term, which is the last column of the first two arrays."""

    weight: Floats
    """(inputs, H + 1)"""
    bias: Floats
    """(directed relations, H + 1)"""
    output: Floats
    """(H,)"""

    def with_relations(self, relations: int) -> "Classifier":
        return self._replace(bias=np.pad(self.bias, ((0, 2 * relations - len(self.bias)), (0, 0)), "mean"))

    def from_columns(self, fitted_on: Sequence[str], wanted: Sequence[str]) -> "Classifier":
        """The same results from the inputs `wanted`. One that it was not fitted on gets no weight."""
        weights = dict(zip(fitted_on, self.weight, strict=True))
        return self._replace(weight=np.stack([weights.get(name, 0 * self.weight[0]) for name in wanted]))


class Facts(NamedTuple):
    """One query's candidates, none of which the graph has as an answer."""

    own: Adjacency
    """The graph's adjacency, or that of a new entity."""
    own_row: int
    row: int
    """The subject's row in the graph; -1 for a new entity."""
    degree: int
    relation: int
    gaps: tuple[float, float, float]
    """A new entity's, in the form that `gap` gives for the graph's."""
    vector: Floats
    reverse: Floats
    rows: Rows
    conditional: Doubles
    """The log-odds of each, given that the query lacks an answer."""


@kernel(inline="always")
def _describe_end(
    out: Floats, place: int, column: int, gaps: tuple[float, float, float], count: int, degree: int
) -> None:
    for offset in range(3):
        out[place, column + offset] = np.log(np.float32(gaps[offset] + LEAST_GAP))
    out[place, column + 3], out[place, column + 4] = np.log(np.float32(1 + count)), count == 0
    out[place, column + 5] = np.log(np.float32(1 + degree))


@kernel(fastmath=REORDER)
def describe_facts(tables: Tables, facts: Facts) -> tuple[Floats, NDArray[np.bool_]]:
    """(candidates, INPUTS), and whether the graph has each fact's twin."""
    graph, counts = tables[0]
    own, own_row, subject, degree, relation, gaps, vector, reverse, rows, conditional = facts
    edges, rules, table, statistics = graph.entities.edges, graph.rules, graph.embeddings, graph.profile.statistics
    out, has_twin = np.zeros((len(rows), _WIDTH), np.float32), np.zeros(len(rows), np.bool_)
    known, twins = len(answers(own, own_row, relation)), answers(own, own_row, counts.twin_role[relation])
    gaps = gaps if subject < 0 else gap(counts, subject, relation, known)
    for place in range(len(rows)):
        row, odds = rows[place], min(max(conditional[place], -20.0), 8.0)
        start, end = answer_range(edges, row, relation ^ 1)
        _describe_end(out, place, _SUBJECT, gaps, known, degree)
        own_gaps = gap(counts, row, relation ^ 1, end - start)
        _describe_end(out, place, _CANDIDATE, own_gaps, end - start, graph.entities.degree[row])
        score = reverse_score = np.float32(0)
        for column in range(len(vector)):
            score += table[row, column] * vector[column]
            reverse_score += table[row, column] * reverse[column]
        out[place, 0], out[place, 1] = -np.log1p(np.exp(-odds)), min(out[place, _SUBJECT], out[place, _CANDIDATE])
        out[place, 2], out[place, 3], out[place, 4] = odds, score, reverse_score
        for column in range(statistics.shape[1]):
            out[place, _USAGE + column] = statistics[relation, column]
        has_twin[place] = contains(twins, row)
    for rule in range(rules.first_child[relation], rules.first_child[relation + 1]):
        start, end = answer_range(own, own_row, rules.relation[rule])
        for place in range(len(rows) if start < end and rules.confidence[rule] else 0):
            if contains(own.targets[start:end], rows[place]):
                out[place, 5], out[place, 6] = max(out[place, 5], rules.confidence[rule]), 1
    return out, has_twin


@kernel(fastmath=REORDER)
def chances(classifier: Classifier, tables: Tables, facts: Facts, evidence: Floats, odds: Doubles) -> Doubles:
    """`odds` is the relation's row of `missing_odds`. A classifier without inputs leaves the prior as it is."""
    inputs, has_twin = describe_facts(tables, facts)
    (weight, bias, output), found = classifier, np.empty(len(inputs))
    hidden = np.empty(weight.shape[1], np.float32)
    for place in range(len(inputs)):
        chance = np.exp(inputs[place, 0]) * min(1.0, np.exp(inputs[place, 1]) * odds[0])
        if len(weight):
            for unit in range(len(hidden)):
                hidden[unit] = bias[facts.relation, unit]
            for column in range(len(weight)):
                value = inputs[place, column] if column < _WIDTH else evidence[place, column - _WIDTH]
                for unit in range(len(hidden)):
                    hidden[unit] += value * weight[column, unit]
            correction = hidden[-1]
            for unit in range(len(output)):
                correction += max(hidden[unit], 0) * output[unit]
            log_prior = inputs[place, 0] + min(inputs[place, 1], WIDEST_LOG_GAP) + np.log(odds[0])
            chance = 1 / (1 + np.exp(-max(log_prior + correction, -700.0)))
        found[place] = min(HIGHEST, odds[1] if has_twin[place] else chance)
    return found


def missing_odds(counts: RoleCounts, missing_share: float) -> Doubles:
    """(roles, 2): the odds that a fact without a twin is missing, and the chance that a missing twin is true.

    The twins that the graph lacks show how many of a relation's facts went missing one at a time. Only the rest of
    `missing_share` can have gone in pairs. If far more are lacking than that share explains, they are not all true.
    """
    odds, alone = missing_share / (1 - missing_share), 1 - counts.twin_share.astype(np.float64)
    in_pairs = np.where(counts.twin_role < 0, 1, np.maximum(1 - alone / missing_share, missing_share))
    return np.stack([odds * in_pairs, 1 / (1 + (alone / (TWIN_ALLOWANCE * missing_share)) ** 4)], 1)
