import numpy as np
import pandas as pd
import pytest
from scipy import signal

import divcheck as dc
from divcheck.checking.serial import dependence_score, slow_waves


def dated(values):
    return pd.DataFrame({"date": pd.date_range("2000-01-03", periods=len(values)), "r": values})


@pytest.fixture(scope="module")
def garch():
    """60 series of 1,500 returns with unit variance and persistence 0.98."""
    returns, variance = np.random.default_rng(0).normal(size=(2000, 60)), 1
    for row in returns:
        row *= np.sqrt(variance)
        variance = 0.02 + 0.1 * row**2 + 0.88 * variance
    return returns[500:].T


def test_a_series_keeps_the_level_where_single_rows_do_not(garch):
    model = np.random.default_rng(1).choice(garch.ravel(), 6000)
    assert sum(dc.check(model, dated(y), permutations=99).rejected for y in garch) <= 6
    alone = (dc.check(model, y, permutations=99, time_series=False) for y in garch[:20])
    assert sum(result.rejected for result in alone) >= 8


def test_a_normal_model_of_a_series_is_mostly_rejected_for_its_tail(garch):
    model = np.random.default_rng(1).normal(size=6000)
    results = [dc.check(model, dated(y), permutations=99) for y in garch]
    assert sum(result.tail_fault == "too light" for result in results) >= 27
    assert "A series shows little" in str(results[0])


def test_the_order_of_dated_rows_does_not_matter(garch):
    x, y = dated(garch[0]), dated(garch[1])
    result = dc.check(x, y.sample(frac=1, random_state=0))
    assert result.test.block_length > 1
    assert result.p_value == dc.check(x, y).p_value


@pytest.mark.parametrize("dates", [None, 1, 10])
def test_rows_listed_by_size_are_not_a_series(dates):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"loss": np.sort(rng.pareto(2, (dates or 1, 5000 // (dates or 1)))).ravel()}
    )
    if dates:
        data["date"] = np.repeat(pd.date_range("2020-01-01", periods=dates), 5000 // dates)
    result = dc.check(3 * rng.pareto(2, 5000), data)
    assert (result.rejected, result.y.dependent, result.test.block_length) == (True, False, 1)


def test_independent_draws_are_not_called_dependent_beside_a_series(garch):
    result = dc.check(np.random.default_rng(0).normal(size=3000), garch[0], time_series=True)
    assert (result.x.dependent, result.y.dependent) == (False, True)


@pytest.mark.parametrize("d", [1, 4])
def test_independent_rows_without_a_variance_seldom_look_dependent(d):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 500, d)) / rng.normal(size=(200, 500, 1))
    assert sum(dependence_score(each) > 3 for each in rows) <= 6


def test_slow_waves_give_the_long_run_variance():
    series = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(300, 3000)))
    assert np.mean(slow_waves(series) ** 2) == pytest.approx(1 / (1 - 0.8) ** 2, rel=0.1)


def test_a_gross_fault_in_the_body_shows_in_a_series(garch):
    model = np.random.default_rng(0).choice(garch.ravel(), 6000)
    hollow = np.where(np.abs(model) < 0.4, np.sign(model) * 0.4, model)
    assert all(dc.check(hollow, dated(y), permutations=99).rejected for y in garch[:5])


def test_a_drift_in_small_losses_does_not_blind_the_test_to_a_cap():
    rng = np.random.default_rng(0)
    y = np.linspace(0, 0.6, 2000) + rng.pareto(1.5, 2000)
    x = rng.uniform(0, 0.6, 10_000) + rng.pareto(1.5, 10_000)
    result = dc.check(x.clip(max=np.sort(y)[-10]), dated(y))
    assert (result.y.dependent, result.tail_fault) == (True, "too light")
