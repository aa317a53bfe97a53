"""A bracket claims only what is known."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy_oracles import BARELY_A_MEAN, CHECKS, exact_mean

import divcheck as dc
from divcheck import tails
from divcheck.laws import (
    Custom,
    Mixture,
    Normal,
    Pareto,
    PointMass,
    StudentT,
    Uniform,
    as_law,
    parse_law,
)

W1 = dc.W1Proximal()


def holds(result, truth):
    return result.lower <= truth <= result.upper


class CauchyByDensity(stats.rv_continuous):
    def _pdf(self, x):
        return 1 / (np.pi * (1 + x**2))


class CauchyByCdf(stats.rv_continuous):
    def _cdf(self, x):
        return 0.5 + np.arctan(x) / np.pi


def test_laws_that_share_their_deciles_are_not_equal():
    short, long = (stats.rv_histogram(([95, 5], [0, 1, end]), density=False) for end in (2, 4))
    assert as_law(short) != as_law(long)
    assert repr(as_law(short)) != repr(as_law(long))
    assert holds(dc.integrate(dc.Wasserstein(1), short, long), 0.05)  # 5% moves by 1 on average.
    frozen = short()
    assert dc.integrate(W1, frozen, frozen).method == "exact"


def test_the_two_forms_of_a_stable_law_differ_by_a_shift():
    s0, s1 = stats.levy_stable(1.5, 0.9), stats.levy_stable(1.5, 0.9)
    s0.parameterization = "S0"
    assert holds(dc.integrate(dc.Wasserstein(1), s0, s1), 0.9)
    assert as_law(s0).cdf(1.0) == pytest.approx(s0.cdf(1.0), rel=1e-8)


@pytest.mark.parametrize("family", [CauchyByDensity, CauchyByCdf])
def test_an_unknown_tail_has_no_upper_bound_until_it_is_declared(family):
    with pytest.raises(dc.ConvergenceError, match="tail=") as raised:
        dc.integrate(W1, family(), Normal())
    assert raised.value.result.upper == math.inf
    declared = as_law(family(), tail="1")
    assert dc.integrate(W1, declared, Normal()).value == math.inf
    # As the second argument it needs no tail, since the first has a mean.
    own, native = (dc.integrate(W1, Normal(), q) for q in (family(), StudentT(nu=1)))
    assert max(own.lower, native.lower) <= min(own.upper, native.upper)


@pytest.mark.parametrize("tail", ["2", "gaussian", "bounded"])
def test_a_declared_tail_that_the_density_contradicts_is_refused(tail):
    with pytest.raises(ValueError, match="has an index of 1"):
        as_law(CauchyByDensity(), tail=tail)


def test_landau_has_no_mean():
    assert dc.integrate(W1, stats.landau(), Normal()).value == math.inf


SAMPLE = [
    case
    for case in BARELY_A_MEAN
    if case[0] in ("f", "betaprime", "jf_skew_t", "mielke", "levy_stable")
]
SAMPLE += [
    ("moyal", (), None),
    ("rice", (1,), None),
    ("gamma", (1e6,), None),
    ("pearson3", (-1,), None),
]


@pytest.mark.parametrize(("family", "shapes", "mean"), SAMPLE, ids=[case[0] for case in SAMPLE])
def test_scipy_families_have_their_means(family, shapes, mean):
    frozen = getattr(stats, family)(*shapes)
    for check in CHECKS.values():
        lower, upper, truth = check(as_law(frozen), exact_mean(frozen) if mean is None else mean)
        assert lower - 1e-9 <= truth <= upper + 1e-9


def test_a_symmetric_skew_t_is_a_student_t():
    skew, plain = (dc.integrate(W1, p, Normal()) for p in (stats.jf_skew_t(0.7, 0.7), stats.t(1.4)))
    assert max(skew.lower, plain.lower) <= min(skew.upper, plain.upper)


@pytest.mark.parametrize("weights", [(1, 1e-30), (1, 1)], ids=["hidden", "slow"])
def test_a_tail_is_not_its_leading_term_before_it_settles(weights):
    parts = (
        (Uniform(1, 2), Pareto(1.1, scale=1e29)) if weights[1] < 1 else (Pareto(1.1), Pareto(1.12))
    )
    means = (1.5, 11e29) if weights[1] < 1 else (11, 1.12 / 0.12)
    mean, law = np.average(means, weights=weights), Mixture(parts, weights)
    assert holds(dc.integrate(dc.Wasserstein(1), law, PointMass()), mean)
    result = dc.integrate(W1, law, Uniform(0, 1e-6))
    assert result.lower <= mean <= result.upper + 1e-6


def test_close_quantiles_without_a_mean_prove_nothing():
    assert holds(dc.integrate(dc.Wasserstein(2), StudentT(nu=0.1, loc=3), StudentT(nu=0.1)), 3)
    with pytest.raises(dc.ConvergenceError, match="may be infinite"):
        dc.integrate(dc.Wasserstein(1), StudentT(nu=1, scale=1 + 1e-13), StudentT(nu=1))


def test_kl_is_refused_where_the_log_density_underflows():
    laplace = Custom(logpdf=lambda x: np.log(np.exp(-np.abs(x))), tail=tails.EXPONENTIAL)
    with pytest.raises(ValueError, match="underflows"):
        dc.integrate(dc.W1Proximal(1, 10), StudentT(nu=1.5), laplace)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("student-t:nu=1e-300", "too heavy-tailed"),
        ("normal:scale=1e300", "change the units"),
        ("normal:loc=1e300", "change the units"),
        ("uniform:low=-1e308,high=1e308", "change the units"),
        ("normal:loc=1e15", "too narrow"),
        ("normal:scale=1e-300", "too narrow"),
    ],
)
def test_laws_beyond_float64_are_refused_by_name(text, cause):
    for divergence in (W1, dc.MMDMoreau()):
        with pytest.raises(ValueError, match=cause):
            dc.integrate(divergence, Normal(), parse_law(text))


def test_a_printed_bracket_holds_the_computed_one():
    result = dc.integrate(dc.Wasserstein(1), Uniform(0, 2 / 3), PointMass())
    assert "[0.33333333, 0.33333334]" in str(result)


def test_a_value_that_overflows_is_not_called_infinite():
    with pytest.raises(dc.ConvergenceError, match="too large for float64"):
        dc.integrate(dc.AlphaDivergence(2), Normal(loc=30), Normal())  # It is (e^900 - 1) / 2.
    assert dc.integrate(dc.AlphaDivergence(2), Normal(scale=2), Normal()).value == math.inf
