"""The ranking pipeline: query vector, index, evidence, re-ranker.

Requests, bulk prediction, evaluation and the fitting of the second stage all rank through it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, batched
from typing import NamedTuple

import numpy as np
import torch

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.bundle.precomputed import precompute
from mckgc.model.errors import BundleError
from mckgc.model.evidence.arrays import GraphEvidence
from mckgc.model.evidence.features.gather import gather
from mckgc.model.evidence.features.rarity import degree_rarity
from mckgc.model.evidence.shortlist import BY_EMBEDDING, BY_RULES, FOR_NEW_ENTITIES
from mckgc.model.graph.adjacency import answers, build_adjacency, relations_between
from mckgc.model.graph.rows import Doubles, Floats, Rows, are_in, degrees
from mckgc.model.index.choice import IndexChoice, bounded_index, open_index
from mckgc.model.index.quantization import inner_products
from mckgc.model.index.search import NO_ROWS, Hits, Search, narrow_search
from mckgc.model.network.embedder import Embedder
from mckgc.model.network.mckgc import Inputs
from mckgc.model.network.query_kernel import QueryKernel
from mckgc.model.ranking.candidate_order import Calibrated, CandidateOrder, Scored
from mckgc.model.ranking.questions import Question, Selection, Subject
from mckgc.model.ranking.sampling import sample_searches
from mckgc.model.ranking.truth import Truth
from mckgc.model.scoring.calibration import TOP, describe_query, falling, probabilities
from mckgc.model.scoring.classifier import Facts
from mckgc.model.scoring.reranker import Scorer
from mckgc.model.scoring.stage import Stage
from mckgc.model.system.compiled import boxed

# Shortlists that share the re-ranker's products. More would not fit the processor's cache.
SCORED_TOGETHER = 8
MANY_ANSWERS = 50


@dataclass(slots=True)
class Ranked:
    """A question with its order, and what its probabilities are computed from."""

    question: Question
    vector: Floats
    reverse: Floats
    order: CandidateOrder
    hits: Hits
    """The best unknown rows by embedding."""
    evidence: Floats | None = None
    """The features of the shortlist, in its order, if it was re-ranked."""


class _Scoring(NamedTuple):
    stage: Stage
    scorer: Scorer | None


class _Found(NamedTuple):
    """What the first stage knows of a question."""

    question: Question
    vector: Floats
    reverse: Floats
    known: Rows
    hidden: Rows
    hits: Hits


class Ranker:
    def __init__(
        self, model: TrainedModel, device: torch.device, index: IndexChoice = "auto", version: str | None = None
    ) -> None:
        """With the model's `version`, what is precomputed is kept in the cache folder."""
        self.use(model)
        self.index_choice = index
        # A graph with kernel ridge regression is quick to scan, and gains from a longer shortlist.
        self.depth = BY_EMBEDDING * (2 if model.mined.kernel_ridge.code.size else 1)
        structure = torch.from_numpy(model.structure).to(device)
        self.embedder = Embedder(model.network, structure, model.modalities, degrees(model.triples, len(structure)))
        self.embeddings, self.codes, self.arrays, counts = precompute(model, self.embedder, version)
        mined, rarity = model.mined, degree_rarity(self.arrays.degree)
        mined_arrays = mined.rules, mined.profile, mined.kernel_ridge, mined.lexicon.weight
        by_relation = mined.comparisons, mined.type_lifts, mined.text_matchers
        self.use_evidence(GraphEvidence(self.arrays, self.embeddings, *mined_arrays, rarity, *by_relation))
        self.truth = Truth(self.evidence, counts, model.missing_share)
        self._query_kernel = QueryKernel(self.embedder)
        sample = partial(sample_searches, self.embedder, self.arrays.edges)
        self.index = open_index(index, self.embeddings, self.codes, device, version, sample)
        self._removed = build_adjacency(model.removed, len(model.entities)) if len(model.removed) else None

    def use(self, model: TrainedModel) -> None:
        """Training calls this as it fits the stages. The graph and the embeddings must stay the same."""
        if not model.is_finite():
            raise BundleError("the model's weights are not finite numbers, so it cannot rank")
        self.model = model
        # The classifiers of the graph's entities would be far off for a new one, which lacks most of its facts.
        inductive = model.inductive or model.stage._replace(embedding_classifier=None, reranked_classifier=None)
        stages = model.stage, inductive
        self._of_graph, self._of_new = (_Scoring(it, it.reranker and Scorer(it.reranker)) for it in stages)
        self.every_feature = any(it.reranker and it.reranker.reads_optional_features() for it in stages)

    def _scoring(self, question: Question) -> _Scoring:
        return self._of_new if question.subject.row < 0 else self._of_graph

    def use_evidence(self, evidence: GraphEvidence) -> None:
        self.evidence, self.arrays = evidence, evidence.entities
        self._boxed_evidence, self._boxed_arrays = boxed(evidence), boxed(evidence.entities)

    def bound_searches(self, queries: int) -> None:
        """Keeps the time of so many queries from growing with the square of the graph."""
        self.index = bounded_index(self.embeddings, self.codes, self.embedder.device, queries) or self.index

    def subject(self, row: int) -> Subject:
        return Subject(row, self.arrays, row, self.embeddings[row])

    def shortlist_sizes(self, subject: Subject) -> tuple[int, int]:
        """By embedding and by rules. A stage needs the sizes that it was fitted on."""
        return FOR_NEW_ENTITIES if subject.row < 0 and self.model.inductive else (self.depth, BY_RULES)

    def vectors(self, questions: Sequence[Question]) -> Floats:
        rows = np.array([question.subject.own_row for question in questions])
        relations = np.array([question.relation for question in questions])
        vectors = self._query_kernel(rows, relations)
        if new := {at: each.subject.inputs for at, each in enumerate(questions) if each.subject.inputs}:
            tables, present = zip(*new.values(), strict=True)
            inputs = Inputs([torch.cat(parts) for parts in zip(*tables, strict=True)], torch.cat(present, 1))
            with torch.inference_mode():
                found = self.embedder.network.queries(inputs, self.embedder.rows(relations[list(new)]))
            vectors[list(new)] = found.cpu().numpy()
        return vectors

    def _first_stage(self, questions: Sequence[Question], deep: Sequence[bool]) -> Iterator[_Found]:
        """A deep search is for the re-ranker, whose features compare a candidate with the best of every kind."""
        vectors = self.vectors(questions)
        known = [answers(subject.arrays.edges, subject.own_row, relation) for subject, relation, _ in questions]
        hidden = list(map(self._hidden, questions, known))
        searches = [
            Search(self.shortlist_sizes(question.subject)[0], own)
            if is_deep
            else self._of_right_kind(question, Search(TOP, own))
            for question, own, is_deep in zip(questions, hidden, deep, strict=True)
        ]
        found = dict(enumerate(self._search(vectors, searches)))
        if again := [at for at in found if deep[at] and not self.truth.fits(questions[at], found[at].rows).any()]:
            searches = [self._of_right_kind(questions[at], searches[at]) for at in again]
            found.update(zip(again, self._search(vectors[again], searches), strict=True))
        for at, (question, hits) in enumerate(zip(questions, found.values(), strict=True)):
            reverse = self._query_kernel.reverse(question.subject.embedding, question.relation)
            yield _Found(question, vectors[at], reverse, known[at], hidden[at], hits)

    def _of_right_kind(self, question: Question, search: Search) -> Search:
        allowed, kinds = search.allowed, self.truth.answer_kinds(question.relation)
        allowed = kinds if allowed is None else allowed if kinds is None else allowed & kinds
        return Search(search.depth, np.concatenate([search.hidden, self.truth.itself(question)]), None, allowed)

    def _search(self, vectors: Floats, searches: Sequence[Search]) -> list[Hits]:
        narrow = map(partial(narrow_search, self.embeddings), vectors, searches)
        found = {at: hits for at, hits in enumerate(narrow) if hits is not None}
        if not found:
            return self.index.search(vectors, searches)
        if rest := [at for at in range(len(searches)) if at not in found]:
            found.update(zip(rest, self.index.search(vectors[rest], [searches[at] for at in rest]), strict=True))
        return [found[at] for at in range(len(searches))]

    def fitting(self, question: Question, hits: Hits) -> Hits:
        """Those of the hits that can be answers."""
        fits = self.truth.fits(question, hits.rows)
        return Hits(hits.rows[fits], hits.scores[fits])

    def _hidden(self, question: Question, known: Rows) -> Rows:
        """The embedding remembers a removed fact, which would otherwise take all of its query's probability."""
        removed = self.removed(question.subject.row, question.relation)
        return np.union1d(known, removed) if len(removed) else known

    def _gather(self, found: _Found) -> tuple[Rows, Floats]:
        (subject, relation, _), vector, reverse, known, hidden, hits = found
        own = self._boxed_arrays if subject.row >= 0 else boxed(subject.arrays)
        _, by_rules = self.shortlist_sizes(subject)
        asked = subject.own_row, subject.row, relation, known, hidden, hits.rows
        return gather(self._boxed_evidence, own, (*asked, by_rules, self.every_feature, vector, reverse))

    def _rescore(self, found: Sequence[_Found]) -> dict[int, tuple[Rows, Floats, Floats]]:
        """The shortlist, features and scores of each question that is to be re-ranked, by its position."""
        rescored = {}
        wanted = [at for at, each in enumerate(found) if each.question.rerank and len(each.hits.rows)]
        for scorer in (self._of_graph.scorer, self._of_new.scorer):
            own = [at for at in wanted if self._scoring(found[at].question).scorer is scorer]
            for batch in batched(own, SCORED_TOGETHER) if scorer else ():
                assert scorer
                rows, features = zip(*(self._gather(found[at]) for at in batch), strict=True)
                sizes, relations = list(map(len, rows)), [found[at].question.relation for at in batch]
                scores = scorer(np.concatenate(features), np.array(relations, np.int32).repeat(sizes))
                for at, shortlist, values, end in zip(batch, rows, features, accumulate(sizes), strict=True):
                    rescored[at] = shortlist, values, scores[end - len(shortlist) : end]
        return rescored

    def shortlists(self, questions: Sequence[Question]) -> list[tuple[Rows, Floats]]:
        """What the re-ranker would see. Each question must have an unknown candidate."""
        return [self._gather(found) for found in self._first_stage(questions, [True] * len(questions))]

    def rank(self, questions: Sequence[Question]) -> list[Ranked]:
        deep = [each.rerank and self._scoring(each).scorer is not None for each in questions]
        found = list(self._first_stage(questions, deep)) if questions else []
        ranked, rescored = [], self._rescore(found) if any(deep) else {}
        for at, (question, vector, reverse, known, _, hits) in enumerate(found):
            stage = self._scoring(question).stage
            (rows, scores), weights, evidence = hits, stage.embedding_calibration, None
            top, floor = scores, float(scores[-1]) if len(rows) else 0.0
            if at in rescored:
                rows, features, scores = rescored[at]
                scores = self.truth.with_twins_first(question, rows, scores) if self.model.twins_first else scores
                listed = np.lexsort((rows, -scores))
                kept = listed[self.truth.fits(question, rows)[listed]]
                top = scores[kept if self.model.calibrated_by_kind else listed]
                rows, scores, evidence = rows[kept], scores[kept], features[kept]
                weights = stage.reranked_calibration
            calibrated = Calibrated(weights, *self.describe(question, len(known), top))
            order = CandidateOrder(known, rows, scores, floor, question.rerank, calibrated)
            ranked.append(Ranked(question, vector, reverse, order, hits, evidence))
        return ranked

    def describe(self, question: Question, known: int, scores: Floats) -> tuple[float, Doubles]:
        """What calibration needs to know of a query whose shortlist has these scores."""
        subject, relation, _ = question
        top = scores if len(scores) else np.zeros(1, np.float32)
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

    def listed_facts(self, ranked: Ranked, count: int) -> Facts:
        """The first candidates of the shortlist, as the classifier takes them."""
        order = ranked.order
        odds = order.calibrated(order.shortlist_scores[:count])
        return self.truth.facts(ranked.question, ranked.vector, ranked.reverse, order.shortlist[:count], odds)

    def embedded_facts(self, ranked: Ranked, rows: Rows) -> Facts:
        """Any candidates, as the classifier takes them without the evidence."""
        question, known = ranked.question, ranked.order.known
        weights = self._scoring(question).stage.embedding_calibration
        top = self.fitting(question, ranked.hits).scores[:TOP]
        calibrated = Calibrated(weights, *self.describe(question, len(known), top))
        odds = calibrated(inner_products(self.embeddings, rows, ranked.vector))
        return self.truth.facts(question, ranked.vector, ranked.reverse, rows, odds)

    def _first(self, ranked: Ranked, count: int, assume_missing: bool) -> Scored:
        order, facts = ranked.order, self.listed_facts(ranked, count)
        stage = self._scoring(ranked.question).stage
        if assume_missing:
            chances = probabilities(facts.conditional)
        elif ranked.evidence is None:
            chances = self.truth.chances(stage.embedding_classifier, facts)
        elif len(order.known) >= MANY_ANSWERS:
            # Such a query lacks several answers, and one doubtful candidate must not drag down all that follow.
            whole = self.listed_facts(ranked, len(order.shortlist))
            chances = falling(self.truth.chances(stage.reranked_classifier, whole, ranked.evidence))[:count]
        else:
            # Where the classifier disagrees with the re-ranker's order, the lower probability holds.
            chances = self.truth.chances(stage.reranked_classifier, facts, ranked.evidence)
            np.minimum.accumulate(chances, out=chances)
        shown = facts.conditional if order.reranked else order.shortlist_scores[:count].astype(np.float64)
        return Scored(facts.rows, shown, chances, np.zeros(len(shown), np.bool_))

    def score(self, ranked: Ranked, rows: Rows, assume_missing: bool = False, count: int | None = None) -> Scored:
        """Any candidates: in the order given, or else the best `count` of them."""
        question, order = ranked.question, ranked.order
        embedding_scores = inner_products(self.embeddings, rows, ranked.vector)
        scores, odds = order.score(rows, embedding_scores, self.truth.fits(question, rows))
        scored = Scored(rows, scores, probabilities(odds), are_in(rows, order.known))
        rows, _, chances, known = scored = scored if count is None else scored.best(count)
        if not assume_missing:
            places = order.places(rows)
            if (listed := places >= 0).any():
                chances[listed] = self._first(ranked, int(places.max()) + 1, False).probabilities[places[listed]]
            if (others := self.truth.fits(question, rows) & ~listed & ~known).any():
                facts = self.embedded_facts(ranked, rows[others])
                chances[others] = self.truth.chances(self._scoring(question).stage.embedding_classifier, facts)
        chances[known] = 1
        chances[are_in(rows, self.removed(question.subject.row, question.relation))] = 0
        return scored

    def _deeper(self, ranked: Ranked, wanted: Selection, pool: Rows, count: int, right_kind: bool) -> Search:
        """The search for `count` more rows than those of `pool`."""
        search = Search(count, np.concatenate([ranked.order.known, pool, wanted.without]), allowed=wanted.allowed)
        return self._of_right_kind(ranked.question, search) if right_kind else search

    def top(self, questions: Sequence[Question], selections: Sequence[Selection]) -> list[Scored]:
        ranked, selections = self.rank(questions), list(selections)
        results: dict[int, Scored] = {}
        pools: dict[int, Rows] = {}
        for at, (own, wanted) in enumerate(zip(ranked, selections, strict=True)):
            if len(removed := self.removed(own.question.subject.row, own.question.relation)):
                wanted = selections[at] = wanted._replace(without=np.union1d(wanted.without, removed))
            rows = wanted.keep(own.order.shortlist if wanted.only is None else wanted.only)
            if rows is own.order.shortlist and len(rows) >= wanted.k and not wanted.with_known:
                results[at] = self._first(own, wanted.k, wanted.assume_missing)
            else:
                pools[at] = rows if wanted.with_known else rows[~are_in(rows, own.order.known)]
        for right_kind in (True, False):
            short = [at for at, rows in pools.items() if selections[at].only is None and len(rows) < selections[at].k]
            if searches := [
                self._deeper(ranked[at], selections[at], pools[at], selections[at].k - len(pools[at]), right_kind)
                for at in short
            ]:
                found = self._search(np.stack([ranked[at].vector for at in short]), searches)
                pools |= {at: np.append(pools[at], hits.rows) for at, hits in zip(short, found, strict=True)}
        for at, rows in pools.items():
            own, wanted = ranked[at], selections[at]
            if wanted.with_known and wanted.only is None:
                rows = np.append(rows, wanted.keep(own.order.known))
            results[at] = self.score(own, rows, wanted.assume_missing, wanted.k)
        return [results[at].at_least(wanted.min_probability) for at, wanted in enumerate(selections)]
