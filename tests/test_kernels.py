"""Each kernel against its textbook formula, and the fast sums against the plain matrix."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy.spatial.distance import pdist

from divcheck import kernels as k
from divcheck.solvers.envelope import doubled
from divcheck.solvers.envelope.sums import KernelSums

r = sp.Symbol("r", positive=True)
s = sp.Rational(3, 2)
z3, z5 = sp.sqrt(3) * r / s, sp.sqrt(5) * r / s
STUDENT = sp.gamma((s + 1) / 2) / sp.sqrt(s * sp.pi) / sp.gamma(s / 2)
FORMULAS = {
    k.Gaussian: sp.exp(-(r**2) / (2 * s)),
    k.IMQ: (s + r**2) ** -sp.S.Half,
    k.InverseQuadric: 1 / (1 + s * r**2),
    k.Matern32: (1 + z3) * sp.exp(-z3),
    k.Matern52: (1 + z5 + z5**2 / 3) * sp.exp(-z5),
    k.InverseLog: (s + sp.log(1 + r**2)) ** -sp.S.Half,
    k.Student: STUDENT * (1 + r**2 / s) ** (-(s + 1) / 2),
    k.Spline: sp.Piecewise(((1 - r) ** (s + 2), r < 1), (0, True)),
    k.Spline2: sp.Piecewise(((1 - r) ** (s + 3) * ((s + 3) * r + 1), r < 1), (0, True)),
}
every_family = pytest.mark.parametrize("family", FORMULAS)


@every_family
def test_values_and_slopes(family):
    kernel, formula = family(1.5), FORMULAS[family]
    assert kernel.peak == pytest.approx(float(formula.subs(r, 0)), rel=1e-14)
    for distance in (1e-4, 0.3, 0.9, 1.7, 12.0):
        value, slope = (float(f.evalf(30, subs={r: distance})) for f in (formula, formula.diff(r)))
        assert kernel([0], [distance])[0, 0] == pytest.approx(value, rel=1e-13, abs=0)
        ours = kernel.peak * kernel.slope(np.array((distance / kernel.length) ** 2))
        assert ours * 2 * distance / kernel.length**2 == pytest.approx(slope, rel=1e-12, abs=0)
    assert np.isfinite(kernel([-1e308], [1e308])).all()


@every_family
def test_doubled_profile_has_28_digits(family):
    kernel, squares = family(1.5), np.array([0, 1e-20, 1e-5, 0.3, 0.99, 7.0, 900.0, 1e12])
    ours = kernel.profile(doubled.Doubled(squares))
    formula = sp.lambdify(r, FORMULAS[family] / FORMULAS[family].subs(r, 0), "mpmath")
    with mpmath.workdps(50):
        width = mpmath.mpf(1.5) ** (1 / mpmath.mpf(getattr(family, "power", mpmath.inf)))
        for u, high, low in zip(squares, ours.high, ours.low, strict=True):
            assert abs(formula(mpmath.sqrt(u) * width) - high - low) < doubled.ERROR


@every_family
def test_compiled_sums_match_the_matrix(family):
    rng = np.random.default_rng(0)
    points, c = rng.standard_cauchy((401, 3)) / 3, rng.normal(size=401)
    points[7], points[9] = points[8], 1e100
    sums = KernelSums(family(1.5), 3)
    field, gradient = sums.field_and_gradient(points, points, c)
    # So few rows are summed by NumPy.
    parts = [sums.field_and_gradient(rows, points, c) for rows in np.array_split(points, 4)]
    assert abs(field - sums.matrix(points, points) @ c).max() < 8 * 2.0**-52 * abs(c).sum()
    assert gradient == pytest.approx(np.concatenate([part[1] for part in parts]), abs=1e-11)


def test_skipping_far_tiles_changes_nothing():
    rng = np.random.default_rng(1)
    points, c = 5 * rng.standard_cauchy((4200, 2)), rng.normal(size=4200)
    sums = KernelSums(k.Gaussian(1), 2)
    truth = k.Gaussian(1)(points[:100], points) @ c
    assert sums.field(points, points, c)[:100] == pytest.approx(truth, abs=1e-13)
    assert sums.field(points[:100], points, c) == pytest.approx(truth, abs=1e-13)


def test_median_distance_is_that_of_the_measure():
    rng = np.random.default_rng(2)
    points = rng.standard_cauchy((42, 2))
    assert k.median_distance(points) == pytest.approx(np.median(pdist(points)))
    repeated = np.concatenate([points, points[:9]])
    weighted = k.median_distance([*points, [9, 9]], [2] * 9 + [1] * 33 + [0])
    assert k.median_distance(repeated) == weighted
    assert k.median_distance([3, 3, 3]) == 1


@pytest.mark.parametrize("scale", [2.0**-600, 1, 2.0**600])
def test_median_distance_of_a_large_sample(scale):
    points = np.random.default_rng(3).normal(size=(5000, 2))
    found = k.median_distance(points * scale)
    assert found == k.median_distance(points[::-1]) * scale
    assert found / scale == pytest.approx(2 * np.sqrt(np.log(2)), rel=0.05)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: k.Gaussian(0), "s must be"),
        (lambda: k.IMQ(width=float("inf")), "width must be"),
        (lambda: k.Gaussian(1, width=1), "only one"),
        (lambda: k.Spline(51), "at most 50"),
        (lambda: k.Gaussian()([0], [1]), "no width yet"),
        (lambda: k.Custom(np.cos, lambda u: -np.sin(u)), "non-negative"),
        (lambda: k.Custom(lambda u: np.exp(-u), lambda u: np.exp(-u)), "derivative"),
        (lambda: KernelSums(k.Spline(0), 4), "up to dimension 3"),
        (lambda: KernelSums(k.Spline2(1), 4), "up to dimension 3"),
    ],
)
def test_bad_kernels_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
