import equations
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model.network import geometry

spaces = given(seed=st.integers(0, 10**6), curvature=st.floats(0.05, 3), spherical=st.booleans())


def draw(seed, curvature, count):
    """Vectors well inside the ball, and the curvature as a tensor."""
    vectors = torch.randn(count, 5, 8, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    return *(0.06 * vectors / curvature**0.5), torch.tensor(curvature, dtype=torch.float64)


@spaces
def test_log_undoes_exp_at_any_origin(seed, curvature, spherical):
    origin, tangent, c = draw(seed, curvature, 2)
    point = equations.exp_map(origin, tangent, c, spherical)
    torch.testing.assert_close(equations.log_map(origin, point, c, spherical), tangent)


@spaces
def test_addition_has_a_zero_and_cancels_on_the_left(seed, curvature, spherical):
    x, y, c = draw(seed, curvature, 2)
    torch.testing.assert_close(equations.mobius_add(x, 0 * y, c, spherical), x)
    torch.testing.assert_close(equations.mobius_add(-x, equations.mobius_add(x, y, c, spherical), c, spherical), y)


@spaces
def test_scaling_by_two_is_adding_a_point_to_itself(seed, curvature, spherical):
    x, c = draw(seed, curvature, 1)
    doubled = equations.mobius_scale(torch.full_like(x, 2), x, c, spherical)
    torch.testing.assert_close(doubled, equations.mobius_add(x, x, c, spherical))


@spaces
def test_relate_is_exp_then_scale_then_log(seed, curvature, spherical):
    tangent, noise, c = draw(seed, curvature, 2)
    relation, zero = 1 + 5 * noise * c.sqrt(), 0 * tangent
    scaled = equations.mobius_scale(relation, equations.exp_map(zero, tangent, c, spherical), c, spherical)
    direction, factor = geometry.relate(relation, tangent, c, spherical)
    torch.testing.assert_close(direction * factor, equations.log_map(zero, scaled, c, spherical))


@pytest.mark.parametrize("spherical", [False, True])
def test_a_flat_space_multiplies_element_by_element(spherical):
    tangent, relation, _ = draw(0, 0.01, 2)
    direction, factor = geometry.relate(relation, tangent, torch.tensor(1e-10, dtype=torch.float64), spherical)
    torch.testing.assert_close(direction * factor, relation * tangent)


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("length", [0, 1e-6, 1, 1e4])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_values_and_gradients_are_finite_at_any_length(spherical, length, dtype):
    tangent = (length * draw(0, 1, 1)[0]).to(dtype).requires_grad_()
    relation, curvature = (torch.full_like(tangent, 1.3).requires_grad_(), torch.tensor(0.002, requires_grad=True))
    direction, factor = geometry.relate(relation, tangent, curvature, spherical)
    total = (direction * factor).sum()
    assert total.isfinite()
    assert all(each.isfinite().all() for each in torch.autograd.grad(total, [tangent, relation, curvature]))
