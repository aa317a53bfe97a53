from itertools import combinations

import numpy as np
import pytest

import divcheck as dc
from divcheck.checking.dependence import arranged_like, dependence_score
from divcheck.checking.permutation import Shuffler, permutation_test

W1 = dc.W1Proximal()


def statistic(x, y):
    return max(dc.estimate(W1, x, y).value, dc.estimate(W1, y, x).value)


def test_p_value_agrees_with_enumerating_every_split():
    points = np.array([[0.0], [0.4], [1.1], [2.5], [1.7], [3.2], [4.5], [6.0], [9.0]])
    observed = statistic(points[:4], points[4:])
    splits = [np.isin(np.arange(9), rows) for rows in combinations(range(9), 4)]
    exact = np.mean([statistic(points[s], points[~s]) >= observed * (1 - 1e-6) for s in splits])
    p_values = [
        permutation_test(W1, points[:4], points[4:], permutations=999, seed=seed).p_value
        for seed in range(5)
    ]
    assert np.mean(p_values) == pytest.approx(exact, rel=0.3)


@pytest.mark.parametrize("d", [1, 2])
def test_stopping_at_the_threshold_counts_as_full_solves_do(d):
    rng = np.random.default_rng(d)
    x, y = rng.standard_t(3, (60, d)), 1.3 * rng.standard_t(3, (45, d))
    test = permutation_test(W1, x, y, permutations=19, seed=3)
    full = [statistic(*test.shuffler.deal(draw)) for draw in range(19)]
    assert test.exceeded == sum(value >= statistic(x, y) for value in full)
    assert test.p_value == (1 + test.exceeded) / 20
    assert test.null_values(19) == pytest.approx(full, rel=0.01)


def test_threads_do_not_change_the_result():
    x, y = np.random.default_rng(0).standard_cauchy((2, 80, 2))
    one, three = (permutation_test(W1, x, y, permutations=99, seed=1, jobs=j) for j in (1, 3))
    assert one.to_dict() == three.to_dict()


def test_equal_samples_stop_early_with_p_one():
    x = np.arange(30.0)[:, None]
    test = permutation_test(W1, x, x, permutations=999, seed=0)
    assert (test.p_value, test.permutations) == (1, 20)


def test_level_holds_with_ties_and_unequal_sizes():
    rng = np.random.default_rng(0)
    samples = rng.standard_cauchy((150, 50, 1)).round()
    p_values = [
        permutation_test(W1, z[:15], z[15:], permutations=9, seed=k, jobs=1).p_value
        for k, z in enumerate(samples)
    ]
    assert np.mean(np.array(p_values) <= 0.2) <= 0.2 + 2.5 * np.sqrt(0.16 / 150)


def test_blocks_move_whole():
    rows = np.arange(70.0)[:, None]
    x, y = Shuffler.pool(rows[:30], rows[30:], 10, seed=0).deal(5)
    assert sorted([*x.ravel(), *y.ravel()]) == list(range(70))
    assert np.unique(x // 10, return_counts=True)[1].tolist() == [10, 10, 10]


def test_dependence_score_is_standard_normal_without_a_variance():
    rng = np.random.default_rng(0)
    scores = [dependence_score(rng.standard_cauchy((1000, 2))) for _ in range(300)]
    assert abs(np.mean(scores)) < 0.3
    assert 0.8 < np.std(scores) < 1.2


@pytest.mark.parametrize("n", [300, 5000])
def test_independent_rows_take_on_the_clustering_of_a_series(n):
    rng = np.random.default_rng(0)
    series = (np.repeat(rng.lognormal(0, 1, 20), 50) * rng.normal(size=1000))[:, None]
    points = rng.normal(size=(n, 1))
    arranged = arranged_like(series, points, rng)
    assert len(np.intersect1d(arranged, points)) == len(arranged) == min(n, 1000)
    assert dependence_score(arranged) > 4
