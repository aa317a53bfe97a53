"""The verdicts against computed values."""

import math
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

import divcheck as dc
from divcheck import W1Proximal as W1
from divcheck import W2Proximal as W2
from divcheck import laws
from divcheck.population.integrate import truncated
from divcheck.symbolic import bounds
from divcheck.symbolic.estimability import estimability
from divcheck.symbolic.growth import growth_exponent


def t(nu, d=1):
    return laws.StudentT(d=d, nu=nu)


def increments(divergence, p, q, radii, rtol=1e-4):
    return np.diff([truncated(divergence, p, q, radius, rtol) for radius in radii])


@settings(max_examples=12)
@given(
    divergence=st.builds(
        lambda kind, alpha: kind(alpha), st.sampled_from([W1, W2]), st.sampled_from([1.5, 2, 3])
    ),
    a=st.sampled_from([F(1, 2), 1]),
    ratio=st.sampled_from([F(9, 10), 1, F(5, 4), 6, None]),
    d=st.sampled_from([1, 2, 5]),
)
@example(W1(2), F(1, 2), 3, 1)
@example(W1(2), F(1, 2), 1, 1)  # The boundary b = alpha' a.
@example(W1(2), 1, 2, 2)  # The boundary a = p.
@example(W2(2), 2, 2, 2)
@example(W1(2), F(5, 4), 2, 3)  # Finite by its moment alone.
@example(W2(2), F(9, 4), 2, 1)
@example(W2(1), F(3, 2), None, 2)
def test_the_clipped_value_follows_the_predicted_power(divergence, a, ratio, d):
    """Q is Gaussian, or has `ratio` times the index at which P's tail can no longer stay."""
    alpha = F(divergence.alpha)
    p, q = t(a, d), laws.Normal(d=d) if ratio is None else t(ratio * a * alpha / (alpha - 1), d)
    step = 10 ** (2 / divergence.p)  # The furthest move costs the same for both p.
    near, far = increments(divergence, p, q, [step**4, step**5, step**6])
    slope, kappa = math.log(far / near, step), float(growth_exponent(divergence, p, q))
    if dc.finiteness(divergence, p, q).status == "finite":
        assert max(slope, kappa) < -0.05  # The least |kappa| drawn is 0.075.
    else:
        assert kappa >= 0
        assert slope == pytest.approx(kappa, abs=0.02)


@pytest.mark.parametrize(
    ("divergence", "p", "q"),
    [
        (W1(1), t(0.5), t(5)),
        (W2(1), t(0.5, 2), t(5, 2)),
        (W2(0.5), t(0.5), laws.Normal()),
        (W2(3), laws.Lognormal(), laws.Uniform()),
        (W1(2), *laws.example_1(0.5)),
        (W2(1), t(1.5), stats.laplace()),
        (W2(1), t(0.75), stats.laplace()),
        (W1(1), t(1), laws.Uniform()),
        (W1(1), laws.Pareto(0.5), laws.Lognormal()),
        (W1(2), laws.Pareto(0.5), laws.Lognormal()),
        (W1(2), laws.Pareto(1), t(1)),
        (W1(2), t(1), laws.Pareto(1)),
    ],
)
def test_other_tails_level_off_exactly_when_finite(divergence, p, q):
    near, far = increments(divergence, p, laws.as_law(q), [1e2, 1e4, 1e6], rtol=1e-6)
    levels_off = far < 0.5 * near + 1e-6
    assert dc.finiteness(divergence, p, q).status == ("finite" if levels_off else "infinite")


def test_a_lipschitz_embedding_can_make_it_finite():
    """Quantile grids reach further out as they grow; after arctan the value stops growing."""
    grids = [[law.ppf((np.arange(n) + 0.5) / n) for law in (t(0.5), t(3))] for n in (100, 10_000)]
    before = [dc.estimate(W1(2), x, y).value for x, y in grids]
    after = [dc.estimate(W1(2), np.arctan(x), np.arctan(y)).value for x, y in grids]
    assert before[1] > 50 * before[0]
    assert after[1] == pytest.approx(after[0], rel=0.05)


SAMPLES = st.lists(st.floats(-50, 50), min_size=1, max_size=8)


@settings(max_examples=20)
@given(
    st.fixed_dictionaries(dict.fromkeys(["P", "Q", "P_m", "Q_n", "eta"], SAMPLES)),
    st.sampled_from([0.5, 1, 2]),
    st.sampled_from([0.1, 1, 4]),
)
def test_the_papers_bounds_hold_on_samples(samples, alpha, weight):
    def divergence(x, y):
        return dc.estimate(W1(alpha, weight), x, y).value

    for bound in (bounds.LEMMA_1, bounds.COROLLARY_2, bounds.COROLLARY_3, bounds.EQUATION_11):
        left, right = bounds.sides(
            bound, divergence, stats.wasserstein_distance, weight=weight, **samples
        )
        assert bound.rel_op == "<="
        assert left <= right * (1 + 1e-5) + 1e-9


def test_the_papers_bounds_are_attained_by_point_masses_in_a_row():
    row = {"P": [0], "eta": [1], "P_m": [2], "Q_n": [4], "Q": [7]}
    for bound in (bounds.LEMMA_1, bounds.COROLLARY_2, bounds.COROLLARY_3, bounds.EQUATION_11):
        left, right = bounds.sides(
            bound,
            lambda x, y: dc.estimate(W1(2, 3), x, y).value,
            stats.wasserstein_distance,
            weight=3,
            **row,
        )
        assert left == pytest.approx(right)


def null_values(divergence, law, n, replicates=15):
    """Sample values where the truth is 0."""
    rng = np.random.default_rng(n)
    pairs = ((law.sample(n, rng), law.sample(n, rng)) for _ in range(replicates))
    return [dc.estimate(divergence, x, y, rtol=1e-3).value for x, y in pairs]


@pytest.mark.parametrize(
    ("divergence", "nu"), [(W1(2), 0.6), (W1(2), 3), (W2(1), 1), (W2(1), 5), (W1(0.5), 0.6)]
)
def test_the_sample_value_settles_exactly_when_estimable(divergence, nu):
    small, large = (np.quantile(null_values(divergence, t(nu), n), 0.75) for n in (30, 3000))
    expected = "estimable" if large < small / 2 else "not estimable"
    assert estimability(divergence, t(nu), t(nu)).status == expected


@pytest.mark.parametrize(("a", "b"), [(1, 0.5), (0.8, 0.3), (0.5, 0.4), (0.7, 0.7)])
def test_a_heavier_target_restores_convergence_up_to_the_boundary(a, b):
    truth, rng = dc.integrate(W1(2), t(a), t(b)).value, np.random.default_rng(0)

    def error(n):
        pairs = ((t(a).sample(n, rng), t(b).sample(n, rng)) for _ in range(21))
        return np.median([abs(dc.estimate(W1(2), x, y, rtol=1e-3).value - truth) for x, y in pairs])

    expected = "estimable" if error(5000) < error(50) / 2 else "not estimable"
    assert estimability(W1(2), t(a), t(b)).status == expected


@pytest.mark.parametrize("d", [1, 3])
def test_the_error_falls_at_the_proved_rate(d):
    law = t(5, d)
    rate = dc.sample_complexity(W1(2), law, law)
    small, large = (np.mean(null_values(W1(2), law, n, 8)) for n in (60, 960))
    assert rate.derived
    assert math.log(large / small, 16) < -rate.exponent + 0.08


def test_the_envelope_stays_below_its_bound():
    mmd = dc.MMDMoreau(entropy=dc.entropies.Tsallis(3), kernel=dc.kernels.Gaussian(1), lam=0.1)
    x, y = t(0.2).sample(50, rng=0), laws.Normal().sample(50, rng=1)
    assert 0 < dc.estimate(mmd, x, y).value <= 1 + 1 / (2 * 0.1)
