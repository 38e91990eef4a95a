"""FAISS as the index: flat, or partitioned and quantised. Either only proposes rows, which are then rescored."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import faiss
import numpy as np
import torch

from mckgc.model.index.search import Hits, Index, Search
from mckgc.model.rows import Floats
from mckgc.model.storage import Arrays
from mckgc.model.vectors import best, inner_products

# GPU FAISS returns no more than this.
MOST_PROPOSED = 2048
# Rows asked for beyond those needed, so that rescoring can put FAISS's rounding right.
FLAT_MARGIN = 8
APPROXIMATE_POOL = 64
TARGET_RECALL = 0.99
# Tuning aims above the target, so that other queries reach it too.
TUNING_MARGIN = 0.005
SAMPLED_QUERIES = 1000
POINTS_A_LIST = 48
# One list can hold a query's best ten and still be too short for its shortlist, which would cost an exact scan.
FEWEST_PROBES = 8


class FaissIndex:
    def __init__(
        self,
        kind: str,
        index: Any,
        embeddings: Floats,
        exact: Index,
        lock: AbstractContextManager[Any] | None = None,
    ) -> None:
        """`exact` takes the searches that FAISS cannot fill: very deep, or narrowly filtered."""
        self.kind, self.recall = kind, 1.0
        self._index, self._embeddings, self._exact, self._lock = (
            index,
            embeddings,
            exact,
            lock or nullcontext(),
        )

    def _proposals(self, search: Search) -> int:
        """Zero for a search that is left to the exact index."""
        depth = search.depth + FLAT_MARGIN if self.kind == "faiss" else max(search.depth, APPROXIMATE_POOL)
        # Rounded up to a power of two, so that a batch has few sizes and none depends on its other queries.
        count = 1 << (depth + len(search.hidden) - 1).bit_length()
        return count if count <= MOST_PROPOSED and search.weights is None else 0

    def search(self, vectors: Floats, searches: Sequence[Search]) -> list[Hits]:
        counts = np.array([self._proposals(search) for search in searches])
        found: dict[int, Hits] = {}
        for count in np.unique(counts[counts > 0]).tolist():
            positions = np.flatnonzero(counts == count)
            with self._lock:
                _, proposed = self._index.search(vectors[positions], count)
            for position, rows in zip(positions.tolist(), proposed, strict=True):
                search = searches[position]
                # FAISS pads with -1 when it has too few.
                rows = np.setdiff1d(rows[rows >= 0], search.hidden).astype(np.int32)
                rows = rows if search.allowed is None else rows[search.allowed[rows]]
                if len(rows) >= search.depth:
                    scores = inner_products(self._embeddings, rows, vectors[position])
                    order = best(scores, search.depth)
                    found[position] = Hits(rows[order], scores[order])
        if short := [position for position in range(len(searches)) if position not in found]:
            found.update(zip(short, self._exact.search(vectors[short], [searches[p] for p in short]), strict=True))
        return [found[position] for position in range(len(searches))]


def flat(embeddings: Floats, exact: Index, device: torch.device) -> FaissIndex:
    index, lock = faiss.IndexFlatIP(embeddings.shape[1]), None
    if device.type == "cuda" and faiss.get_num_gpus():
        # GPU FAISS is not thread-safe, even for reads.
        index, lock = faiss.index_cpu_to_gpus_list(index, gpus=[device.index or 0]), threading.Lock()
    index.add(embeddings)
    return FaissIndex("faiss", index, embeddings, exact, lock)


def _partition(embeddings: Floats) -> Any:
    """Lists of entities that lie close together, probed in the order of their mean's score.

    Clustering by distance, not by angle, keeps the long embeddings of popular entities in lists of their own,
    and those hold the answers of most queries.
    """
    entities, width = embeddings.shape
    lists = max(1, min(round(2 * entities**0.5), entities // POINTS_A_LIST))
    means = faiss.Kmeans(width, lists, niter=8, max_points_per_centroid=POINTS_A_LIST, min_points_per_centroid=1)
    means.train(embeddings)
    by_distance, by_score = faiss.IndexFlatL2(width), faiss.IndexFlatIP(width)
    by_distance.add(means.centroids)
    by_score.add(means.centroids)
    eight_bits = faiss.ScalarQuantizer.QT_8bit
    index = faiss.IndexIVFScalarQuantizer(by_distance, width, lists, eight_bits, faiss.METRIC_INNER_PRODUCT, False)
    index.train_encoder(2, faiss.swig_ptr(extremes := np.stack([embeddings.min(0), embeddings.max(0)])), None)
    del extremes
    index.is_trained = True
    index.add(embeddings)
    index.quantizer = by_score
    index.referenced_objects.append(by_score)
    return index


def build_approximate(embeddings: Floats, exact: Index, sample: Callable[[int], tuple[Floats, list[Search]]]) -> Arrays:
    """An index that probes the fewest lists that reach the target recall, and its recall on other queries."""
    index = _partition(embeddings)
    searcher = FaissIndex("approximate", index, embeddings, exact)
    vectors, searches = sample(2 * SAMPLED_QUERIES)
    truth = exact.search(vectors, searches)

    def recall(half: slice) -> float:
        pairs = list(zip(searcher.search(vectors[half], searches[half]), truth[half], strict=True))
        # By score, so that one of two tied rows is as good as the other.
        right = sum(np.count_nonzero(hits.scores >= true.scores[-1]) for hits, true in pairs if len(true.rows))
        wanted = sum(len(true.rows) for _, true in pairs)
        return float(right / wanted) if wanted else 1.0

    tuning, checking = slice(0, None, 2), slice(min(1, len(searches) - 1), None, 2)
    index.nprobe = min(index.nlist, FEWEST_PROBES)
    while index.nprobe < index.nlist and recall(tuning) < TARGET_RECALL + TUNING_MARGIN:
        index.nprobe = min(index.nlist, index.nprobe + 1 + index.nprobe // 3)
    return {"index": faiss.serialize_index(index), "recall": np.array([recall(checking)])}


def approximate(built: Arrays, embeddings: Floats, exact: Index) -> FaissIndex:
    # Read in place, so that workers share the mapped file.
    reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(built["index"]), len(built["index"]))
    index = faiss.read_index(reader)
    index.referenced_objects = [built["index"]]
    searcher = FaissIndex("approximate", index, embeddings, exact)
    searcher.recall = float(built["recall"][0])
    return searcher
