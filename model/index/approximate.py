"""The approximate index: a scan picks the rows to read in int8, and the best of those are scored in float32."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched

import numpy as np

from mckgc.model.graph.rows import Doubles, Floats, Rows
from mckgc.model.index.int8 import Int8Index
from mckgc.model.index.leaders import Arranged, Scan, no_leaders
from mckgc.model.index.quantization import Codes, inner_products, quantise
from mckgc.model.index.search import Embedded, Hits, Index, Mask, Search, best_among, places_among
from mckgc.model.index.sketches import Sketches, scan_sketches, sketch_rows
from mckgc.model.system.storage import Arrays, flatten, pick

SampleSearches = Callable[[int], tuple[Floats, list[Search]]]

CHECKED_QUERIES, RECALL_DEPTH = 512, 10
SCANNED_TOGETHER = 64
DEEPEST = 2048
# A target's place is counted down to this depth, and below it estimated from so many of the entities.
COUNTED_PLACES, SAMPLED_RIVALS = 100, 32_768


@dataclass
class ApproximateIndex:
    scan: Scan
    arranged: Arranged
    table: Floats
    exact: Index
    """Takes the searches that are weighted or very deep."""
    recall: float = 0.0
    kind: str = "approximate"

    def search(self, vectors: Floats, searches: Sequence[Search]) -> list[Hits]:
        left = [at for at, each in enumerate(searches) if each.weights is not None or each.depth > DEEPEST]
        exact = self.exact.search(vectors[left], [searches[at] for at in left]) if left else []
        found = dict(zip(left, exact, strict=True))
        for batch in batched([at for at in range(len(searches)) if at not in found], SCANNED_TOGETHER):
            leaders = [no_leaders(vectors[at], searches[at]) for at in batch]
            self.scan(self.arranged, vectors[list(batch)], leaders)
            for at, each in zip(batch, leaders, strict=True):
                found[at] = best_among(self.table, np.sort(each.rows[each.rows >= 0]), vectors[at], searches[at].depth)
        return [found[at] for at in range(len(searches))]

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


def build_sketches(table: Floats, codes: Codes, sample: SampleSearches) -> Arrays:
    """The sketches, and their recall."""
    (sketches, rows), (vectors, searches) = sketch_rows(table, codes), sample(CHECKED_QUERIES)
    searches, exact = [Search(RECALL_DEPTH, each.hidden) for each in searches], Int8Index(table, codes, in_place=True)
    index = ApproximateIndex(partial(scan_sketches, sketches), rows, table, exact)
    results = zip(index.search(vectors, searches), exact.search(vectors, searches), strict=True)
    pairs = [(hits, true) for hits, true in results if len(true.rows)]
    # By score, so that one of two tied rows is as good as the other.
    right = sum(np.count_nonzero(hits.scores >= true.scores[-1]) for hits, true in pairs)
    recall = right / sum(len(true.rows) for _, true in pairs) if pairs else 1.0
    return flatten(sketches=sketches, arranged=rows) | {"recall": np.array([recall])}


def sketched_index(built: Arrays, table: Floats, codes: Codes) -> ApproximateIndex:
    scan, rows = partial(scan_sketches, pick(Sketches, "sketches", built)), pick(Arranged, "arranged", built)
    return ApproximateIndex(scan, rows, table, Int8Index(table, codes, in_place=True), built["recall"].item())
