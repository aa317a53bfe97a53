"""Each entropy against its textbook formula, differentiated by SymPy and evaluated by mpmath."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp

from divcheck import entropies as e

t = sp.Symbol("t", positive=True)
R = sp.Rational


def tsallis(a):
    return (t**a - a * t + a - 1) / (a - 1)


def perimeter(a):
    return ((t ** (1 / a) + 1) ** a - 2 ** (a - 1) * (t + 1)) / (1 - a)


HELLINGER = e.Custom(lambda t: (np.sqrt(t) - 1) ** 2, lambda t: 1 - t**-0.5, limit=1)
FORMULAS = [
    *((e.Tsallis(a), tsallis(R(a))) for a in map(Fraction, ["1/10", "1/2", "3/2", 2, 3, "15/2"])),
    (e.Tsallis(1 + 2**-30), tsallis(1 + R(1, 2**30))),
    (e.KL(), t * sp.log(t) - t + 1),
    (e.Jeffreys(), (t - 1) * sp.log(t)),
    (e.Chi(1.5), sp.Piecewise(((t - 1) ** R(3, 2), t > 1), ((1 - t) ** R(3, 2), True))),
    (e.Chi(4), (t - 1) ** 4),
    (e.Lindsay(0.25), (t - 1) ** 2 / (R(1, 4) + R(3, 4) * t)),
    (e.Perimeter(0.25), perimeter(R(1, 4))),
    (e.Perimeter(0.75), perimeter(R(3, 4))),
    (e.Burg(), t - 1 - sp.log(t)),
    (e.JensenShannon(), t * sp.log(t) - (t + 1) * sp.log((t + 1) / 2)),
]
RATIOS = np.array([0.2, 0.7, 1 - 1e-7, 1 + 1e-9, 1.001, 2.5, 9.0])
every_formula = pytest.mark.parametrize(("entropy", "formula"), FORMULAS, ids=lambda x: str(x)[:24])


def exact(formula, values):
    function = sp.lambdify(t, formula, "mpmath")
    with mpmath.workdps(60):
        return np.array([float(function(mpmath.mpf(value))) for value in values])


@every_formula
def test_values_are_within_the_allowance_of_the_certificate(entropy, formula):
    ratios = np.concatenate([RATIOS, [1e-200, 1e-9, 1e6, 1e30]])
    truth = exact(formula, ratios)
    size = abs(ratios - 1) + truth
    allowance = 2.0**-52 * size * (entropy.ulps + 2 * np.log1p(size))
    assert (abs(entropy(ratios) - truth) <= allowance).all()
    assert entropy(1) == 0
    assert entropy(-0.1) == np.inf


@every_formula
def test_derivatives(entropy, formula):
    assert entropy.derivative(RATIOS) == pytest.approx(exact(formula.diff(t), RATIOS), rel=1e-11)
    assert entropy.curvature(RATIOS) == pytest.approx(exact(formula.diff(t, 2), RATIOS), rel=1e-11)


@every_formula
def test_conjugate_is_the_legendre_transform(entropy, formula):
    slopes = exact(formula.diff(t), RATIOS)
    truth = exact(t * formula.diff(t) - formula, RATIOS)
    allowance = 2.0**-52 * entropy.ulps * (abs(slopes * RATIOS) + abs(truth))
    assert (abs(entropy.conjugate(slopes) - truth) <= allowance).all()
    assert entropy.conjugate_derivative(slopes) == pytest.approx(RATIOS, rel=1e-9)


@every_formula
def test_recession_constant(entropy, formula):
    far = exact(formula.diff(t), ["1e3000000000000"])[0]
    assert entropy.recession == pytest.approx(far if far < 1e6 else np.inf)


@pytest.mark.parametrize(
    "entropy", [*(pair[0] for pair in FORMULAS), e.TotalVariation(), e.Equality(), HELLINGER]
)
def test_conjugate_is_the_supremum_on_the_whole_line(entropy):
    grid = np.concatenate([[0, 1], np.geomspace(1e-7, 1e4, 40_000)])
    for s in (-300, -30, -3, -0.9, 0, 0.5 * min(entropy.recession, 4)):
        assert entropy.conjugate(s) == pytest.approx((s * grid - entropy(grid)).max(), abs=2e-3)
    assert entropy.conjugate(1.01 * entropy.recession) == np.inf


def test_custom_entropy_finds_its_conjugate():
    slopes = np.array([-50, -1, -1e-3, 0.3, 0.99])
    assert HELLINGER.conjugate(slopes) == pytest.approx(slopes / (1 - slopes), rel=1e-12)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: e.Tsallis(0), "alpha must be above 0"),
        (lambda: e.Tsallis(float("nan")), "alpha"),
        (lambda: e.Tsallis("2"), "alpha"),
        (lambda: e.Chi(1), "above 1"),
        (lambda: e.Lindsay(1), "between 0 and 1"),
        (lambda: e.Perimeter(2), "between 0 and 1"),
        (lambda: e.Custom(lambda t: t * np.log(t), lambda t: np.log(t) + 1), "0 at t = 1"),
        (lambda: e.Custom(lambda t: (t - 1) ** 2, lambda t: t - 1), "its derivative"),
        (lambda: e.Custom(lambda t: t - 1 - np.log(t), lambda t: 1 - 1 / t), "limit"),
        (lambda: e.Custom(lambda t: (t - 1) ** 2, lambda t: 2 * (t - 1), limit=3), "limit"),
    ],
)
def test_bad_entropies_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
