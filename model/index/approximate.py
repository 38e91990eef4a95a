"""The approximate index: FAISS inverted lists of 8-bit codes, of which each query probes as many as it needs."""

from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
import torch
from numpy.typing import NDArray

from mckgc.model.graph.rows import Floats
from mckgc.model.index.faiss_indexes import FaissIndex
from mckgc.model.index.search import Index, Search
from mckgc.model.system.storage import Arrays

TARGET_RECALL = 0.99
# Tuning aims above the target, so that other queries reach it too.
TUNING_MARGIN = 0.006
SAMPLED_QUERIES = 1500
POINTS_A_LIST = 48
FIRST_ROWS = 2048
# At a reach of one, no list that could hold a better row is left out.
REACHES = np.geomspace(0.02, 1, 28)


class Lists:
    """A fixed number of probes would have to suit the hardest query, which needs fifty times what most do.

    So a first round scans the most promising lists. A second adds every list whose centre's score, plus
    `reach` times the most that a member can differ from it, beats the last row that is needed from the first.
    """

    def __init__(self, index: Any, centres: Floats, radii: Floats, reach: float) -> None:
        self.reach = reach
        self._index, self._centres, self._radii = index, torch.from_numpy(centres), radii
        self._sizes = np.array([index.invlists.list_size(number) for number in range(index.nlist)])

    def _scan(self, vectors: Floats, chosen: NDArray[np.bool_], count: int) -> tuple[Floats, NDArray[np.int64]]:
        # FAISS takes `nprobe` lists for each query, and skips those numbered -1.
        lists = np.where(chosen, np.arange(self._index.nprobe), -1)
        found: tuple[Floats, NDArray[np.int64]] = self._index.search_preassigned(vectors, count, lists, None)
        return found

    def __call__(self, vectors: Floats, count: int, needed: NDArray[np.intp]) -> NDArray[np.int64]:
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        promise = (torch.from_numpy(vectors) @ self._centres.T).numpy() + np.float32(self.reach) * lengths * self._radii
        order = np.argsort(-promise)
        last = (self._sizes[order].cumsum(1)[:, :-1] < max(FIRST_ROWS, count)).sum(1)
        queries = np.arange(len(vectors))
        first = promise >= promise[queries, order[queries, last], None]
        scores, rows = self._scan(vectors, first, count)
        second = first | (promise > scores[queries, needed - 1, None])
        if (again := (second != first).any(1)).any():
            rows[again] = self._scan(vectors[again], second[again], count)[1]
        return rows


def _partition(embeddings: Floats) -> tuple[Any, Floats, Floats]:
    """Lists of entities that lie close together, their centres, and how far each one's furthest member is.

    Clustering by distance, not by angle, keeps the long embeddings of popular entities in lists of their own,
    and those hold the answers of most queries.
    """
    entities, width = embeddings.shape
    lists = max(1, min(round(2 * entities**0.5), entities // POINTS_A_LIST))
    means = faiss.Kmeans(width, lists, niter=8, max_points_per_centroid=POINTS_A_LIST, min_points_per_centroid=1)
    means.train(embeddings)
    squared_distances, nearest = means.assign(embeddings)
    radii = np.zeros(lists, np.float32)
    np.maximum.at(radii, nearest, np.sqrt(np.maximum(squared_distances, 0)))
    eight_bits = faiss.ScalarQuantizer.QT_8bit
    index = faiss.IndexIVFScalarQuantizer(means.index, width, lists, eight_bits, faiss.METRIC_INNER_PRODUCT, False)
    extremes = np.stack([embeddings.min(0), embeddings.max(0)])
    index.train_encoder(2, faiss.swig_ptr(extremes), None)
    index.is_trained, index.nprobe = True, lists
    index.add_core(entities, faiss.swig_ptr(embeddings), None, faiss.swig_ptr(nearest))
    return index, means.centroids, radii


def build_approximate(embeddings: Floats, exact: Index, sample: Callable[[int], tuple[Floats, list[Search]]]) -> Arrays:
    """An index with the least reach that gives the target recall, and its recall on other queries."""
    index, centres, radii = _partition(embeddings)
    lists = Lists(index, centres, radii, 1)
    searcher = FaissIndex("approximate", lists, embeddings, exact)
    vectors, searches = sample(2 * SAMPLED_QUERIES)
    truth = exact.search(vectors, searches)

    def recall(half: slice) -> float:
        pairs = list(zip(searcher.search(vectors[half], searches[half]), truth[half], strict=True))
        # By score, so that one of two tied rows is as good as the other.
        right = sum(np.count_nonzero(hits.scores >= true.scores[-1]) for hits, true in pairs if len(true.rows))
        wanted = sum(len(true.rows) for _, true in pairs)
        return float(right / wanted) if wanted else 1.0

    tuning, checking = slice(0, None, 2), slice(min(1, len(searches) - 1), None, 2)
    for reach in REACHES.tolist():
        lists.reach = reach
        if recall(tuning) >= TARGET_RECALL + TUNING_MARGIN:
            break
    figures = {"reach": np.array([lists.reach]), "recall": np.array([recall(checking)])}
    return {"index": faiss.serialize_index(index), "centres": centres, "radii": radii, **figures}


def approximate(built: Arrays, embeddings: Floats, exact: Index) -> FaissIndex:
    # Read in place, so that workers share the mapped file.
    index = faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(built["index"]), len(built["index"])))
    index.referenced_objects = [built["index"]]
    lists = Lists(index, built["centres"], built["radii"], float(built["reach"][0]))
    return FaissIndex("approximate", lists, embeddings, exact, float(built["recall"][0]))
