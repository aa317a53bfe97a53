"""The plan, eta, critic and gradients of a result agree with its value and with each other."""

import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from scipy.spatial.distance import cdist

import divcheck as dc
from divcheck import testing
from divcheck.entropies import Tsallis
from divcheck.kernels import IMQ, Gaussian

DIVERGENCES = [
    *(kind(alpha, 0.7) for kind in (dc.W1Proximal, dc.W2Proximal) for alpha in (0.5, 1, 2, 4)),
    dc.MMDMoreau(Tsallis(2), Gaussian(0.5), 0.1),
    dc.MMDMoreau(Tsallis(1), IMQ(0.5), 0.1),
    dc.MMDMoreau(Tsallis(0.5), Gaussian(2), 2),
    dc.MMDMoreau(Tsallis(3), IMQ(2), 0.05, tight=True),
]


def solved(case):
    return dc.estimate(
        case.divergence, case.p.points, case.q.points, case.p.weights, case.q.weights
    )


@settings(max_examples=100)
@given(testing.cases())
def test_plan_and_potential_prove_the_bracket(case):
    result, (divergence, p, q) = solved(case), case
    optimisers = result.plan, result.kept, result.potential
    dual, primal = oracles.transport_bounds(
        divergence, p.points, q.points, p.weights, q.weights, *optimisers
    )
    assert result.lower <= primal
    assert dual <= result.upper
    assert dual == pytest.approx(primal, rel=2e-6, abs=1e-20)
    assert result.plan.sum(axis=0) == pytest.approx(result.eta, rel=1e-12, abs=1e-300)
    assert divergence.alpha < 1 or not result.kept.any()


@given(testing.cases(outliers=False))
def test_critic_is_the_cheapest_way_to_a_potential(case):
    result, (divergence, p, q) = solved(case), case
    anywhere = np.vstack([p.points, q.points, p.points / 3 + 0.1, 50 * q.points])
    held, alpha = q.weights > 0, divergence.alpha
    scores = divergence.c * cdist(anywhere, q.points[held]) ** divergence.p + result.potential[held]
    expected = np.minimum(scores.min(axis=1), 1 / (1 - alpha) if alpha < 1 else np.inf)
    assert result.critic(anywhere) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@settings(max_examples=30)
@given(testing.cases(testing.envelopes(testing.alphas().filter(lambda alpha: alpha >= 1))))
def test_envelope_critic_and_value_follow_from_eta(case):
    result, (divergence, p, q) = solved(case), case
    points, signed = np.vstack([p.points, q.points]), np.r_[p.masses, -result.eta]
    critic = oracles.gram(divergence.kernel, points, points) @ signed / divergence.lam
    assert result.critic(points) == pytest.approx(critic, abs=1e-9)
    alpha, held = divergence.entropy.alpha, q.weights > 0
    entropy = [float(alpha * oracles.f(alpha, t)) for t in result.eta[held] / q.masses[held]]
    value = q.masses[held] @ entropy + signed @ critic / 2
    assert result.value == pytest.approx(value, rel=2e-6, abs=1e-12)
    assert not result.eta[~held].any()


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("divergence", DIVERGENCES, ids=repr)
def test_derivatives_match_finite_differences(divergence, d):
    rng = np.random.default_rng(d)
    inputs = [rng.standard_t(3, (9, d)), rng.standard_t(3, (7, d))]
    inputs += [weights / weights.sum() for weights in (rng.random(9) + 0.1, rng.random(7) + 0.1)]
    result = dc.estimate(divergence, *inputs, rtol=1e-11)
    for k, gradient in enumerate([result.gradient, result.y_gradient, result.critic(inputs[0])]):
        direction = rng.normal(size=inputs[k].shape)
        direction -= direction.mean() if k == 2 else 0  # The weights must still sum to 1.
        moved = [[*inputs[:k], inputs[k] + h * direction, *inputs[k + 1 :]] for h in (1e-5, -1e-5)]
        above, below = (dc.estimate(divergence, *each, rtol=1e-11).value for each in moved)
        assert np.vdot(gradient, direction) == pytest.approx((above - below) / 2e-5, 1e-4, 1e-5)


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("divergence", DIVERGENCES, ids=repr)
def test_copies_of_a_point_share_its_gradient_by_weight(divergence, d):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(4, d)), rng.normal(size=(5, d))
    whole = dc.estimate(divergence, x, y, [4, 1, 1, 1], rtol=1e-11).gradient
    split = dc.estimate(divergence, x[[1, 0, 2, 0, 3, 0]], y, [1, 3, 1, 1, 1, 0], rtol=1e-11)
    expected = whole[[1, 0, 2, 0, 3, 0]] * np.c_[[1, 0.75, 1, 0.25, 1, 0]]
    assert split.gradient == pytest.approx(expected, abs=1e-5)
