"""What the gates and the curvatures have learned, for the report."""

import numpy as np

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.network.embedder import Embedder
from mckgc.training.summary import RelationGates

QUERIES_A_RELATION = 64
MOST_RELATIONS = 200


def gates_by_relation(model: TrainedModel, embedder: Embedder) -> list[RelationGates]:
    """For the most frequent relations."""
    network, triples = model.network, model.triples
    counts = np.bincount(triples[:, 1])
    gates = []
    for row in np.argsort(-counts, kind="stable")[: min(MOST_RELATIONS, np.count_nonzero(counts))].tolist():
        heads = triples[triples[:, 1] == row, 0][:: counts[row] // QUERIES_A_RELATION + 1]
        _, alpha, beta = embedder.fusion(heads, np.full(len(heads), 2 * row))
        id_, label = model.relations.row(row)
        spaces = dict(zip(network.space_names, beta.mean(1).tolist(), strict=True))
        modalities = dict(zip(network.modality_names, (alpha * beta[:, None]).sum(0).mean(1).tolist(), strict=True))
        gates.append(RelationGates(relation=id_, label=label or id_, spaces=spaces, modalities=modalities))
    return gates


def curvatures(model: TrainedModel) -> dict[str, float]:
    """With the paper's signs, for embeddings measured by their RMS."""
    signs = {"hyperbolic": 1, "spherical": -1}
    network, width = model.network, model.structure.shape[1]
    spaces = network.architecture.spaces
    return {space: signs[space] * width * float(network.curvature(space)) for space in spaces if space in signs}
