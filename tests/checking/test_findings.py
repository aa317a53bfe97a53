import re

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import divcheck as dc


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def places(result):
    return [(finding.view, finding.columns, finding.side) for finding in result.findings]


def frames(*samples):
    return [pd.DataFrame(rows).add_prefix("c") for rows in samples]


def test_one_stretched_tail_among_thirty_columns_is_named(rng):
    x, y = rng.lognormal(size=(2, 5000, 30))
    start, point = np.exp(special.ndtri([0.95, 0.995]))
    far = y[:, 11] > start
    y[far, 11] = start + (y[far, 11] - start) * (3 * point - start) / (point - start)
    result = dc.check(*frames(x, y))
    assert places(result) == [("tail", ("c11",), "right")]
    assert result.tail_fault == "too light"


@pytest.mark.parametrize("sign", [1, -1])
def test_a_cap_is_found_and_its_rows_can_be_counted_again(rng, sign):
    x, y = rng.pareto(1.5, (2, 2000))
    (finding,) = dc.check(sign * x.clip(max=15), sign * y).findings
    assert (finding.view, finding.side) == ("tail", "right" if sign > 0 else "left")
    count, cut = re.search(
        r"(\d+) rows lie \w+ (-?[\d.]+), where the model has none", finding.text
    ).groups()
    assert (int(count), float(cut)) == (np.sum(y > 15), sign * 15)
    assert (finding.model, finding.data) == (0, int(count))


@pytest.mark.parametrize("rows", [300, 20_000])
@pytest.mark.parametrize("change", [lambda x: x + 2, lambda x: 2 * x], ids=["shift", "scale"])
def test_a_wrong_location_or_scale_is_not_blamed_on_the_tail(rng, change, rows):
    results = [
        dc.check(change(rng.standard_t(3, rows)), rng.standard_t(3, rows)) for _ in range(10)
    ]
    assert all(result.findings[0].view == "body" for result in results)
    assert sum(result.tail_fault is not None for result in results) <= 1


def test_wrong_margins_are_not_blamed_on_the_dependence(rng):
    x, y = (rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], n) for n in (9000, 3000))
    assert places(dc.check(*frames(x * [2, 1] + [1, 0], y))) == [("body", ("c0",), None)]


def test_wrong_dependence_is_found_beside_wrong_margins(rng):
    x, y = (rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 3000) for r in (0.2, 0.6))
    found = {finding.view: finding for finding in dc.check(x + 1, y).findings}
    assert found.keys() == {"body", "dependence"}
    spearman = 6 / np.pi * np.arcsin(np.array([0.2, 0.6]) / 2)
    assert (found["dependence"].model, found["dependence"].data) == pytest.approx(
        spearman, abs=0.04
    )


@pytest.mark.parametrize(("sign", "corner", "side"), [(1, "lower", "left"), (-1, "upper", "right")])
def test_the_corner_of_joint_extremes_is_named(rng, sign, corner, side):
    clayton = (1 + rng.exponential(size=(1500, 2)) / rng.exponential(size=(1500, 1))) ** -1
    x = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 1500)
    result = dc.check(x, sign * special.ndtri(clayton))
    assert [(f.view, f.corner, f.side) for f in result.findings] == [("dependence", corner, side)]
    assert "the margins agree" in result.conclusion


def test_a_share_of_zeros_is_told_as_such(rng):
    x, y = rng.pareto(1.5, (2, 2000)) * (rng.random((2, 2000)) > [[0.5], [0.7]])
    finding = dc.check(x, y).findings[0]
    assert (finding.measure, finding.data) == ("rows at exactly 0", np.sum(y == 0))


def test_a_checkerboard_is_seen_by_the_whole_alone(rng):
    x, y = rng.random((2, 2000, 2))
    y = y[np.sin(8 * np.pi * y[:, 0]) * np.sin(8 * np.pi * y[:, 1]) > 0]
    assert [finding.view for finding in dc.check(x, y).findings] == ["whole"]


def test_a_wave_on_the_line_is_seen(rng):
    x, y = rng.random((2, 4000))
    y = y[1.3 * rng.random(4000) < 1 + 0.3 * np.sin(24 * np.pi * y)]
    assert "whole" in [finding.view for finding in dc.check(x, y).findings]


@pytest.mark.parametrize("seed", range(25))
def test_the_verdict_and_the_findings_never_disagree(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.standard_t(3, (2, 150, 1 + seed % 3))
    result = dc.check(x * rng.uniform(1, 1.5) + rng.uniform(0, 0.3), y, permutations=199)
    p_values = [finding.p_value for finding in result.findings]
    assert result.rejected == (result.p_value <= 0.05) == ("does not match" in result.conclusion)
    assert p_values == sorted(p_values)
    assert p_values[:1] == [result.p_value] * result.rejected
    assert all(p <= 0.05 for p in p_values)


def test_a_pass_says_how_far_the_rows_reach(rng):
    assert "2,500 rows say little beyond the 99.8% point" in str(
        dc.check(*rng.pareto(2, (2, 2500)))
    )


ROUNDINGS = {
    "one decimal": lambda y: y.round(1),
    "whole numbers": np.round,
    "quarters": lambda y: (4 * y).round() / 4,
    "float32 tenths": lambda y: y.round(1).astype(np.float32),
    "converted units": lambda y: (y / 0.3048).round() * 0.3048,
    "middles of classes": lambda y: np.floor(2 * y) / 2 + 0.25,
    "downwards": lambda y: np.floor(10 * y) / 10,
    "whole days, upwards": np.ceil,
    "a stray row": lambda y: np.r_[1.234, y.round(1)],
    "heaps in a third of the rows": lambda y: np.r_[y[:6000].round(1), y[6000:]],
    "two digits": lambda y: np.array([float(f"{v:.2g}") for v in y]),
}


@pytest.mark.parametrize("name", ROUNDINGS)
@pytest.mark.parametrize("model", ["draws", "rounded finely", "law"])
def test_rounding_is_no_fault_but_hides_none(rng, name, model):
    x, y = rng.lognormal(size=30_000), ROUNDINGS[name](rng.lognormal(size=20_000))
    models = {"draws": (x, 1.1 * x), "rounded finely": (x.round(2), (1.1 * x).round(2))}
    right, wrong = models.get(model, (stats.lognorm(1), stats.lognorm(1, scale=1.1)))
    assert dc.check(right, y, permutations=199).p_value > 0.01
    assert dc.check(wrong, y, permutations=199).rejected


def test_a_coarse_grid_is_a_fault_of_the_model_and_a_fine_one_is_not(rng):
    x, y = rng.lognormal(size=(2, 5000))
    assert dc.check(x.round(), y).rejected
    assert not dc.check(x.round(1), y).rejected


def test_a_sum_shows_what_its_columns_hide_and_is_not_paired_with_them(rng):
    x, y = (rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 2000) for r in (0, 0.6))
    result = dc.check(*frames(x, y), combine={"total": {"c0": 1, "c1": 1}})
    assert {columns for _, columns, _ in places(result)} == {("total",), ("c0", "c1")}


def tenths_twice(rng):
    x, y = rng.lognormal(size=(2, 3000))
    return np.c_[x, x].round(2), np.c_[y, y].round(1)


FORGIVEN = {
    "a cap off the grid": lambda r: (
        r.lognormal(size=3000).clip(max=4.25),
        r.lognormal(size=3000).round(1).clip(max=4.25),
    ),
    "a cap in float32": lambda r: (
        r.lognormal(size=3000).clip(max=4.3).astype("f4"),
        r.lognormal(size=3000).clip(max=4.3),
    ),
    "a cap as text": lambda r: (
        r.lognormal(size=3000).clip(max=10 / 3),
        r.lognormal(size=3000).clip(max=10 / 3).round(6),
    ),
    "logarithms of a grid": lambda r: (
        r.normal(1, 0.5, 3000),
        np.log(r.lognormal(1, 0.5, 3000).round(1)),
    ),
    "a repeated column": tenths_twice,
}


@pytest.mark.parametrize("name", FORGIVEN)
def test_how_values_were_stored_is_no_fault(rng, name):
    assert sum(dc.check(*FORGIVEN[name](rng), permutations=99).rejected for _ in range(6)) <= 1


def test_a_few_categories_are_no_grid(rng):
    y = (rng.random(2000) < 0.02) * rng.choice([1e5, 2e5, 3e5], 2000)
    assert dc.check(np.where(y == 0, rng.uniform(0, 4e4, 2000), y), y).rejected


def test_rows_are_counted_as_the_user_has_them(rng):
    x, y = rng.lognormal(size=5000).round(1), rng.lognormal(0.1, 1.2, 1000)
    assert all(q.beyond == np.sum(y > q.model) for q in dc.check(x, y).quantiles)


@pytest.mark.parametrize(("loc", "scale"), [(2, 1), (0, 1.5)])
def test_the_farthest_row_does_not_turn_a_shift_or_scale_into_a_tail(rng, loc, scale):
    results = [dc.check(stats.norm(), rng.normal(loc, scale, 1000)) for _ in range(5)]
    assert all(result.rejected for result in results)
    assert sum(result.tail_fault is not None for result in results) <= 1


def test_a_far_cap_does_not_hide_a_heavy_tail(rng):
    assert (
        dc.check(rng.pareto(0.8, 5000).clip(0, 100), rng.pareto(3, 1000)).tail_fault == "too heavy"
    )


def test_heaps_are_found_among_whole_numbers_that_tie_by_chance(rng):
    for y in rng.lognormal(7, 1, (20, 3000)).round():
        y[:900] = y[:900].round(-2)
        result = dc.check(rng.lognormal(7, 1, 3000), y, permutations=19)
        assert result.pair.resolutions[0].step == 100
