"""Users' estimators, tables and yardsticks."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import divcheck as dc
from divcheck.convergence.fitting import CONSISTENT, SLOWER
from divcheck.convergence.tables import fit_rates
from divcheck.convergence.yardstick import Bound
from divcheck.laws import Normal, StudentT, UniformBall
from divcheck.plots.rates import plot_rates, rates_figure
from divcheck.table import Table

W1 = dc.W1Proximal()


def mean_gap(x, y):
    return np.linalg.norm(x.mean(axis=0) - y.mean(axis=0))


def small(p=Normal(), q=Normal(), divergence=W1, **options):  # noqa: B008
    return dc.rate_study(divergence, p, q, **{"sizes": [16, 32], "replicates": 5} | options)


def test_a_function_has_its_own_rate_and_truth():
    options = {"sizes": [50, 800], "replicates": 200, "truth": {"mean_gap": 2}}
    study = small(Normal(loc=2), estimators=mean_gap, **options)
    # The gap is N(2, 2/n), so its mean error is 2 / sqrt(pi n).
    assert study.fits["mean_gap"].errors == pytest.approx(
        2 / (np.pi * study.sizes) ** 0.5, rel=0.15
    )
    assert study.summary.loc["mean_gap", "conclusion"] == CONSISTENT


def test_all_estimators_see_the_same_points_whatever_one_does_to_them():
    def vandal(x, y):
        x[:] = y[:] = 0
        return 0

    mine = {"vandal": vandal, "own": lambda x, y: dc.estimate(W1, x, y)}
    study = small(estimators=[mine, "plug-in"])
    assert study.grid("own", "value") == pytest.approx(study.grid("plug-in", "value"), rel=1e-5)


def test_plain_transport_is_measured_against_its_own_value():
    mine = {"scipy": lambda x, y: stats.wasserstein_distance(x[:, 0], y[:, 0])}
    study = small(Normal(loc=2), estimators=["plug-in", "wasserstein", mine])
    assert study.truths["wasserstein"].value == pytest.approx(2, rel=1e-3)
    assert study.truth.value < 1.9
    assert study.grid("wasserstein", "value") == pytest.approx(study.grid("scipy", "value"))


def test_the_debiased_value_beats_the_plug_in():
    options = {"sizes": [64, 128], "replicates": 3, "estimators": ["plug-in", "debiased"]}
    fits = small(Normal(d=4), Normal(d=4), **options).fits
    assert (fits["debiased"].errors < fits["plug-in"].errors / 2).all()
    with pytest.raises(ValueError, match="64 rows"):
        small(estimators="debiased")


def test_weights_reach_a_function_or_are_refused():
    x = Table(np.repeat([[0.0], [1]], 20, axis=0), ("a",), np.repeat([3.0, 1], 20))

    def mean(x, y, x_weights, y_weights):
        return np.average(x[:, 0], weights=x_weights)

    assert small(x, sizes=[20, 40], estimators=mean).grid("mean", "value")[1] == pytest.approx(0.25)
    with pytest.raises(ValueError, match="must take x_weights"):
        small(x, estimators=mean_gap)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": {"bad": lambda x, y: np.nan}}, "'bad' on 32 and 32 points"),
        ({"estimators": {"bad": lambda x, y: x}}, "'bad'"),
        ({"estimators": {"bad": 3}}, "functions"),
        ({"estimators": [lambda x, y: 0, lambda x, y: 1]}, "names"),
        ({"estimators": {}}, "empty"),
        ({"truth": {"other": 1}}, "other"),
        ({"yardstick": -0.5}, "yardstick"),
        ({"yardstick": lambda n: 0}, "yardstick"),
        ({"intrinsic_dim": 2}, "intrinsic_dim"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        small(**options)


def test_the_yardstick_follows_the_dimension_that_the_points_span():
    rng = np.random.default_rng(0)
    x = UniformBall(d=3).sample(2000, rng) @ np.linalg.qr(rng.normal(size=(20, 3)))[0].T + 5
    study = small(x, x, sizes=[50, 400], estimators="plug-in")
    assert (study.bound.formula, study.conclusion) == ("n^(-1/3)", CONSISTENT)
    assert study.conditions_hold
    heavy = StudentT(d=4, nu=0.2)
    assert small(heavy, heavy).dimension == 4
    assert small(Normal(d=5), Normal(d=5), intrinsic_dim=4).bound.formula == "n^(-1/4)"


@pytest.mark.parametrize(
    ("divergence", "d", "formula"),
    [
        (dc.W2Proximal(), 8, "n^(-1/4)"),
        (dc.W2Proximal(), 3, "n^(-1/2)"),
        (dc.Wasserstein(2), 8, "n^(-1/8)"),
        (dc.Wasserstein(2), 4, "n^(-1/4) (ln n)^(1/2)"),
        (dc.MMDMoreau(), 8, "n^(-1/2)"),
    ],
)
def test_the_yardstick_follows_the_divergence(divergence, d, formula):
    assert Bound.of(divergence, d).formula == formula


@pytest.mark.parametrize("yardstick", [2, lambda n: n**-2.0])
def test_the_users_yardstick(yardstick):
    study = small(sizes=[16, 256], yardstick=yardstick)
    assert study.bound.slope(study.sizes) == pytest.approx(-2)
    assert (study.conclusion, study.conditions_hold) == (SLOWER, False)
    rates_figure(study).draw_without_rendering()


def test_errors_without_a_variance_get_medians():
    assert small(StudentT(nu=1.5)).statistic == "median"
    assert small(StudentT(nu=2.5)).statistic == small(q=StudentT(nu=1.5)).statistic == "mean"


def test_a_studys_table_gives_its_fits_again():
    study = small(Normal(d=3), Normal(d=3))
    pd.testing.assert_frame_equal(
        fit_rates(study.table, d=3, statistic="mean").summary, study.summary
    )


def test_a_ragged_table_is_fitted_and_drawn():
    rng = np.random.default_rng(0)
    sizes = np.repeat([10, 100, 1000], [40, 20, 10])
    table = {"size": sizes, "value": 1 + sizes**-0.4 * rng.lognormal(0, 0.2, 70), "truth": 1}
    rates = fit_rates(table, yardstick=0.4)
    assert rates.low < -0.4 < rates.high < -0.3
    assert np.array_equal(plot_rates(rates).lines[0].get_ydata(), rates.fits["estimate"].errors)


def test_a_table_without_replicates_gets_no_interval():
    rates = fit_rates({"size": [10, 100], "error": [1, 0.1]})
    assert (rates.to_dict()["low"], rates.size_for(0.01).high) == (None, np.inf)
    assert "±" not in plot_rates(rates).get_legend().get_texts()[0].get_text()
    with pytest.raises(ValueError, match="columns size and error"):
        fit_rates({"n": [10, 100], "error": [1, 0.1]})


def test_a_network_and_an_embedding_have_the_dimension_of_their_input():
    def curl(z):
        return np.c_[np.sin(z), np.cos(z), z]

    curled = dc.laws.Mapped(Normal(d=3), curl, lipschitz=2)
    flat = dc.laws.Affine(Normal(d=3), np.eye(7, 3))
    for law in (curled, flat):
        study = small(law, law, estimators="plug-in")
        assert (study.bound.formula, study.conditions_hold) == ("n^(-1/3)", True)
