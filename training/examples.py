"""The questions that the second stage is fitted and measured on, each with its held-out answers."""

from collections.abc import Iterable, Iterator
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np

from mckgc.model.graph.adjacency import Adjacency, answer_range, build_adjacency
from mckgc.model.graph.roles import RoleCounts, can_have, gap
from mckgc.model.graph.rows import Doubles, Rows
from mckgc.model.graph.sorting import grouped_by
from mckgc.model.index.search import NO_ROWS
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.questions import Question
from mckgc.model.system.compiled import kernel

QUERIES_AT_ONCE = 512
# A sample of all questions is drawn from at most this many, picked uniformly.
POOL = 2_000_000


class Example(NamedTuple):
    question: Question
    answers: Rows
    """Sorted; there may be none."""
    weight: float = 1.0
    """How many questions it stands for, if it was sampled."""


def in_batches(examples: Iterable[Example], rerank: bool) -> Iterator[tuple[list[Question], tuple[Example, ...]]]:
    for batch in batched(examples, QUERIES_AT_ONCE):
        yield [each.question._replace(rerank=rerank) for each in batch], batch


def answered(ranker: Ranker, held_out: Rows, most: int | None = None) -> list[Example]:
    """The queries of `held_out`, in both directions. Past `most`, whole queries are sampled, with all their answers."""
    edges = build_adjacency(held_out, len(ranker.embeddings))
    subjects = np.repeat(np.arange(len(ranker.embeddings)), np.diff(edges.first_group)).tolist()
    groups = list(zip(subjects, edges.relation.tolist(), pairwise(edges.first_target.tolist()), strict=True))
    kept = np.sort(np.random.default_rng(0).permutation(len(groups))[:most]).tolist()
    return [
        Example(Question(ranker.subject(row), relation, True), edges.targets[start:end], len(groups) / len(kept))
        for row, relation, (start, end) in map(groups.__getitem__, kept)
    ]


@kernel()
def _interest(counts: RoleCounts, edges: Adjacency, held_out: Adjacency, rows: Rows, relations: Rows) -> Doubles:
    """How likely each question is to get a confident answer; zero if it has a held-out one."""
    interest = np.zeros(len(rows))
    for at in range(len(rows)):
        start, end = answer_range(held_out, rows[at], relations[at])
        if start == end:
            start, end = answer_range(edges, rows[at], relations[at])
            interest[at] = np.sqrt(min(gap(counts, rows[at], relations[at], end - start)[0], 10.0) + 0.01)
    return interest


def all_kinds(ranker: Ranker, held_out: Rows, most: int, rng: np.random.Generator) -> list[Example]:
    """A weighted sample of every question that applies: up to `most` with a held-out answer, and as many without."""
    roles = 2 * len(ranker.model.relations)
    total = len(ranker.embeddings) * roles
    pool = np.arange(total) if total <= POOL else rng.integers(total, size=POOL)
    questions, applies = np.stack(np.divmod(pool, roles), 1).astype(np.int32), np.empty(len(pool), np.bool_)
    for relation, own in grouped_by(questions, 1).items():
        applies[own] = can_have(ranker.truth.counts, questions[own, 0], relation)
    rows, relations = questions[applies].T.copy()
    labels = build_adjacency(held_out, len(ranker.embeddings))
    interest = _interest(ranker.truth.counts, ranker.arrays.edges, labels, rows, relations)
    chances = np.minimum(1, most * interest / max(interest.sum(), 1e-9))
    drawn = rng.random(len(rows)) < chances
    unanswered = zip(rows[drawn].tolist(), relations[drawn].tolist(), total / len(pool) / chances[drawn], strict=True)
    return answered(ranker, held_out, most) + [
        Example(Question(ranker.subject(row), relation, True), NO_ROWS, weight) for row, relation, weight in unanswered
    ]
