import json
from fractions import Fraction as F

import pytest
import sympy as sp

import divcheck as dc
from divcheck import W1Proximal as W1
from divcheck import W2Proximal as W2
from divcheck.symbolic.estimability import estimability
from divcheck.symbolic.overview import overview
from divcheck.symbolic.ranges import rate_alphas
from divcheck.tails import GAUSSIAN, Bounded, Estimated, Power, Sides, Unknown

STEP = F(1, 10**20)
MMD = dc.MMDMoreau(entropy=dc.entropies.Tsallis(3), kernel=dc.kernels.IMQ(0.05), lam=0.01)


@pytest.mark.parametrize(
    ("d", "beta1", "beta2", "rule", "formula"),
    [
        (1, 9, 19, "Proposition 3", "n^(-1/2)"),
        (2, 14, 26, "Proposition 2", "n^(-1/2) ln n"),
        (3, 15, 21, "Theorem 3", "n^(-1/3)"),
        (10, 50, 70, "Theorem 3", "n^(-1/10)"),
        (1, 3, 5, "Weaker rate condition", "n^(-1/2)"),
        (2, 4, 6, "Weaker rate condition", "n^(-1/2) ln n"),
        (3, F(9, 2), 6, "Weaker rate condition", "n^(-1/3)"),
    ],
)
def test_a_rate_starts_just_past_its_thresholds(d, beta1, beta2, rule, formula):
    def rate(first, second):
        published = not rule.startswith("Weaker")
        return dc.sample_complexity(W1(2), d=d, beta1=first, beta2=second, paper_only=published)

    inside = rate(beta1 + STEP, beta2 + STEP)
    assert (inside.rule, inside.formula, inside.margin) == (rule, formula, STEP)
    assert inside.exponent == F(1, max(d, 2))
    assert json.loads(json.dumps(inside.to_dict()))["log_factor"] == (d == 2)
    assert rate(beta1, beta2 + STEP).exponent is None
    assert rate(beta1 + STEP, beta2).exponent is None


@pytest.mark.parametrize("divergence", [W1(1), W1(0.5), W2(2), MMD])
def test_no_rate_is_claimed_outside_the_theorems(divergence):
    rate = dc.sample_complexity(divergence, GAUSSIAN, GAUSSIAN, d=3)
    assert (rate.status, rate.exponent) == ("unknown", None)
    assert "only for W1Proximal" in rate.reason


def test_rates_from_laws_and_intervals():
    normal = dc.laws.Normal(d=5)
    assert dc.sample_complexity(W1(2), normal, normal).exponent == F(1, 5)
    assert dc.sample_complexity(W1(2), Estimated(2.1), Estimated(4.1, 6), d=1).exponent == F(1, 2)
    assert dc.sample_complexity(W1(2), Estimated(2.1), Estimated(3.9, 6), d=1).exponent is None
    assert dc.sample_complexity(W1(2), GAUSSIAN, Sides(Power(3), Power(9))).exponent is None
    with pytest.raises(ValueError, match="pass d"):
        dc.sample_complexity(W1(2), GAUSSIAN, GAUSSIAN)


def test_the_set_with_a_rate():
    alpha, d = sp.symbols("alpha d")
    given = {"d": 3, "beta1": 15, "beta2": 21}
    weak = dc.sample_complexity(W1(alpha), **given)
    assert weak.region == sp.Interval.open(sp.Rational(12, 11), sp.oo)
    assert str(rate_alphas(W1(), **given, paper_only=True)) == "α > 2"
    assert rate_alphas(W1(), Estimated(1.5, 3), GAUSSIAN, d=1).empty
    assert rate_alphas(W2(), GAUSSIAN, GAUSSIAN, d=1).to_dict()["low"] is None
    # Index 3/2 needs d/(d - 1) < 3/2.
    assert dc.sample_complexity(W1(2), Power(1.5), GAUSSIAN, d=d).region == sp.Range(4, sp.oo)


@pytest.mark.parametrize(
    ("divergence", "p", "status"),
    [
        (W1(2), Power(1 + STEP), "estimable"),
        (W1(2), Power(1), "not estimable"),
        (W1(1), Power(1, 2), "estimable"),
        (W2(1), Power(2), "not estimable"),
        (W2(1), Sides(Bounded(), Estimated(1.2, 1.9)), "not estimable"),
        (W2(1), Estimated(1.9, 2.5), "unknown"),
        (W2(1), Estimated(2.1), "estimable"),
        (W2(0.5), Unknown(), "estimable"),
        (MMD, Unknown(), "estimable"),
    ],
)
def test_estimability_against_a_light_target(divergence, p, status):
    assert {estimability(divergence, p, q).status for q in (Bounded(), Power(9))} == {status}


@pytest.mark.parametrize(
    ("divergence", "p", "q", "d", "status"),
    [
        (W1(2), Power(1), Power(1 - STEP), 3, "estimable"),
        (W1(2), Power(0.8), Power(0.6), 1, "not estimable"),
        (W1(2), Power(0.8), Power(0.59), 1, "estimable"),
        (W1(2), Power(0.8), Power(0.59), 2, "not estimable"),
        (W2(1), Power(1.5), Power(1.2), 1, "estimable"),
        (W1(2), Sides(Bounded(), Power(1)), Sides(Bounded(), Power(0.5)), 1, "estimable"),
        (W1(2), Power(1), Sides(Bounded(), Power(0.5)), 1, "unknown"),
        (W1(2), Estimated(0.9, 1), Estimated(0.2, 0.3), 1, "unknown"),
    ],
)
def test_an_infinite_expectation_is_not_inconsistency(divergence, p, q, d, status):
    verdict = estimability(divergence, p, q, d=d)
    assert verdict.status == status
    assert "expectation" in verdict.reason


def test_equal_cauchy_laws_are_finite_but_not_estimable():
    cauchy = dc.laws.StudentT(d=2, nu=1)
    assert overview(W1(2), cauchy, cauchy).finite_but_not_estimable
    assert not overview(W1(0.5), cauchy, cauchy).finite_but_not_estimable


def test_the_rate_follows_the_intrinsic_dimension():
    rate = dc.sample_complexity(W1(2), beta1=9, beta2=9, d=100, intrinsic_dim=3)
    assert (rate.formula, rate.derived) == ("n^(-1/3)", True)
    assert dc.sample_complexity(W1(2), Power(1.5), GAUSSIAN, d=9, intrinsic_dim=3).formula is None
    assert str(rate_alphas(W1(), beta1=4, beta2=4, d=5, intrinsic_dim=1)) == "α > 3"
    with pytest.raises(ValueError, match="cannot exceed"):
        dc.sample_complexity(W1(2), GAUSSIAN, GAUSSIAN, d=2, intrinsic_dim=3)


def test_a_rate_in_a_free_dimension_and_alpha():
    alpha, d = sp.symbols("alpha d")
    n = sp.Symbol("n", positive=True)
    rate = dc.sample_complexity(W1(2), GAUSSIAN, GAUSSIAN, d=d)
    assert (rate.status, rate.formula[:8]) == ("proved", "n^(-1/d)")
    assert [rate.expression.subs({d: k, n: 64}) for k in (1, 3)] == [sp.S(1) / 8, sp.S(1) / 4]
    both = dc.sample_complexity(W1(alpha), Power(3), Power(3), d=d)
    for order, dimension in [(2, 3), (2, 4), (3, 1), (4, 2), (1, 9)]:
        fixed = dc.sample_complexity(W1(order), Power(3), Power(3), d=dimension)
        assert both.condition.subs({alpha: order, d: dimension}) == (fixed.status == "proved")
    assert r"n^{- \frac{1}{d}}" in sp.latex(both)
    assert sp.latex(rate_alphas(W1(), d=1, beta1=4, beta2=4)).startswith(r"\alpha \in \left(3,")
