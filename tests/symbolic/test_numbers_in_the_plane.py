"""Rules for cones, products, logarithms and smoothing against computed values."""

from fractions import Fraction as F

import numpy as np
import pytest
import sympy as sp

import divcheck as dc
from divcheck import W1Proximal as W1
from divcheck.laws import FromDensity
from divcheck.tails import Survival

x, y = sp.symbols("x y", real=True)
HALF = F(1, 2)


def isotropic(index, where=True):
    return sp.Piecewise(((1 + x**2 + y**2) ** (-sp.S(index) / 2 - 1), where), (0, True))


def product(*indices):
    return sp.Mul(*((1 + z**2) ** (-sp.S(a + 1) / 2) for z, a in zip((x, y), indices, strict=True)))


def on_grid(divergence, densities, steps):
    """The value for both laws on the same points, which lie a factor 4 apart up to 4^steps."""
    half = 4.0 ** np.arange(steps + 1)
    points = np.stack(np.meshgrid(*[np.append(-half, half)] * 2), axis=-1).reshape(-1, 2)
    v, w = (f(*points.T) * np.abs(points).prod(axis=1) for f in densities)
    return dc.estimate(divergence, points[v > 0], points[w > 0], v[v > 0], w[w > 0], 1e-7).value


def levels_off(divergence, densities):
    near, middle, far = (on_grid(divergence, densities, steps) for steps in (6, 10, 14))
    return far - middle < 0.6 * abs(middle - near) + 1e-6 * far


QUADRANT, RIGHT = (x > 0) & (y > 0), x > 0


@pytest.mark.parametrize(
    ("divergence", "p", "q", "rule"),
    [
        (W1(2), isotropic(HALF, QUADRANT), isotropic(F(3, 4), RIGHT), "T6"),
        (W1(2), isotropic(HALF, QUADRANT), isotropic(1, RIGHT), "T6"),
        (W1(2), isotropic(1, RIGHT), isotropic(HALF, QUADRANT), "T7"),
        (W1(1), isotropic(HALF), isotropic(F(1, 4), RIGHT), "T7"),
        (W1(2), isotropic(F(3, 2), RIGHT), isotropic(HALF, QUADRANT), "T1"),
        (W1(2), isotropic(1), product(F(3, 4), F(3, 4)), "T8"),
        (W1(2), isotropic(1), product(1, 1), "T8"),
        (W1(2), isotropic(HALF), product(HALF, F(3, 4)), "T8"),
        (W1(1), product(HALF, 2), isotropic(3), "T9"),
        (W1(2), product(HALF, 2), isotropic(1), "T9"),
        (W1(2), product(HALF, 1), product(F(3, 4), F(3, 2)), "T10"),
        (W1(2), product(HALF, 1), product(HALF, 2), "T10"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_value_on_a_growing_grid_levels_off_exactly_when_finite(divergence, p, q, rule):
    verdict = dc.finiteness(divergence, *(dc.tail_of_density(f, x, y).tail for f in (p, q)))
    assert verdict.rule.startswith(f"{rule} ")
    finite = levels_off(divergence, [sp.lambdify((x, y), f) for f in (p, q)])
    assert verdict.status == ("finite" if finite else "infinite")


@pytest.mark.parametrize(
    ("alpha", "b", "finite"), [(1, 3, True), (F(9, 8), 1, True), (3, F(3, 4), False)]
)
def test_a_law_on_a_line_in_the_plane_pays_for_the_dimension(alpha, b, finite):
    """In the last case b < alpha' a, so an isotropic P of the same index would be finite."""
    verdict = dc.finiteness(W1(alpha), Survival(0.6), dc.tails.Power(b), d=2)
    assert verdict.status == ("finite" if finite else "unknown")
    densities = [lambda x, y: (y == 1) * np.abs(x) ** -1.6, sp.lambdify((x, y), isotropic(b))]
    assert levels_off(W1(alpha), densities) == finite


@pytest.mark.parametrize(
    ("a", "k1", "b", "k2"),
    [
        (1, 2, 3, 0),
        (1, 1, 3, 0),
        (HALF, 1, 1, 0),
        (HALF, 1, 1, 1),
        (HALF, 0, 1, -2),
        (HALF, 0, 1, -1),
    ],
)
def test_logarithms_decide_on_the_boundaries(a, k1, b, k2):
    """Each squaring of the radius adds half as much as the last if finite, and as much if not."""
    r = sp.Symbol("r", positive=True)
    p, q = (
        FromDensity((3 + r) ** -sp.S(i + 1) * sp.log(3 + r) ** -k, r) for i, k in ((a, k1), (b, k2))
    )
    near, far = np.diff([dc.truncated(W1(2), p, q, 10.0**power) for power in (10, 20, 40)])
    status = dc.finiteness(W1(2), p, q).status
    assert far / near == pytest.approx({"finite": 0.5, "infinite": 1}[status], abs=0.1)
