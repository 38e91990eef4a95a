"""Where in the graph each entity lies: its embedding, blurred over several steps of neighbours.

Entities of one era, country or field end up alike even when no short path links them.
"""

import numpy as np
import torch

from mckgc.model.evidence.arrays import UnitCodes, unit_codes
from mckgc.model.graph.adjacency import Adjacency
from mckgc.model.graph.rows import Floats, unit_rows
from mckgc.model.index.quantization import quantise
from mckgc.model.system.compiled import kernel
from mckgc.model.system.scratch import pieces, scratch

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


def _centre(vectors: Floats) -> Floats:
    """In place: of unit length, and then less their mean."""
    for piece in pieces(len(vectors)):
        vectors[piece] = unit_rows(vectors[piece])
    vectors -= vectors.mean(0, np.float64).astype(np.float32)
    return vectors


def propagated(edges: Adjacency, embeddings: Floats) -> UnitCodes:
    """`edges` has the facts alone."""
    sample = torch.from_numpy(_centre(embeddings[:: len(embeddings) // SAMPLED + 1].copy()))
    axes = torch.linalg.eigh(sample.T @ sample).eigenvectors[:, -WIDTH:]
    vectors, blurred = (scratch((len(embeddings), axes.shape[1]), np.float32) for _ in range(2))
    torch.mm(torch.from_numpy(embeddings), axes, out=torch.from_numpy(vectors))
    for _ in range(STEPS):
        blurred.fill(0)
        _blur(edges, _centre(vectors), blurred)
        vectors, blurred = blurred, vectors
    return unit_codes(quantise(_centre(vectors)))
