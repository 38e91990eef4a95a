"""The approximate index: inverted lists of int8 codes, of which each query scans as many as it needs.

A fixed number of lists would have to suit the hardest query, which needs fifty times what most do. So a list's promise
is its centre's score, plus `reach` times the most that a member can differ from that. Lists are scanned by their
promise, until it no longer beats the last row that is needed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mckgc.model.graph.adjacency import contains
from mckgc.model.graph.rows import Doubles, Floats, Rows
from mckgc.model.index.int8 import Int8Index
from mckgc.model.index.lists import Lists, partition
from mckgc.model.index.quantization import Codes, code_dot, inner_products, quantise
from mckgc.model.index.search import (
    UNMASKED,
    Embedded,
    Hits,
    Index,
    Mask,
    Search,
    best_among,
    narrow_search,
    places_among,
)
from mckgc.model.system.compiled import kernel
from mckgc.model.system.storage import Arrays, flatten, pick

TARGET_RECALL, RECALL_DEPTH = 0.99, 10
# Tuning aims above the target, so that other queries reach it too.
TUNING_MARGIN = 0.006
SAMPLED_QUERIES = 1500
# Where queries read much of the table, fewer of them check the recall.
CHECKED_ROWS, FEWEST_CHECKED = 300_000_000, 100
FIRST_ROWS = 2048
# Rows kept beyond those asked for, so that rescoring can put the rounding right.
SPARE_ROWS = 16
# The end of a shortlist matters little, but a user who asks for a longer list than this wants all of it.
LONGEST_SHORTLIST = 64
DEEPEST = 2048
# A target's place is counted down to this depth, and below it estimated from so many of the entities.
COUNTED_PLACES, SAMPLED_RIVALS = 100, 32_768


@kernel()
def _offer(rows: Rows, scores: Floats, row: int, score: np.float32, hidden: Rows, allowed: Mask) -> None:
    """Puts a row that beats the last of those kept in its place. `hidden` is sorted."""
    if (len(allowed) and not allowed[row]) or contains(hidden, row):
        return
    place = len(rows) - 1
    while place and scores[place - 1] < score:
        rows[place], scores[place] = rows[place - 1], scores[place - 1]
        place -= 1
    rows[place], scores[place] = row, score


@kernel()
def _scan(
    lists: Lists, query: Codes, promise: Floats, order: Rows, limits: tuple[int, int, int], hidden: Rows, allowed: Mask
) -> Rows:
    """`limits` are the rows wanted, those of them that must be right, and the most to read once there are enough."""
    (depth, needed, most_rows), (first_member, members, code, scale, _, _) = limits, lists
    rows, scores = np.full(depth + SPARE_ROWS, -1, np.int32), np.full(depth + SPARE_ROWS, -np.inf, np.float32)
    query_code, query_scale, read = query.code, query.scale[0], 0
    for own in order:
        if read >= FIRST_ROWS and rows[depth - 1] >= 0 and (promise[own] < scores[needed - 1] or read >= most_rows):
            break
        for place in range(first_member[own], first_member[own + 1]):
            score = np.float32(code_dot(code, place, query_code, 0)) * scale[place] * query_scale
            if score > scores[-1]:
                _offer(rows, scores, members[place], score, hidden, allowed)
        read += first_member[own + 1] - first_member[own]
    return rows


def _of_centres(lists: Lists, vectors: Floats) -> Floats:
    return (torch.from_numpy(vectors) @ torch.from_numpy(lists.centres).T).numpy()


@dataclass
class ApproximateIndex:
    lists: Lists
    table: Floats
    exact: Index
    """Takes the searches that are weighted or very deep."""
    reach: float
    """At one, no list that could hold a better row is left out."""
    recall: float = 0.0
    most_rows: int = 2**31
    kind: str = "approximate"

    def _hits(self, vector: Floats, of_centres: Floats, search: Search) -> Hits:
        if (hits := narrow_search(self.table, vector, search)) is not None:
            return hits
        query = quantise(vector[None])
        promise = of_centres + np.float32(self.reach) * query.norm[0] * self.lists.radii
        needed = search.depth if search.depth > LONGEST_SHORTLIST else min(search.depth, RECALL_DEPTH)
        order, limits = np.argsort(-promise).astype(np.int32), (search.depth, needed, self.most_rows)
        allowed = UNMASKED if search.allowed is None else search.allowed
        rows = _scan(self.lists, query, promise, order, limits, np.sort(search.hidden), allowed)
        return best_among(self.table, np.sort(rows[rows >= 0]), vector, search.depth)

    def search(self, vectors: Floats, searches: Sequence[Search]) -> list[Hits]:
        left = [at for at, each in enumerate(searches) if each.weights is not None or each.depth > DEEPEST]
        exact = self.exact.search(vectors[left], [searches[at] for at in left]) if left else []
        found = dict(zip(left, exact, strict=True))
        of_centres = _of_centres(self.lists, vectors)
        return [found.get(at) or self._hits(vectors[at], of_centres[at], each) for at, each in enumerate(searches)]

    def places(self, vectors: Floats, targets: Rows, hidden: Sequence[Rows], allowed: Sequence[Mask | None]) -> Doubles:
        """The rivals ahead of each target: counted to `COUNTED_PLACES`, and past that estimated from a sample."""
        hidden = [np.append(own, target) for own, target in zip(hidden, targets, strict=True)]
        searches = [Search(COUNTED_PLACES, own, None, mask) for own, mask in zip(hidden, allowed, strict=True)]
        places, deep = np.empty(len(targets)), []
        for at, (rows, scores) in enumerate(self.search(vectors, searches)):
            score = inner_products(self.table, targets[at : at + 1], vectors[at])
            places[at], hidden[at] = (scores > score).sum() + (scores == score).sum() / 2, np.append(hidden[at], rows)
            if (scores >= score).sum() == COUNTED_PLACES:
                deep.append(at)
        if deep:
            sample = np.random.default_rng(0).choice(len(self.table), min(len(self.table), SAMPLED_RIVALS), False)
            rivals, own = (Embedded(rows, self.table[rows]) for rows in (np.sort(sample), targets[deep]))
            filters = [hidden[at] for at in deep], [allowed[at] for at in deep]
            below = places_among(_exact, rivals, vectors[deep], own, *filters)
            places[deep] += below * len(self.table) / len(sample)
        return places


def _exact(table: Floats) -> Index:
    return Int8Index(table, quantise(table))


def _least_reach(lists: Lists, vectors: Floats, truth: Sequence[Hits]) -> tuple[float, float]:
    """The reach at which enough of the true rows lie in lists that are scanned, and the share of all rows that do."""
    sizes, list_of = np.diff(lists.first_member), np.empty(len(lists.members), np.int32)
    list_of[lists.members] = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    last = np.array([hits.scores[-1:].max(initial=-np.inf) for hits in truth])[:, None]
    widest = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True) * lists.radii, np.float32(1e-20))
    scanned_from = (last - _of_centres(lists, vectors)) / widest
    needed = np.concatenate([[0], *(own[list_of[hits.rows]] for own, hits in zip(scanned_from, truth, strict=True))])
    reach = float(np.clip(np.quantile(needed, TARGET_RECALL + TUNING_MARGIN, method="higher"), 0, 1))
    return reach, float((scanned_from <= reach).mean(0) @ sizes / len(list_of))


def build_approximate(table: Floats, codes: Codes, sample: Callable[[int], tuple[Floats, list[Search]]]) -> Arrays:
    """Lists with the least reach that gives the target recall, and their recall on other queries."""
    lists, (vectors, searches) = partition(table, codes), sample(2 * SAMPLED_QUERIES)
    searches = [Search(RECALL_DEPTH, each.hidden) for each in searches]
    exact = Int8Index(table, codes, in_place=True)
    truth = exact.search(vectors, searches)
    reach, scanned = _least_reach(lists, vectors[::2], truth[::2])
    count = max(FEWEST_CHECKED, int(CHECKED_ROWS / (scanned * len(table) + 1)))
    checked = slice(min(1, len(searches) - 1), 2 * count, 2)
    found = ApproximateIndex(lists, table, exact, reach).search(vectors[checked], searches[checked])
    pairs = [(hits, true) for hits, true in zip(found, truth[checked], strict=True) if len(true.rows)]
    # By score, so that one of two tied rows is as good as the other.
    right = sum(np.count_nonzero(hits.scores >= true.scores[-1]) for hits, true in pairs)
    recall = right / sum(len(true.rows) for _, true in pairs) if pairs else 1.0
    figures = {"reach": reach, "scanned": scanned, "recall": recall}
    return flatten(lists=lists) | {name: np.array([value]) for name, value in figures.items()}


def approximate(built: Arrays, table: Floats, exact: Index) -> ApproximateIndex:
    return ApproximateIndex(pick(Lists, "lists", built), table, exact, built["reach"].item(), built["recall"].item())
