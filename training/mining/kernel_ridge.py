"""How much each entity's facts count toward predicting another's: kernel ridge regression between entities.

An entity is the set of its (relation, answer) pairs. Written as a regularised mix of all the others, it inherits
their pairs, and entities that only repeat what a closer one says get no weight. The kernel is the squared cosine
of two sets, in which rare pairs weigh more; squaring lets two pairs together say more than each alone.
"""

import numpy as np
import torch

from mckgc.model.evidence.arrays import UnitCodes
from mckgc.model.graph.adjacency import Adjacency
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.index.quantization import quantise
from mckgc.model.system.compiled import kernel
from mckgc.training.data.density import DENSE, mean_degree

# The table is square, and solving for it is cubic. Past the first size, only a dense graph gains enough from it.
FEW_ENTITIES, MOST_COVERED = 5_000, 16_000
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


def is_worth_a_ridge(facts: Rows, entities: int) -> bool:
    return entities <= FEW_ENTITIES or (entities <= MOST_COVERED and mean_degree(facts, entities) >= DENSE)


def kernel_ridge(edges: Adjacency) -> UnitCodes:
    """Square weights with a zero diagonal, among the first entities.

    Updates can grow a graph past `MOST_COVERED`. Its later entities go without, as a new entity in a request does.
    """
    shared = torch.zeros(2 * [min(len(edges.first_group) - 1, MOST_COVERED)])
    _count_shared(edges, shared.numpy())
    lengths = shared.diagonal() + 1
    gram = shared.square_().div_(lengths).div_(lengths[:, None])
    gram.diagonal().add_(RIDGE)
    # LAPACK works in place on a matrix that is laid out by columns, as the transpose of a symmetric one is.
    torch.cholesky_inverse(torch.linalg.cholesky(gram.T, out=gram.T), out=gram.T)
    codes = quantise(gram.mul_(-RIDGE).fill_diagonal_(0).numpy())
    return UnitCodes(codes.code, codes.scale)
