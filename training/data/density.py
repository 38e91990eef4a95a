"""How dense a graph is, which several defaults follow."""

import numpy as np

from mckgc.model.graph.rows import Rows, degrees

# The mean degree from which a graph counts as dense.
DENSE = 30


def mean_degree(triples: Rows, entities: int) -> float:
    """Of the entities that have facts."""
    return 2 * len(triples) / int(np.count_nonzero(degrees(triples, entities)))
