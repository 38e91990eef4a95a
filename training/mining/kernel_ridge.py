"""How much each entity's facts count toward predicting another's: kernel ridge regression between entities.

An entity is the set of its (relation, answer) pairs. Written as a regularised mix of all the others, it inherits
their pairs, and entities that only repeat what a closer one says get no weight. The kernel is the squared cosine
of two sets, in which rare pairs weigh more; squaring lets two pairs together say more than each alone.
"""

import numpy as np
import torch

from mckgc.model.evidence.arrays import UnitCodes
from mckgc.model.graph.adjacency import Adjacency
from mckgc.model.graph.rows import Floats
from mckgc.model.index.quantization import quantise
from mckgc.model.system.compiled import kernel

# The table is square, and solving for it is cubic. Larger graphs are mostly too sparse to gain from it.
MOST_ENTITIES = 5_000
# A re-ranker that was fitted with these weights relies on them, so a graph that updates have grown keeps them, for
# its oldest entities up to this many. The others go without, as a new entity in a request does.
MOST_COVERED = 10_000
RIDGE = 1.0


@kernel()
def _count_shared(edges: Adjacency, shared: Floats) -> None:
    """The targets of one group are the entities that have the same pair, seen from its other end."""
    for group in range(len(edges.relation)):
        members = edges.targets[edges.first_target[group] : edges.first_target[group + 1]]
        members = members[members < len(shared)]
        rarity = np.float32(np.log(len(shared) / len(members)) if len(members) > 1 else 0)
        for member in members:
            for other in members:
                shared[member, other] += rarity


def no_ridge(entities: int) -> UnitCodes:
    return UnitCodes(np.empty((entities, 0), np.int8), np.zeros(entities, np.float32))


def kernel_ridge(edges: Adjacency, most_entities: int) -> UnitCodes:
    """Square weights with a zero diagonal, among the first entities; without columns on a larger graph."""
    entities = len(edges.first_group) - 1
    if entities > most_entities:
        return no_ridge(entities)
    shared = torch.zeros(2 * [min(entities, MOST_COVERED)])
    _count_shared(edges, shared.numpy())
    lengths = shared.diagonal() + 1
    gram = shared.square_().div_(lengths).div_(lengths[:, None])
    gram.diagonal().add_(RIDGE)
    weights = torch.cholesky_inverse(torch.linalg.cholesky(gram)).mul_(-RIDGE).fill_diagonal_(0)
    codes = quantise(weights.contiguous().numpy())
    return UnitCodes(codes.code, codes.scale)
