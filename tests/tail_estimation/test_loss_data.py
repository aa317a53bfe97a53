"""Zeros, limits, codes, panels and counts, which are ordinary in tables of losses."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import divcheck as dc

FILES = Path(__file__).parents[1] / "cases" / "files"


def figures(result):
    return [result.index, result.low, result.high, result.points, result.capped]


def limited(rng, n=4000):
    limits = rng.choice([5e4, 1e5, 2.5e5, np.inf], n, p=[0.4, 0.4, 0.15, 0.05])
    return np.minimum(1e4 * rng.pareto(1.2, n), limits).round()


@pytest.mark.parametrize("share", [0.002, 0.05, 0.19, 0.4, 0.7])
@pytest.mark.parametrize("start", [0, 1, -1])
def test_zeros_in_a_column_are_no_cap(share, start):
    rng = np.random.default_rng(0)
    x = (rng.pareto(1.5, (3000, 2)) + abs(start)) * (start or 1)
    x[rng.random(3000) < share, 1] = 0
    result = dc.tail_index(x)
    assert 0.9 < result.low <= 1.5 <= result.high < 2.5
    assert result.capped == result.columns[1].capped == 0


def test_the_file_with_some_zeros():
    result = dc.tail_index(pd.read_csv(FILES / "some-zeros.csv"))
    assert 0.8 < result.low <= 1.5 <= result.high < 2


def test_several_limits_are_named_and_cost_no_accuracy():
    results = [dc.tail_index(limited(np.random.default_rng(seed))) for seed in range(11)]
    assert np.median([result.index for result in results]) == pytest.approx(1.2, rel=0.08)
    assert sum(result.low <= 1.2 <= result.high for result in results) >= 10
    assert {result.limits for result in results} == {(5e4, 1e5, 2.5e5)}


def test_the_file_with_four_limits(run):
    x = pd.read_csv(FILES / "four-limits.csv")["paid"]
    result = dc.tail_index(x)
    assert result.low <= 1.2 <= result.high < math.inf
    assert result.capped == x.isin([5e4, 1e5, 2.5e5]).sum()
    assert "(50,000; 100,000; 250,000)" in run("tails", FILES / "four-limits.csv").out


def test_limits_in_one_of_several_columns():
    rng = np.random.default_rng(0)
    result = dc.tail_index(np.c_[rng.pareto(2.5, 4000), -limited(rng)])
    assert 0.6 < result.low <= 1.2 <= result.high < 2
    assert result.columns[1].left.limits == (-2.5e5, -1e5, -5e4)


def test_round_numbers_are_not_limits():
    rng = np.random.default_rng(0)
    x = 1e4 * rng.pareto(1.5, 4000)
    unit = 10 ** np.floor(np.log10(x))
    result = dc.tail_index(np.where(rng.random(4000) < 0.3, np.round(x / unit) * unit, x))
    assert result.limits == ()
    assert result.low <= 1.5 <= result.high


def test_a_missing_value_code_is_named_and_the_user_decides():
    x = pd.read_csv(FILES / "missing-code.csv")["ret"].to_numpy()
    with pytest.raises(ValueError, match=r"999.*missing="):
        dc.tail_index(x)
    assert dc.tail_index(x, missing=[-999]) == dc.tail_index(x[x != -999])
    assert dc.tail_index(x, missing=-999).index == pytest.approx(3, rel=0.1)
    assert dc.tail_index(x, missing=()).left.low < 1


def test_a_panel_is_not_given_a_variance():
    result = dc.tail_index(pd.read_csv(FILES / "panel.csv"))
    assert result.low <= 0.8 <= result.high < 2
    assert result.index == min(column.index for column in result.columns)


def test_runs_of_extremes_widen_the_interval():
    rng = np.random.default_rng(0)
    firms = 1 + rng.pareto(0.8, (20, 100))
    panels = np.repeat(firms, 20, axis=1) * rng.lognormal(0, 0.25, (20, 2000))
    results = [dc.tail_index(panel) for panel in panels]
    assert sum(result.low <= 0.8 <= result.high for result in results) >= 18
    assert np.median([result.index for result in results]) == pytest.approx(0.8, rel=0.25)


def test_sorted_grouped_or_repeated_rows_are_not_runs():
    rng = np.random.default_rng(0)
    x, counts = np.r_[rng.normal(size=2000), 3 * rng.standard_t(2, 2000)], rng.integers(1, 4, 4000)
    shuffled = dc.tail_index(rng.permutation(x))
    assert dc.tail_index(x) == dc.tail_index(np.sort(x)) == shuffled
    assert dc.tail_index(np.repeat(x, counts)) == dc.tail_index(x, counts, counts=True)


def test_one_heavy_column_is_found_in_a_wide_table():
    rng = np.random.default_rng(0)
    result = dc.tail_index(np.c_[rng.normal(size=(2000, 200)), limited(rng, 2000)])
    assert result.low <= 1.2 <= result.high < math.inf


@pytest.mark.parametrize("d", [1, 2])
def test_counts_give_the_result_of_the_expanded_rows(d):
    x = np.random.default_rng(0).zipf(2.3, (20_000, d))
    values, counts = np.unique(x, axis=0, return_counts=True)
    assert figures(dc.tail_index(values, counts, counts=True)) == pytest.approx(
        figures(dc.tail_index(x))
    )


def test_counts_are_not_expanded_on_the_line(run, tmp_path):
    values = np.arange(1, 10**6)
    counts = np.random.default_rng(0).poisson(1e10 * values**-3.0)
    values, counts = values[counts > 0], counts[counts > 0]
    pd.DataFrame({"size": values, "n": counts}).to_csv(tmp_path / "c.csv", index=False)
    status, out, _ = run("tails", tmp_path / "c.csv", "--weights", "n", "--counts")
    assert (status, f"of {counts.sum():,} points" in out) == (0, True)
    result = dc.tail_index(values, counts, counts=True)
    assert 1.9 < result.low <= 2 <= result.high < 2.1


@pytest.mark.parametrize("weights", [None, np.full(30, 1.5), np.full(30, 1e300)])
def test_counts_must_be_counts(weights):
    with pytest.raises(ValueError, match="counts"):
        dc.tail_index(np.arange(30), weights, counts=True)


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n, columns = draw(st.sampled_from([20, 60, 400, 3000])), []
    for _ in range(draw(st.integers(1, 3))):
        x = rng.standard_t(draw(st.sampled_from([0.5, 1.5, 4, 50])), n)
        x = draw(
            st.sampled_from([x, np.abs(x), np.maximum(x, 0), np.minimum(x, 3), x + np.abs(x) / 2])
        )
        x = draw(st.sampled_from([x, x, x, 1.0 * (x > -4), 1.0 * (x > 2), np.sign(x), x * (x > 4)]))
        x = np.repeat(x, draw(st.sampled_from([1, 1, 10])))[:n]
        columns.append(x.round(draw(st.sampled_from([0, 2, 12]))))
    table = np.column_stack(columns)
    table[0] = 1 - (table[1] != 0)  # So that no column is constant.
    return table


@settings(max_examples=40)
@given(tables())
def test_a_result_never_contradicts_itself(x):
    result = dc.tail_index(x, missing=())
    assert result.low <= result.index <= result.high
    for column in filter(None, result.columns or [result]):
        assert result.index <= column.index
        assert result.low <= column.low or column.index == math.inf
        for name in ("index", "low", "high"):
            sides = (getattr(side, name) for side in (column.left, column.right))
            assert getattr(column, name) == min(sides)
