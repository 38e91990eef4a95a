"""Making room in learned weights for more entities and relations."""

import numpy as np
import torch
from numpy.typing import NDArray

from mckgc.model.network.mckgc import Network
from mckgc.training.embedding.step import Weights


def grow(weights: Weights, entities: int, relation_rows: NDArray[np.integer], relations: int) -> Weights:
    """New entities go last, and each learned relation to its place in `relation_rows`.

    A new entity starts at zero and a new relation as the mean of the others, so neither is arbitrary.
    """
    network, structure, sums = weights
    directed = torch.from_numpy(2 * relation_rows.astype(np.int64).repeat(2) + np.arange(2 * len(relation_rows)) % 2)
    state = network.state_dict()
    for name in ("relation", "interaction"):
        state[name] = state[name].mean(0).repeat(2 * relations, 1).index_copy(0, directed, state[name])
    grown = Network(network.architecture.model_copy(update={"relations": relations})).eval().requires_grad_(False)
    grown.load_state_dict(state)
    added = entities - len(structure)
    relation_sums = torch.zeros(2 * relations).index_copy(0, directed, sums[len(structure) :])
    sums = torch.cat([sums[: len(structure)], torch.zeros(added), relation_sums])
    return Weights(grown, torch.nn.functional.pad(structure, (0, 0, 0, added)) if added else structure, sums)
