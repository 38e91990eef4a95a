"""Filtered ranking metrics, from the order in which the service would answer."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.bundle.files import read_bundle
from mckgc.model.errors import DataError
from mckgc.model.graph.adjacency import Adjacency, answers, build_adjacency
from mckgc.model.graph.rows import Rows, are_in, both_directions
from mckgc.model.graph.sorting import grouped_by
from mckgc.model.index.choice import IndexChoice
from mckgc.model.index.search import NO_ROWS, Mask
from mckgc.model.ranking.candidate_order import CandidateOrder
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.questions import Question
from mckgc.model.system.compiled import kernel
from mckgc.model.system.hardware import choose_device
from mckgc.training.data.graph import Graph, GraphSource, translate
from mckgc.training.data.triple_sets import among, union
from mckgc.training.examples import Example, answered, in_batches
from mckgc.training.processes import ALONE, Processes
from mckgc.training.reading import read_graph
from mckgc.training.reliability import measure_calibration
from mckgc.training.summary import Evaluation, Metrics, RelationMetrics

Ranks = NDArray[np.float64]


def _rivals(order: CandidateOrder, hidden: Rows, target: int) -> float | None:
    """The shortlisted candidates that outscore `target`, with ties as halves; None if it is off the shortlist."""
    own = order.shortlist_scores[order.shortlist == target]
    if not len(own):
        return None
    scores = order.shortlist_scores[~are_in(order.shortlist, hidden)]
    return float((scores > own).sum() + (scores == own).sum() / 2)


def _rank_batch(
    ranker: Ranker, true_facts: Adjacency, batch: tuple[list[Question], Sequence[Example]]
) -> tuple[Rows, Ranks]:
    questions, examples = batch
    ranked = ranker.rank(questions) if questions[0].rerank else None
    vectors = np.stack([each.vector for each in ranked]) if ranked else ranker.vectors(questions)
    queries: list[tuple[int, int, int]] = []
    ahead_of_each: list[float] = []
    behind: list[tuple[int, int, int, Rows, Mask | None]] = []
    for position, (question, targets, _) in enumerate(examples):
        subject, relation, _ = question
        hidden, kinds = answers(true_facts, subject.row, relation), ranker.truth.answer_kinds(relation)
        order, itself = ranked[position].order if ranked else None, ranker.truth.itself(question)
        ahead = int((~are_in(order.shortlist, hidden)).sum()) if order else 0
        passed = np.concatenate([hidden, itself, order.shortlist if order else NO_ROWS])
        for target, fits in zip(targets.tolist(), ranker.truth.fits(question, targets).tolist(), strict=True):
            rivals = _rivals(order, hidden, target) if order else None
            if not fits:
                sunk = np.zeros(len(ranker.embeddings), np.bool_) if kinds is None else ~kinds
                sunk[itself] = True
                behind.append((len(queries), position, target, hidden, sunk))
                rivals = int(len(sunk) - np.count_nonzero(sunk) - np.count_nonzero(~sunk[hidden]))
            elif rivals is None:
                behind.append((len(queries), position, target, passed, kinds))
            queries.append((subject.row, relation, target))
            ahead_of_each.append(ahead if rivals is None else rivals)
    ranks = 1.0 + np.array(ahead_of_each)
    if behind:
        numbers, positions, missed, skipped, allowed = zip(*behind, strict=True)
        ranks[list(numbers)] += ranker.index.places(
            vectors[list(positions)], np.array(missed, np.int32), skipped, allowed
        )
    return np.array(queries, np.int32), ranks


def rank_facts(
    ranker: Ranker, triples: Rows, true_facts: Adjacency, rerank: bool, processes: Processes = ALONE
) -> tuple[Rows, Ranks]:
    """Each (entity, directed relation, answer) of `triples`, and the answer's rank among the untrue ones.

    `true_facts` includes `triples` and all that the model knows.
    """
    batches = in_batches(answered(ranker, triples), rerank and ranker.model.stage.reranker is not None)
    queries, ranks = zip(*processes.map(partial(_rank_batch, ranker, true_facts), batches), strict=True)
    return np.concatenate(queries), np.concatenate(ranks)


@kernel()
def _frequency_ranks(learned_answers: Rows, queries: Rows, true_facts: Adjacency, counts: Rows) -> Ranks:
    """For queries of one relation. `counts` is scratch, all zero: the cost must not follow the number of entities."""
    at_least = np.zeros(len(learned_answers) + 2)
    at_least[0] = len(counts)
    for row in learned_answers:
        counts[row] += 1
        at_least[counts[row]] += 1
    ranks = np.empty(len(queries))
    for number in range(len(queries)):
        count = counts[queries[number, 2]]
        ranks[number] = 1 + (at_least[count] + at_least[count + 1]) / 2
        for row in answers(true_facts, queries[number, 0], queries[number, 1]):
            ranks[number] -= (counts[row] > count) + 0.5 * (counts[row] == count)
    for row in learned_answers:
        counts[row] = 0
    return ranks


def frequency_ranks(learned: Rows, queries: Rows, true_facts: Adjacency) -> Ranks:
    """The ranks that ordering by each relation's most frequent answers gives."""
    facts = both_directions(learned)
    of_relation = grouped_by(facts, 1)
    ranks, counts = np.empty(len(queries)), np.zeros(len(true_facts.first_group) - 1, np.int32)
    for relation, own in grouped_by(queries, 1).items():
        ranks[own] = _frequency_ranks(facts[of_relation.get(relation, NO_ROWS), 2], queries[own], true_facts, counts)
    return ranks


def metrics(ranks: Ranks) -> Metrics:
    hits = {f"hits_at_{k}": float((ranks <= k).mean()) for k in (1, 3, 10)}
    return Metrics(mrr=float((1 / ranks).mean()), queries=len(ranks), **hits)


def measure(ranker: Ranker, triples: Rows, also_true: Rows, rerank: bool, processes: Processes = ALONE) -> Evaluation:
    model = ranker.model
    true_facts = build_adjacency(union(model.triples, model.removed, triples, also_true), len(model.entities))
    queries, ranks = rank_facts(ranker, triples, true_facts, rerank, processes)
    baseline = 1 / frequency_ranks(model.triples, queries, true_facts)
    by_relation = []
    for row in np.unique(triples[:, 1]).tolist():
        own, (id_, label) = queries[:, 1] // 2 == row, model.relations.row(row)
        figures = metrics(ranks[own]).model_dump()
        by_relation.append(
            RelationMetrics(relation=id_, label=label or id_, frequency_mrr=baseline[own].mean(), **figures)
        )
    return Evaluation(
        reranked=rerank and model.stage.reranker is not None,
        frequency_mrr=baseline.mean(),
        by_relation=sorted(by_relation, key=lambda each: -each.queries),
        **metrics(ranks).model_dump(),
    )


def _test_facts(model: TrainedModel, graph: Graph) -> Rows:
    given = graph.test if graph.has_splits else graph.train
    if not len(given):
        raise DataError("there are no test facts: give a folder with a test file, or a file of held-out triples")
    test = translate(given, graph, model.entities, model.relations)
    if len(strangers := given[(test < 0).any(1)]):
        example = graph.ids_of(strangers[0])
        raise DataError(f"{len(strangers):,} test facts name an id that the bundle lacks, such as {example}")
    learned = among(test, np.concatenate([model.triples, model.removed]))
    # A published split may repeat a few training rows in its test file: those are left out.
    repeated = among(given, graph.train) & graph.has_splits
    if learned.all() or (learned & ~repeated).any():
        raise DataError(
            f"the bundle was trained on {learned.sum():,} of these {len(test):,} facts, so they cannot measure it. "
            "Its held-out quality is in its report.html."
        )
    return test[~learned]


def evaluate(
    bundle: str | Path,
    data: GraphSource,
    *,
    rerank: bool = True,
    device: str = "auto",
    index: IndexChoice = "auto",
    processes: Processes = ALONE,
) -> Evaluation:
    """On the test split of `data`, or all of a single file. Every fact of `data` is filtered out of the ranks."""
    model, version, _ = read_bundle(bundle)
    graph = read_graph(data)
    test = _test_facts(model, graph)
    others = translate(np.concatenate([graph.train, graph.valid]), graph, model.entities, model.relations)
    ranker, others = Ranker(model, choose_device(device), index, version), others[(others >= 0).all(1)]
    calibration = measure_calibration(ranker, test, others, rerank, processes)
    return measure(ranker, test, others, rerank, processes).model_copy(update={"calibration": calibration})
