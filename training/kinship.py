"""How much each entity's facts count toward predicting another's: kernel ridge regression between entities.

An entity is the set of its (relation, answer) pairs. Written as a regularised mix of all the others, it
inherits their pairs, and entities that only repeat what a closer one says get no weight. This is the dual form
of the EASE recommender (Steck, 2019).
"""

import numpy as np
import torch

from mckgc.model.evidence.tables import Directions
from mckgc.model.facts import Edges
from mckgc.model.vectors import quantise

# The table is square, and solving for it is cubic. Larger graphs are mostly too sparse to gain from it.
MOST_ENTITIES = 5_000
RIDGE_PER_FACT = 3.0


def kinship(edges: Edges) -> Directions:
    """(entities, entities) weights with a zero diagonal; without columns on a large graph."""
    entities = len(edges.first_group) - 1
    if entities > MOST_ENTITIES:
        return Directions(np.empty((entities, 0), np.int8), np.zeros(entities, np.float32))
    shared = torch.zeros(entities, entities)
    # The targets of one group are the entities that have the same pair, from its other end.
    for start in range(0, len(edges.relation), entities):
        bounds = edges.first_target[start : start + entities + 1]
        members = np.zeros((len(bounds) - 1, entities), np.float32)
        members[np.repeat(np.arange(len(members)), np.diff(bounds)), edges.targets[bounds[0] : bounds[-1]]] = 1
        shared.addmm_(torch.from_numpy(members).T, torch.from_numpy(members))
    ridge = RIDGE_PER_FACT * len(edges.targets) / entities
    shared.diagonal().add_(ridge)
    weights = torch.cholesky_inverse(torch.linalg.cholesky(shared)).mul_(-ridge).fill_diagonal_(0)
    codes = quantise(weights.contiguous().numpy())
    return Directions(codes.code, codes.scale)
