"""The ranking pipeline: query vector, index, evidence, re-ranker.

Requests, bulk prediction, evaluation and the fitting of the second stage all rank through it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.bundle.precomputed import precompute
from mckgc.model.errors import BundleError
from mckgc.model.evidence.arrays import EntityArrays, GraphEvidence, Probe
from mckgc.model.evidence.features.gather import gather, transform
from mckgc.model.evidence.features.rarity import degree_rarity
from mckgc.model.evidence.shortlist import BY_EMBEDDING
from mckgc.model.graph.adjacency import answers, build_adjacency, relations_between
from mckgc.model.graph.rows import Floats, Rows, are_in
from mckgc.model.index.choice import IndexChoice, exact_index, open_index
from mckgc.model.index.quantization import inner_products
from mckgc.model.index.search import NO_ROWS, Hits, Search
from mckgc.model.network.embedder import Embedder
from mckgc.model.network.mckgc import Inputs
from mckgc.model.network.query_kernel import QueryKernel
from mckgc.model.ranking.candidate_order import CandidateOrder, Scored
from mckgc.model.scoring.calibration import TOP, describe_query
from mckgc.model.scoring.reranker import Scorer


class Subject(NamedTuple):
    """The entity that a query is about."""

    row: int
    """Its row in the graph; -1 for a new entity."""
    arrays: EntityArrays
    own_row: int
    """Its row in `arrays`."""
    embedding: Floats
    inputs: Inputs | None = None
    """What the network takes, for a new entity. Those of the graph are looked up by row."""


class Question(NamedTuple):
    subject: Subject
    relation: int
    """Directed: 2r asks for tails, 2r + 1 for heads."""
    rerank: bool


class Selection(NamedTuple):
    """Which rows of a query's order are wanted."""

    k: int
    with_known: bool = False
    only: Rows | None = None
    without: Rows = NO_ROWS
    """Sorted."""
    allowed: NDArray[np.bool_] | None = None

    def keep(self, rows: Rows) -> Rows:
        rows = rows if self.allowed is None else rows[self.allowed[rows]]
        return rows[~are_in(rows, self.without)] if len(self.without) else rows


class _Found(NamedTuple):
    """What the first stage knows of a question."""

    question: Question
    vector: Floats
    known: Rows
    hidden: Rows
    hits: Hits


class Ranker:
    def __init__(
        self, model: TrainedModel, device: torch.device, index: IndexChoice = "exact", version: str | None = None
    ) -> None:
        """With the model's `version`, what is precomputed is kept in the cache folder."""
        if not model.is_finite():
            raise BundleError("the model's weights are not finite numbers, so it cannot rank")
        self.model = model
        # A graph small enough for kernel ridge regression is quick to scan, and gains from a longer shortlist.
        self.depth = BY_EMBEDDING * (2 if model.mined.kernel_ridge.code.size else 1)
        self._scorer = model.reranker and Scorer(model.reranker)
        structure = torch.from_numpy(model.structure).to(device)
        self.embedder = Embedder(model.network, structure, model.modalities, model.triples)
        self.embeddings, self.codes, self.arrays = precompute(model, self.embedder, version)
        mined, rarity = model.mined, degree_rarity(self.arrays.degree)
        self.evidence = GraphEvidence(
            self.arrays, self.embeddings, mined.rules, mined.profile, mined.kernel_ridge, mined.lexicon.weight, rarity
        )
        self._query_kernel = QueryKernel(self.embedder)
        self.exact = exact_index(self.embeddings, self.codes, device)
        self.index = open_index(index, self.exact, self.embeddings, device, version, self._sample_searches)
        self._removed = build_adjacency(model.removed, len(model.entities)) if len(model.removed) else None

    def subject(self, row: int) -> Subject:
        return Subject(row, self.arrays, row, self.embeddings[row])

    def _sample_searches(self, count: int) -> tuple[Floats, list[Search]]:
        """Queries that make sense, to tune an approximate index on: each takes its relation from a peer.

        Those that the graph already answers would not do. They are easier than the ones that users ask.
        """
        edges, rng = self.arrays.edges, np.random.default_rng(0)
        groups = np.flatnonzero(edges.relation < 2 * len(self.model.relations))
        owners, roles = edges.first_group.searchsorted(groups, "right") - 1, edges.relation[groups]

        def sharing(values: NDArray[np.integer], chosen: NDArray[np.integer]) -> NDArray[np.intp]:
            """For each chosen group, a random one with the same value."""
            order = np.argsort(values, kind="stable")
            ordered, wanted = values[order], values[chosen]
            return order.take(rng.integers(ordered.searchsorted(wanted), ordered.searchsorted(wanted, "right"), count))

        chosen = rng.integers(len(groups), size=count)
        rows, relations = owners[chosen], roles[sharing(owners, sharing(roles, chosen))]
        hidden = [answers(edges, row, relation) for row, relation in zip(rows, relations, strict=True)]
        return self.embedder.queries(rows, relations), [Search(TOP, known) for known in hidden]

    def vectors(self, questions: Sequence[Question]) -> Floats:
        rows = np.array([question.subject.own_row for question in questions])
        relations = np.array([question.relation for question in questions])
        vectors = self._query_kernel(rows, relations)
        for position, question in enumerate(questions):
            if question.subject.inputs is not None:
                with torch.inference_mode():
                    relation = self.embedder.rows(relations[position : position + 1])
                    vectors[position] = self.embedder.network.queries(question.subject.inputs, relation).cpu()
        return vectors

    def _first_stage(self, questions: Sequence[Question], deep: bool) -> Iterator[_Found]:
        if questions:
            vectors = self.vectors(questions)
            known = [answers(subject.arrays.edges, subject.own_row, relation) for subject, relation, _ in questions]
            hidden = list(map(self._hidden, questions, known))
            depths = [self.depth if deep and question.rerank else TOP for question in questions]
            found = self.index.search(vectors, list(map(Search, depths, hidden)))
            yield from map(_Found, questions, vectors, known, hidden, found)

    def _hidden(self, question: Question, known: Rows) -> Rows:
        """The embedding remembers a removed fact, which would otherwise take all of its query's probability."""
        removed = self.removed(question.subject.row, question.relation)
        return np.union1d(known, removed) if len(removed) else known

    def _gather(self, found: _Found) -> tuple[Rows, Floats]:
        (subject, relation, _), vector, known, hidden, hits = found
        reverse = self._query_kernel.reverse(subject.embedding, relation)
        probe = Probe(subject.arrays, subject.own_row, subject.row, relation, known, hidden, hits.rows, vector, reverse)
        rows, features = gather(self.evidence, probe)
        return rows, transform(features)

    def shortlists(self, questions: Sequence[Question]) -> list[tuple[Rows, Floats]]:
        """What the re-ranker would see. Each question must have an unknown candidate."""
        return [self._gather(found) for found in self._first_stage(questions, True)]

    def orders(self, questions: Sequence[Question]) -> list[CandidateOrder]:
        reranker, calibrations = self._scorer, self.model.calibrations
        orders = []
        for found in self._first_stage(questions, reranker is not None):
            question, vector, known, _, hits = found
            shortlist, scores = hits
            calibration = calibrations.embedding
            if question.rerank and reranker is not None and len(shortlist):
                shortlist, features = self._gather(found)
                scores = reranker(features, question.relation)
                by_score = np.lexsort((shortlist, -scores))
                shortlist, scores, calibration = shortlist[by_score], scores[by_score], calibrations.reranked
            floor = float(hits.scores[-1]) if len(shortlist) else 0.0
            described = self.describe(question, scores)
            orders.append(
                CandidateOrder(vector, known, shortlist, scores, floor, question.rerank, calibration, *described)
            )
        return orders

    def describe(self, question: Question, scores: Floats) -> tuple[float, NDArray[np.float64]]:
        """What calibration needs to know of a query whose shortlist has these scores."""
        subject, relation, _ = question
        top = scores if len(scores) else np.zeros(1, np.float32)
        known = len(answers(subject.arrays.edges, subject.own_row, relation))
        degree, statistics = int(subject.arrays.degree[subject.own_row]), self.model.mined.profile.statistics[relation]
        return describe_query(top, known, degree, statistics)

    def removed(self, row: int, relation: int) -> Rows:
        """The answers of a query that `update` took out of the graph."""
        return NO_ROWS if self._removed is None or row < 0 else answers(self._removed, row, relation)

    def removed_between(self, head: int, tail: int) -> Rows:
        """The relations from `head` to `tail` that `update` took out."""
        if self._removed is None or head < 0:
            return NO_ROWS
        directed = relations_between(self._removed, head, tail)
        forward: Rows = directed[directed % 2 == 0]
        return forward // 2

    def score(self, order: CandidateOrder, rows: Rows) -> Scored:
        return order.score(rows, inner_products(self.embeddings, rows, order.vector))

    def top(self, questions: Sequence[Question], selections: Sequence[Selection]) -> list[Scored]:
        orders = self.orders(questions)
        results: dict[int, Scored] = {}
        pools: dict[int, Rows] = {}
        deeper: dict[int, Search] = {}
        for position, (question, order, wanted) in enumerate(zip(questions, orders, selections, strict=True)):
            if len(removed := self.removed(question.subject.row, question.relation)):
                wanted = wanted._replace(without=np.union1d(wanted.without, removed))
            if wanted.only is not None:
                rows = wanted.keep(wanted.only)
                pools[position] = rows if wanted.with_known else rows[~are_in(rows, order.known)]
                continue
            shortlist = wanted.keep(order.shortlist)
            if shortlist is order.shortlist and len(shortlist) >= wanted.k and not wanted.with_known:
                results[position] = order.first(wanted.k)
                continue
            pools[position] = np.append(shortlist, wanted.keep(order.known) if wanted.with_known else NO_ROWS)
            if len(shortlist) < wanted.k:
                hidden = np.concatenate([order.known, order.shortlist, wanted.without])
                deeper[position] = Search(wanted.k - len(shortlist), hidden, allowed=wanted.allowed)
        if deeper:
            vectors = np.stack([orders[position].vector for position in deeper])
            for position, hits in zip(deeper, self.index.search(vectors, list(deeper.values())), strict=True):
                pools[position] = np.append(pools[position], hits.rows)
        for position, rows in pools.items():
            results[position] = self.score(orders[position], rows).best(selections[position].k)
        return [results[position] for position in range(len(questions))]
