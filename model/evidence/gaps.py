"""How incomplete an entity's facts are likely to be, judged by where its degree lies among the others'."""

import numpy as np
from numpy.typing import NDArray

from mckgc.model.rows import Floats, Rows

GAP_FEATURES = 2
# Few entities share a high degree, so those within an eighth of it count as alike.
WINDOW = 8
PRIOR_ENTITIES = 3
# These two keep an entity that an update adds, with a degree that no other has, near what the re-ranker was fitted on.
MOST_LOG_RATIO = 2.0
LEAST_SHARE = 0.005


def gaps_by_degree(degrees: Rows) -> Floats:
    """(highest degree + 1, GAP_FEATURES), both logarithms.

    The first is Good and Turing's ratio. If facts go missing at random, an entity of degree d lacks a number of them
    in proportion to (d + 1) n(d + 1) / n(d), where n counts the entities of a degree. The second is the share of
    entities with a lower degree, with equals as halves. Unlike the degree, both carry over to a graph with fewer facts.
    """
    counts = np.bincount(degrees)
    degree, below = np.arange(len(counts)), np.concatenate([[0], counts.cumsum()])
    reach = degree // WINDOW

    def around(centre: NDArray[np.int64]) -> NDArray[np.int64]:
        entities: NDArray[np.int64] = below.take(centre + reach + 1, mode="clip") - below[centre - reach]
        return entities

    ratio = np.log((around(degree + 1) + PRIOR_ENTITIES) / (around(degree) + PRIOR_ENTITIES))
    share = (below[:-1] + counts / 2) / len(degrees)
    columns = ratio.clip(-MOST_LOG_RATIO, MOST_LOG_RATIO), np.log(share + LEAST_SHARE)
    return np.stack(columns, 1).astype(np.float32)
