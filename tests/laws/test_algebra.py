"""The rules of theory/algebra.md against the numbers of random compositions."""

import math

import numpy as np
import pytest
from law_compositions import composition

from divcheck import tails


def assert_functions_match_the_sampler(law):
    """The sampler composes draws, and shares no code with the distribution functions."""
    points, levels = law.sample(4000, rng=1)[:, 0], np.linspace(0.02, 0.98, 25)
    x = law.ppf(levels)
    assert np.abs((points[:, None] <= x).mean(axis=0) - law.cdf(x)).max() < 0.035
    np.testing.assert_allclose(law.cdf(x) + law.sf(x), 1, atol=1e-8)
    assert (law.cdf(x) >= levels - 1e-8).all()
    assert (law.cdf(x - 1e-9 * (1 + np.abs(x))) <= levels + 1e-8).all()
    for atom, mass in law.atoms().items():
        assert (points == atom).mean() == pytest.approx(mass, abs=0.035)
    low, high = law.support()
    assert low <= points.min() <= points.max() <= high


def assert_tail_matches_the_density(law, sign, tail):
    def decay(*radii):
        return -law.logpdf(sign * np.array(radii))

    assert math.isfinite(law.support()[sign > 0]) == (tail == tails.Bounded())
    if math.isfinite(law.reach()[sign > 0]):  # It is only known to be below any float out there.
        assert decay(abs(law.reach()[sign > 0])) > 600
        return
    match tail:
        case tails.Power(index, logs):
            near, far = decay(1e40, 1e100) - float(index + 1) * np.log([1e40, 1e100])
            assert (far - near) / math.log(2.5) == pytest.approx(float(logs), abs=0.15)
        case tails.Lognormal():
            near, middle, far = decay(1e30, 1e60, 1e90)
            assert (far - middle) / (middle - near) == pytest.approx(5 / 3, abs=0.1)
        case tails.Light(shape):
            near, far = np.log(decay(1e15, 1e25))
            assert (far - near) / math.log(1e10) == pytest.approx(float(shape), rel=0.03)
        case tails.Steep():
            assert decay(1e8) > 1e100
        case tails.Survival(low, high, shape):
            index = decay(1e100)[0] / math.log(1e100) - 1
            assert min(low, 30) - 0.1 <= index <= high + 0.1
            assert decay(1e20) > 1e20 ** min(0.9 * shape, 5)
        case _:
            assert tail == tails.Bounded()


@pytest.mark.parametrize("seed", range(40))
def test_a_random_composition_has_the_derived_tail(seed):
    law = composition(np.random.default_rng(seed), depth=1 + seed % 2)
    assert_functions_match_the_sampler(law)
    for sign, tail in zip((-1, 1), tails.sides(law.tail), strict=True):
        assert_tail_matches_the_density(law, sign, tail)
