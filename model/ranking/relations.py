"""Ranking the relations that might link two entities.

Running the whole pipeline once for each relation would cost hundreds of predictions, so a relation is scored
from the two fused embeddings, and re-ranked by a linear mix with what the two entities' facts say.
"""

import numpy as np
from numpy.typing import NDArray

from mckgc.model.evidence.arrays import STATISTICS
from mckgc.model.graph.adjacency import relations_between
from mckgc.model.graph.roles import possible_roles
from mckgc.model.graph.rows import Doubles, Floats, Rows, are_in
from mckgc.model.index.search import NO_ROWS
from mckgc.model.network.query_kernel import rotate
from mckgc.model.ranking.candidate_order import Calibrated, CandidateOrder, Scored
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.questions import Question, Selection, Subject
from mckgc.model.scoring.calibration import describe_query, probabilities

FEATURES = 8
# The score of a relation that has no facts, and so no embedding worth asking.
UNLEARNED = np.float32(-40)
# Below this share among a pair's relations, a fact is not worth a pass through the pipeline.
WORTH_ASKING = 0.005
_NO_STATISTICS = np.zeros(len(STATISTICS), np.float32)


def embedding_mix() -> NDArray[np.float64]:
    """The mix that is the embedding score alone."""
    return np.eye(1, FEATURES).ravel()


class RelationRanker:
    def __init__(self, ranker: Ranker) -> None:
        self._ranker = ranker
        self._profile = ranker.model.mined.profile
        self._count = len(ranker.model.relations)
        self._relation: Floats = ranker.embedder.network.relation.detach().cpu().numpy()
        rules = ranker.model.mined.rules
        bounds = rules.first_child[: 2 * self._count + 1]
        self._rule_heads = np.repeat(np.arange(2 * self._count), np.diff(bounds))
        self._rule_bodies = rules.relation[bounds[0] : bounds[-1]]
        self._rule_confidences = rules.confidence[bounds[0] : bounds[-1]]

    def _links(self, head: Subject, tail: Subject) -> Rows:
        """The directed relations, and links, from the head to the tail."""
        if tail.row >= 0:
            return relations_between(head.arrays.edges, head.own_row, tail.row)
        return self._links(tail, head) ^ 1 if head.row >= 0 else NO_ROWS

    def _side(self, subject: Subject, other: Subject, direction: int) -> tuple[Floats, Floats, Floats]:
        """For each relation, asked from `subject`: the score of `other`, how the relation fits, and if it has it."""
        product = np.empty(len(subject.embedding), np.float32)
        rotate(other.embedding, subject.embedding, -1.0, product)
        edges, cooccurrence = subject.arrays.edges, self._profile.cooccurrence
        own = edges.relation[edges.first_group[subject.own_row] : edges.first_group[subject.own_row + 1]]
        own = own[own < 2 * self._count]
        wanted = np.arange(direction, 2 * self._count, 2)
        fit = cooccurrence[:, own % len(cooccurrence)].max(1, initial=0)[wanted % len(cooccurrence)]
        has = np.zeros(2 * self._count, np.float32)
        has[own] = 1
        return self._relation[direction::2] @ product, np.log(fit + np.float32(0.003)), has[direction::2]

    def features(self, head: Subject, tail: Subject) -> tuple[Floats, Rows]:
        """(relations, FEATURES), and the relations that the graph already has between the two."""
        links = self._links(head, tail)
        forward, backward = self._side(head, tail, 0), self._side(tail, head, 1)
        implied = np.zeros(2 * self._count, np.float32)
        for link in links:
            fires = self._rule_bodies == link
            implied[self._rule_heads[fires]] += self._rule_confidences[fires]
        frequency, fan_out = self._profile.statistics[::2, 0], self._profile.statistics[:, 2]
        repeats = forward[2] * fan_out[::2] + backward[2] * fan_out[1::2]
        scores = np.where(frequency > 0, (forward[0] + backward[0]) / 2, UNLEARNED)
        columns = (
            scores, forward[1], backward[1], forward[2], backward[2],
            repeats, np.log1p(50 * implied[::2]), frequency,
        )  # fmt: skip
        return np.stack(columns, 1), links[(links < 2 * self._count) & (links % 2 == 0)] // 2

    def _fits(self, head: Subject, tail: Subject) -> NDArray[np.bool_]:
        """For each relation, whether both ends are of the right kind."""
        truth = self._ranker.truth
        fits = np.array(truth.loops[::2]) if head.row == tail.row >= 0 else np.ones(self._count, np.bool_)
        for direction, end in enumerate((head, tail)):
            if end.row >= 0:
                fits &= possible_roles(truth.counts, end.row)[direction::2]
        return fits

    def order(self, features: Floats, known: Rows, mix: Doubles | None, left_out: Rows = NO_ROWS) -> CandidateOrder:
        """Every other relation is on the shortlist. Without a `mix` they are ranked by the embedding score."""
        fitted, rerank = self._ranker.model.relation_calibrations, mix is not None
        scores = features[:, 0] if mix is None else features @ mix.astype(np.float32)
        order = np.argsort(-scores, kind="stable").astype(np.int32)
        shortlist = order[~(are_in(order, known) | are_in(order, left_out))]
        top = scores[shortlist] if len(shortlist) else np.zeros(1, np.float32)
        weights = fitted.relation_reranked if rerank else fitted.relation_embedding
        calibrated = Calibrated(weights, *describe_query(top, len(known), 0, _NO_STATISTICS))
        return CandidateOrder(known, shortlist, scores[shortlist], 0.0, rerank, calibrated)

    def _chances(self, head: Subject, tail: Subject, rerank: bool, scored: Scored) -> Doubles:
        """A fact that may be true is put to the pipeline, so that it gets the probability that `/score` would give."""
        ranker, conditional, chances = self._ranker, scored.probabilities, scored.probabilities.copy()
        subject, other, backward = (tail, head, 1) if tail.row < 0 else (head, tail, 0)
        asked = {}
        for place in np.flatnonzero(~scored.known).tolist():
            relation = 2 * int(scored.rows[place]) + backward
            gap = min(ranker.truth.chance_of_gap(subject, relation), ranker.truth.chance_of_gap(other, relation ^ 1))
            # Two entities taken at random are the two ends of a gap about once in this many times.
            chances[place] *= gap / len(ranker.embeddings)
            if other.row >= 0 and gap > 0 and conditional[place] >= WORTH_ASKING:
                asked[place] = Question(subject, relation, rerank)
        for place, ranked in zip(asked, ranker.rank(list(asked.values())), strict=True):
            [chances[place]] = ranker.score(ranked, np.array([other.row], np.int32)).probabilities
        return chances

    def top(self, head: Subject, tail: Subject, rerank: bool, wanted: Selection) -> Scored:
        mix = self._ranker.model.relation_calibrations.relation_mix if rerank else None
        removed, fits = self._ranker.removed_between(head.row, tail.row), self._fits(head, tail)
        features, known = self.features(head, tail)
        order = self.order(features, known, mix, np.union1d(removed, np.flatnonzero(~fits)))
        # The calibration was fitted on the shares of every relation, whatever its kinds.
        order.calibrated = self.order(features, known, mix, removed).calibrated
        rows = wanted.keep(np.arange(self._count, dtype=np.int32) if wanted.only is None else wanted.only)
        rows = rows[~are_in(rows, removed)]
        rows = rows if wanted.with_known else rows[~are_in(rows, known)]
        (scores, odds), is_known = order.score(rows, features[rows, 0], fits[rows]), are_in(rows, known)
        scored = Scored(rows, scores, np.where(is_known, 1, probabilities(odds)), is_known).best(wanted.k)
        if not wanted.assume_missing:
            scored = scored._replace(probabilities=self._chances(head, tail, rerank, scored))
        return scored.at_least(wanted.min_probability)
