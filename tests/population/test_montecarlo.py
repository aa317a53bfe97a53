"""Simulation, on laws whose values are known but which are not recognised as reducible."""

import math

import numpy as np
import pytest
from scipy import stats

import divcheck as dc
from divcheck.divergences import AlphaDivergence, Wasserstein
from divcheck.laws import Law, Normal, PointMass, Product, StudentT, Uniform

W1, W2 = dc.W1Proximal, dc.W2Proximal


class Opaque(Law):
    """A law that can only be sampled."""

    def __init__(self, law):
        self.law, self.d = law, law.d

    @property
    def tail(self):
        return self.law.tail

    def _draw(self, n, rng):
        return self.law.sample(n, rng)


def simulate(divergence, p, q, samples=512, rng=0):
    result = dc.integrate(divergence, p, q, rng=rng, samples=samples)
    assert (result.method, result.statistical) == ("monte carlo", True)
    return result


@pytest.mark.parametrize(
    ("divergence", "p", "q", "truth"),
    [
        (W1(1, 1), Normal(d=6, loc=(0, 0.3, 0, 0.4, 0, 0)), Normal(d=6), 0.125),
        (W1(1, 1), Opaque(Normal(d=2, loc=(2, 0))), Normal(d=2), 1.5),
        (W1(2, 1), Product(Uniform(1, 2), PointMass()), Product(Uniform(), PointMass()), 23 / 24),
        (W2(1, 1), stats.multivariate_normal([0, 0], [1, 4]), PointMass(d=2), 5),
        (Wasserstein(1), Normal(d=4, loc=0.5), Normal(d=4), 1),
        (Wasserstein(2), stats.multivariate_normal([0, 0], [1, 9]), Normal(d=2), 2),
    ],
    ids=["folded", "opaque", "flat", "atom", "W1", "W2"],
)
def test_the_interval_holds_the_truth(divergence, p, q, truth):
    result = simulate(divergence, p, q, samples=256)
    assert 0.3 * truth < result.lower <= truth <= result.upper < 1.3 * truth
    assert result.value == pytest.approx(truth, rel=0.15)
    assert "biased upwards" in result.note
    assert "statistical" in str(result)


def test_an_envelope_agrees_with_quadrature_when_the_second_coordinate_is_negligible():
    divergence, thin = dc.MMDMoreau(kernel=dc.kernels.Gaussian(1)), Uniform(0, 1e-6)
    truth = dc.integrate(divergence, StudentT(nu=1), Normal()).value
    result = simulate(divergence, Product(StudentT(nu=1), thin), Product(Normal(), thin), 1024)
    assert 0.7 * truth < result.lower <= truth <= result.upper < 1.3 * truth


def test_kl_between_correlated_normals_has_no_bias():
    p = stats.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]])
    result = simulate(AlphaDivergence(1), p, Normal(d=2), samples=50_000)
    assert result.lower <= -math.log(0.75) / 2 <= result.upper < result.lower + 0.01


def test_an_infinite_alpha_divergence_gets_no_number():
    with pytest.raises(dc.ConvergenceError, match="may be infinite"):
        simulate(AlphaDivergence(2), stats.multivariate_normal([0, 0], [1, 4]), Normal(d=2), 20_000)


def test_points_are_clipped_where_the_sample_value_has_no_mean():
    p, q = StudentT(d=2, nu=1), StudentT(d=2, nu=1.5)
    result = simulate(W1(), Opaque(p), q)
    assert "clipped" in result.note
    assert result.lower <= dc.integrate(W1(), p, q).value
    assert result.value < result.upper == math.inf


def test_shared_points_need_no_clipping_when_far_mass_can_stay():
    result = simulate(W1(1, 1), StudentT(d=2, nu=1, loc=(1e-9, 0)), StudentT(d=2, nu=1.5))
    truth = dc.integrate(W1(1, 1), StudentT(d=2, nu=1), StudentT(d=2, nu=1.5)).value
    assert result.lower <= truth <= result.upper < 1.3 * truth


def test_the_seed_decides_the_result_and_not_the_kernel_width():
    laws = Normal(d=2, loc=1), Normal(d=2)
    first, again, other = (simulate(dc.MMDMoreau(), *laws, 64, rng) for rng in (1, 1, 2))
    assert first.value == again.value != other.value
    assert first.divergence == other.divergence
    assert np.isfinite(first.divergence.kernel.length)


@pytest.mark.parametrize(
    ("divergence", "samples", "message"),
    [(W1(), 10, "at least 64"), (Wasserstein(), 10**6, "at most 4096"), (W1(), 10**9, "at most")],
)
def test_sample_sizes_out_of_range_are_refused(divergence, samples, message):
    with pytest.raises(ValueError, match=message):
        dc.integrate(divergence, Normal(d=2, loc=1), Normal(d=2), samples=samples)
