"""Equations 3 to 6 of the paper as it writes them, which `geometry.relate` does in one pass."""

from mckgc.model.network.geometry import _arctan, _norm, _tan


def _conformal_factor(point, curvature, spherical):
    signed = -curvature if spherical else curvature
    return 2 / (1 - signed * point.square().sum(-1, keepdim=True))


def mobius_add(x, y, curvature, spherical):
    """Equation 5: x ⊕ y."""
    c = -curvature if spherical else curvature
    xy, xx, yy = ((a * b).sum(-1, keepdim=True) for a, b in ((x, y), (x, x), (y, y)))
    return ((1 + 2 * c * xy + c * yy) * x + (1 - c * xx) * y) / (1 + 2 * c * xy + c * c * xx * yy)


def exp_map(origin, tangent, curvature, spherical):
    """Equation 3: the point reached from `origin` along `tangent`."""
    length = curvature.sqrt() * _norm(tangent)
    step = _tan(_conformal_factor(origin, curvature, spherical) * length / 2, spherical) * tangent / length
    return mobius_add(origin, step, curvature, spherical)


def log_map(origin, point, curvature, spherical):
    """Equation 4: the tangent at `origin` that leads to `point`."""
    step = mobius_add(-origin, point, curvature, spherical)
    length = curvature.sqrt() * _norm(step)
    return 2 / _conformal_factor(origin, curvature, spherical) * _arctan(length, spherical) * step / length


def mobius_scale(relation, point, curvature, spherical):
    """Equation 6: r ⊗ h, with a vector r that acts element by element."""
    length = curvature.sqrt() * _norm(point)
    return _tan(relation * _arctan(length, spherical), spherical) * point / length
