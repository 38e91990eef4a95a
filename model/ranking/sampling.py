"""Sample queries for measuring the recall of the approximate index."""

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.adjacency import Adjacency, answers
from mckgc.model.graph.rows import Floats
from mckgc.model.index.search import Search
from mckgc.model.network.embedder import Embedder
from mckgc.model.scoring.calibration import TOP


def sample_searches(embedder: Embedder, edges: Adjacency, count: int) -> tuple[Floats, list[Search]]:
    """Queries that make sense: each takes its relation from a peer.

    Those that the graph already answers would not do. They are easier than the ones that users ask.
    """
    rng = np.random.default_rng(0)
    groups = np.flatnonzero(edges.relation < len(embedder.network.relation))
    owners, roles = edges.first_group.searchsorted(groups, "right") - 1, edges.relation[groups]

    def sharing(values: NDArray[np.integer], chosen: NDArray[np.integer]) -> NDArray[np.intp]:
        """For each chosen group, a random one with the same value."""
        order = np.argsort(values, kind="stable")
        ordered, wanted = values[order], values[chosen]
        return order.take(rng.integers(ordered.searchsorted(wanted), ordered.searchsorted(wanted, "right"), count))

    chosen = rng.integers(len(groups), size=count)
    rows, relations = owners[chosen], roles[sharing(owners, sharing(roles, chosen))]
    hidden = [answers(edges, row, relation) for row, relation in zip(rows, relations, strict=True)]
    return embedder.queries(rows, relations), [Search(TOP, known) for known in hidden]
