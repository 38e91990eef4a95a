"""What the graph's counts say of a question's candidates: which are of the right kind, and how likely each is true."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from mckgc.model.evidence.arrays import STATISTICS, EntityArrays, GraphEvidence
from mckgc.model.evidence.links import Link
from mckgc.model.graph.adjacency import answers
from mckgc.model.graph.roles import RoleCounts, all_gaps, can_have, gap
from mckgc.model.graph.rows import Doubles, Floats, Rows, are_in
from mckgc.model.index.search import NO_ROWS
from mckgc.model.ranking.questions import Question, Subject
from mckgc.model.scoring.classifier import LEAST_GAP, Classifier, Facts, chances, missing_odds
from mckgc.model.system.compiled import boxed

# A mask has a byte for each entity, so this many take no more than a large graph's index does.
FEWEST_MASKS, MASK_BYTES = 256, 64 << 20
# In log-odds, over the best candidate that is not a missing twin.
TWIN_LEAD = np.float32(2)
NO_GAPS = (0.0, 0.0, 0.0)
NO_EVIDENCE = np.empty((0, 0), np.float32)
_UNFITTED = Classifier(NO_EVIDENCE, NO_EVIDENCE, np.empty(0, np.float32))
_SEVERAL, _LOOPS = STATISTICS.index("several"), STATISTICS.index("loops")


class Truth:
    def __init__(self, graph: GraphEvidence, counts: RoleCounts, missing_share: float) -> None:
        self._graph, self.counts = graph, counts
        self._rows = np.arange(len(graph.embeddings), dtype=np.int32)
        self.tables = boxed((graph, counts))
        self.odds = missing_odds(counts, missing_share)
        # A new entity lacks all that it was not given, so its gaps need no odds.
        self._new_odds = np.stack([np.ones(len(self.odds)), self.odds[:, 1]], 1)
        self._odds_of_missing = missing_share / (1 - missing_share)
        self.loops: list[bool] = (graph.profile.statistics[:, _LOOPS] > 0).tolist()
        self.answer_kinds = lru_cache(max(FEWEST_MASKS, MASK_BYTES // len(graph.embeddings)))(self._answer_kinds)

    def _answer_kinds(self, relation: int) -> NDArray[np.bool_] | None:
        """A mask of the entities that are of the right kind to be an answer; None if all are."""
        mask = can_have(self.counts, self._rows, relation ^ 1)
        return None if mask.all() else mask

    def itself(self, question: Question) -> Rows:
        """The subject's row if it cannot be its own answer, or else no row."""
        row = question.subject.row
        return NO_ROWS if row < 0 or self.loops[question.relation] else self._rows[row : row + 1]

    def fits(self, question: Question, rows: Rows) -> NDArray[np.bool_]:
        """Whether each can be an answer: of the right kind, and not the subject unless the relation has loops."""
        kinds = self.answer_kinds(question.relation)
        fits: NDArray[np.bool_] = rows != (-1 if self.loops[question.relation] else question.subject.row)
        return fits if kinds is None else fits & kinds[rows]

    def with_twins_first(self, question: Question, rows: Rows, scores: Floats) -> Floats:
        """A re-ranker cannot learn this from a graph that lacks no twin, nor for a fact that `update` just added."""
        subject, relation, _ = question
        if (role := self.counts.twin_role[relation]) < 0:
            return scores
        twins = are_in(rows, answers(subject.arrays.edges, subject.own_row, role))
        lead = scores[~twins].max(initial=0) + TWIN_LEAD
        return np.where(twins, np.logaddexp(scores, lead), scores)

    def _share_having(self, rows: Rows) -> Doubles:
        """For each role, the share of these entities that have it. One more has it as often as any entity."""
        edges, roles = self._graph.entities.edges, len(self.odds)
        theirs = [edges.relation[edges.first_group[row] : edges.first_group[row + 1]] for row in rows.tolist()]
        having = np.bincount(np.concatenate([NO_ROWS, *theirs]), minlength=roles)[:roles]
        shares: Doubles = (having + self.counts.gap_by_count[:, 0].clip(0, 1)) / (len(rows) + 1)
        return shares

    def new_gaps(self, arrays: EntityArrays, worded_alike: Rows) -> Doubles:
        """(3, roles) for a new entity: its chance of lacking an answer, and that by its links and by its words alone.

        The first goes by its facts, or without any by the other two.
        """
        own, roles = arrays.edges, len(self.odds)
        alike = own.targets[own.first_target[own.relation.searchsorted(roles + 2 * Link.NAMED_LIKE)] :]
        by_links = self._share_having(alike)
        by_words = self._share_having(worded_alike) if len(worded_alike) else by_links
        given = own.relation[own.relation < roles]
        traits = self.counts.trait_of_role[given]
        by_facts = self.counts.coverage[:, traits[traits >= 0]]
        first = by_facts.mean(1) if by_facts.size else np.sqrt(by_links * by_words)
        gaps = np.array([first, by_links, by_words], np.float64)
        gaps[:, given] = self._graph.profile.statistics[given, _SEVERAL]
        return gaps

    def gaps(self, subject: Subject, relation: int, known: int) -> tuple[float, float, float]:
        if subject.gaps is None:
            return gap(self.counts, subject.row, relation, known)
        first, second, third = subject.gaps[:, relation].tolist()
        return first, second, third

    def applies(self, question: Question) -> bool:
        """Whether entities like the subject have the relation at all."""
        subject, relation, _ = question
        if subject.gaps is not None:
            has_answer = len(answers(subject.arrays.edges, subject.own_row, relation)) > 0
            return has_answer or bool(subject.gaps[0, relation] > LEAST_GAP)
        kinds = self.answer_kinds(relation ^ 1)
        return kinds is None or bool(kinds[subject.row])

    def chance_of_gap(self, subject: Subject, relation: int) -> float:
        """That the query lacks an answer, going by counts alone."""
        known = len(answers(subject.arrays.edges, subject.own_row, relation))
        return min(1, self.gaps(subject, relation, known)[0] * (self._odds_of_missing if subject.row >= 0 else 1))

    def chances_of_gaps(self, relation: int) -> Doubles:
        """`chance_of_gap` for every entity of the graph."""
        return np.minimum(1, all_gaps(self.counts, self._graph.entities.edges, relation) * self._odds_of_missing)

    def facts(self, question: Question, vector: Floats, reverse: Floats, rows: Rows, odds: Doubles) -> Facts:
        (subject, relation, _), own = question, question.subject.arrays
        gaps = NO_GAPS if subject.gaps is None else self.gaps(subject, relation, 0)
        degree = int(own.degree[subject.own_row])
        return Facts(own.edges, subject.own_row, subject.row, degree, relation, gaps, vector, reverse, rows, odds)

    def chances(self, classifier: Classifier | None, facts: Facts, evidence: Floats = NO_EVIDENCE) -> Doubles:
        odds = (self._new_odds if facts.row < 0 else self.odds)[facts.relation]
        return chances(classifier or _UNFITTED, self.tables, facts, evidence, odds)
