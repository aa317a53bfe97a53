import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from divcheck.core.robust import radii
from divcheck.laws import Normal, StudentT
from divcheck.plots.scores import plot_ccdf, plot_qq
from divcheck.scores import measures
from divcheck.scores.scoring import score

LAW = StudentT(d=2, nu=3)


def quick(*args, **options):
    return score(*args, **{"replicates": 20, "rng": 0, **options})


def ideal(n, nu=3):
    """Points on the exact radius quantiles of the planar Student-t law."""
    levels = np.append(np.arange(n - 1) / (n - 1), 1 - 0.5 / n)
    lengths, angles = np.sqrt(nu * ((1 - levels) ** (-2 / nu) - 1)), 2.4 * np.arange(n)
    return lengths[:, None] * np.c_[np.cos(angles), np.sin(angles)]


@pytest.mark.parametrize("factor", [1, 0.5, 3])
def test_scaling_by_s_gives_a_tqe_of_ln_s(factor):
    found = quick(factor * ideal(2001), LAW)
    assert found.tqe.value == pytest.approx(abs(np.log(factor)), abs=1e-9)


def test_radii_are_taken_from_the_centre_of_the_law():
    assert quick(ideal(2001) + 50, StudentT(d=2, nu=3, loc=50)).tqe.value < 1e-9


def test_exact_sampler_agrees_with_the_asymptotic_law_of_quantiles():
    beyond, n = 1 - np.array(measures.LEVELS), 10_000
    slopes = 1 / (3 * beyond * (1 - beyond ** (2 / 3)))  # d ln q / du
    covariance = (np.minimum.outer(beyond, beyond) - np.outer(beyond, beyond)) / n
    errors = np.random.default_rng(0).multivariate_normal(np.zeros(5), covariance, 20_000) * slopes
    expected = np.quantile(np.abs(errors).mean(axis=1), [0.5, 0.95])
    found = score(ideal(n), LAW, replicates=150, rng=0).tqe
    assert (found.typical, found.high) == pytest.approx(expected, rel=0.2)


def test_ccdf_error_is_the_wasserstein_distance_of_the_radii():
    x, y = np.random.default_rng(0).pareto(1, (2, 500))
    found = measures.ccdf_error(x, lambda r: measures.empirical_survival(np.sort(y), r), 1e5)
    assert found == pytest.approx(stats.wasserstein_distance(x, y), rel=5e-3)


def test_the_papers_error_charges_a_perfect_model_for_its_own_truncation():
    survival = StudentT(d=2, nu=1).radius.sf
    lost = survival(300)  # The integral over [1, 300] of S - (S - lost) / (1 - lost).
    expected = lost / (1 - lost) * (299 - np.arcsinh(300) + np.arcsinh(1))
    found = measures.paper_ccdf_error(radii(ideal(200_000, nu=1)), survival, 300)
    assert found == pytest.approx(expected, abs=0.03)


def test_one_runaway_is_seen_by_its_p_value_alone():
    points = ideal(2001)
    points[-1] = 1e4, 0
    found = quick(points, LAW)
    assert found.runaway_p == pytest.approx(1 - (1 - (1 + 1e8 / 3) ** -1.5) ** 2001, rel=1e-5)
    assert found.tqe.value < 1e-9
    assert "runaway at radius 1e+04" in str(found)
    assert quick(points, LAW.sample(2000, rng=1)).runaway_p < 0.01


def test_held_out_data_seldom_accuse_an_exact_sampler():
    runs = [
        quick(LAW.sample(2000, rng=seed), LAW.sample(500, rng=100 + seed)) for seed in range(30)
    ]
    assert sum(run.runaway_p < 0.05 for run in runs) <= 4
    assert sum(run.tqe.value > run.tqe.high for run in runs) <= 5
    joint = [run.joint_extremes for run in runs]
    assert sum(not one.low <= one.value <= one.high for one in joint) <= 7


def test_novelty_is_zero_for_copies_and_one_for_fresh_points():
    training, fresh, held_out = (LAW.sample(2000, rng=seed) for seed in range(3))
    for reference in (LAW, held_out):
        copied = quick(training, reference, training=training)
        assert copied.novelty.value == 0
        assert "close to the training points" in str(copied)
        assert quick(fresh, reference, training=training).novelty.value == pytest.approx(1, abs=0.1)


def test_novelty_does_not_apply_where_fresh_points_repeat_too():
    a, b, c = np.random.default_rng(0).poisson(3, (3, 500))
    found = quick(a, b, training=c)
    assert (found.novelty, found.joint_extremes) == (None, None)


def test_joint_extremes_see_what_the_marginals_cannot():
    points = StudentT(d=2, nu=1).sample(20_000, rng=0)
    # For a Cauchy radius the limit is the ratio of the means of min(|cos|, |sin|) and |cos|.
    assert measures.joint_extremes(points) == pytest.approx(2 - np.sqrt(2), abs=0.07)
    shuffled = np.random.default_rng(0).permuted(points, axis=0)
    assert measures.joint_extremes(shuffled) == pytest.approx(0.01, abs=0.02)
    assert "too few" in str(quick(shuffled[:4000], points[-4000:]))


def test_values_at_a_common_cap_are_extreme():
    sizes = np.minimum(np.random.default_rng(0).pareto(1, 2000), 20)
    assert measures.joint_extremes(np.c_[sizes, 3 * sizes]) == 1


def test_against_data_units_and_column_order_do_not_matter():
    x, y = Normal(d=2).sample(500, rng=0), LAW.sample(500, rng=1)
    ours, theirs = (pd.DataFrame(z * [1e6, 1e-3] + [0, 5], columns=["a", "b"]) for z in (x, y))
    plain, moved = quick(x, y), quick(ours, theirs[["b", "a"]])
    assert moved.tqe.value == pytest.approx(plain.tqe.value)
    assert moved.levels == (0.9, 0.95, 0.99, 0.995)


def test_a_scipy_law_without_a_radius_formula():
    points = stats.pareto(2).rvs(2000, random_state=0)
    assert quick(points, stats.pareto(2)).tqe.value < 0.3
    assert quick(points, stats.pareto(1)).tqe.value > 1


def test_a_collapsed_model_and_a_constant_reference_are_scored():
    assert quick(np.zeros((100, 2)), LAW).tqe.value == np.inf
    found = quick(np.arange(50), np.ones(50))
    assert (found.tqe, found.ccdf_error) == (None, None)
    assert found.largest_radius == 48


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (np.ones((50, 3)), {}, "3 columns, but the law has dimension 2"),
        (np.ones((5, 2)), {}, "at least 20 points"),
        (np.full((50, 2), np.nan), {}, "samples"),
        (np.ones((50, 2)), {"window": -1}, "window"),
        (np.ones((50, 2)), {"replicates": 1}, "replicates"),
    ],
)
def test_bad_input(samples, options, message):
    with pytest.raises(ValueError, match=message):
        quick(samples, LAW, **options)


def test_plots_draw_the_sample_against_the_truth():
    left, right = Figure().subplots(1, 2)
    true, _ = plot_ccdf(ideal(2000), LAW, ax=left, label="$x$").lines
    assert true.get_ydata() == pytest.approx((1 + true.get_xdata() ** 2 / 3) ** -1.5)
    assert left.get_legend().get_texts()[1].get_text() == r"\$x\$"
    dots = plot_qq(2 * ideal(2000), LAW, ax=right).lines[-1]
    assert np.median(dots.get_ydata() / dots.get_xdata()) == pytest.approx(2, rel=0.01)


def test_command(run, tmp_path):
    paths = [tmp_path / f"{seed}.npy" for seed in range(3)]
    for seed, path in enumerate(paths):
        np.save(path, LAW.sample(300, rng=seed))
    model, held_out, training = paths
    done = run("score", model, held_out, "--training", training, "--plot", tmp_path / "a.png")
    assert done.status == 0
    assert "Novelty" in done.out
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    found = json.loads(run("score", model, "--law", "student-t:d=2,nu=3", "--json").out)
    assert found == json.loads(json.dumps(score(np.load(model), LAW, rng=0).to_dict()))
    assert run("score", model).status == 2


@pytest.mark.parametrize("window", [1e3, 1e30, 1e300])
def test_a_wide_window_keeps_the_body(window):
    """One point at radius 1 against Exp(1): the areas are 1/e on each side of it."""
    error = measures.ccdf_error(np.ones(1), lambda r: np.exp(-r), window)
    assert error == pytest.approx(2 / np.e, rel=2e-3)
    law = StudentT(d=2, nu=3)
    points = 1.2 * law.sample(200, rng=0)
    wide, usual = (score(points, law, window=w, replicates=20, rng=0) for w in (window, 500))
    assert wide.ccdf_error.value == pytest.approx(usual.ccdf_error.value, rel=1e-2)
