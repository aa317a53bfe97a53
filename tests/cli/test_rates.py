import json

import numpy as np
import pandas as pd
import pytest

import divcheck as dc

QUICK = ("--sizes", "16,32", "--replicates", 5)


@pytest.fixture
def files(tmp_path):
    rng, paths = np.random.default_rng(0), [tmp_path / "x.csv", tmp_path / "y.csv"]
    for path in paths:
        pd.DataFrame(rng.normal(size=(130, 2)), columns=["a", "b"]).to_csv(path, index=False)
    return paths


def test_the_command_prints_and_writes_what_the_library_finds(run, tmp_path):
    table, plot = tmp_path / "table.csv", tmp_path / "plot.png"
    outputs = ("--table", table, "--plot", plot, "--error", 0.01, "--json")
    status, out, _ = run("rates", "normal:d=3", "normal:d=3", *QUICK, "--seed", 4, *outputs)
    study = dc.rate_study(dc.W1Proximal(), *[dc.laws.Normal(d=3)] * 2, [16, 32], 5, rng=4)
    printed = json.loads(out)
    assert (status, printed["slope"]) == (0, study.slope)
    assert printed["size_for"]["clipped"]["extrapolated"]
    pd.testing.assert_frame_equal(pd.read_csv(table), study.table)
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_files_are_subsampled_at_sizes_that_they_allow(run, files):
    status, out, _ = run("rates", *files, "--replicates", 3, "--json")
    assert (status, json.loads(out)["settings"]["sizes"]) == (0, [8, 16, 32, 65])
    assert "true value  not known" in run("rates", files[0], "normal:d=2", *QUICK).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv", "normal"], "no file 'missing.csv'"),
        (["normal", "normal", "--sizes", "1e3,x"], "whole numbers"),
        (["normal", "normal", "--table", "no/such/folder.csv"], "folder"),
        (["normal", "normal", "--error", "nan"], "error"),
        (["cauchy", "normal"], "infinite"),
        (["x.csv", "y.csv", "--sizes", "100,200"], "x.csv can give at most 130"),
        (["x.csv", "y.csv", "--table", "y.csv"], "named twice"),
        (["x.csv", "y.csv", "--store", "s", "--table", "s"], "named twice"),
    ],
)
def test_bad_input_is_one_line(run, files, monkeypatch, arguments, message):
    monkeypatch.chdir(files[0].parent)
    status, out, err = run("rates", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
