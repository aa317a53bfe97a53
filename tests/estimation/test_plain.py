import math
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import stats

import divcheck as dc


def between(divergence, p, q):
    return dc.estimate(divergence, p.points, q.points, p.weights, q.weights)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_the_distance_is_that_of_the_best_matching(power, d, scale):
    x, y = np.random.default_rng(d).standard_cauchy((2, 5, d))
    costs = (
        np.linalg.norm(x - y[list(order)], axis=1) ** power for order in permutations(range(5))
    )
    exact = min(map(np.mean, costs)) ** (1 / power)
    result = dc.estimate(dc.Wasserstein(power), scale * x, scale * y)
    assert result.lower <= scale * exact <= result.upper <= result.lower * (1 + 1e-8)


def test_weights_and_sizes_on_the_line():
    rng = np.random.default_rng(0)
    x, y, v = rng.standard_t(1.5, 30_000), rng.normal(size=7001), rng.integers(0, 4, 30_000)
    result = dc.estimate(dc.Wasserstein(), x, y, v)
    assert result.lower <= stats.wasserstein_distance(x, y, v) <= result.upper
    assert result.gap < 1e-8
    assert result.plan.sum(axis=1) == pytest.approx(v / v.sum())


@pytest.mark.parametrize("divergence", [dc.Wasserstein(2), dc.AlphaDivergence(3)], ids=repr)
@pytest.mark.parametrize("d", [1, 2])
def test_one_law_written_in_two_ways_has_zero_in_its_bracket(divergence, d):
    x, counts = np.random.default_rng(0).standard_cauchy((7, d)), np.arange(1, 8)
    result = dc.estimate(divergence, x, np.repeat(x, counts, axis=0), counts)
    assert result.lower == 0 <= result.upper < 1e-5


def test_alpha_divergences_on_shared_points():
    x, y = [0, 0, 1], [0, 1, 1, 2]
    chi_squared = Fraction(4, 9) * 4 + Fraction(1, 9) * 2 - 1
    result = dc.estimate(dc.AlphaDivergence(2), x, y)
    assert result.lower <= chi_squared / 2 <= result.upper < result.lower + 1e-12
    assert dc.estimate(dc.AlphaDivergence(1), y, x).lower == math.inf
    assert dc.estimate(dc.AlphaDivergence(0.5), [0], [1]).value == pytest.approx(4)
    with pytest.raises(AttributeError, match="no gradient"):
        _ = result.gradient


@settings(max_examples=30)
@given(dc.testing.cases())
def test_a_proximal_lies_below_both_its_parts(case):
    divergence, p, q = case
    entropy, distance = (between(part, p, q).upper for part in divergence.parts)
    ceiling = min(entropy, divergence.c * distance**divergence.p)
    assert between(divergence, p, q).lower <= ceiling * (1 + 1e-12)


def test_too_many_pairs_are_refused():
    with pytest.raises(ValueError, match="at most"):
        dc.estimate(dc.Wasserstein(), np.ones((9000, 2)), np.ones((9000, 2)))
