import json
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import oracles
import ot
import pytest
from scipy.spatial.distance import cdist

import divcheck as dc
from divcheck.estimation import transport
from divcheck.estimation.estimate import bracket

LINES = (Path(__file__).parents[1] / "cases" / "brackets.jsonl").read_text().splitlines()
CASES = [case for case in map(json.loads, LINES) if case["divergence"] != "MMDMoreau"]


def student(rng, n, d=2, nu=1):
    return rng.normal(size=(n, d)) / np.sqrt(rng.chisquare(nu, (n, 1)) / nu)


def pair(n, d=2, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)), student(rng, n, d)


def assert_overlap(first, second):
    assert first.lower <= second.upper
    assert second.lower <= first.upper


def assert_certified(divergence, x, y, v=None, w=None):
    """Work the bounds out again in mpmath, from the optimisers alone."""
    result = dc.estimate(divergence, x, y, v, w)
    optimisers = result.plan, result.kept, result.potential
    lower, upper = oracles.transport_bounds(divergence, x, y, v, w, *optimisers)
    assert result.lower <= upper
    assert lower <= result.upper
    assert upper - lower <= 2e-6 * upper


@pytest.mark.parametrize(
    "case", CASES, ids=lambda c: f"{c['shape']}-{c['divergence']}-{c['alpha']}"
)
def test_reference_brackets(case):
    divergence = getattr(dc, case["divergence"])(case["alpha"], case.get("L", case.get("lam")))
    result = dc.estimate(divergence, case["x"], case["y"], case["x_weights"], case["y_weights"])
    assert result.lower <= result.value <= result.upper <= result.lower * (1 + 1e-6)
    assert result.lower <= case["upper"] * (1 + 1e-13)
    assert result.upper >= case["lower"] * (1 - 1e-13)


@pytest.mark.parametrize(
    ("m", "n", "d"), [(1500, 1100, 2), (40, 2500, 3), (2500, 40, 2), (1100, 1100, 20)]
)
@pytest.mark.parametrize("divergence", [dc.W1Proximal(2, 0.1), dc.W2Proximal(1, 1)], ids=str)
def test_large_brackets_agree_with_dense_bounds(m, n, d, divergence):
    rng = np.random.default_rng(m)
    x, y = rng.normal(size=(m, d)), student(rng, n, d)
    result = dc.estimate(divergence, x, y)
    costs, g, t = divergence.c * cdist(x, y) ** divergence.p, result.potential, result.eta * n
    if divergence.alpha == 2:
        f, conjugate = (t - 1) ** 2 / 2, (np.maximum(1 + g, 0) ** 2 - 1) / 2
    else:
        f, conjugate = t * np.log(np.maximum(t, 1e-300)) - t + 1, np.expm1(g)
    np.testing.assert_allclose(result.plan.sum(axis=1), 1 / m, rtol=1e-13)
    assert result.lower <= (costs + g).min(axis=1).mean() - conjugate.mean()
    assert result.value == pytest.approx((result.plan * costs).sum() + f.mean(), rel=1e-12)


@pytest.mark.parametrize("weight", [1e-9, 1e-18, 1e-30, 1e-200])
@pytest.mark.parametrize("divergence", [dc.W1Proximal, dc.W2Proximal])
def test_a_tiny_weight_gives_the_plain_distance(weight, divergence):
    x, y = np.random.default_rng(0).normal(size=(2, 200, 2))
    plain = ot.emd2([], [], cdist(x, y) ** divergence.p)
    assert dc.estimate(divergence(1.5, weight), x, y).value / weight == pytest.approx(
        plain, rel=2e-6
    )


@pytest.mark.parametrize("alpha", [1e-6, 0.1, 0.6, 1 - 1e-9, 1, 2, 100, 1e4])
@pytest.mark.parametrize("hardship", ["tails", "weights", "dear", "outlier", "clusters"])
def test_hard_inputs_are_certified(alpha, hardship):
    rng = np.random.default_rng(1)
    x, y, v, w, c = rng.normal(size=(14, 2)), rng.normal(size=(17, 2)), np.ones(14), np.ones(17), 1
    if hardship == "tails":
        x, y = student(rng, 14, nu=0.2), student(rng, 17, nu=0.2)
    elif hardship == "weights":
        v, w = 10 ** rng.uniform(-280, 0, 14), 10 ** rng.uniform(-280, 0, 17)
    elif hardship == "dear":
        c = 1e50
    elif hardship == "outlier":
        y[0] = 1e100
    else:
        x[:7] += 1e8
        y[:5] += 1e8
    assert_certified(dc.W2Proximal(alpha, c), x, y, v, w)


@pytest.mark.parametrize("d", [1, 2])
def test_a_flow_far_below_rounding_still_counts(d):
    """For one source and one sink at cost C, the value is (1 - t^alpha) / (alpha (1 - alpha))
    plus t C, with t^(alpha - 1) = (1 - alpha) C."""
    t = (0.9 * 1e16) ** (-1 / 0.9)
    result = dc.estimate(dc.W2Proximal(0.1, 1), 1e8 * np.eye(1, d), np.zeros((1, d)))
    assert result.value == pytest.approx((1 - t**0.1) / 0.09 + t * 1e16, rel=1e-9)


@pytest.mark.parametrize("divergence", [dc.W1Proximal(2, 1e-3), dc.W2Proximal(1, 1e-9)], ids=str)
def test_a_shifted_lattice_does_not_cycle(divergence):
    """Every cost is tied with many others. No plan beats the shift itself, by Jensen."""
    lattice = np.indices((30, 30)).reshape(2, -1).T
    result = dc.estimate(divergence, lattice + np.array([3, 0]), lattice)
    assert 0.9 < result.value / (divergence.c * 3**divergence.p) <= 1 + 1e-6


@pytest.mark.parametrize("far", [1e100, 1e300])
def test_a_shared_outlier_leaves_the_near_points_their_accuracy(far):
    """Both outliers stay put, so it does not matter how far out they are."""
    x, y = pair(40)
    near, distant = (
        dc.estimate(dc.W1Proximal(), np.vstack([x, [place, 0]]), np.vstack([y, [place, 0]]))
        for place in (1e6, far)
    )
    assert_overlap(near, distant)


@pytest.mark.parametrize("alpha", [2, 3])
def test_a_light_outlier_with_a_huge_potential_does_not_blur_the_rest(alpha):
    x, y = (np.vstack([points, [1e15, 0]]) for points in pair(12))
    assert_certified(dc.W2Proximal(alpha, 1), x, y, [1] * 12 + [1e-29], [1] * 12 + [1e-200])


def test_distant_samples_take_few_rounds():
    """Nearly all mass crowds onto a few sinks, and a sweep moves only a few sources."""
    x, y = np.random.default_rng(0).normal(size=(2, 1200, 2))
    result = dc.estimate(dc.W2Proximal(2, 0.025), x, y + 8e4, max_iter=15)
    nearest = 0.025 * cdist(x, y + 8e4, "sqeuclidean").min(axis=1).mean()
    assert nearest <= result.upper
    assert result.lower <= nearest + 1200 / 2  # The most that D_2 can be.


def test_points_on_a_slanted_line_give_the_value_on_the_line():
    x, y = pair(1500, d=1)
    direction = np.array([0.6, 0.8])
    slanted = dc.estimate(dc.W1Proximal(), x * direction, y * direction)
    assert slanted.value == pytest.approx(dc.estimate(dc.W1Proximal(), x, y).value, rel=1e-6)


@pytest.mark.parametrize("first", [dc.W1Proximal(2, 1), dc.W1Proximal(0.5, 30)], ids=str)
@pytest.mark.parametrize("change", ["moved", "alpha", "tied", "dropped", "fewer", "unrelated"])
def test_a_warm_start_changes_no_value(first, change):
    x, y = pair(300)
    start, weights = dc.estimate(first, x, y), np.arange(300) % 3 if change == "dropped" else None
    divergence = dc.W2Proximal(1, 2) if change == "alpha" else dc.W1Proximal()
    x = {"moved": x - start.gradient, "tied": x.round(), "fewer": x[:99], "unrelated": x[::-1]}.get(
        change, x
    )
    warm = dc.estimate(divergence, x, y, weights, warm_start=start)
    assert_overlap(warm, dc.estimate(divergence, x, y, weights))


def test_a_warm_start_saves_rounds():
    x, y = pair(2000)
    divergence = dc.W1Proximal(2, 0.02)
    start = dc.estimate(divergence, x, y)
    with pytest.raises(dc.ConvergenceError, match="max_iter") as caught:
        dc.estimate(divergence, x, y, max_iter=1)
    assert_overlap(caught.value.result, start)
    assert_overlap(dc.estimate(divergence, x + 1e-6, y + 1e-6, max_iter=1, warm_start=start), start)


def test_a_tolerance_below_rounding_raises_with_a_narrow_bracket():
    with pytest.raises(dc.ConvergenceError, match="Raise rtol") as caught:
        dc.estimate(dc.W1Proximal(), *pair(200), rtol=1e-17)
    assert 0 < caught.value.result.gap < 1e-12


@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_threshold_stops_the_solve_early(factor):
    x, y = pair(1000)
    value = dc.estimate(dc.W1Proximal(), x, y).value
    lower, upper = bracket(dc.W1Proximal(), x, y, rtol=1e-9, threshold=factor * value)
    assert lower < value < upper
    assert not lower <= factor * value <= upper
    assert upper - lower > 1e-6 * value


def test_threads_get_the_same_numbers():
    def run(seed):
        return bracket(dc.W1Proximal(), *pair(600, seed=seed), rtol=1e-6)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(6))) == [run(seed) for seed in range(6)]


def test_an_estimate_survives_pickling():
    x, y = pair(50)
    result = dc.estimate(dc.W1Proximal(), x.round(), y)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_dict() == result.to_dict()
    assert np.array_equal(copy.gradient, result.gradient)
    assert np.array_equal(copy.critic(y), result.critic(y))


@pytest.mark.parametrize(
    "option",
    [
        {"rtol": 0},
        {"rtol": np.nan},
        {"rtol": 1},
        {"max_iter": 0},
        {"max_iter": 2.5},
        {"warm_start": 3},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        dc.estimate(dc.W1Proximal(), [0], [1], **option)


@pytest.mark.parametrize("d", [1, 2])
def test_a_value_out_of_range_is_refused(d):
    with pytest.raises(ValueError, match="overflow"):
        dc.estimate(dc.W2Proximal(2, 1), np.full((1, d), 1e200), np.eye(2, d))


@pytest.mark.parametrize(
    ("limit", "d"), [("MAX_POINTS", 1), ("MAX_FOREST_POINTS", 2), ("MAX_PRODUCT", 5)]
)
def test_samples_past_a_limit_are_refused(monkeypatch, limit, d):
    monkeypatch.setattr(transport, limit, 100)
    with pytest.raises(ValueError, match=r"past the limit.*subsample"):
        dc.estimate(dc.W1Proximal(), *pair(60, d))


def test_the_limits_admit_a_million_points_in_the_plane_but_not_in_many_dimensions():
    assert transport.MAX_FOREST_POINTS >= 2_000_000
    with pytest.raises(ValueError, match="past the limit"):
        dc.estimate(dc.W1Proximal(), *np.random.default_rng(0).random((2, 1_000_000, 6)))


def test_a_second_process_compiles_nothing_and_stops_on_ctrl_c():
    dc.estimate(dc.W1Proximal(), *pair(2500))
    script = """
import numpy as np, divcheck as dc
x, y = np.random.default_rng(0).normal(size=(2, 300_000, 2))
dc.estimate(dc.W1Proximal(), x[:2500], y[:2500])
print(flush=True)
dc.estimate(dc.W1Proximal(2, 0.001), x, y)  # Takes many minutes.
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            process.stdout.readline()
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert "KeyboardInterrupt" in errors
    assert "compiling" not in errors


def test_compiling_is_announced_once(tmp_path):
    script = (
        "import numpy as np; from divcheck.solvers.transport import hierarchy;"
        "hierarchy.levels(np.eye(3), np.ones(3))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout, run.stderr.count("compiling")) == (0, "", 1)
