"""The network, and its compiled twin, against the paper's equations written out one entity at a time."""

import numpy as np
import pytest
import torch

from mckgc.model.encoders.modality import Modality
from mckgc.model.graph.rows import degrees
from mckgc.model.network import geometry
from mckgc.model.network.embedder import Embedder
from mckgc.model.network.mckgc import Architecture, Network
from mckgc.model.network.query_kernel import QueryKernel

ENTITIES, RELATIONS, DIMENSION = 12, 3, 8
FULL = {
    "feature_widths": {"text": 6, "image": 5},
    "spaces": ("euclidean", "hyperbolic", "spherical"),
    "gates": True,
    "projection": True,
}
ABLATIONS = {
    "MCKGC": {},
    "w/o image": {"feature_widths": {"text": 6}},
    "w/o text": {"feature_widths": {"image": 5}},
    "structure alone": {"feature_widths": {}},
    "w/o H": {"spaces": ("euclidean", "spherical")},
    "w/o S": {"spaces": ("euclidean", "hyperbolic")},
    "w/o E": {"spaces": ("hyperbolic", "spherical")},
    "w/o gate": {"gates": False},
    "w/o MIMCM": {"spaces": ()},
    "w/o W′": {"projection": False},
}


def random_embedder(changes):
    """Every weight is away from its start; some entities lack a modality, and the last two have no facts."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    network = Network(Architecture(relations=RELATIONS, dimension=DIMENSION, **FULL | changes))
    network.eval().requires_grad_(False)
    for tensor in [*network.parameters(), network.space_norm.running_mean]:
        tensor += 0.25 * torch.randn_like(tensor)
    network.space_norm.running_var += torch.rand_like(network.space_norm.running_var)
    modalities = {
        name: Modality(rng.normal(size=(ENTITIES, width)).astype(np.float16), rng.random(ENTITIES) < 0.7, None)
        for name, width in network.architecture.feature_widths.items()
    }
    triples = np.array([(row, 0, row + 1) for row in range(ENTITIES - 3)], np.int32)
    return Embedder(
        network, (0.4 * torch.randn(ENTITIES, 2 * DIMENSION)).half(), modalities, degrees(triples, ENTITIES)
    )


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


def fused_by_the_paper(embedder, entity, r):
    network = embedder.network
    w = {name: tensor.double().numpy() for name, tensor in network.state_dict().items()}
    aligned = {0: embedder.structure[entity].double().numpy()}
    for side, table in enumerate(embedder.features):  # equations 1-2
        x = (table[entity].double().numpy() - w[f"feature_mean.{side}"]) @ w[f"alignment.{side}"]
        x = (x - x.mean()) / np.sqrt(x.var() + 1e-5)
        aligned[side + 1] = x * w["alignment_gain"][side] + w["alignment_bias"][side]
    aligned = {j: h for j, h in aligned.items() if embedder.present[j, entity]}

    def in_space(space, h):
        if space in (None, "euclidean"):
            return r * h if space else h
        root = np.sqrt(np.exp(w["log_curvature"][int(space == "spherical")]) / len(h))
        tan, arctan = (np.tan, np.arctan) if space == "spherical" else (np.tanh, np.arctanh)
        norm = np.linalg.norm
        x = tan(root * norm(h)) * h / (root * norm(h))  # equation 3 at the origin
        x = tan(r * arctan(root * norm(x))) * x / (root * norm(x))  # equation 6
        return arctan(root * norm(x)) * x / (root * norm(x))  # equation 4 at the origin

    gated, by_space = network.architecture.gates, []
    for space in network.architecture.spaces or [None]:
        e = {j: in_space(space, h) for j, h in aligned.items()}
        if network.architecture.projection:
            e = {j: x @ w["projection"][j] for j, x in e.items()}  # equations 7-9
        alpha = softmax(np.array([gated * x @ w["modality_gate"][j] for j, x in e.items()]))  # equation 11
        by_space.append(len(e) * alpha @ np.stack(list(e.values())))  # equation 10
    logits = (np.stack(by_space) * w["space_gate"]).sum(1)
    logits = (logits - w["space_norm.running_mean"]) / np.sqrt(w["space_norm.running_var"] + 1e-5)
    beta = softmax(gated * (logits * w["space_norm.weight"] + w["space_norm.bias"]))  # equation 13
    return beta @ np.stack(by_space)  # equation 12


def as_complex(vector):
    return vector[:DIMENSION] + 1j * vector[DIMENSION:]


@pytest.mark.parametrize("changes", ABLATIONS.values(), ids=ABLATIONS)
@pytest.mark.parametrize("path", ["torch", "compiled"])
def test_scores_equal_the_equations_in_float64(changes, path):
    embedder = random_embedder(changes)
    network, entities = embedder.network, np.arange(ENTITIES)
    relations = entities % (2 * RELATIONS)
    tails = np.stack([as_complex(fused_by_the_paper(embedder, row, np.ones(2 * DIMENSION))) for row in entities])
    expected = []
    for head, relation in zip(entities, relations, strict=True):
        fused = as_complex(fused_by_the_paper(embedder, head, network.interaction[relation].double().numpy()))
        expected.append((fused * as_complex(network.relation[relation].numpy()) * tails.conj()).sum(1).real)
    queries = embedder.queries if path == "torch" else QueryKernel(embedder)
    np.testing.assert_allclose(queries(entities, relations) @ embedder.candidates().T, expected, atol=2e-5)


def test_the_compiled_path_agrees_where_the_maps_saturate():
    embedder = random_embedder({})
    embedder.structure *= 30
    asked = np.arange(ENTITIES), np.arange(ENTITIES) % RELATIONS
    np.testing.assert_allclose(QueryKernel(embedder)(*asked), embedder.queries(*asked), rtol=2e-3, atol=2e-3)


def test_the_features_of_an_absent_modality_change_nothing():
    embedder = random_embedder({})
    before = embedder.candidates()
    embedder.features[1][~embedder.present[2]] = 7
    np.testing.assert_array_equal(embedder.candidates(), before)


def test_after_training_the_spaces_differ_the_curvatures_have_moved_and_little_is_clamped(predictor):
    embedder = predictor.ranker.embedder
    network, triples = embedder.network, predictor.triples
    rows, relations = embedder.rows(triples[:, 0]), embedder.rows(2 * triples[:, 1])
    aligned = torch.stack(network.align(embedder.inputs(rows)))
    flat, hyperbolic, spherical = (direction * factor for direction, factor in network.interact(aligned, relations))
    for one, other in ((flat, hyperbolic), (flat, spherical), (hyperbolic, spherical)):
        assert (one - other).norm() > 1e-3 * flat.norm()
    assert (network.log_curvature.abs() > 0.01).all()
    angles = network.interaction[relations] * network.curvature("spherical").sqrt() * aligned.norm(dim=2, keepdim=True)
    assert (angles.abs() > geometry.MAX_ANGLE).float().mean() < 0.01
