"""Where in the graph each entity lies: its embedding, blurred over several steps of neighbours.

Entities of one era, country or field end up alike even when no short path links them.
"""

import numpy as np
import torch

from mckgc.model.evidence.arrays import UnitCodes, unit_codes
from mckgc.model.graph.adjacency import Adjacency
from mckgc.model.graph.rows import Floats
from mckgc.model.index.quantization import quantise
from mckgc.model.system.compiled import kernel

WIDTH = 64
STEPS = 5
SAMPLED = 10_000
OWN_SHARE = 0.5


@kernel()
def _blur(edges: Adjacency, vectors: Floats, out: Floats) -> None:
    """Adds the mean of each entity's neighbours, in which a hub counts for less."""
    first_group, _, first_target, targets = edges
    for entity in range(len(vectors)):
        total = np.float32(1e-9)
        for target in targets[first_target[first_group[entity]] : first_target[first_group[entity + 1]]]:
            weight = np.float32((1 + first_target[first_group[target + 1]] - first_target[first_group[target]]) ** -0.5)
            total += weight
            for column in range(vectors.shape[1]):
                out[entity, column] += weight * vectors[target, column]
        for column in range(vectors.shape[1]):
            out[entity, column] = out[entity, column] / total + OWN_SHARE * vectors[entity, column]


def _centred(vectors: Floats) -> Floats:
    unit = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-12))
    unit -= unit.mean(0)
    return unit.astype(np.float32, copy=False)


def propagated(edges: Adjacency, embeddings: Floats) -> UnitCodes:
    """`edges` has the facts alone."""
    sample = torch.from_numpy(_centred(embeddings[:: len(embeddings) // SAMPLED + 1]))
    axes = torch.linalg.eigh(sample.T @ sample).eigenvectors[:, -WIDTH:]
    vectors = (torch.from_numpy(embeddings) @ axes).numpy()
    for _ in range(STEPS):
        unit = _centred(vectors)
        vectors.fill(0)
        _blur(edges, unit, vectors)
    return unit_codes(quantise(_centred(vectors)))
