"""Spaces of constant curvature (equations 3-6 of the paper).

As in the paper, `curvature` is a scalar that is positive for hyperbolic space and negative for the
sphere. The formulas are the same in both, with tan and arctan in place of tanh and artanh on the sphere.
`spherical` picks between them and `curvature` is passed as its magnitude, so that no function has to read
a tensor's sign back from the device. Vectors lie along the last axis.
"""

import torch
from torch import Tensor

MIN_NORM = 1e-9
# tan has a pole at π/2 and artanh at 1. Both limits can be told from their pole in bfloat16.
MAX_ANGLE = 1.5
MAX_RADIUS = 0.99


def _norm(vector: Tensor) -> Tensor:
    length: Tensor = torch.linalg.vector_norm(vector, dim=-1, keepdim=True)
    return length.clamp_min(MIN_NORM)


def _tan(angle: Tensor, spherical: bool) -> Tensor:
    # hardtanh is a clamp whose gradient takes one pass instead of four.
    return torch.nn.functional.hardtanh(angle, -MAX_ANGLE, MAX_ANGLE).tan() if spherical else angle.tanh()


def _arctan(radius: Tensor, spherical: bool) -> Tensor:
    return radius.atan() if spherical else radius.clamp_max(MAX_RADIUS).atanh()


def relate(relation: Tensor, tangent: Tensor, curvature: Tensor, spherical: bool) -> tuple[Tensor, Tensor]:
    """log₀(r ⊗ exp₀(v)), as a direction (..., d) and a factor (..., 1) whose product it is.

    The arctan of equation 6 undoes the tan of equation 3, which leaves one pass over the vector. The factor
    is kept apart because the gates multiply it by their own weight before it touches the vector.
    """
    length = _norm(tangent)
    root = curvature.sqrt()
    direction = _tan(relation * (root * length), spherical) * tangent
    size = _norm(direction)
    return direction, _arctan(size / length, spherical) / (root * size)
