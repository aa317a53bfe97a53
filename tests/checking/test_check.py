import json
import re

import numpy as np
import pandas as pd
import pytest

import divcheck as dc
from divcheck.checking.diagnostics import drivers, sweep


def check(x, y, *args, **options):
    return dc.check(x, y, *args, **{"permutations": 39} | options)


def student(nu, n, seed, d=1):
    return dc.laws.StudentT(d=d, nu=nu).sample(n, rng=seed)


@pytest.fixture(scope="module")
def light():
    return check(np.random.default_rng(0).normal(size=2000), student(0.7, 2000, 1))


def test_a_light_model_is_rejected_and_the_reverse_direction_is_infinite(light):
    assert (light.rejected, light.tail_fault) == (True, "too light")
    assert light.forward.verdict.status == "finite"
    assert light.reverse.verdict.status == "infinite"
    assert light.y.index.low < 0.7 < light.y.index.high


def test_only_the_direction_without_a_mean_is_clipped(light):
    assert light.forward.clip_radius is None
    assert light.reverse.clipped_share == pytest.approx(1 / np.sqrt(4000), rel=0.05)


def test_advice_sees_the_light_tail_and_stays_finite(light):
    assert light.advice.choice.reverse
    assert light.advice.alpha < 1


def test_summary_fits_a_screen_and_leads_with_the_conclusion(light):
    lines = str(light).splitlines()
    assert lines[0].startswith("The model does not match the data")
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100


def test_result_is_strict_json(light):
    found = json.loads(json.dumps(light.to_dict(), allow_nan=False))
    assert found["tails"]["x"]["index"] is None
    assert found["estimate"]["lower"] <= found["estimate"]["value"] <= found["estimate"]["upper"]


def test_a_heavy_model_is_called_too_heavy():
    result = check(student(1, 500, 0, d=2), student(8, 500, 1, d=2))
    assert (result.rejected, result.tail_fault) == (True, "too heavy")


def test_an_interval_across_the_boundary_gives_unknown():
    result = check(student(1, 300, 0), student(1, 300, 1), x_tail="0.8..1.2", y_tail="gaussian")
    assert result.forward.verdict.status == "unknown"


def test_a_declared_tail_replaces_the_estimate():
    x, y = np.random.default_rng(0).lognormal(size=(2, 300))
    result = check(x, y, dc.W2Proximal(2), x_tail="lognormal", y_tail=1.5)
    assert [way.verdict.status for way in result.directions] == ["finite", "infinite"]


def test_heavy_tails_on_opposite_sides_are_not_called_finite():
    x, y = np.random.default_rng(0).pareto(0.5, (2, 3000))
    assert check(x, -y).forward.verdict.status != "finite"


def test_value_is_the_estimate_on_scaled_columns():
    x, y = student(6, 300, 0, d=2) * [1, 50], student(6, 400, 1, d=2) * [2, 50]
    result = check(x, y, x_tail=6, y_tail=6)
    scales = result.to_dict()["scales"]
    expected = dc.estimate(dc.W1Proximal(), x / scales, y / scales).value
    assert result.estimate.value == pytest.approx(expected, rel=1e-5)
    raw = check(x, y, x_tail=6, y_tail=6, rescale=False).estimate.value
    assert raw == pytest.approx(dc.estimate(dc.W1Proximal(), x, y).value, rel=1e-5)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_units_do_not_matter(factor):
    x, y = student(2, 200, 0, d=2), student(1, 200, 1, d=2)
    plain, moved = check(x, y), check((x + 1000) * [factor, 1], (y + 1000) * [factor, 1])
    assert moved.estimate.value == pytest.approx(plain.estimate.value, rel=1e-5)
    assert moved.p_value == plain.p_value


def test_a_missing_mode_is_located_in_the_users_units():
    rng = np.random.default_rng(0)
    x, y = rng.normal(100, 1, (2, 1500, 3))
    y[:300, 1] += 6
    frames = [pd.DataFrame(z, columns=["a", "b", "c"]) for z in (x, y)]
    miss = check(*frames, max_rows=300).misses[0]
    assert not miss.too_much
    assert re.fullmatch(r"b > 10\d(\.\d+)?", miss.where)
    assert miss.data_share == pytest.approx(len(frames[1].query(miss.where)) / 1500)
    assert miss.model_share == pytest.approx(len(frames[0].query(miss.where)) / 1500)


def test_wrong_dependence_is_located_in_two_columns():
    y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 500)
    x = np.c_[y[:, 0], y[::-1, 1]]
    assert check(x, y).misses[0].columns == (0, 1)


def test_a_wrong_radius_law_is_located_in_a_ring():
    x, y = np.random.default_rng(0).normal(size=(2, 300, 10))
    assert "radius" in check(x, 1.3 * y).misses[0].where


def test_a_sample_matches_itself():
    x = student(1, 100, 0, d=2)
    result = check(x, x[::-1])
    assert (result.p_value, result.estimate.value, result.misses) == (1, 0, ())


def test_a_collapsed_model_is_rejected():
    assert check(np.ones(100), student(2, 100, 0)).rejected


def test_mostly_zero_columns_keep_their_differences():
    rng = np.random.default_rng(0)
    x, y = np.zeros((2, 5000))
    x[:40], y[:40] = rng.pareto(3, 40), 50 + rng.pareto(3, 40)
    assert check(x, y).rejected


def test_the_envelope_is_always_finite_and_never_clipped():
    result = check(student(0.5, 100, 0), student(9, 100, 1), dc.MMDMoreau())
    assert result.rejected
    assert [(way.verdict.status, way.clip_radius) for way in result.directions] == [
        ("finite", None)
    ] * 2


def test_counts_equal_repeated_rows():
    rng = np.random.default_rng(0)
    x, y, counts = rng.pareto(2, 200), rng.pareto(2, 60), rng.integers(0, 6, 60)
    counted, repeated = check(x, y, y_weights=counts, counts=True), check(x, np.repeat(y, counts))
    assert counted.p_value == repeated.p_value
    assert counted.estimate.value == repeated.estimate.value


def test_importance_weights_turn_a_wrong_sample_into_a_right_one():
    rng = np.random.default_rng(0)
    pairs = list(zip(rng.normal(0, 2, (20, 2000)), rng.normal(0, 1, (20, 1000)), strict=True))
    assert all(check(x, y).rejected for x, y in pairs)
    assert sum(check(x, y, x_weights=np.exp(x**2 / 8 - x**2 / 2)).rejected for x, y in pairs) <= 3


def test_subsampling_is_said():
    result = check(student(3, 500, 0), student(3, 90, 1), max_rows=100)
    assert result.test.sizes == (500, 90)
    assert "The values use 100 and 90 rows" in result.details()


def test_the_top_driver_is_the_far_row_and_its_effect_is_its_removal():
    x, y = student(9, 400, 0), student(9, 400, 1)
    y[123] = 60
    options = {"x_tail": 9, "y_tail": 9, "rescale": False}
    result = check(x, y, **options)
    top = drivers(result.reverse)
    without = dc.estimate(dc.W1Proximal(), np.delete(y, 123), x).value
    assert (top.positions[0], top.points[0, 0]) == (123, 60)
    assert top.effects[0] == pytest.approx(result.reverse.estimate.value - without, rel=0.05)


def test_sweep_passes_through_the_value_and_rises_with_l(light):
    found = sweep(light.forward)
    assert found.values[2] == pytest.approx(light.estimate.value, rel=0.01)
    assert (np.diff(found.values) > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 5}, "level"),
        ({"permutations": 5}, "permutations must be a whole number, at least 19"),
        ({"max_rows": 3}, "max_rows"),
        ({"jobs": 0}, "jobs"),
        ({"counts": True}, "needs the counts"),
        ({"levels": [99]}, "levels must be between 0 and 1"),
        ({"combine": "a+b"}, "cannot read"),
        ({"rng": -1}, "rng"),
        ({"divergence": "w1"}, "divergence"),
        ({"x_tail": "fat"}, "tail"),
        ({"x_weights": [1, 2]}, "x_weights"),
        ({"x_weights": np.full(50, 1.5), "counts": True}, "whole numbers"),
        ({"x_weights": np.full(50, 1e9), "counts": True}, "add up to more than"),
        ({"x_weights": 10.0 ** np.arange(50)}, "so uneven"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        check(student(3, 50, 0), student(3, 50, 1), **options)


def test_an_infinite_verdict_on_data_that_may_be_lognormal_says_so():
    x, y = np.random.default_rng(0).lognormal(0, [[0.3], [4]], (2, 500))
    result = check(x, y, dc.W2Proximal(2), x_tail="gaussian")
    assert result.reverse.verdict.status == "infinite"
    assert "were the data lognormal" in " ".join(result.details().split())
