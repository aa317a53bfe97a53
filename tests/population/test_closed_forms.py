"""Population values against closed forms."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import integrate, special, stats

import divcheck as dc
from divcheck.divergences import AlphaDivergence, Wasserstein
from divcheck.laws import (
    Normal,
    Pareto,
    PointMass,
    PowerBall,
    Product,
    StudentT,
    Uniform,
    UniformBall,
    example_1,
)

W1, W2 = dc.W1Proximal, dc.W2Proximal
ENVELOPE = dc.MMDMoreau(dc.entropies.Tsallis(2), dc.kernels.Gaussian(1), lam=0.5)


def gaussian_w2(d, shift, s1, s2, lam):
    k = s2**-2 + 2 * lam
    s = (lam * s1 + math.sqrt(lam**2 * s1**2 + k)) / k
    spread = math.log(s2 / s) + s**2 / (2 * s2**2) - 0.5 + lam * (s - s1) ** 2
    return lam * shift**2 / (1 + 2 * lam * s2**2) + d * spread


def point_to_uniform(alpha, L):
    conjugate = alpha / (alpha - 1)
    length = (conjugate * ((alpha - 1) * L) ** (1 - conjugate)) ** (1 / conjugate)
    return L * length * conjugate / (conjugate + 1) - 1 / (alpha * (alpha - 1))


def point_to_cauchy(L):
    si, ci = special.sici(L)
    return -math.log(2 / math.pi * (ci * math.sin(L) + (math.pi / 2 - si) * math.cos(L)))


def envelope_to_point(own, cross):
    return 1 + own - (1 + cross) ** 2 / 2


CASES = [
    (W2(1, 1), Normal(loc=1, scale=2), Normal(), gaussian_w2(1, 1, 2, 1, 1)),
    (W2(1, 2), Normal(d=3, scale=0.5), Normal(d=3), gaussian_w2(3, 0, 0.5, 1, 2)),
    (W2(1, 3), Normal(d=2, loc=(3, 4)), Normal(d=2, scale=2), gaussian_w2(2, 5, 1, 2, 3)),
    (W2(1, 1e-6), Normal(scale=3), Normal(), gaussian_w2(1, 0, 3, 1, 1e-6)),
    (W2(1, 1e6), Normal(scale=3), Normal(), gaussian_w2(1, 0, 3, 1, 1e6)),
    (W2(1, 1), Normal(loc=1e8 + 1), Normal(loc=1e8), 1 / 3),
    (W2(1, 1), Normal(loc=1e-5), Normal(), 1e-10 / 3),
    (W2(1, 1e-200), Normal(loc=1e100, scale=1e100), Normal(scale=1e100), 1 / 3),
    (W1(1, 1), Normal(loc=2), Normal(), 1.5),
    (W1(1, 1), Normal(loc=0.5), Normal(), 0.125),
    (W1(1, 1), Normal(loc=300), Normal(), 299.5),
    (W1(2, 1), Uniform(0.25, 1.25), Uniform(), 1 / 4 - 1 / 24),
    (W1(2, 2), Uniform(7, 8), Uniform(), 14 - 4 / 24),
    (W1(2, 8), PointMass(), Uniform(), 13 / 6),
    (W1(3, 8), PointMass(), Uniform(), point_to_uniform(3, 8)),
    (W1(2, 1), Pareto(Fraction(4, 5)), Pareto(1), 1 / 30),
    (W1(2, 2), PowerBall(d=5), UniformBall(d=5), 1 / 70),
    (W2(1, 1), PointMass(d=3), Normal(d=3), 1.5 * math.log(3)),
    (W2(1, 1), PointMass(loc=50), Normal(), 2500 / 3 + math.log(3) / 2),
    (W2(2, 1), PointMass(), Uniform(), 13 / 45),
    (W1(1, 1), PointMass(), StudentT(nu=1), point_to_cauchy(1)),
    (W1(0.5, 3), PointMass(), PointMass(loc=1), 8 / 3),
    (W2(0.5, 1.5), PointMass(), PointMass(loc=1), 1.5),
    (W2(2, 1), StudentT(nu=2.01), PointMass(loc=1), 1 + 2.01 / 0.01),
    # With alpha = 1/2, a share t moves: t^2 / 2 + f(t) + 2 (1 - t) is least at t = 1.
    (W1(0.5, 1), Uniform(), PointMass(), 0.5),
    (ENVELOPE, PointMass(loc=1), PointMass(), envelope_to_point(1, math.exp(-0.5))),
    (ENVELOPE, Normal(), PointMass(), envelope_to_point(3**-0.5, 2**-0.5)),
    (AlphaDivergence(2), Pareto(0.5001), Pareto(1), (0.5001**2 / 0.0002 - 1) / 2),
    (AlphaDivergence(1), StudentT(nu=1), StudentT(nu=1, loc=1), math.log(5 / 4)),
    (AlphaDivergence(0.5), Uniform(0, 2), Uniform(1, 3), 2),
    (AlphaDivergence(0.5), PointMass(), Normal(), 4),
    (AlphaDivergence(2), Normal(d=2, loc=(1, 0.5)), Normal(d=2), math.expm1(1.25) / 2),
    (Wasserstein(1), StudentT(nu=1), StudentT(nu=1, loc=2), 2),
    (Wasserstein(1), Pareto(1.001), Pareto(2), 1001 - 2),
    (Wasserstein(2), StudentT(d=4, nu=3), StudentT(d=4, nu=3, scale=2), math.sqrt(12)),
    (Wasserstein(2), Product(Uniform(3, 4), Normal(loc=4)), Product(Uniform(), Normal()), 5),
]


@pytest.mark.parametrize(("divergence", "p", "q", "truth"), CASES, ids=lambda x: str(x)[:30])
def test_the_bracket_holds_the_closed_form(divergence, p, q, truth):
    result = dc.integrate(divergence, p, q)
    assert result.method == "quadrature"
    assert result.lower - 1e-14 * truth <= truth <= result.upper + 1e-14 * truth
    assert result.lower <= result.value <= result.upper
    assert result.upper - result.lower <= 1e-4 * truth


@pytest.mark.parametrize("rtol", [0.5, 1e-2, 1e-7])
def test_other_tolerances_are_met(rtol):
    result = dc.integrate(W2(1, 1), Normal(loc=1, scale=2), Normal(), rtol)
    assert result.lower <= gaussian_w2(1, 1, 2, 1, 1) <= result.upper <= (1 + rtol) * result.lower


def test_a_steep_potential_keeps_a_share_of_a_law_from_moving_to_a_point():
    shares = np.linspace(1e-6, 1, 1_000_001)
    truth = np.min(20 * shares**2 / 2 + 2 * (1 - np.sqrt(shares)) ** 2 + 2 * (1 - shares))
    assert dc.integrate(W1(0.5, 20), Uniform(), PointMass()).value == pytest.approx(truth, 1e-8)


def test_part_of_a_point_mass_stays_where_q_is_thin():
    """With alpha = 1/2 the potential is 2 - L r, so f*(g) = 2 (2 / (L r) - 1), and E 1/r = 3/2."""
    L = 10
    result = dc.integrate(W1(0.5, L), PointMass(d=3), UniformBall(d=3))
    assert result.value == pytest.approx(4 - 6 / L, 1e-4)


def test_example_1_is_one_call_for_each_of_the_three():
    p, q = example_1(1)
    for plain in (AlphaDivergence(2), Wasserstein(1)):
        result = dc.integrate(plain, p, q)
        assert (result.value, result.lower, result.verdict.status) == (
            math.inf,
            math.inf,
            "infinite",
        )
    # The same problem on a grid whose nodes are the middles of cells, and whose edges hold 1 and 2.
    edges = np.concatenate([np.linspace(0, 2, 2001), np.geomspace(2, 1e9, 8001)[1:]])
    middles = (edges[1:] + edges[:-1]) / 2
    grid = dc.estimate(W1(2, 1), middles, middles, -np.diff(p.sf(edges)), -np.diff(q.sf(edges)))
    assert dc.integrate(W1(2, 1), p, q).value == pytest.approx(grid.value, 1e-4)


@pytest.mark.parametrize("p", [StudentT(nu=0.5, loc=1), stats.gamma(0.5)], ids=["t", "gamma"])
def test_the_envelope_without_an_entropy_is_half_the_squared_mmd(p):
    """For the Gaussian kernel, MMD^2 is the mean of |difference of the transforms|^2."""
    transforms = {
        "t": lambda w: (
            np.exp(1j * w)
            * special.kv(0.25, w / 2**0.5)
            * (w / 2**0.5) ** 0.25
            * 2**0.75
            / special.gamma(0.25)
        ),
        "gamma": lambda w: (1 - 1j * w) ** -0.5,
    }
    transform = transforms["t" if isinstance(p, StudentT) else "gamma"]
    half, _ = integrate.quad(
        lambda w: abs(transform(w) - np.exp(-w)) ** 2 * stats.norm.pdf(w), 0, 12, limit=200
    )
    divergence = dc.MMDMoreau(dc.entropies.Equality(), dc.kernels.Gaussian(1), lam=1)
    result = dc.integrate(divergence, p, StudentT(nu=1))
    assert result.lower <= half <= result.upper <= (1 + 1e-4) * result.lower
