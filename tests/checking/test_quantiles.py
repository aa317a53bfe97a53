import numpy as np
import pytest
from scipy import stats

import divcheck as dc
from divcheck.checking.law_rows import rows_of
from divcheck.checking.pair import Ordered
from divcheck.checking.quantiles import interval


@pytest.mark.parametrize(("rows", "level"), [(20, 0.5), (500, 0.99), (2167, 0.995), (9999, 0.01)])
def test_the_interval_is_that_of_scipys_quantile_test(rows, level):
    values = np.random.default_rng(0).pareto(1.1, rows)
    expected = stats.quantile_test(values, p=level).confidence_interval()
    assert interval(Ordered.of(values, None), level, rows) == tuple(expected)


def test_an_interval_that_the_rows_cannot_close_is_open():
    assert interval(Ordered.of(np.arange(100.0), None), 0.99, 100)[1] == np.inf


@pytest.mark.parametrize("shape", [0.5, 0.95])
def test_a_law_gives_its_exact_figures(shape):
    law = stats.genpareto(shape, scale=2)
    y = law.rvs(3000, random_state=0)
    result = dc.check(law, y, levels=[0.99])
    (row,) = result.quantiles
    point = 2 / shape * (0.01**-shape - 1)
    assert (row.model, row.expected, row.beyond) == pytest.approx((point, 30, np.sum(y > point)))
    assert row.model_mean_beyond == pytest.approx((point + 2) / (1 - shape), rel=1e-6)
    assert result.x.index.index == pytest.approx(1 / shape)
    assert not result.rejected


def test_the_mean_beyond_needs_a_mean():
    rng = np.random.default_rng(0)
    y = rng.pareto(3, 5000)
    (row,) = dc.check(rng.pareto(0.8, 5000), y, levels=[0.99]).quantiles
    assert row.model_mean_beyond is None
    assert row.data_mean_beyond == pytest.approx(np.sort(y)[-50:].mean())


def test_a_level_below_a_half_counts_the_rows_below():
    x, y = np.random.default_rng(0).standard_t(4, (2, 1000))
    (row,) = dc.check(x, 2 * y, levels=[0.05]).quantiles
    assert (row.model, row.beyond) == (np.sort(x)[49], np.sum(2 * y < np.sort(x)[49]))


def test_breaches_of_rounded_data_are_expected_after_rounding():
    y = np.random.default_rng(0).exponential(size=5000).round()
    (row,) = dc.check(stats.expon(), y, levels=[0.9]).quantiles
    assert (row.beyond, row.expected) == pytest.approx((np.sum(y >= 3), 5000 * np.exp(-2.5)))


def test_importance_weights_give_the_quantiles_of_their_law():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 2, 20_000)
    weights = np.exp(x**2 / 8 - x**2 / 2)
    (row,) = dc.check(x, rng.normal(size=500), x_weights=weights, levels=[0.999]).quantiles
    assert row.model_low < stats.norm.ppf(0.999) < row.model_high < row.model_low + 0.1


@pytest.mark.parametrize(
    "law", [stats.lomax(0.7), stats.norm(), stats.dweibull(3), stats.beta(0.3, 2)]
)
def test_the_rows_of_a_law_are_far_closer_to_it_than_the_data_can_be(law):
    rows = rows_of(dc.laws.as_law(law), 1000, np.random.default_rng(0))
    assert stats.kstest(rows[:, 0], law.cdf).statistic < 0.02 / np.sqrt(1000)


def test_one_impossible_row_rejects_a_law():
    y = np.random.default_rng(0).normal(size=500)
    assert not dc.check(stats.norm(), y).rejected
    result = dc.check(stats.norm(), np.r_[y, 9])
    assert [(f.view, f.side, f.p_value) for f in result.findings] == [("tail", "right", 0.001)]


def test_the_verdict_on_a_law_hardly_depends_on_the_seed():
    y = 1.09 * np.random.default_rng(1).pareto(2, 2000)
    p_values = np.array([dc.check(stats.lomax(2), y, rng=seed).p_value for seed in range(6)])
    assert p_values.std() < 2.5 * np.sqrt(p_values.mean() / 1000)


def test_a_law_in_the_plane_and_one_of_the_wrong_dimension():
    law = stats.multivariate_t([0, 0], [[1, 0.5], [0.5, 1]], df=3)
    y = law.rvs(400, random_state=0)
    assert not dc.check(law, y).rejected
    assert dc.check(dc.laws.StudentT(d=2, nu=3), y).findings[0].view == "dependence"
    with pytest.raises(ValueError, match="dimension 1, but y has 2"):
        dc.check(stats.norm(), y)


def test_a_finding_expects_what_the_law_does():
    y = np.random.default_rng(0).standard_t(2, 500)
    finding = next(f for f in dc.check(stats.norm(), y).findings if f.view == "tail")
    cut = abs(float(finding.measure.split()[-1]))
    assert finding.model == pytest.approx(500 * stats.norm.sf(cut))
