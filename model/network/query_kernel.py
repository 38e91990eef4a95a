"""Query vectors for requests, where a batch is often a single query.

There the network's seventy small torch calls cost more than the search that follows. On a CPU, everything
between its matrix products runs as one compiled loop instead. The tests hold it equal to `Network.queries`.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mckgc.model.graph.rows import Floats
from mckgc.model.network.embedder import Embedder
from mckgc.model.network.geometry import MAX_ANGLE, MAX_RADIUS, MIN_NORM
from mckgc.model.network.mckgc import ABSENT_LOGIT, NORM_EPSILON, Network
from mckgc.model.system.compiled import REORDER, kernel

Integers = NDArray[np.int64]

# tanh is 1 in float32 from here on.
SATURATED = 9.0
_SIGNS = {"euclidean": 0, "hyperbolic": 1, "spherical": -1}


class Layers(NamedTuple):
    gain: Floats
    bias: Floats
    interaction: Floats
    curvature: Floats
    """(S,), with the paper's signs; zero is Euclidean."""
    probes: Floats
    space_gain: Floats
    space_bias: Floats
    """BatchNorm's running statistics are folded into these two."""


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().contiguous().numpy()


def _layers(network: Network) -> Layers:
    spaces, gates, norm = network.architecture.spaces, network.architecture.gates, network.space_norm
    assert norm.running_mean is not None
    assert norm.running_var is not None
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return Layers(
        _array(network.alignment_gain),
        _array(network.alignment_bias),
        _array(network.interaction if spaces else torch.ones_like(network.interaction)),
        np.array([_SIGNS[space] * float(network.curvature(space)) for space in spaces] or [0], np.float32),
        *(_array(part * gates) for part in (network.gate_probes(), gain, norm.bias - gain * norm.running_mean)),
    )


@kernel(fastmath=REORDER)
def _dot(left: Floats, right: Floats) -> np.float32:
    total = np.float32(0)
    for column in range(len(left)):
        total += left[column] * right[column]
    return total


@kernel(fastmath=REORDER, error_model="numpy")
def _relate(relation: Floats, tangent: Floats, curvature: np.float32, out: Floats) -> float:
    """`geometry.relate`: writes the direction and returns the factor."""
    if curvature == 0:
        for column in range(len(out)):
            out[column] = relation[column] * tangent[column]
        return 1.0
    root, length = np.sqrt(abs(curvature)), max(np.sqrt(_dot(tangent, tangent)), np.float32(MIN_NORM))
    sign, limit = np.sign(curvature), np.float32(SATURATED if curvature > 0 else MAX_ANGLE)
    for column in range(len(out)):
        # Lambert's continued fraction gives tanh and tan alike, and unlike the C library's it vectorises.
        angle = min(max(relation[column] * root * length, -limit), limit)
        square, above, below = sign * angle * angle, np.float32(29), np.float32(1)
        for odd in range(27, 0, -2):
            above, below = np.float32(odd) * above + square * below, above
        out[column] = angle * below / above * tangent[column]
    size = max(np.sqrt(_dot(out, out)), np.float32(MIN_NORM))
    arc = np.arctanh(min(size / length, MAX_RADIUS)) if curvature > 0 else np.arctan(size / length)
    return float(arc / (root * size))


@kernel()
def _softmax(logits: NDArray[np.float64]) -> None:
    highest, total = logits[0], 0.0
    for logit in logits:
        highest = max(highest, logit)
    for position in range(len(logits)):
        logits[position] = np.exp(logits[position] - highest)
        total += logits[position]
    for position in range(len(logits)):
        logits[position] /= total


@kernel(fastmath=REORDER)
def _normalise(vector: Floats, gain: Floats, bias: Floats) -> None:
    total = np.float32(0)
    for column in range(len(vector)):
        total += vector[column]
    mean = total / np.float32(len(vector))
    for column in range(len(vector)):
        vector[column] -= mean
    scale = np.float32(1 / np.sqrt(_dot(vector, vector) / len(vector) + NORM_EPSILON))
    for column in range(len(vector)):
        vector[column] = vector[column] * scale * gain[column] + bias[column]


@kernel()
def _mix(parts: Floats, present: NDArray[np.bool_], entities: Integers, relations: Integers, layers: Layers) -> None:
    """From (B, M, D) before LayerNorm to the same before W′, in place: the rest of equations 1-13."""
    _, modalities, width = parts.shape
    spaces = len(layers.curvature)
    unit_codes = np.empty((spaces, modalities, width), np.float32)
    factor, alpha, beta = np.empty((spaces, modalities)), np.empty((spaces, modalities)), np.empty(spaces)
    for query in range(len(parts)):
        count = 0
        for modality in range(modalities):
            count += present[modality, entities[query]]
            if modality:
                _normalise(parts[query, modality], layers.gain[modality - 1], layers.bias[modality - 1])
        for space in range(spaces):
            for modality in range(modalities):
                direction, relation = unit_codes[space, modality], layers.interaction[relations[query]]
                factor[space, modality] = _relate(relation, parts[query, modality], layers.curvature[space], direction)
                logit = factor[space, modality] * _dot(direction, layers.probes[modality, 0])
                alpha[space, modality] = logit if present[modality, entities[query]] else ABSENT_LOGIT
            _softmax(alpha[space])
            logit = 0.0
            for modality in range(modalities):
                factor[space, modality] *= count * alpha[space, modality]
                logit += factor[space, modality] * _dot(unit_codes[space, modality], layers.probes[modality, 1 + space])
            beta[space] = logit * layers.space_gain[space] + layers.space_bias[space]
        _softmax(beta)
        for modality in range(modalities):
            mixed = parts[query, modality]
            mixed.fill(0)
            for space in range(spaces):
                weight, direction = (np.float32(beta[space] * factor[space, modality]), unit_codes[space, modality])
                for column in range(width):
                    mixed[column] += weight * direction[column]


@kernel()
def rotate(embedding: Floats, relation: Floats, sign: float, out: Floats) -> None:
    """The complex product of an embedding with a relation (sign 1) or with its conjugate (sign -1)."""
    half = len(out) // 2
    real, imaginary, by_real, by_imaginary = (embedding[:half], embedding[half:], relation[:half], relation[half:])
    out_real, out_imaginary = out[:half], out[half:]
    for column in range(half):
        turn = np.float32(sign) * by_imaginary[column]
        out_real[column] = real[column] * by_real[column] - imaginary[column] * turn
        out_imaginary[column] = real[column] * turn + imaginary[column] * by_real[column]


@kernel()
def _decode(fused: Floats, relations: Integers, table: Floats) -> Floats:
    vectors = np.empty_like(fused)
    for query in range(len(fused)):
        rotate(fused[query], table[relations[query]], 1.0, vectors[query])
    return vectors


class QueryKernel:
    def __init__(self, embedder: Embedder) -> None:
        network = embedder.network
        self._embedder, self._layers, self._relation = embedder, _layers(network), _array(network.relation)
        self._on_host = embedder.device.type == "cpu"
        if self._on_host:
            self._structure, self._present = embedder.structure.numpy(), embedder.present.numpy()
            features = zip(embedder.features, network.feature_mean, network.alignment, strict=True)
            self._sides = [(table.numpy(), _array(mean), matrix.detach()) for table, mean, matrix in features]
            self._projection = network.projection.detach().flatten(0, 1)

    def __call__(self, entities: Integers, relations: Integers) -> Floats:
        if not self._on_host:
            return self._embedder.queries(entities, relations)
        parts = np.empty((len(entities), len(self._present), self._structure.shape[1]), np.float32)
        parts[:, 0] = self._structure[entities]
        # The products go through torch, as the scan does: NumPy's threads and torch's would fight for the cores.
        for side, (table, mean, matrix) in enumerate(self._sides, 1):
            parts[:, side] = torch.mm(torch.from_numpy(table[entities] - mean), matrix).numpy()
        _mix(parts, self._present, entities, relations, self._layers)
        if len(self._projection):
            fused = torch.mm(torch.from_numpy(parts.reshape(len(parts), -1)), self._projection).numpy()
        else:
            fused = parts.sum(1)
        vectors: Floats = _decode(fused, relations, self._relation)
        return vectors

    def reverse(self, embedding: Floats, relation: int) -> Floats:
        """Its inner product with a candidate is close to the score of the same fact asked from the other end."""
        vector = np.empty(len(embedding), np.float32)
        rotate(embedding, self._relation[relation ^ 1], -1.0, vector)
        vector *= self._layers.interaction[relation ^ 1]
        return vector
