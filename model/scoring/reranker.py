"""The second stage's model: a few small networks that score a shortlist from its features, averaged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from mckgc.model.evidence.features.gather import COLUMNS, OPTIONAL
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.system.compiled import REORDER, kernel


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

    def reads_optional_features(self) -> bool:
        return bool(self.input_weight[OPTIONAL].any())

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
        self._reranker = reranker
        self._first, self._second = torch.from_numpy(reranker.input_weight), torch.from_numpy(reranker.hidden_weight)
        self._first_biases = reranker.input_bias + reranker.relation_bias
        self._direct = reranker.direct_weight + reranker.relation_weight

    def __call__(self, features: Floats, relations: Rows) -> Floats:
        """The log-odds of each candidate against all that is off its list, from its features and directed relation."""
        first = torch.from_numpy(features) @ self._first
        _activate(first.numpy(), self._first_biases, relations)
        second = torch.bmm(first.view(len(first), len(self._second), -1).transpose(0, 1), self._second).numpy()
        own = self._reranker
        return _output(second, own.hidden_bias, own.output_weight, features, self._direct, relations)


@kernel(fastmath=REORDER)
def _activate(first: Floats, biases: Floats, relations: Rows) -> None:
    for row, relation in enumerate(relations):
        for unit in range(first.shape[1]):
            first[row, unit] = max(first[row, unit] + biases[relation, unit], np.float32(0))


@kernel(fastmath=REORDER)
def _output(second: Floats, bias: Floats, weight: Floats, features: Floats, direct: Floats, relations: Rows) -> Floats:
    scores = np.empty(len(relations), np.float32)
    for row, relation in enumerate(relations):
        total = direct[relation, -1]
        for column in range(features.shape[1]):
            total += features[row, column] * direct[relation, column]
        for network in range(len(second)):
            for unit in range(second.shape[2]):
                total += (
                    max(second[network, row, unit] + bias[network, 0, unit], np.float32(0)) * weight[network, unit, 0]
                )
        scores[row] = total
    return scores
