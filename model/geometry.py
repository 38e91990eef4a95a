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


def _conformal_factor(point: Tensor, curvature: Tensor, spherical: bool) -> Tensor:
    signed = -curvature if spherical else curvature
    return 2 / (1 - signed * point.square().sum(-1, keepdim=True))


def mobius_add(x: Tensor, y: Tensor, curvature: Tensor, spherical: bool) -> Tensor:
    """Equation 5: x ⊕ y."""
    c = -curvature if spherical else curvature
    xy, xx, yy = ((a * b).sum(-1, keepdim=True) for a, b in ((x, y), (x, x), (y, y)))
    return ((1 + 2 * c * xy + c * yy) * x + (1 - c * xx) * y) / (1 + 2 * c * xy + c * c * xx * yy)


def exp_map(origin: Tensor, tangent: Tensor, curvature: Tensor, spherical: bool) -> Tensor:
    """Equation 3: the point reached from `origin` along `tangent`."""
    length = curvature.sqrt() * _norm(tangent)
    step = _tan(_conformal_factor(origin, curvature, spherical) * length / 2, spherical) * tangent / length
    return mobius_add(origin, step, curvature, spherical)


def log_map(origin: Tensor, point: Tensor, curvature: Tensor, spherical: bool) -> Tensor:
    """Equation 4: the tangent at `origin` that leads to `point`."""
    step = mobius_add(-origin, point, curvature, spherical)
    length = curvature.sqrt() * _norm(step)
    return 2 / _conformal_factor(origin, curvature, spherical) * _arctan(length, spherical) * step / length


def mobius_scale(relation: Tensor, point: Tensor, curvature: Tensor, spherical: bool) -> Tensor:
    """Equation 6: r ⊗ h, with a vector r that acts element by element."""
    length = curvature.sqrt() * _norm(point)
    return _tan(relation * _arctan(length, spherical), spherical) * point / length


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
