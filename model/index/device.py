"""The exact index on a GPU: a float16 scan, then float32 for the rows it keeps.

A batch is searched and filtered on the device, and the host waits once for its result.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mckgc.model.graph.rows import Doubles, Floats, Rows
from mckgc.model.index.search import Hits, Mask, Search

Scan = Callable[[Tensor, Sequence[Search], int], tuple[Tensor, Tensor, Tensor]]

SCORES_AT_ONCE = 1 << 28
BLOCK = 128
# Of the product of two vectors of length at most one, when they and it are rounded to float16.
HALF_ERROR = 2**-8


class DeviceIndex:
    kind = "exact"
    recall = 1.0

    def __init__(self, embeddings: Floats, device: torch.device) -> None:
        self._device = device
        self._table = torch.from_numpy(embeddings).to(device)
        self._longest = self._table.norm(dim=1).max().clamp_min(1e-30)
        self._half = functional.pad((self._table / self._longest).half(), (0, 0, 0, -len(embeddings) % BLOCK))
        self._step = max(1, SCORES_AT_ONCE // len(embeddings))

    def _send(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self._device, non_blocking=True)

    def _hide(self, scores: Tensor, hidden: Sequence[Rows]) -> None:
        queries = np.repeat(np.arange(len(hidden)), [len(rows) for rows in hidden])
        scores[self._send(queries), self._send(np.concatenate(hidden))] = -torch.inf

    def _filter(self, scores: Tensor, searches: Sequence[Search]) -> None:
        self._hide(scores, [search.hidden for search in searches])
        scores[:, len(self._table) :] = -torch.inf
        # Many queries share a mask, which is sent once.
        masks = {id(search.allowed): search.allowed for search in searches if search.allowed is not None}
        barred = {key: ~self._send(mask) for key, mask in masks.items()}
        for query, search in enumerate(searches):
            if search.allowed is not None:
                scores[query, : len(self._table)].masked_fill_(barred[id(search.allowed)], -torch.inf)

    def _pruned(self, vectors: Tensor, searches: Sequence[Search], depth: int) -> tuple[Tensor, Tensor, Tensor]:
        """Rows and scores, and for each query a score that no row left out can reach."""
        lengths = vectors.norm(dim=1).clamp_min(1e-30)
        rough = (vectors / lengths[:, None]).half() @ self._half.T
        self._filter(rough, searches)
        kept = min(2 * depth + 64, rough.shape[1])
        # The best rows lie in the blocks with the best maxima, and a maximum is far cheaper than a top-k.
        maxima = rough.view(len(rough), -1, BLOCK).amax(2)
        blocks = maxima.topk(min(kept, maxima.shape[1])).indices
        rows = (blocks[:, :, None] * BLOCK + torch.arange(BLOCK, device=self._device)).flatten(1)
        kept_rough, order = rough.gather(1, rows).topk(kept)
        rows = rows.gather(1, order).clamp_max(len(self._table) - 1)
        scores = (self._table[rows] @ vectors[:, :, None])[..., 0].masked_fill(kept_rough.isinf(), -torch.inf)
        return rows, scores, (kept_rough[:, -1].float() + HALF_ERROR) * lengths * self._longest

    def _unpruned(self, vectors: Tensor, searches: Sequence[Search], depth: int) -> tuple[Tensor, Tensor, Tensor]:
        scores = vectors @ self._table.T
        weights: dict[int, Tensor] = {}
        for query, search in enumerate(searches):
            if search.weights is not None:
                if id(search.weights) not in weights:
                    weights[id(search.weights)] = self._send(search.weights)
                scores[query] *= weights[id(search.weights)]
        self._filter(scores, searches)
        ranked, rows = scores.sort(descending=True, stable=True)
        return rows[:, :depth], ranked[:, :depth], scores.new_full([len(scores)], -torch.inf)

    def _proven(
        self, scan: Scan, step: int, vectors: Floats, searches: Sequence[Search], positions: list[int]
    ) -> Iterator[tuple[int, Hits]]:
        """The results of the searches at `positions` that `scan` can vouch for."""
        depth = max(search.depth for search in searches)
        step = max(1, min(step, SCORES_AT_ONCE // ((2 * depth + 64) * vectors.shape[1])))
        for start in range(0, len(positions), step):
            part = positions[start : start + step]
            found = scan(self._send(vectors[part]), [searches[position] for position in part], depth)
            for position, rows, scores, ceiling in zip(part, *(each.cpu().numpy() for each in found), strict=True):
                hits = _hits(rows, scores, searches[position].depth)
                if ceiling == -np.inf or hits.scores[-1] > ceiling:
                    yield position, hits

    def search(self, vectors: Floats, searches: Sequence[Search]) -> list[Hits]:
        unweighted = [position for position, search in enumerate(searches) if search.weights is None]
        found = dict(self._proven(self._pruned, self._step, vectors, searches, unweighted))
        rest = [position for position in range(len(searches)) if position not in found]
        # Sorting takes several times the memory of the scores.
        found.update(self._proven(self._unpruned, self._step // 8, vectors, searches, rest))
        return [found[position] for position in range(len(searches))]

    def places(self, vectors: Floats, targets: Rows, hidden: Sequence[Rows], allowed: Sequence[Mask | None]) -> Doubles:
        places = []
        for start in range(0, len(vectors), self._step):
            part = slice(start, start + self._step)
            scores = self._send(vectors[part]) @ self._table.T
            target = self._send(targets[part]).long()[:, None]
            score = scores.gather(1, target)
            searches = [Search(0, own, None, mask) for own, mask in zip(hidden[part], allowed[part], strict=True)]
            self._filter(scores.scatter_(1, target, -torch.inf), searches)
            places.append((scores > score).sum(1) + (scores == score).sum(1).double() / 2)
        return torch.cat(places).cpu().numpy()


def _hits(rows: NDArray[np.int64], scores: Floats, depth: int) -> Hits:
    order = np.lexsort((rows, -scores))[:depth]
    order = order[scores[order] > -np.inf]
    return Hits(rows[order].astype(np.int32), scores[order])
