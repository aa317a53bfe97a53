import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import divcheck as dc
from divcheck.convergence.fitting import CONSISTENT, NOISY, SLOWER, fit_errors
from divcheck.convergence.yardstick import Bound
from divcheck.laws import Normal, PointMass, PowerBall, StudentT, UniformBall
from divcheck.plots.rates import plot_rates
from divcheck.table import Table

W1 = dc.W1Proximal()
SIZES = np.array([100.0, 200, 400, 800])


def small(p, q, divergence=W1, **options):
    return dc.rate_study(divergence, p, q, **{"sizes": [16, 32], "replicates": 5} | options)


def synthetic(slope, noise, replicates=20, seed=0, d=3, statistic="mean"):
    factors = np.random.default_rng(seed).lognormal(0, noise, (len(SIZES), replicates))
    return fit_errors(
        SIZES, SIZES[:, None] ** slope * factors, 0 * factors, statistic, Bound.of(W1, d)
    )


@pytest.mark.parametrize("family", [Normal, UniformBall])
@pytest.mark.parametrize("d", [3, 4, 6])
def test_light_tails_have_the_slope_of_the_theorem(family, d):
    study = small(
        family(d=d), family(d=d), sizes=[100, 200, 400], replicates=8, estimators="plug-in"
    )
    assert study.slope == pytest.approx(-1 / d, abs=0.07)
    assert study.low < study.slope < study.high
    assert (study.conclusion, study.conditions_hold) == (CONSISTENT, True)


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_the_interval_covers_a_known_slope(statistic):
    fits = [synthetic(-0.4, 0.5, 10, seed, statistic=statistic) for seed in range(200)]
    assert 0.91 <= np.mean([fit.low <= -0.4 <= fit.high for fit in fits]) <= 0.995


@pytest.mark.parametrize(
    ("slope", "noise", "replicates", "conclusion"),
    [
        (-1 / 3, 0.1, 20, CONSISTENT),
        (-1, 0.1, 20, CONSISTENT),
        (-0.2, 0.1, 20, SLOWER),
        (0.3, 0.5, 20, SLOWER),
        (-1 / 3, 1, 8, NOISY),
        (-1 / 3, 0.01, 3, NOISY),
    ],
)
def test_conclusions(slope, noise, replicates, conclusion):
    assert synthetic(slope, noise, replicates).conclusion == conclusion


def test_skewed_errors_at_the_right_rate_are_rarely_called_slower():
    conclusions = [synthetic(-1 / 3, 2, seed=seed).conclusion for seed in range(200)]
    assert conclusions.count(SLOWER) <= 10
    assert conclusions.count(NOISY) > 150


def test_the_bound_in_the_plane_has_the_logarithm():
    assert Bound.of(W1, 2).formula == "n^(-1/2) ln n"
    assert Bound.of(W1, 2).slope(np.array([999.0, 1001])) == pytest.approx(
        -0.5 + 1 / math.log(1000)
    )
    assert Bound.of(W1, 1).slope(SIZES) == pytest.approx(-0.5)


def test_the_size_for_an_error_inverts_the_line():
    fit = synthetic(-0.5, 1e-9)
    assert fit.size_for(0.001, None).size == pytest.approx(1e6, abs=1)
    assert fit.size_for(0.001, None).extrapolated
    assert not fit.size_for(0.05, None).extrapolated
    # Changes of n^(-1/3) from n/4 to n add up to an error of n^(-1/3) / (4^(1/3) - 1).
    expected = (0.1 * (4 ** (1 / 3) - 1)) ** -3
    assert synthetic(-1 / 3, 1e-9).size_for(0.1, 4).size == pytest.approx(expected, abs=1)
    assert synthetic(0.1, 0.01).size_for(0.001, 4).to_dict()["size"] is None


def test_the_table_holds_errors_against_the_closed_form():
    study = small(PowerBall(d=5), UniformBall(d=5), dc.W1Proximal(L=2))
    table = study.table
    assert len(table.drop_duplicates(["estimator", "size", "replicate"])) == len(table) == 20
    assert table["error"].to_numpy() == pytest.approx(table["value"] - 1 / 70, abs=1e-5)
    plug_in, clipped = (study.grid(name, "value") for name in ("plug-in", "clipped"))
    assert (clipped <= plug_in * (1 + 1e-6)).all()  # They share their draws.
    assert study.slope == pytest.approx(np.diff(np.log2((plug_in - 1 / 70).mean(axis=1))), abs=1e-4)
    json.dumps(study.to_dict(), allow_nan=False)


def test_a_replicate_does_not_depend_on_the_rest_of_the_study():
    one = small(Normal(), stats.t(5), sizes=[16, 32]).grid("plug-in", "value")
    other = small(Normal(), stats.t(5), sizes=[64, 32], replicates=7).grid("plug-in", "value")
    assert np.array_equal(one[1], other[0, :5])
    assert len(np.unique(one)) == one.size


def test_without_a_mean_the_median_is_used_and_only_clipping_converges():
    cauchy = StudentT(nu=1)
    study = small(cauchy, cauchy, sizes=[100, 800, 6400], replicates=25)
    assert (study.statistic, study.conditions_hold) == ("median", False)
    assert "mean error is infinite" in str(study)
    assert study.conclusion == SLOWER
    assert study.fits["clipped"].high < -0.25
    with pytest.raises(ValueError, match="infinite"):
        small(cauchy, cauchy, statistic="mean")


def test_the_papers_conditions_are_told_from_the_weaker_ones():
    light, heavy = StudentT(d=3, nu=20), StudentT(d=3, nu=5)
    assert "hold: Theorem 3" in str(small(light, light))
    assert "weaker" in str(small(heavy, heavy))


@pytest.mark.parametrize("vary", ["m", "n"])
def test_one_size_at_a_time(vary):
    # Against a point the value is the mean distance to it, or a smooth function of such means.
    laws = (Normal(), PointMass())[:: 1 if vary == "m" else -1]
    study = small(
        *laws, sizes=[50, 400, 3200], replicates=40, vary=vary, fixed=7, estimators="plug-in"
    )
    assert set(study.table["n" if vary == "m" else "m"]) == {7}
    assert study.table[vary].equals(study.table["size"])
    assert study.slope == pytest.approx(-0.5, abs=0.13)


def test_subsampling_finds_the_rate_without_the_true_value():
    x, y = (UniformBall(d=3).sample(5000, rng=seed) for seed in (1, 2))
    study = small(x, y, sizes=[50, 150, 450], replicates=20, estimators="plug-in")
    assert (study.truth.value, study.measure) == (None, "change")
    assert study.slope == pytest.approx(-1 / 3, abs=0.1)


def test_one_data_set_against_itself_is_split():
    x = np.arange(64.0) * 100
    study = small(x, x, estimators="plug-in")
    assert study.truth.value == 0
    assert study.table["value"].min() >= 100 * (1 - 1e-6)  # No row meets itself.
    with pytest.raises(ValueError, match="at most 32 points to each side"):
        small(x, x, sizes=[16, 33])


def test_rows_keep_their_weights():
    x = Table(np.repeat([[0.0], [1], [50]], 20, axis=0), ("a",), np.repeat([3.0, 1, 0], 20))
    study = small(x, PointMass(), sizes=[20, 40], estimators="plug-in")
    assert study.grid("plug-in", "value")[1] == pytest.approx(0.25)


def test_frames_are_matched_by_name():
    rng = np.random.default_rng(0)
    x, y = (pd.DataFrame(rng.normal([0, 100], size=(80, 2)), columns=["a", "b"]) for _ in "xy")
    assert small(x, y[["b", "a"]]).table["value"].max() < 3


def test_an_envelope_keeps_one_kernel_width():
    study = small(Normal(d=2), Normal(d=2), dc.MMDMoreau(), sizes=[25, 200], replicates=30)
    # The median distance between two standard normal points of the plane is 2 sqrt(ln 2).
    assert study.design.divergence.kernel.width == pytest.approx(2 * math.log(2) ** 0.5, rel=0.1)
    assert study.slope == pytest.approx(-1, abs=0.25)


def test_errors_that_cannot_be_resolved_give_no_conclusion():
    exact = small(PointMass(), PointMass())
    assert (exact.conclusion, exact.to_dict()["slope"]) == (NOISY, None)
    assert exact.size_for(0.1).size == math.inf
    assert plot_rates(exact).get_yscale() == "linear"
    errors = np.full((4, 20), 1e-3)
    assert "rtol" in fit_errors(SIZES, errors, errors, "mean", Bound.of(W1, 3)).reason


def test_the_plot_shows_the_fitted_errors():
    study = small(Normal(d=2), Normal(d=2))
    ax = plot_rates(study, label="$a")
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert np.array_equal(ax.lines[0].get_ydata(), study.fits["plug-in"].errors)
    assert ax.get_legend().get_texts()[0].get_text().startswith(r"\$a, plug-in")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": [10]}, "two different sizes"),
        ({"sizes": 10}, "list"),
        ({"sizes": [10, 2.5]}, "each size"),
        ({"sizes": [10, 10**12]}, "at most"),
        ({"replicates": 1}, "replicates"),
        ({"replicates": 10**9}, "at most"),
        ({"vary": "x"}, "vary"),
        ({"fixed": 10}, "vary"),
        ({"estimators": ["best"]}, "estimators"),
        ({"statistic": "mode"}, "statistic"),
        ({"truth": math.nan}, "truth"),
        ({"truth": -1}, "truth"),
        ({"jobs": 0}, "jobs"),
        ({"rtol": 0}, "rtol"),
        ({"rng": -1}, "rng"),
        ({"q": Normal(d=2)}, "dimension"),
        ({"p": StudentT(nu=1)}, "infinite"),
        ({"p": [1.0, 2.0], "sizes": None}, "at least 32 rows"),
        ({"divergence": "w1"}, "divergence"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        small(**{"p": Normal(), "q": Normal()} | options)
