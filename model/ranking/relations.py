"""Ranking the relations that might link two entities.

Running the whole pipeline once for each relation would cost hundreds of predictions, so a relation is scored
from the two fused embeddings, and re-ranked by a linear mix with what the two entities' facts say.
"""

import numpy as np
from numpy.typing import NDArray

from mckgc.model.evidence.arrays import STATISTICS
from mckgc.model.graph.adjacency import relations_between
from mckgc.model.graph.rows import Floats, Rows, are_in
from mckgc.model.index.search import NO_ROWS
from mckgc.model.network.query_kernel import rotate
from mckgc.model.ranking.candidate_order import CandidateOrder, Scored
from mckgc.model.ranking.pipeline import Ranker, Selection, Subject
from mckgc.model.scoring.calibration import describe_query

FEATURES = 8
# The score of a relation that has no facts, and so no embedding worth asking.
UNLEARNED = np.float32(-40)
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

    def order(
        self, features: Floats, known: Rows, mix: NDArray[np.float64] | None, removed: Rows = NO_ROWS
    ) -> CandidateOrder:
        """Every unknown relation is on the shortlist. Without a `mix` they are ranked by the embedding score."""
        fitted, rerank = self._ranker.model.calibrations, mix is not None
        scores = features[:, 0] if mix is None else features @ mix.astype(np.float32)
        order = np.argsort(-scores, kind="stable").astype(np.int32)
        shortlist = order[~(are_in(order, known) | are_in(order, removed))]
        top = scores[shortlist] if len(shortlist) else np.zeros(1, np.float32)
        described = describe_query(top, len(known), 0, _NO_STATISTICS)
        calibration = fitted.relation_reranked if rerank else fitted.relation_embedding
        return CandidateOrder(
            features[:, 0].copy(), known, shortlist, scores[shortlist], 0.0, rerank, calibration, *described
        )

    def top(self, head: Subject, tail: Subject, rerank: bool, wanted: Selection) -> Scored:
        mix = self._ranker.model.calibrations.relation_mix if rerank else None
        removed = self._ranker.removed_between(head.row, tail.row)
        order = self.order(*self.features(head, tail), mix, removed)
        rows = wanted.keep(np.arange(self._count, dtype=np.int32) if wanted.only is None else wanted.only)
        rows = rows[~are_in(rows, removed)]
        rows = rows if wanted.with_known else rows[~are_in(rows, order.known)]
        return order.score(rows, order.vector[rows]).best(wanted.k)
