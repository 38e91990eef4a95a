"""Features from where a candidate's degree lies among the others', which hints at how many of its facts are missing."""

import numpy as np
from numpy.typing import NDArray

from mckgc.model.evidence.arrays import GraphEvidence, Probe
from mckgc.model.evidence.features.columns import PLAIN, Records
from mckgc.model.evidence.shortlist import Shortlist
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.system.compiled import kernel

FEATURES = {"good_turing_ratio": PLAIN, "degree_quantile": PLAIN}

# Few entities share a high degree, so those within an eighth of it count as alike.
WINDOW = 8
PRIOR_ENTITIES = 3
# These two keep an entity that an update adds, with a degree that no other has, near what the re-ranker was fitted on.
MOST_LOG_RATIO = 2.0
LEAST_SHARE = 0.005


def degree_rarity(degrees: Rows) -> Floats:
    """The two features for each degree up to the highest, both as logarithms.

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


@kernel()
def fill(out: Records, graph: GraphEvidence, probe: Probe, shortlist: Shortlist) -> None:
    table, degree = graph.degree_rarity, graph.entities.degree
    for place, row in enumerate(shortlist.rows):
        out[place].good_turing_ratio, out[place].degree_quantile = table[degree[row], 0], table[degree[row], 1]
