"""Every hand-written derivative against central differences, in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from divcheck.generators.models import continuous, critics, diffusion
from divcheck.generators.models.network import Field, Network, Shape
from divcheck.generators.models.optimiser import Optimiser


def random_network(shape, seed=0):
    return Network(shape, np.random.default_rng(seed).normal(0, 0.5, shape.size))


def differences(function, array, h=1e-6):
    """Perturbs `array` in place, so `function` takes no argument."""
    slopes = np.empty(array.shape)
    for at in np.ndindex(array.shape):
        middle = array[at]
        array[at] = middle + h
        above = function()
        array[at] = middle - h
        slopes[at] = (above - function()) / (2 * h)
        array[at] = middle
    return slopes


def assert_adds_its_gradient(network, loss):
    loss()
    found = network.gradient.copy()
    assert np.abs(found).max() > 1e-3
    rounding = 1e-9 * (100 + abs(loss()))  # Of a difference of two losses, over 2h.
    assert_allclose(found, differences(loss, network.weights), rtol=1e-5, atol=rounding)


@pytest.fixture(params=[1, 3])
def points(request):
    return np.random.default_rng(1).standard_t(3, (6, request.param))


@pytest.mark.parametrize("trace_weight", [0, -0.7])
def test_backward_in_weights_and_inputs(points, trace_weight):
    d = points.shape[1]
    network, inputs = random_network(Shape(d + 1, 5, d)), np.c_[points, np.arange(6.0)]
    cotangent = np.cos(points)

    def loss():
        done = network.forward(inputs)
        return np.sum(cotangent * done.outputs) + trace_weight * network.trace(done).sum()

    in_inputs = network.backward(network.forward(inputs), cotangent, trace_weight)
    assert_allclose(network.gradient, differences(loss, network.weights), rtol=1e-5, atol=1e-7)
    assert_allclose(in_inputs, differences(loss, inputs), rtol=1e-5, atol=1e-7)


def test_trace_is_the_divergence(points):
    d = points.shape[1]
    network = random_network(Shape(d, 5, d))
    divergence = sum(
        differences(lambda k=k: network.forward(points).outputs[:, k].sum(), points)[:, k]
        for k in range(d)
    )
    assert_allclose(network.trace(network.forward(points)), divergence, rtol=1e-6, atol=1e-8)


def test_critic_slopes_leave_the_weights_gradient_alone(points):
    network = random_network(Shape(points.shape[1], 5, 1))
    expected = differences(lambda: network.forward(points).outputs.sum(), points)
    assert_allclose(critics.critic_slopes(network, points), expected, rtol=1e-6, atol=1e-8)
    assert not network.gradient.any()


def test_field(points):
    network = random_network(Field.shape(points.shape[1], 5))

    def loss():
        field = Field(network, points)
        field.backward(field.vectors)
        return np.sum(field.vectors**2) / 2

    assert_adds_its_gradient(network, loss)


@pytest.mark.parametrize("alpha", [1, 1.5, 2])
def test_dual_loss(points, alpha):
    network = random_network(Shape(points.shape[1], 5, 1), seed=3)
    network.weights *= 0.5
    assert_adds_its_gradient(
        network, lambda: critics.dual_loss(network, points, points[:4] + 1, alpha)
    )


@pytest.mark.parametrize("lam", [0, 0.3])
def test_flow_loss(points, lam):
    network = random_network(continuous.velocity_shape(points.shape[1], 3))
    assert_adds_its_gradient(network, lambda: continuous.flow_loss(network, points, lam))


def test_denoising_loss(points):
    network = random_network(continuous.velocity_shape(points.shape[1], 5))
    noise = np.geomspace(0.01, 100, 6)[:, None]
    assert_adds_its_gradient(
        network, lambda: diffusion.denoising_loss(network, points, noise, np.sin(points))
    )


def test_flow_loss_is_the_change_of_variables_formula():
    network, x = random_network(continuous.velocity_shape(2, 4)), np.array([[0.3, -0.8]])

    def end():
        return continuous.integrate(network, x, forward=True)[0][0]

    jacobian = [differences(lambda k=k: end()[k], x)[0] for k in range(2)]
    expected = end() @ end() / 2 - np.log(linalg.det(jacobian))
    assert continuous.flow_loss(network, x, 0) == pytest.approx(expected, abs=1e-4)
    assert_allclose(continuous.flow_back(network, end()[None]), x, atol=1e-4)


def test_kinetic_energy_of_a_translation_is_its_squared_length():
    shape = continuous.velocity_shape(2, 4)
    network, x = Network(shape, np.zeros(shape.size)), np.ones((5, 2))
    network.weights[-2:] = 3, 4
    with_energy, without = (continuous.flow_loss(network, x, lam) for lam in (2, 0))
    assert with_energy - without == pytest.approx(2 * 25)


def test_reverse_sde_with_the_exact_score_gives_the_law():
    """A network that outputs zero is the exact denoiser of the standard normal law."""
    shape, rng = continuous.velocity_shape(1, 1), np.random.default_rng(0)
    latent = 100 * rng.standard_normal((40_000, 1))
    points = diffusion.reverse_sde(Network(shape, np.zeros(shape.size)), latent, 100, rng)
    assert points.std() == pytest.approx(1, abs=0.015)


def test_the_optimiser_fits_a_known_function():
    rng = np.random.default_rng(0)
    network, x = Network.initial(Shape(2, 16, 1), rng), rng.standard_normal((200, 2), np.float32)
    optimiser, target = Optimiser(network), np.abs(x[:, :1]) - 2 * x[:, 1:]
    for rate in np.linspace(0.05, 0, 600).tolist():
        done = network.forward(x)
        network.backward(done, done.outputs - target)
        optimiser.step(rate)
    assert (network.forward(x).outputs - target).std() < 0.02
    assert not network.gradient.any()
