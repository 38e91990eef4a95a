"""FAISS as the index. It only proposes rows, which are then rescored."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import faiss
import numpy as np
import torch

from mckgc.model.graph.rows import Doubles, Floats, Rows
from mckgc.model.index.search import Hits, Index, Mask, Search, best_among

# GPU FAISS returns no more than this.
MOST_PROPOSED = 2048
# Rows asked for beyond those needed, so that rescoring can put FAISS's rounding right.
SPARE_ROWS = 8


def _proposals(search: Search) -> int:
    """Zero for a search that is left to the exact index."""
    # Rounded up to a power of two, so that a batch has few sizes and none depends on its other queries.
    count = 1 << (search.depth + SPARE_ROWS + len(search.hidden) - 1).bit_length()
    return count if count <= MOST_PROPOSED and search.weights is None else 0


class FaissIndex:
    kind = "faiss"
    recall = 1.0

    def __init__(self, embeddings: Floats, exact: Index, device: torch.device) -> None:
        """`exact` takes the searches that FAISS cannot fill: very deep, or narrowly filtered."""
        self._embeddings, self._exact = embeddings, exact
        self._index = faiss.IndexFlatIP(embeddings.shape[1])
        self._lock: AbstractContextManager[object] = nullcontext()
        if device.type == "cuda" and faiss.get_num_gpus():
            self._index = faiss.index_cpu_to_gpus_list(self._index, gpus=[device.index or 0])
            # GPU FAISS is not thread-safe, even for reads.
            self._lock = threading.Lock()
        self._index.add(embeddings)

    def places(self, vectors: Floats, targets: Rows, hidden: Sequence[Rows], allowed: Sequence[Mask | None]) -> Doubles:
        return self._exact.places(vectors, targets, hidden, allowed)

    def search(self, vectors: Floats, searches: Sequence[Search]) -> list[Hits]:
        counts = np.array(list(map(_proposals, searches)))
        found: dict[int, Hits] = {}
        for count in np.unique(counts[counts > 0]).tolist():
            positions = np.flatnonzero(counts == count)
            with self._lock:
                proposed = self._index.search(vectors[positions], count)[1]
            for position, rows in zip(positions.tolist(), proposed, strict=True):
                search = searches[position]
                # FAISS pads with -1 when it has too few.
                rows = np.setdiff1d(rows[rows >= 0], search.hidden).astype(np.int32)
                rows = rows if search.allowed is None else rows[search.allowed[rows]]
                if len(rows) >= search.depth:
                    found[position] = best_among(self._embeddings, rows, vectors[position], search.depth)
        if short := [position for position in range(len(searches)) if position not in found]:
            found.update(zip(short, self._exact.search(vectors[short], [searches[p] for p in short]), strict=True))
        return [found[position] for position in range(len(searches))]
