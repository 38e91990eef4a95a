"""The second stage's model: a few small networks that score a shortlist from its features, averaged."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from mckgc.model.evidence import features as columns
from mckgc.model.rows import Floats
from mckgc.model.vectors import inner_products


class Reranker(NamedTuple):
    """K networks of two hidden layers, side by side."""

    input_weight: Floats
    """(FEATURES, K * H)"""
    input_bias: Floats
    """(K * H,)"""
    relation_bias: Floats
    """(directed relations, K * H)"""
    hidden_weight: Floats
    """(K, H, G)"""
    hidden_bias: Floats
    """(K, 1, G)"""
    output_weight: Floats
    """(K, G, 1)"""
    direct_weight: Floats
    """(FEATURES + 1,): a linear term beside the networks, and its offset."""
    relation_weight: Floats
    """(directed relations, FEATURES + 1): what each relation adds to that term."""

    def with_relations(self, relations: int) -> "Reranker":
        added = (0, 2 * relations - len(self.relation_bias)), (0, 0)
        bias, weight = np.pad(self.relation_bias, added), np.pad(self.relation_weight, added)
        return self._replace(relation_bias=bias, relation_weight=weight)

    def with_features(self, features: int) -> "Reranker":
        """The added features come last and have no weight, so no score changes."""
        added = [len(self.input_weight)] * (features - len(self.input_weight))
        return self._replace(
            input_weight=np.insert(self.input_weight, added, 0, 0),
            direct_weight=np.insert(self.direct_weight, added, 0),
            relation_weight=np.insert(self.relation_weight, added, 0, 1),
        )


@cache
def _gains() -> tuple[Floats, Floats]:
    """What each feature is multiplied by inside its logarithm, and outside; one of the two is zero."""
    gains = np.zeros(columns.FEATURES, np.float32)
    gains[columns.RULES : columns.WALKS - 1] = 200
    gains[columns.RULES + 2 : columns.WALKS - 1 : 3] = gains[columns.WALKS - 2] = 5_000
    gains[columns.WALKS : columns.ROLE] = 2_000
    gains[columns.ROLE + 3 : columns.ROLE + 5] = 50
    counts = [columns.EMBEDDING + 3, columns.WORDS + 5, columns.WORDS + 6]
    gains[[*counts, *range(columns.ROLE, columns.ROLE + 3), *range(columns.QUERY, columns.QUERY + 4)]] = 1
    return gains, (gains == 0).astype(np.float32)


def compress(features: Floats) -> Floats:
    """Counts and chances span many orders of magnitude, so they become logarithms."""
    inside, outside = _gains()
    logarithms = features * inside
    logarithms += 1
    compressed: Floats = np.log(logarithms, out=logarithms)
    compressed += features * outside
    return compressed


class Scorer:
    """Its products go through torch, as the scan does: NumPy's threads and torch's would fight for the cores."""

    def __init__(self, reranker: Reranker) -> None:
        # As one wide network, the few of them cost three calls in all.
        self._first = torch.from_numpy(reranker.input_weight)
        self._first_biases = list(torch.from_numpy(reranker.input_bias + reranker.relation_bias))
        self._second = torch.block_diag(*torch.from_numpy(reranker.hidden_weight))
        self._second_bias = torch.from_numpy(reranker.hidden_bias.ravel())
        self._output = reranker.output_weight.ravel()
        self._direct = reranker.direct_weight + reranker.relation_weight

    def __call__(self, features: Floats, relation: int) -> Floats:
        """From compressed features, the log-odds of each candidate against all that is off the list."""
        first = torch.addmm(self._first_biases[relation], torch.from_numpy(features), self._first).relu_()
        second = torch.addmm(self._second_bias, first, self._second).relu_().numpy()
        rows = np.arange(len(features), dtype=np.int32)
        direct = self._direct[relation]
        scores: Floats = inner_products(second, rows, self._output) + inner_products(features, rows, direct[:-1])
        scores += direct[-1]
        return scores
