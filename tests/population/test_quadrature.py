"""The brackets for laws without a closed form."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from population_oracles import linear_response, on_grid
from scipy import stats

import divcheck as dc
from divcheck.divergences import AlphaDivergence, Wasserstein
from divcheck.laws import Lognormal, Normal, Pareto, StudentT, Uniform, example_1
from divcheck.population.growth import growth_curve
from divcheck.population.integrate import deterministic, truncated
from divcheck.solvers.quadrature import bounds, proximal

W1, W2 = dc.W1Proximal, dc.W2Proximal


def students(divergence, a, b, d=1, **options):
    return dc.integrate(divergence, StudentT(d=d, nu=a), StudentT(d=d, nu=b), **options)


def overlap(first, second):
    return max(first.lower, second.lower) <= min(first.upper, second.upper)


@pytest.mark.parametrize(
    "case",
    [
        (W1(2, 1), 0.5, 0.8, 1),
        (W1(2, 1), 0.5, 0.9999, 3),
        (W1(3, 0.1), 1.0001, 5, 10),
        (W1(0.5, 1), 0.5, 5, 10),
        (W1(1, 0.2), 0.5, 10, 2),
        (W2(1, 1), 10, 1, 1),
        (W2(2, 0.2), 2.001, 20, 10),
        (W2(0.75, 0.1), 3, 0.5, 4),
    ],
    ids=str,
)
def test_student_pairs_agree_with_the_sample_solver_on_a_grid(case):
    assert students(*case).value == pytest.approx(on_grid(*case, nodes=8000), rel=1e-4)


@pytest.mark.parametrize("case", [(W2(2, 1), 3, 3.00003, 1), (W2(0.5, 0.01), 0.5, 0.499995, 10)])
def test_nearly_equal_laws_agree_with_the_linearised_problem(case):
    assert students(*case).value == pytest.approx(linear_response(*case), rel=1e-4)


@pytest.mark.parametrize(
    "case", [(W2(2, 1), 2.03, 3.95), (W1(2, 0.1), 1, 1.95), (W1(3, 1), 1.06, 1.6)]
)
def test_the_far_field_agrees_with_a_mesh_that_runs_to_the_end_of_the_floats(case, monkeypatch):
    quick = students(*case)
    monkeypatch.setattr(bounds, "_handover", lambda *_: None)
    assert overlap(quick, students(*case))


@pytest.mark.parametrize("kind", [W1, W2])
def test_the_value_diverges_at_the_proved_rate_towards_both_edges(kind):
    """If a = p, the value per unit of ln r falls like r^(b - 2p): it is of order 1/(2p - b)."""
    near, nearer = (students(kind(2, 1), kind.p, 2 * kind.p - gap).value for gap in (1e-4, 1e-5))
    assert nearer / near == pytest.approx(10, rel=5e-3)


LAWS = [
    Normal(loc=3, scale=0.3),
    Uniform(2, 5),
    Pareto(2.5, scale=0.1),
    Lognormal(1),
    StudentT(nu=1),
    StudentT(nu=3, loc=1),
    example_1()[1],
    stats.gamma(0.3),
    stats.laplace(),
    stats.triang(0.3),
    stats.levy(),
]


@settings(max_examples=30)
@given(
    st.sampled_from([W1, W2]),
    st.sampled_from([0.5, 1, 1.5, 3]),
    st.sampled_from([0.01, 1, 100]),
    st.sampled_from(LAWS),
    st.sampled_from(LAWS),
)
def test_brackets_from_two_meshes_overlap_and_respect_the_plain_bounds(kind, alpha, c, p, q):
    result = dc.integrate(kind(alpha, c), p, q)
    assert overlap(result, dc.integrate(kind(alpha, c), p, q, rtol=0.03))
    assert result.lower <= c * dc.integrate(Wasserstein(kind.p), p, q).upper ** kind.p
    if alpha < 1:
        assert result.lower <= dc.integrate(AlphaDivergence(alpha), p, q).upper


@pytest.mark.parametrize(
    ("divergence", "p", "q"),
    [
        (W2(1, 1), StudentT(nu=2.2), Normal()),
        (W2(1, 1), StudentT(nu=1.5), stats.laplace()),
        (W2(1, 100), Pareto(0.7), stats.levy()),
        (W2(1, 1), stats.genpareto(0.3), stats.invgamma(3)),
        (W2(5, 100), Uniform(2, 5), Lognormal(1)),
        (W2(0.5, 100), example_1()[1], Uniform(2, 5)),
        (W2(1.5, 0.01), stats.beta(0.5, 0.5), stats.triang(0.3)),
        (W2(5, 0.01), Pareto(2.5, scale=0.1), stats.gamma(0.3)),
    ],
    ids=[
        "Gaussian Q",
        "Laplace Q",
        "underflow",
        "steep end",
        "large alpha",
        "hole",
        "pole",
        "Q pole",
    ],
)
def test_awkward_laws_are_bracketed_above_their_clipped_value(divergence, p, q):
    result = dc.integrate(divergence, p, q)
    assert 0 < truncated(divergence, p, q, 10) <= result.upper * (1 + 1e-4)
    assert result.upper <= (1 + 1e-4) * result.lower


@pytest.mark.parametrize("q", [Normal(), Uniform(-1, 1)], ids=["normal", "uniform"])
@pytest.mark.parametrize("kind", [W1, W2])
def test_close_to_losing_its_moment_the_value_is_that_moment(kind, q):
    nu = kind.p + 1e-6
    moment = stats.t(nu).var() if kind is W2 else 2 / (math.pi * 1e-6)
    assert dc.integrate(kind(2, 1), StudentT(nu=nu), q).value == pytest.approx(moment, rel=1e-4)


@pytest.mark.parametrize(
    "divergence", [W1(), W2(), dc.MMDMoreau(), Wasserstein(), AlphaDivergence()]
)
def test_equal_laws_give_zero(divergence):
    result = dc.integrate(divergence, StudentT(d=3, nu=0.5), StudentT(d=3, nu=0.5))
    assert (result.value, result.upper, result.method) == (0, 0, "exact")


@pytest.mark.parametrize("divergence", [W1(), W2(), Wasserstein(), AlphaDivergence()])
def test_one_law_under_two_names_gives_zero_to_rounding(divergence):
    assert dc.integrate(divergence, Pareto(3), stats.lomax(3, loc=1)).upper < 1e-10


def test_an_infinite_value_comes_with_its_verdict():
    result = students(W1(2, 1), 0.5, 1)
    assert (result.value, result.lower, result.gap) == (math.inf, math.inf, 0)
    assert result.verdict.status == "infinite"


def test_an_integral_that_overflows_is_infinite():
    assert dc.integrate(AlphaDivergence(2), Normal(scale=2), Normal()).value == math.inf


def test_a_pole_that_is_not_integrable_gets_no_upper_bound():
    with pytest.raises(dc.ConvergenceError, match="may be infinite") as caught:
        dc.integrate(AlphaDivergence(2), stats.gamma(1), stats.gamma(2))
    assert caught.value.result.upper == math.inf


def test_a_missed_tolerance_carries_a_valid_bracket(monkeypatch):
    monkeypatch.setattr(proximal, "MAX_CELLS", 500)
    with pytest.raises(dc.ConvergenceError, match="misses rtol=1e-09") as caught:
        dc.integrate(W1(1, 1), Normal(loc=2), Normal(), rtol=1e-9)
    assert 1.499 < caught.value.result.lower < 1.5 < caught.value.result.upper < 1.501


def test_deterministic_declines_where_simulation_would_be_needed():
    assert deterministic(W1(), StudentT(d=2, nu=3, loc=1), StudentT(d=2, nu=3)) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((W1(), Normal(d=2), Normal()), "same dimension"),
        ((W1(), [1.0, 2.0], Normal()), "Expected a law"),
        (("w1", Normal(), Normal()), "Expected a divergence"),
        ((W1(), Normal(), Normal(), 0), "rtol"),
        ((W1(), Normal(), Normal(), math.nan), "rtol"),
        ((W1(), Normal(), Normal(), 2), "rtol"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        dc.integrate(*arguments)


@pytest.mark.parametrize("radius", [3, 1e4, 1e12])
def test_clipped_w1_between_pareto_laws_is_the_area_between_their_tails(radius):
    end = 2 + radius  # The ball is about the median of Q.
    area = 2 * (math.sqrt(end) - 1) - math.log(end)
    assert truncated(Wasserstein(), Pareto(0.5), Pareto(1), radius) == pytest.approx(area, 1e-5)


@pytest.mark.parametrize("divergence", [W1(2, 1), W2(1, 0.5), W2(0.5, 0.1)], ids=str)
def test_a_clipped_value_is_that_of_the_clipped_points(divergence):
    points = np.linspace(-4, 4, 4001)
    edges = np.concatenate([[-np.inf], (points[1:] + points[:-1]) / 2, [np.inf]])
    v, w = np.diff(stats.cauchy(1).cdf(edges)), np.diff(stats.norm.cdf(edges))
    value = truncated(divergence, StudentT(nu=1, loc=1), Normal(), 4)
    assert value == pytest.approx(dc.estimate(divergence, points, points, v, w).value, 1e-4)


@pytest.mark.parametrize(
    ("divergence", "b", "kappa"),
    [(W1(), 3, 0.5), (W1(), 1.25, 0.25), (W2(2), 1, 0), (W2(2), 0.9, -0.1)],
)
def test_the_growth_curve_has_the_proved_order(divergence, b, kappa):
    curve = growth_curve(divergence, StudentT(nu=0.5), StudentT(nu=b), [1e6, 1e8, 1e10])
    assert curve.exponent == pytest.approx(kappa)
    assert curve.slope == pytest.approx(kappa, abs=0.005)
