import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from divcheck.estimation.clipping import clip


def cauchy(n, d, seed=0):
    return np.random.default_rng(seed).standard_cauchy((n, d))


@pytest.mark.parametrize(("m", "n", "d"), [(50, 51, 1), (300, 100, 2), (4000, 4000, 3), (3, 2, 7)])
def test_the_default_rule(m, n, d):
    x, y = cauchy(m, d), cauchy(n, d, 1)
    pooled, total = np.vstack([x, y]), m + n
    lengths = np.linalg.norm(pooled - np.median(pooled, axis=0), axis=1)
    k = math.ceil(max(total**0.5, total / math.log(total) ** 2))
    clipped = clip(x, y)
    assert clipped.centre == pytest.approx(np.median(pooled, axis=0))
    assert clipped.radius == pytest.approx(np.sort(lengths)[-k])
    assert clipped.share == pytest.approx((k - 1) / total)
    after = np.linalg.norm(np.vstack(clipped[:2]) - clipped.centre, axis=1)
    assert after == pytest.approx(np.minimum(lengths, clipped.radius))


@pytest.mark.parametrize("decimals", [0, 9])
def test_only_the_pooled_rows_matter(decimals):
    pooled = cauchy(200, 2).round(decimals)
    order = np.random.default_rng(1).permutation(200)
    one, other = clip(pooled[:49], pooled[49:]), clip(pooled[order[:120]], pooled[order[120:]])
    assert np.array_equal(np.vstack(one[:2])[order], np.vstack(other[:2]))


def test_clipping_contracts_and_leaves_near_points_alone():
    x = cauchy(80, 3) + 1e6
    clipped = clip(x, x, radius=2)
    near = np.linalg.norm(x - clipped.centre, axis=1) < 2
    assert np.array_equal(clipped.x[near], x[near])
    assert (pdist(clipped.x) <= pdist(x) + 1e-9).all()


def test_mostly_zero_samples_stay_apart():
    x, y = np.zeros(1000), np.zeros(1000)
    x[:15] = np.arange(1, 16)
    clipped = clip(x, y)
    assert clipped.radius == 12  # The 4th largest of 16 rows, the zeros counting as one.
    assert np.count_nonzero(clipped.x) == 15


def test_equal_points_are_unchanged():
    clipped = clip([3, 3], [3])
    assert (clipped.radius, clipped.share, clipped.y.item()) == (0, 0, 3)


def test_zero_weights_are_absent():
    x, y = cauchy(100, 2), cauchy(90, 2, 1)
    padded = clip(np.vstack([x, x + 1e9]), y, x_weights=[7] * 100 + [0] * 100)
    plain = clip(x, y)
    assert (padded.radius, padded.share) == (plain.radius, plain.share)


def test_weights_set_the_centre_and_cap_the_mass_moved():
    x = np.arange(100.0)
    weights = np.where(x >= 97, 20, 1)
    clipped = clip(x, x, x_weights=weights, y_weights=weights)
    assert clipped.centre == np.median(np.repeat(x, weights))
    assert 0 < clipped.share < 15 / 200
    weights = np.where(x >= 97, 5, 1)  # Far rows that are too heavy to move.
    far = clip(x**5, x**5, x_weights=weights, y_weights=weights)
    assert far.radius == 98**5 - far.centre


def test_a_table_of_counts_keeps_its_tail():
    values = np.arange(1.0, 201)
    clipped = clip(values, values, x_weights=values**-2, y_weights=values**-2)
    assert clipped.radius == 190  # The 20th largest of 399 rows, from the median 1.


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales(scale):
    x, y = cauchy(60, 2), cauchy(60, 2, 1)
    assert clip(x * scale, y * scale).x / scale == pytest.approx(clip(x, y).x)


@pytest.mark.parametrize("radius", [0, -1, math.nan, math.inf])
def test_a_bad_radius_is_refused(radius):
    with pytest.raises(ValueError, match="radius"):
        clip([1, 2], [3], radius=radius)
