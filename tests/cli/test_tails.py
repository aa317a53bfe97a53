import json

import numpy as np
import pytest
from matplotlib.figure import Figure

import divcheck as dc
from divcheck.io import write_points
from divcheck.plots.hill import hill_curve, plot_hill, plot_survival


@pytest.fixture
def x():
    rng = np.random.default_rng(0)
    return np.c_[rng.standard_cauchy(3000), rng.normal(size=3000)]


def test_json_holds_the_whole_and_each_column(run, tmp_path, x):
    write_points(tmp_path / "x.csv", x, ["heavy", "light"])
    result = json.loads(run("tails", tmp_path / "x.csv", "--json").out)
    assert result["index"] == dc.tail_index(x).index
    heavy, light = result["columns"]
    assert heavy["low"] < 1 < heavy["high"]
    assert (light["name"], light["index"], light["high"]) == ("light", None, None)


def test_text_and_plot_for_one_column(run, tmp_path, x):
    path = tmp_path / r"$\bad$.csv"
    write_points(path, x, ["heavy", "light"])
    status, out, err = run("tails", path, "--columns", "heavy", "--plot", tmp_path / "hill.png")
    assert status == 0
    assert "left side" in out
    assert "Variance: infinite" in out
    assert "read 3,000 rows of heavy" in err
    assert (tmp_path / "hill.png").read_bytes().startswith(b"\x89PNG")


def test_too_few_points_is_one_line_that_names_the_file(run, tmp_path):
    write_points(tmp_path / "few.csv", [1, 2, 3, 4])
    status, out, err = run("tails", tmp_path / "few.csv")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "few.csv: A tail index needs at least" in err


def test_hill_curve_is_hills_estimator(x):
    k, index = hill_curve(x[:, 0])
    radii = np.sort(np.abs(x[:, 0] - np.median(x[:, 0])))[::-1]
    assert index[k == 200] == pytest.approx(1 / np.log(radii[:200] / radii[200]).mean())


@pytest.mark.parametrize("draw", [plot_hill, plot_survival])
@pytest.mark.parametrize("values", [[0] * 30 + [1] * 10, [0] * 30 + [1], np.arange(40) ** 9.0])
def test_plots_take_coarse_data_and_keep_labels_as_text(draw, values):
    figure = Figure()
    ax = draw(values, estimate=dc.tail_index(values), ax=figure.subplots(), label=r"_a $\b$")
    figure.draw_without_rendering()
    assert ax.get_legend().get_texts()[0].get_text().endswith(r"_a \$\b\$")
