"""The second stage's model: a few small networks that score a shortlist from its features, averaged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from mckgc.model.evidence.features.gather import COLUMNS
from mckgc.model.graph.rows import Floats
from mckgc.model.index.quantization import inner_products


class Reranker(NamedTuple):
    """K networks of two hidden layers, side by side."""

    input_weight: Floats
    """(COLUMNS, K * H)"""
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
    """(COLUMNS + 1,): a linear term beside the networks, and its offset."""
    relation_weight: Floats
    """(directed relations, COLUMNS + 1): what each relation adds to that term."""

    def with_relations(self, relations: int) -> "Reranker":
        added = (0, 2 * relations - len(self.relation_bias)), (0, 0)
        bias, weight = np.pad(self.relation_bias, added), np.pad(self.relation_weight, added)
        return self._replace(relation_bias=bias, relation_weight=weight)

    def from_columns(self, fitted_on: Sequence[str]) -> "Reranker":
        """The same scores from today's `COLUMNS`. A feature that it was not fitted on gets no weight."""
        order = np.array([fitted_on.index(name) if name in fitted_on else -1 for name in COLUMNS])
        with_offset = np.append(order, len(fitted_on))
        return self._replace(
            input_weight=self.input_weight[order] * (order >= 0)[:, None],
            direct_weight=self.direct_weight[with_offset] * (with_offset >= 0),
            relation_weight=np.ascontiguousarray(self.relation_weight[:, with_offset] * (with_offset >= 0)),
        )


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
        """From transformed features, the log-odds of each candidate against all that is off the list."""
        first = torch.addmm(self._first_biases[relation], torch.from_numpy(features), self._first).relu_()
        second = torch.addmm(self._second_bias, first, self._second).relu_().numpy()
        rows = np.arange(len(features), dtype=np.int32)
        direct = self._direct[relation]
        scores: Floats = inner_products(second, rows, self._output) + inner_products(features, rows, direct[:-1])
        scores += direct[-1]
        return scores
