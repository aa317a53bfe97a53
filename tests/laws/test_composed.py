"""Composed laws against the closed forms that some of them have."""

import math
import pickle
from fractions import Fraction as F

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import divcheck as dc
from divcheck import laws as L
from divcheck import tails as T

x, r = sp.Symbol("x"), sp.Symbol("r", positive=True)
CAUCHY, NORMAL, PLANE = L.StudentT(nu=1), L.Normal(), L.StudentT(d=2, nu=1.5)
LOMAX = stats.make_distribution(stats.lomax)(c=1.5)

TWINS = {
    "sum of Cauchys": (L.Sum(CAUCHY, L.StudentT(nu=1, loc=3, scale=2)), stats.cauchy(3, 3)),
    "sum of normals": (L.Sum(NORMAL, L.Normal(loc=50, scale=0.75)), stats.norm(50, 1.25)),
    "sum with poles": (L.Sum(stats.gamma(0.3), stats.gamma(0.5)), stats.gamma(0.8)),
    "product": (L.Times(L.Lognormal(0.6), L.Lognormal(0.8)), stats.lognorm(1)),
    "ratio": (L.Times(stats.gamma(2), stats.invgamma(1.5)), stats.betaprime(2, 1.5)),
    "maximum": (L.Maximum(stats.gumbel_r(), stats.gumbel_r()), stats.gumbel_r(math.log(2))),
    "truncated": (L.Truncated(NORMAL, low=9), stats.truncnorm(9, np.inf)),
    "exp": (L.Exp(stats.expon(scale=0.5)), stats.pareto(2)),
    "power": (L.SignedPower(stats.expon(), 2), stats.weibull_min(0.5)),
    "reflected": (L.Affine(stats.weibull_min(2), -3, 1), stats.weibull_max(2, 1, 3)),
    "projected": (L.Affine(PLANE, [[3, 4]], 1), stats.t(1.5, 1, 5)),
    "mixture": (L.Mixture([stats.expon(), L.Affine(stats.expon(), -1)]), stats.laplace()),
    "stable": (L.Stable(0.5, 1, scale=2), stats.levy(scale=2)),
    "density": (L.FromDensity(r / (1 + r**2) ** 2.5, r), stats.burr12(2, 1.5)),
    "far density": (L.FromDensity(sp.exp(-((x - 1000) ** 2) / 2), x), stats.norm(1000)),
    "piecewise": (L.FromDensity(sp.Piecewise((x**-3, x > 2), (0, True)), x), stats.pareto(2, 0, 2)),
    "logpdf": (L.Custom(logpdf=lambda z: 7 - 2 * np.log1p(z**2 / 3), tail="3"), stats.t(3)),
    "half line": (L.Custom(logpdf=stats.lomax(2, 1).logpdf, tail="2"), stats.lomax(2, 1)),
    "variable": (L.as_law(2 * stats.truncate(LOMAX, lb=1) - 1), stats.lomax(1.5, 1, 4)),
    "made": (L.as_law(stats.make_distribution(stats.pareto)(b=1.1)), stats.pareto(1.1)),
    "exp of variable": (L.as_law(stats.exp(stats.Normal(mu=0, sigma=2))), stats.lognorm(2)),
    "other variable": (L.as_law(abs(stats.Normal()), tail="gaussian"), stats.halfnorm()),
}


@pytest.mark.parametrize(("law", "twin"), TWINS.values(), ids=TWINS)
def test_a_composed_law_is_the_family_that_it_should_be(law, twin):
    u = np.array([1e-7, 1e-3, 0.2, 0.45])
    for inverse, mass in (("ppf", "cdf"), ("isf", "sf")):
        points = getattr(twin, inverse)(u)
        np.testing.assert_allclose(getattr(law, inverse)(u), points, 1e-6, 1e-12)
        np.testing.assert_allclose(getattr(law, mass)(points), u, 1e-6)
        np.testing.assert_allclose(law.logpdf(points), twin.logpdf(points), atol=1e-6)
    assert law.support() == pytest.approx(twin.support())
    assert law.tail == L.as_law(twin).tail
    assert stats.kstest(law.sample(1000, rng=0)[:, 0], twin.cdf).pvalue > 1e-3


def test_a_product_of_normals_has_a_bessel_density():
    law, z = L.Times(NORMAL, NORMAL), np.array([-2000, -1, 1e-6, 3])
    np.testing.assert_allclose(law.logpdf(z), np.log(special.k0e(abs(z)) / np.pi) - abs(z), 1e-6)
    assert law.tail == T.EXPONENTIAL


@pytest.mark.parametrize(("alpha", "beta"), [(1.5, 0.9), (0.7, -0.3), (1, 0.5), (1.9, -1)])
def test_stable_laws_match_scipy_where_that_is_accurate(alpha, beta):
    law, twin = L.Stable(alpha, beta, loc=1, scale=2), stats.levy_stable(alpha, beta, 1, 2)
    z = np.array([-6, -0.5, 2, 7])
    np.testing.assert_allclose(law.logpdf(z), np.log(twin.pdf(z)), atol=1e-7)
    # The leading term of the heavier side (Samorodnitsky and Taqqu, property 1.2.15).
    leading = math.gamma(alpha) * math.sin(math.pi * alpha / 2) / math.pi * (1 + abs(beta))
    far = law.sf(2e40) if beta > 0 else law.cdf(-2e40)
    assert far == pytest.approx(leading * 1e40**-alpha, rel=1e-6, abs=0)
    assert stats.kstest(law.sample(2000, rng=0)[:, 0], law.cdf).pvalue > 1e-3


def test_atoms_survive_maps_and_limits():
    law = L.Affine(L.Capped(L.Pareto(1), 2, 10), -0.1)
    assert law.atoms() == pytest.approx({-1: 0.1, -0.2: 0.5})
    assert law.cdf([-1.01, -1, -0.2]) == pytest.approx([0, 0.1, 1])
    assert law.ppf([0.05, 0.9]).tolist() == [-1, -0.2]
    kept = L.Truncated(stats.binom(2, 0.5), low=1)
    assert kept.atoms() == pytest.approx({1: 2 / 3, 2: 1 / 3})
    assert set(kept.sample(50, rng=0)[:, 0]) == {1, 2}
    assert L.Times(stats.bernoulli(0.25), L.Pareto(1)).sf([-1, 0, 5]) == pytest.approx(
        [1, 0.25, 0.05]
    )


@pytest.mark.parametrize("frozen", [stats.poisson(3), stats.zipf(2.5), stats.binom(9, 0.3, loc=1)])
def test_discrete_laws_have_their_quantiles(frozen):
    law, u = L.as_law(frozen), np.array([0.01, 0.5, 0.9, 0.999])
    assert law.ppf(u).tolist() == law.isf(1 - u).tolist() == frozen.ppf(u).tolist()
    assert law.cdf(2.5) == pytest.approx(frozen.cdf(2))
    assert law.sample(5, rng=0).shape == (5, 1)


def test_far_quantiles_of_zipf_need_no_long_sum():
    assert L.as_law(stats.zipf(2)).isf(1e-12) == pytest.approx(6e12 / math.pi**2, rel=1e-9)


TAILS = [
    (L.Mixture([PLANE, L.Normal(d=2)]), T.Power(1.5)),
    (L.Mixture([PLANE, L.Product(CAUCHY, NORMAL)]), T.Survival(1, 1)),
    (L.Mixture([CAUCHY, stats.poisson(1)]), T.Sides(T.Power(1), T.Survival(1, 1, dense=True))),
    (L.Sum(PLANE, L.UniformBall(d=2)), T.Power(1.5)),
    (L.Times(L.Pareto(1.25), L.Normal(d=3)), T.Power(1.25)),
    (L.Times(L.Pareto(2), L.Pareto(2)), T.Sides(T.Bounded(), T.Power(2, -1))),
    (L.Exp(stats.gamma(3, scale=0.25)), T.Sides(T.Bounded(), T.Power(4, -2))),
    (L.Exp(CAUCHY), T.Sides(T.Bounded(), T.Survival(0, F(1, 1000), dense=True))),
    (L.Affine(PLANE, [[1, 0], [1, 1], [0, 2]]), T.Survival(1.5, 1.5)),
    (L.Affine(L.Product(L.Pareto(1), NORMAL), [[-1, 1]]), T.Sides(T.Power(1), T.GAUSSIAN)),
    (L.SignedPower(PLANE, 3), T.Survival(0.5, 0.5)),
    (L.Capped(PLANE, -1, 1), T.Bounded()),
    (L.Truncated(PLANE, low=0), T.Survival(1.5)),
    (L.Mapped(L.Normal(d=2), np.abs, lipschitz=1), T.Survival(math.inf, shape=2)),
    (L.Mapped(NORMAL, np.exp), T.Unknown()),
    (L.as_law(stats.Mixture([stats.Normal(), LOMAX])), T.Sides(T.GAUSSIAN, T.Power(1.5))),
]


@pytest.mark.parametrize(("law", "tail"), TAILS, ids=lambda value: type(value).__name__)
def test_composed_laws_are_values_with_a_tail(law, tail):
    copy = pickle.loads(pickle.dumps(law))
    assert (law.tail, copy, hash(copy)) == (tail, law, hash(law))
    assert "0x" not in repr(law)
    if (
        isinstance(tail, T.Power | T.Survival)
        and (bounds := L.algebra.survival(tail)).high < math.inf
        and bounds.low
    ):
        radii = np.sort(np.linalg.norm(law.sample(40_000, rng=0), axis=1))
        hill = 1 / np.log(radii[-200:] / radii[-201]).mean()
        assert hill == pytest.approx(float(bounds.high), rel=0.25)


def test_a_density_in_the_plane_follows_the_change_of_variables():
    points = np.array([[0.5, 3], [-1, 2]])
    expected = stats.lognorm(1).logpdf(points).sum(axis=1)
    np.testing.assert_allclose(L.Exp(L.Normal(d=2)).log_density(points), expected)


def test_equality_never_rests_on_names():
    first, second = (L.Mapped(NORMAL, lambda z, k=k: k * z) for k in (1, 2))
    assert repr(first) == repr(second)
    assert first != second
    assert L.Custom(sample=first.sample) != L.Custom(sample=second.sample)


@pytest.mark.parametrize(
    ("p", "q", "status"),
    [
        (CAUCHY, stats.gumbel_r(), "infinite"),
        (stats.gumbel_l(), CAUCHY, "finite"),
        (CAUCHY, stats.genhyperbolic(1, 2, 1), "infinite"),
        (L.Stable(0.8, 1), L.Stable(1.5, 1), "finite"),
        (L.Stable(0.8, 0.5), L.Stable(1.5, 1), "infinite"),
        (CAUCHY, L.Mixture([stats.t(9), stats.t(1.5)], [0.99, 0.01]), "finite"),
        (CAUCHY, L.Mixture([stats.t(1.5), L.Custom(sample=NORMAL.sample)]), "finite"),
        (L.Affine(L.StudentT(nu=1), [[1], [2]]), L.Affine(stats.t(1.5), [[2], [4]]), "finite"),
        (L.Affine(L.StudentT(nu=1), [[1], [2]]), L.Affine(stats.t(1.5), [[2], [5]]), "unknown"),
        (
            L.StudentT(d=2, nu=1),
            stats.multivariate_normal([0, 0], np.ones((2, 2)), True),
            "infinite",
        ),
    ],
)
def test_composed_laws_get_verdicts(p, q, status):
    assert dc.finiteness(dc.W1Proximal(), p, q).status == status


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: L.Mixture([NORMAL, PLANE]), "one dimension"),
        (lambda: L.Mixture([NORMAL], [1, 1]), "each law a weight"),
        (lambda: L.Mixture(NORMAL), "a list"),
        (lambda: L.Truncated(L.Uniform(), low=2), "no mass"),
        (lambda: L.Truncated(L.Normal(d=2), low=9).sample(10_000), "fell within"),
        (lambda: L.Capped(NORMAL, 1, 0), "high must be"),
        (lambda: L.Affine(PLANE, [1, 2, 3]), "2 columns"),
        (lambda: L.SignedPower(NORMAL, -1), "must be positive"),
        (lambda: L.Times(PLANE, PLANE), "on the line"),
        (lambda: L.Stable(2.5), "alpha <= 2"),
        (lambda: L.Mapped(NORMAL, lambda z: 3 * z, lipschitz=2), "3 times"),
        (lambda: L.Mapped(NORMAL, np.sum), "one row for each"),
        (lambda: L.Custom(), "Give a function"),
        (lambda: L.Custom(d=2, logpdf=np.sum).sample(1), "give it a sample"),
        (lambda: L.Custom(d=2, sample=NORMAL.sample).sample(3), r"shape \(3, 2\)"),
        (lambda: L.Custom(logpdf=CAUCHY.logpdf, tail="3").tail, "index of 1"),
        (lambda: L.Custom(logpdf=np.zeros_like).cdf(0), "infinite mass"),
        (lambda: L.FromDensity(sp.exp(-(x**2) - r), x, r).sample(1), "no sampler"),
        (lambda: L.FromDensity((x**2 - 1) * sp.exp(-(x**2)), x).cdf(0), "negative"),
        (lambda: L.StudentT(d=2, nu=r).sample(1), "nu must be a finite number"),
        (lambda: T.Survival(2, 1), "low <= high"),
    ],
)
def test_what_is_missing_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
