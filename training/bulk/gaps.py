"""How likely each query is to lack an answer, judged by how many answers similar queries have.

If each true fact is missing with odds `o`, queries with `c` known answers lack `o (c + 1) n[c + 1] / n[c]`
on average, where `n[c]` counts the queries with `c` (Robbins' formula). So a head with one answer lacks
none where no head has two. An entity with no answer is compared with the entities that share its other
roles, which keeps out the queries that make no sense.
"""

import numpy as np
from numpy.typing import NDArray

MISSING_ODDS = 1 / 9
"""The graph is taken to lack one true fact in ten."""
MANY = 16
"""Queries with at least this many answers are too few to tell apart, and form one group."""


class Gaps:
    """A role is one end of one relation: `2 * relation_row` for its heads, and one more for its tails."""

    def __init__(self, triples: NDArray[np.int32], entities: int, relations: int) -> None:
        self._entities = entities
        self._roles = 2 * relations
        head, relation, tail = triples.T
        first = relation.astype(np.int64) * (2 * entities)
        pairs, self._answers = np.unique(np.concatenate([first + head, first + entities + tail]), return_counts=True)
        self._role, self._entity = np.divmod(pairs, entities)
        self._starts = np.searchsorted(self._role, np.arange(self._roles + 1))
        self._roles_held = np.bincount(self._entity, minlength=entities)

    def of_tail_queries(self, relation_row: int) -> NDArray[np.float64]:
        """(entities,): the chance that (entity, relation, ?) has an answer that the graph lacks."""
        return self._chances(2 * relation_row)

    def of_head_queries(self, relation_row: int) -> NDArray[np.float64]:
        """(entities,): the same for (?, relation, entity)."""
        return self._chances(2 * relation_row + 1)

    def _chances(self, role: int) -> NDArray[np.float64]:
        holders = slice(self._starts[role], self._starts[role + 1])
        answers = np.zeros(self._entities, np.int64)
        answers[self._entity[holders]] = self._answers[holders]
        ratio = np.where(answers > 0, self._by_count(answers), self._by_other_roles(answers))
        return -np.expm1(-MISSING_ODDS * ratio)

    @staticmethod
    def _by_count(answers: NDArray[np.int64]) -> NDArray[np.float64]:
        group = np.minimum(answers, MANY)
        one_fewer = np.clip(answers - 1, 0, MANY)
        facts_above = np.bincount(one_fewer, weights=answers, minlength=MANY + 1)
        return np.asarray(facts_above[group] / np.bincount(group)[group], np.float64)

    def _by_other_roles(self, answers: NDArray[np.int64]) -> NDArray[np.float64]:
        """n[1] / n[0] among the holders of each role, averaged over the roles that an entity holds."""
        held = answers[self._entity]
        with_one = np.bincount(self._role[held == 1], minlength=self._roles)
        with_none = np.bincount(self._role[held == 0], minlength=self._roles)
        # The added one keeps a rare role's lone holder from being judged by itself.
        by_role = with_one / (with_none + 1)
        total = np.bincount(self._entity, weights=by_role[self._role], minlength=self._entities)
        overall = np.count_nonzero(answers == 1) / (np.count_nonzero(answers == 0) + 1)
        return np.where(self._roles_held > 0, total / np.maximum(self._roles_held, 1), overall)
