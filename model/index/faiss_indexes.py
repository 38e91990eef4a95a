"""FAISS as the index. It only proposes rows, which are then rescored."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import faiss
import numpy as np
import torch
from numpy.typing import NDArray

from mckgc.model.graph.rows import Floats
from mckgc.model.index.quantization import best, inner_products
from mckgc.model.index.search import Hits, Index, Search

# GPU FAISS returns no more than this.
MOST_PROPOSED = 2048
# Rows asked for beyond those needed, so that rescoring can put FAISS's rounding right.
FLAT_MARGIN = 8
APPROXIMATE_POOL = 64
RECALL_DEPTH = 10

Propose = Callable[[Floats, int, NDArray[np.intp]], NDArray[np.int64]]
"""From query vectors, a count, and how many of the best each query needs right, to that count of rows for each."""


def _needed(search: Search) -> int:
    """The end of a shortlist matters little, but a user who asks for a long list wants all of it."""
    return len(search.hidden) + (search.depth if search.depth > APPROXIMATE_POOL else RECALL_DEPTH)


class FaissIndex:
    def __init__(self, kind: str, propose: Propose, embeddings: Floats, exact: Index, recall: float = 1.0) -> None:
        """`exact` takes the searches that FAISS cannot fill: very deep, or narrowly filtered."""
        self.kind, self.recall = kind, recall
        self._propose, self._embeddings, self._exact = propose, embeddings, exact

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
            needed = np.array([_needed(searches[position]) for position in positions.tolist()])
            proposed = self._propose(vectors[positions], count, needed)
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
    index = faiss.IndexFlatIP(embeddings.shape[1])
    lock: AbstractContextManager[object] = nullcontext()
    if device.type == "cuda" and faiss.get_num_gpus():
        # GPU FAISS is not thread-safe, even for reads.
        index, lock = faiss.index_cpu_to_gpus_list(index, gpus=[device.index or 0]), threading.Lock()
    index.add(embeddings)

    def propose(vectors: Floats, count: int, _needed: NDArray[np.intp]) -> NDArray[np.int64]:
        with lock:
            rows: NDArray[np.int64] = index.search(vectors, count)[1]
        return rows

    return FaissIndex("faiss", propose, embeddings, exact)
