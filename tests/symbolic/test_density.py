from fractions import Fraction as F

import pytest
import sympy as sp

import divcheck as dc
from divcheck.symbolic.density import tail_of_density
from divcheck.tails import (
    EXPONENTIAL,
    GAUSSIAN,
    Bounded,
    Cone,
    Light,
    Lognormal,
    Power,
    Product,
    Sides,
    Steep,
    Unknown,
)

x, y = sp.symbols("x y")
nu = sp.Symbol("nu", positive=True)
PARETO = sp.Piecewise((x**-2.1, x >= 1), (0, True))
LOGNORMAL = sp.Heaviside(x) * sp.exp(-(sp.log(x) ** 2) / 2) / x


@pytest.mark.parametrize(
    ("density", "tail", "exponent"),
    [
        ((1 + x**2 / nu) ** (-(nu + 1) / 2), Power(nu), nu + 1),
        (PARETO, Sides(Bounded(), Power(F(11, 10))), sp.Rational(21, 10)),
        ((2 + sp.sin(x)) / (1 + x**4), Power(3), 4),
        (1 / ((1 + x**2) * sp.log(2 + x**2) ** 3), Power(1, 3), 2),
        (sp.exp(-((x - 3) ** 2)), GAUSSIAN, sp.oo),
        (LOGNORMAL, Sides(Bounded(), Lognormal()), sp.oo),
        (sp.Max(0, 1 - abs(x)), Bounded(), sp.oo),
        (sp.sin(x) ** 2 / x**2, Unknown(), None),  # It keeps returning to 0.
        (sp.exp(-sp.sqrt(sp.log(1 + x**2))) / (1 + x**2), Unknown(), None),
        (sp.Function("f")(x), Unknown(), None),
    ],
)
def test_densities_on_the_line(density, tail, exponent):
    derived = tail_of_density(density, x)
    assert (derived.tail, derived.exponent) == (tail, exponent)
    assert ("could not be derived" in str(derived)) == (exponent is None)


@pytest.mark.parametrize(
    ("density", "tail"),
    [
        ((1 + (x**2 + y**2) / nu) ** (-(nu + 2) / 2), Power(nu)),
        (3 / (1 + x**2 + x * y + (y - 1) ** 2) ** 2, Power(2)),
        (sp.exp(-(x**2) - x * y - y**2), GAUSSIAN),
        (sp.exp(-sp.sqrt(x**2 + y**2)), EXPONENTIAL),
        (1 / ((1 + x**2) * (1 + y**4)), Product((Power(1), Power(3)))),
        (1 / (1 + x**2 + y**4) ** 3, Unknown()),  # The decay depends on the direction.
        (1 / (1 + (x - y) ** 2) ** 3, Unknown()),
    ],
)
def test_densities_in_the_plane(density, tail):
    assert tail_of_density(density, x, y).tail == tail


c, k, u, v = sp.symbols("c k u v", positive=True)
w = sp.Symbol("w", negative=True)
ROOT = sp.sqrt(1 + x**2)


@pytest.mark.parametrize(
    ("density", "coordinates", "tail"),
    [
        (1 / (1 + u) ** 2, [u], Sides(Bounded(), Power(1))),
        (sp.exp(w), [w], Sides(EXPONENTIAL, Bounded())),
        (c * k * u ** (c - 1) / (1 + u**c) ** (k + 1), [u], Sides(Bounded(), Power(c * k))),
        (sp.Piecewise((x ** (-k - 1), x >= c), (0, True)), [x], Sides(Bounded(), Power(k))),
        (u ** (k - 1) * sp.exp(-((u / c) ** k)), [u], Sides(Bounded(), Light(k))),
        (u ** (-k - 1) * sp.exp(-c / u), [u], Sides(Bounded(), Power(k))),
        (sp.exp(-x - sp.exp(-x)), [x], Sides(Steep(), EXPONENTIAL)),
        (sp.besselk(1, 2 * ROOT) / ROOT * sp.exp(x), [x], EXPONENTIAL),
        (sp.exp(-(x**2)) * (1 + sp.erf(x)), [x], GAUSSIAN),
        (1 / (1 + x**2) + 9 / (1 + x**2) ** 3, [x], Power(1)),
        (sp.gamma(u + c) / sp.gamma(u + c + k + 1), [u], Sides(Bounded(), Unknown())),
        ((1 + u + 2 * v) ** (-k - 2), [u, v], Cone(k, (1, 1))),
        (sp.Piecewise(((x + y - 1) ** -3, (x > 1) & (y > 1)), (0, True)), [x, y], Cone(1, (1, 1))),
        ((1 + abs(x) + abs(y)) ** -3, [x, y], Power(1)),
        ((1 + u**2 + y**2) ** -2, [u, y], Cone(2, (1, 0))),
        ((1 + u + v**2) ** -3, [u, v], Unknown()),
        (
            sp.exp(-u) / (1 + y**2),
            [u, y],
            Product((Sides(Bounded(), EXPONENTIAL), Power(1)), False),
        ),
    ],
)
def test_domains_and_parameters(density, coordinates, tail):
    assert tail_of_density(density, *coordinates).tail == tail


def test_a_positive_coordinate_cannot_cover_a_left_tail():
    lomax = tail_of_density(1 / (1 + u) ** 2, u).tail
    assert dc.finiteness(dc.W1Proximal(), dc.laws.StudentT(nu=1), lomax).status == "infinite"


def test_a_derived_tail_gives_a_verdict():
    derived = tail_of_density((1 + x**2) ** (-(nu + 1) / 2), x)
    verdict = dc.finiteness(dc.W2Proximal(2), derived.tail, dc.laws.Normal())
    assert verdict.region == sp.Interval.open(2, sp.oo)


@pytest.mark.parametrize("density", [1 / (1 + abs(x)), sp.exp(-x), sp.S.One, (1 + x) ** -2])
def test_infinite_mass_is_an_error(density):
    with pytest.raises(ValueError, match="mass is infinite"):
        tail_of_density(density, x)


@pytest.mark.parametrize("arguments", [("1/x", x), (1 / x,), (1 / x, x, x), (1 / x, "x")])
def test_bad_arguments(arguments):
    with pytest.raises(ValueError, match=r"SymPy expression|each coordinate"):
        tail_of_density(*arguments)
