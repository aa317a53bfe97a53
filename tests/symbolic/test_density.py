from fractions import Fraction as F

import pytest
import sympy as sp

import divcheck as dc
from divcheck.symbolic.density import tail_of_density
from divcheck.tails import EXPONENTIAL, GAUSSIAN, Bounded, Lognormal, Power, Product, Sides, Unknown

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


def test_a_derived_tail_gives_a_verdict():
    derived = tail_of_density((1 + x**2) ** (-(nu + 1) / 2), x)
    verdict = dc.finiteness(dc.W2Proximal(2), derived.tail, dc.laws.Normal())
    assert verdict.region == sp.Interval.open(2, sp.oo)


@pytest.mark.parametrize("density", [1 / (1 + abs(x)), sp.exp(-x), sp.S.One])
def test_infinite_mass_is_an_error(density):
    with pytest.raises(ValueError, match="mass is infinite"):
        tail_of_density(density, x)


@pytest.mark.parametrize("arguments", [("1/x", x), (1 / x,), (1 / x, x, x), (1 / x, "x")])
def test_bad_arguments(arguments):
    with pytest.raises(ValueError, match=r"SymPy expression|each coordinate"):
        tail_of_density(*arguments)
