"""The second stage's model: a few small networks that score a shortlist from its features, averaged."""

from typing import NamedTuple

import numpy as np

from mckgc.model.evidence import features as columns
from mckgc.model.rows import Floats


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
    """(FEATURES,): a linear term beside the networks."""
    offset: Floats
    """(1,)"""

    def with_relations(self, relations: int) -> "Reranker":
        added = 2 * relations - len(self.relation_bias)
        return self._replace(relation_bias=np.pad(self.relation_bias, ((0, added), (0, 0))))


def _log_gains() -> Floats:
    gains = np.zeros(columns.FEATURES, np.float32)
    gains[columns.RULES : columns.WALKS - 1] = 200
    gains[columns.RULES + 2 : columns.WALKS - 1 : 3] = gains[columns.WALKS - 2] = 5_000
    gains[columns.WALKS : columns.ROLE] = 2_000
    gains[columns.ROLE + 3 : columns.ROLE + 5] = 50
    counts = [columns.EMBEDDING + 3, columns.WORDS + 5, columns.WORDS + 6]
    gains[[*counts, *range(columns.ROLE, columns.ROLE + 3), *range(columns.QUERY, columns.QUERY + 4)]] = 1
    return gains


_GAINS = _log_gains()
_LOGGED = np.flatnonzero(_GAINS)
_LOGGED_GAINS = _GAINS[_LOGGED]


def compress(features: Floats) -> Floats:
    """Counts and chances span many orders of magnitude, so they become logarithms, in place."""
    features[:, _LOGGED] = np.log1p(features[:, _LOGGED] * _LOGGED_GAINS)
    return features


def rerank_scores(reranker: Reranker, features: Floats, relation: int) -> Floats:
    """(shortlist,) from compressed features: the log-odds of each candidate against all that is off the list."""
    first = features @ reranker.input_weight
    first += reranker.input_bias + reranker.relation_bias[relation]
    first = np.maximum(first, 0, out=first).reshape(len(features), len(reranker.hidden_weight), -1)
    second = first.transpose(1, 0, 2) @ reranker.hidden_weight
    second += reranker.hidden_bias
    scores: Floats = (np.maximum(second, 0, out=second) @ reranker.output_weight).sum(0)[:, 0]
    return scores + features @ reranker.direct_weight + reranker.offset
