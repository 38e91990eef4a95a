"""The MCKGC network: alignment, mixed-curvature interaction, progressive fusion and the ComplEx decoder.

Shapes use B for the batch, M for modalities (structure first), S for spaces and D for the floats of an
embedding: real parts, then imaginary parts. Row 2r of a relation table predicts tails of relation r, and
row 2r + 1 its heads. The network computes in the dtype of its inputs.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn
from torch.nn import functional

from mckgc.model.encoders.modality import ModalityName
from mckgc.model.network import geometry

Space = Literal["euclidean", "hyperbolic", "spherical"]

ABSENT_LOGIT = -1e4
NORM_EPSILON = 1e-5


class Architecture(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    relations: int
    dimension: int
    """Complex dimensions; an embedding has twice as many floats."""
    feature_widths: dict[ModalityName, int]
    spaces: tuple[Space, ...]
    """Empty for the ablation without the mixed-curvature module."""
    gates: bool
    projection: bool


class Inputs(NamedTuple):
    """A batch of entities."""

    vectors: Sequence[Tensor]
    """Per modality: structure (B, D), then each kind of features (B, width)."""
    present: Tensor
    """(M, B) booleans."""


class Fusion(NamedTuple):
    embedding: Tensor
    """(B, D)"""
    modality_weights: Tensor
    """α, (S, M, B)"""
    space_weights: Tensor
    """β, (S, B)"""


def complex_product(left: Tensor, right: Tensor, conjugate: bool = False) -> Tensor:
    """Equation 14 is the inner product of complex_product(head, relation) with the tail. `conjugate` is of `left`."""
    (left_real, left_imaginary), (right_real, right_imaginary) = left.chunk(2, -1), right.chunk(2, -1)
    sign = -1 if conjugate else 1
    real = (left_real * right_real).addcmul_(left_imaginary, right_imaginary, value=-sign)
    return torch.cat([real, (left_real * right_imaginary).addcmul_(left_imaginary, right_real, value=sign)], -1)


class Network(nn.Module):
    """Everything but the entities' own rows, which are passed in so that they can stay sparse or on disk."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.modality_names = ["structure", *architecture.feature_widths]
        self.space_names: list[str] = list(architecture.spaces) or ["none"]
        width = 2 * architecture.dimension
        widths = list(architecture.feature_widths.values())
        modalities, spaces = len(self.modality_names), len(self.space_names)
        self.alignment = nn.ParameterList(torch.randn(size, width) / size**0.5 for size in widths)
        self.feature_mean = nn.ParameterList(nn.Parameter(torch.zeros(size), False) for size in widths)
        self.alignment_gain = nn.Parameter(torch.full((len(widths), width), 0.05))
        self.alignment_bias = nn.Parameter(torch.zeros(len(widths), width))
        self.projection = nn.Parameter(torch.eye(width).repeat(modalities * architecture.projection, 1, 1))
        self.modality_gate = nn.Parameter(torch.zeros(modalities, width))
        self.space_gate = nn.Parameter(torch.zeros(spaces, width))
        self.space_norm = nn.BatchNorm1d(spaces)
        # At a gain of one, BatchNorm would blow the first faint gate signals up to full strength.
        nn.init.constant_(self.space_norm.weight, 0.1)
        self.log_curvature = nn.Parameter(torch.zeros(2))
        # Near ones, not at them: where r = 1 the spaces coincide and the curvatures get no gradient.
        self.interaction = nn.Parameter(1 + 0.05 * torch.randn(2 * architecture.relations, width))
        self.relation = nn.Parameter(0.2 * torch.randn(2 * architecture.relations, width))

    def curvature(self, space: Space) -> Tensor:
        """Its magnitude. Dividing by D measures embeddings by their RMS, which keeps tan off its pole."""
        return self.log_curvature[int(space == "spherical")].exp() / self.relation.shape[1]

    def align(self, inputs: Inputs) -> list[Tensor]:
        """Equations 1-2: (B, D) for each modality."""
        structure, *features = inputs.vectors
        dtype = structure.dtype
        return [structure] + [
            functional.layer_norm(
                (vectors - self.feature_mean[side].to(dtype)) @ self.alignment[side].to(dtype),
                structure.shape[1:],
                self.alignment_gain[side].to(dtype),
                self.alignment_bias[side].to(dtype),
                NORM_EPSILON,
            )
            for side, vectors in enumerate(features)
        ]

    def interact(self, aligned: Tensor, relation_rows: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Equations 3-6, back in the tangent space: a direction (M, B, D) and a factor (M, B, 1) a space."""
        unit = aligned.new_ones((*aligned.shape[:2], 1))
        if not self.architecture.spaces:
            return [(aligned, unit)]
        relation = self.interaction.index_select(0, relation_rows).to(aligned.dtype)
        return [
            (relation * aligned, unit)
            if space == "euclidean"
            else geometry.relate(relation, aligned, self.curvature(space), space == "spherical")
            for space in self.architecture.spaces
        ]

    def project(self, embedding: Tensor, modality: int) -> Tensor:
        """Equations 7-9."""
        if not self.architecture.projection:
            return embedding
        return embedding @ self.projection[modality].to(embedding.dtype)

    def gate_probes(self) -> Tensor:
        """(M, 1 + S, D): W′W″ and each W′W‴, which give the gates' logits before W′ is applied.

        The gates weigh whole vectors, so W′ can be applied once to their sum instead of once for each space.
        """
        modalities = len(self.modality_gate)
        gates = torch.cat([self.modality_gate[:, None], self.space_gate.expand(modalities, -1, -1)], 1)
        return gates @ self.projection.mT if self.architecture.projection else gates

    def gate_modalities(self, logits: Tensor, present: Tensor) -> Tensor:
        """Equation 11 over (..., M, B); an absent modality gets no weight."""
        logits = logits if self.architecture.gates else torch.zeros_like(logits)
        return logits.masked_fill(~present, ABSENT_LOGIT).softmax(-2)

    def gate_spaces(self, logits: Tensor) -> Tensor:
        """Equation 13 over (S, B)."""
        normalised: Tensor = self.space_norm(logits.T).T if self.architecture.gates else torch.zeros_like(logits)
        return normalised.softmax(0)

    def fuse(self, aligned: Sequence[Tensor], present: Tensor, relation_rows: Tensor) -> Fusion:
        """Equations 3-13 for the entity of a query."""
        spaces = self.interact(torch.stack(list(aligned)), relation_rows)
        probes = self.gate_probes().to(aligned[0].dtype)
        logits = [(direction @ probes.mT * factor).to(self.relation.dtype) for direction, factor in spaces]
        alpha = self.gate_modalities(torch.stack([each[..., 0] for each in logits]), present)
        # Multiplied by the number of modalities, even weights add the modalities up instead of diluting them.
        weights = alpha * present.sum(0)
        space_logits = torch.stack([each[..., 1 + space] for space, each in enumerate(logits)])
        beta = self.gate_spaces((weights * space_logits).sum(1))
        weights = (weights * beta[:, None]).to(probes.dtype)[..., None]
        mixed = _total([direction * (factor * w) for (direction, factor), w in zip(spaces, weights, strict=True)])
        return Fusion(_total([self.project(part, modality) for modality, part in enumerate(mixed)]), alpha, beta)

    def fuse_candidates(self, aligned: Sequence[Tensor], present: Tensor) -> Tensor:
        """`fuse` under the identity relation, where the spaces coincide and only the modality gate is left."""
        if len(aligned) == 1:
            return self.project(aligned[0], 0)
        probes = self.gate_probes()[:, :1].to(aligned[0].dtype)
        logits = torch.cat([probe @ part.T for part, probe in zip(aligned, probes, strict=True)])
        weights = self.gate_modalities(logits.to(self.relation.dtype), present) * present.sum(0)
        scaled = [part * weight[:, None] for part, weight in zip(aligned, weights.to(probes.dtype), strict=True)]
        return _total([self.project(part, modality) for modality, part in enumerate(scaled)])

    def decode(self, embedding: Tensor, relation_rows: Tensor) -> Tensor:
        """Equation 14: the vector whose inner product with a candidate is the triple's score."""
        return complex_product(embedding, self.relation.index_select(0, relation_rows).to(embedding.dtype))

    def queries(self, inputs: Inputs, relation_rows: Tensor) -> Tensor:
        return self.decode(self.fuse(self.align(inputs), inputs.present, relation_rows).embedding, relation_rows)

    def candidates(self, inputs: Inputs) -> Tensor:
        return self.fuse_candidates(self.align(inputs), inputs.present)


def _total(parts: Sequence[Tensor]) -> Tensor:
    return sum(parts[1:], parts[0])
