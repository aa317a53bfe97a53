from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats

import divcheck as dc
from divcheck.core.robust import radii
from divcheck.generators.catalogue import PAPER_MODELS
from divcheck.generators.models.priors import Prior
from divcheck.generators.models.training import TrainingOptions, TrainingTask
from divcheck.generators.paper import critics, flows, potential
from divcheck.solvers import perceptron

RNG = np.random.default_rng(0)
X, Y = RNG.standard_t(3, (2, 300, 2)).astype(np.float32)
SIZES = critics.gan_sizes(2, 8, 1)
WEIGHTS = RNG.normal(0, 0.7, critics.weight_count(SIZES)).astype(np.float32)


def plain_network(weights, points):
    """The same network in NumPy and float64, and its gradient by the chain rule."""
    slopes = np.tile(np.eye(2), (len(points), 1, 1))
    for inputs, outputs in pairwise(SIZES):
        matrix, bias, weights = np.split(weights, [inputs * outputs, (inputs + 1) * outputs])
        points = points @ matrix.reshape(outputs, inputs).T + bias
        active = (points > 0) | (outputs == 1)
        points, slopes = (
            points * active,
            slopes @ matrix.reshape(outputs, inputs).T * active[:, None],
        )
    return points[:, 0], slopes[..., 0]


def differences(function, at, h=1e-7):
    return np.array([function(at + e) - function(at - e) for e in h * np.eye(len(at))]) / (2 * h)


def assert_matches(found, function):
    assert found[0] == pytest.approx(function(WEIGHTS.astype(float)), rel=1e-4)
    expected = differences(function, WEIGHTS.astype(float))
    assert_allclose(found[1], expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("alpha", [1.0, 1.5, 2.0])
def test_the_dual_objective_is_equation_7(alpha):
    def objective(weights):
        g, power = plain_network(weights, Y / 4)[0], alpha / (alpha - 1 or 1)
        if alpha == 1:
            return plain_network(weights, X)[0].mean() - np.exp(g - 1).mean()
        conjugate = ((alpha - 1) * np.maximum(g, 0)) ** power / alpha + 1 / alpha / (alpha - 1)
        return plain_network(weights, X)[0].mean() - conjugate.mean()

    assert_matches(perceptron.dual(WEIGHTS, SIZES, X, Y / 4, alpha), objective)


def test_slopes_penalty_and_pull_back():
    slopes = plain_network(WEIGHTS, X)[1]
    assert_allclose(perceptron.slopes(WEIGHTS, SIZES, X), slopes, atol=1e-5)
    L = float(np.mean(radii(slopes)))
    assert_matches(
        perceptron.steepness(WEIGHTS, SIZES, X, L),
        lambda w: np.maximum(radii(plain_network(w, X)[1]) ** 2 / L**2 - 1, 0).mean(),
    )
    pushes = Y[:, :1].copy()
    value = np.vdot(pushes, perceptron.outputs(WEIGHTS, SIZES, X))
    found = value, perceptron.pull_back(WEIGHTS, SIZES, X, pushes)
    assert_matches(found, lambda w: plain_network(w, X)[0] @ pushes[:, 0])


def flow_loss(weights, points, lam, time_steps):
    gradient = np.zeros_like(weights)
    parts, into = (potential.split(w, points.shape[1], 3) for w in (weights, gradient))
    return flows.total_loss(parts, points, lam, time_steps, into), gradient


@pytest.mark.parametrize(("d", "lam"), [(1, 0), (2, 0.3)])
def test_the_flows_gradient(d, lam):
    weights, x = 0.4 * potential.initial(d, 3, np.random.default_rng(1)).astype(float), X[:4, :d]
    expected = differences(lambda w: flow_loss(w, x.astype(float), lam, 3)[0], weights)
    assert_allclose(flow_loss(weights, x.astype(float), lam, 3)[1], expected, 1e-5, 1e-5)


def test_the_flows_loss_is_the_change_of_variables_formula():
    weights = 0.3 * potential.initial(2, 3, np.random.default_rng(1)).astype(float)
    settings, z = TrainingOptions(width=3, time_steps=32), np.array([0.3, -0.8])

    def generate(z):
        return flows.generate(weights, z[None], settings)[0]

    expected = z @ z / 2 + np.log(linalg.det(differences(generate, z)))
    assert flow_loss(weights, generate(z)[None], 0, 32)[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("in_time", "residual"), [(12.5, 0), (10.5, 2)])
def test_the_transport_terms_of_a_translation(in_time, residual):
    weights, x = np.zeros(potential.weight_count(2, 3)), np.ones((1, 2))
    weights[-3:] = 3, 4, in_time
    extra = flow_loss(weights, x, 1, 2)[0] - flow_loss(weights, x, 0, 2)[0]
    assert extra == pytest.approx(flows.DURATION * (25 + 10 * residual))


def test_the_bounded_critic_is_lipschitz_and_under_the_exact_value():
    settings = TrainingOptions(L=0.7, width=8, batch=300, dt=1e-9, rate=0.01)
    task = TrainingTask(Y + 3, Prior(2), settings, np.random.default_rng(0))
    gpa = critics.Gpa(task, proximal=True)
    gpa.move(300)
    critic = gpa.critic, gpa.critic_sizes
    assert radii(perceptron.slopes(*critic, 10 * X)).max() <= 0.7 * (1 + 1e-5)
    exact = dc.estimate(dc.W1Proximal(2, 0.7), gpa.particles, task.data).value
    assert 0.6 * exact < perceptron.dual(*critic, gpa.particles, task.data, 2.0)[0] <= exact


@pytest.mark.parametrize(
    ("plain", "name", "weight"), [("gan", "w1-gan", {"L": 1e9}), ("cnf", "ot-flow", {"lam": 1e-60})]
)
def test_a_pair_differs_in_the_proximal_alone(plain, name, weight):
    def weights(name, **options):
        model = PAPER_MODELS[name]
        settings = TrainingOptions(**model.defaults | {"steps": 3, "batch": 32} | options)
        return list(model.train(TrainingTask(Y, Prior(2), settings, np.random.default_rng(0))))[-1]

    assert_array_equal(weights(name, **weight), weights(plain))
    assert not np.array_equal(weights(name), weights(plain))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("w1-gan", {"steps": 700, "batch": 128, "rate": 1e-3, "width": 32}),
        ("w1-gpa", {"steps": 900, "moves": 300, "dt": 0.1, "batch": 1000, "width": 16}),
        ("ot-flow", {"steps": 200, "batch": 128, "width": 4, "time_steps": 4, "rate": 0.03}),
    ],
)
def test_each_learns_a_shift_and_a_scale(name, options):
    law = stats.norm(3, 2)  # The prior is 0.7 away.
    data = law.rvs(1000, random_state=0)
    points = dc.fit_generator(name, data, raw=True, rng=0, **options).sample(2000, rng=1)
    assert stats.kstest(points[:, 0], law.cdf).statistic < 0.15
