import json
import math

import numpy as np
import pytest
from scipy import stats

import divcheck as dc
from divcheck.io import read_table
from divcheck.tail_estimation.index import MIN_POINTS

N = 20_000
RECIPES = {
    "student": (lambda r: r.standard_t(3, N), 2.4, 3.6),
    "ties": (lambda r: np.round(r.standard_t(3, N)), 2.2, 4.3),
    "negative": (lambda r: -r.pareto(1.5, N), 1.2, 1.8),
    "zeros": (lambda r: np.r_[1 + r.pareto(1.5, N), np.zeros(N)], 1.2, 1.8),
}


def estimates(draw, seeds):
    return [dc.tail_index(draw(np.random.default_rng(seed))) for seed in range(seeds)]


def covered(results, index):
    return sum(result.low <= index <= result.high for result in results)


def numbers(result):
    return [result.index, result.low, result.high, result.points]


def isotropic_t(rng, nu, shape):
    return rng.normal(size=shape) / np.sqrt(rng.chisquare(nu, (shape[0], 1)) / nu)


@pytest.mark.parametrize("recipe", RECIPES)
def test_awkward_samples_get_their_index(recipe):
    draw, least, most = RECIPES[recipe]
    assert all(least <= result.index <= most for result in estimates(draw, 6))


@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize(("scale", "shift"), [(1, 100), (1e-6, 0), (-0.1, 3), (1e250, 0)])
def test_shift_and_scale_change_nothing(scale, shift, rounded):
    t = np.random.default_rng(0).standard_t(3, 5000)
    t = t.round() if rounded else t
    assert numbers(dc.tail_index(scale * t + shift)) == pytest.approx(numbers(dc.tail_index(t)))


def test_units_of_each_column_and_order_of_rows_change_nothing():
    rng = np.random.default_rng(0)
    x = isotropic_t(rng, 2, (3000, 3)).round(1)
    moved = rng.permutation(x) * [1e-5, 1, 1e7] + [1, -50, 0]
    assert numbers(dc.tail_index(moved)) == pytest.approx(numbers(dc.tail_index(x)), rel=1e-6)


@pytest.mark.parametrize(
    ("law", "index"),
    [(stats.t(3), 3), (stats.pareto(1.5), 1.5), (stats.burr12(2, 1), 2), (stats.invweibull(2), 2)],
)
def test_intervals_cover_and_are_narrow(law, index):
    results = estimates(lambda r: law.rvs(10_000, random_state=r), 20)
    assert covered(results, index) >= 17  # Fewer has a chance of 2% at 95% coverage.
    assert np.median([result.high - result.low for result in results]) < 0.6 * index


@pytest.mark.parametrize("n", [MIN_POINTS, 100, 500])
def test_intervals_cover_in_small_samples(n):
    assert covered(estimates(lambda r: r.pareto(1.5, n), 30), 1.5) >= 26


@pytest.mark.parametrize("nu", [3, 4, 5])
def test_moderate_student_tails_keep_their_index(nu):
    results = estimates(lambda r: r.standard_t(nu, 10_000), 7)
    indices = np.array([result.index for result in results])
    assert covered(results, nu) >= 6
    assert np.abs(indices / nu - 1).max() < 0.3
    assert np.median(indices) == pytest.approx(nu, rel=0.12)  # Hill's is a quarter too low at 5.
    assert np.median([result.low for result in results]) > 0.7 * nu


@pytest.mark.parametrize("shape", [(100, 1), (5000, 1), (400, 2), (3000, 30)])
@pytest.mark.parametrize(
    "law", [stats.norm(), stats.expon(), stats.uniform(), stats.poisson(3), stats.randint(1, 7)]
)
def test_light_tails_get_no_index(law, shape):
    for result in estimates(lambda r: law.rvs(shape, random_state=r), 3):
        assert result.index == result.high == math.inf
        assert result.low > (2 if shape[0] > 1000 else 0)


def test_lognormal_data_say_so():
    for result in estimates(lambda r: r.lognormal(0, 2, N), 8):
        assert result.may_be_lognormal
        assert "lognormal" in str(result)


def test_a_clear_power_tail_carries_no_caveat():
    assert not any(r.may_be_lognormal for r in estimates(lambda r: r.standard_cauchy(N), 3))


@pytest.mark.parametrize(
    "draw",
    [
        lambda r: isotropic_t(r, 2, (5000, 2)),
        lambda r: isotropic_t(r, 2, (5000, 50)),
        lambda r: np.c_[r.standard_t(2, 5000), 1e6 * r.normal(size=(5000, 20)), np.ones(5000)],
        lambda r: r.zipf(3, 50_000),
        lambda r: np.where(r.random(N) < 0.1, 2 * r.standard_t(2, N), r.normal(size=N)),
    ],
    ids=["d=2", "d=50", "one heavy column", "discrete", "mixture"],
)
def test_index_two_in_other_shapes(draw):
    results = estimates(draw, 5)
    assert covered(results, 2) >= 4
    assert all(1.4 < result.index < 2.8 for result in results)


def test_each_side_has_its_own_index():
    rng = np.random.default_rng(0)
    result = dc.tail_index(np.r_[-np.abs(rng.standard_t(3, N)), np.abs(rng.standard_t(1, N))])
    assert covered([result.left], 3) == covered([result.right], 1) == 1
    assert result.index == result.right.index


def test_a_side_without_points_has_no_tail():
    result = dc.tail_index(np.r_[np.zeros(600), np.random.default_rng(0).pareto(1, 400)])
    assert result.left.low == math.inf
    assert result.low <= 1 <= result.high


def test_values_at_a_cap_count_as_censored():
    x = np.random.default_rng(0).pareto(1.5, N)
    result = dc.tail_index(np.minimum(x, 30))
    assert result.capped == (x >= 30).sum()
    assert result.low <= 1.5 <= result.high
    assert result.index == pytest.approx(1.5, rel=0.2)


def test_one_wild_value_is_no_tail():
    result = dc.tail_index(np.r_[np.random.default_rng(0).normal(size=5000), 1e9])
    assert (result.index, result.outliers) == (math.inf, 1)


def test_weights_give_the_tail_of_the_weighted_law():
    x = np.random.default_rng(0).standard_cauchy(N)
    result = dc.tail_index(x, stats.t(2).pdf(x) / stats.cauchy.pdf(x))
    assert 1.2 < result.low <= 2 <= result.high


def test_zero_weight_means_absent():
    x = np.random.default_rng(0).standard_cauchy(1000)
    padded = dc.tail_index(np.r_[x, np.full(500, 1e9)], np.r_[np.full(1000, 7), np.zeros(500)])
    assert numbers(padded) == pytest.approx(numbers(dc.tail_index(x)))


def test_extreme_inputs_give_ordered_bounds_without_warnings():
    rng = np.random.default_rng(0)
    columns = [
        10.0 ** rng.integers(-300, 300, 50),
        rng.choice([-1.7e308, 0, 1, 1.7e308], 50),
        np.arange(50) * 5e-324,
        np.r_[np.zeros(49), 1],
        rng.integers(0, 2, 50),
    ]
    for x in [*columns, np.column_stack(columns)]:
        for weights in (None, 10.0 ** rng.integers(-200, 1, 50)):
            result = dc.tail_index(x, weights, missing=())
            assert 0 <= result.tail.low <= result.index <= result.tail.high
            low = json.loads(json.dumps(result.to_dict(), allow_nan=False))["low"]
            assert low == (None if result.low == math.inf else result.low)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.ones(500), "All points are equal"),
        ([1, 2, 3, 4], f"at least {MIN_POINTS} points"),
        ([*range(30), np.nan], "NaN"),
    ],
)
def test_degenerate_samples_are_refused(x, message):
    with pytest.raises(ValueError, match=message):
        dc.tail_index(x)


@pytest.mark.parametrize(
    ("name", "index"), [("words", 0.95), ("terrorism", 1.4), ("cities", 1.37), ("blackouts", 1.3)]
)
def test_published_indices_lie_in_the_interval(shared, name, index):
    result = dc.tail_index(read_table(shared(f"data/clauset_{name}.csv")).points)
    assert result.low <= index <= result.high
    assert result.index == pytest.approx(index, rel=0.3)


@pytest.mark.parametrize(
    ("index", "draw"),
    [
        (1.7, lambda r: stats.levy_stable.rvs(1.7, 0.5, size=500, random_state=r)),
        (
            2,
            lambda r: np.r_[2 * r.standard_t(2, 1000), r.normal(size=19_000)][
                r.permutation(20_000)
            ],
        ),
    ],
)
def test_a_tail_that_emerges_from_a_light_bulk_is_covered(index, draw):
    results = [dc.tail_index(draw(np.random.default_rng(seed))) for seed in range(40)]
    assert sum(result.low <= index <= result.high for result in results) >= 35
