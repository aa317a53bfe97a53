"""Awkward files as users have them. Every advised option must work."""

import gzip
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from divcheck.io import ReadOptions, limits, read_table

CASES = Path(__file__).parents[1] / "cases" / "files"


def test_row_names_are_left_out():
    table = read_table(CASES / "row-names.txt")
    expected = np.loadtxt(CASES / "row-names.txt", skiprows=1, usecols=(1, 2))
    assert (table.columns, table.points.tolist()) == (("loss", "alae"), expected.tolist())


def test_three_header_rows():
    table = read_table(CASES / "three-header-rows.csv")
    assert table.columns == ("Close", "High", "Low", "Open", "Volume")
    assert (table.points[0, 0], table.dates[0]) == (80.2237, np.datetime64("2015-01-05"))
    assert "left out 'Date' (dates)" in table.notes


@pytest.mark.parametrize("drop", [False, True])
def test_suffixes_are_named(drop):
    with pytest.raises(ValueError, match=r"'13.74K' in 'DAMAGE_PROPERTY' has a suffix .*K, M"):
        read_table(CASES / "suffixes.csv", ReadOptions(drop_bad_rows=drop))


def test_the_advice_on_two_tables_reads_each(run, tmp_path):
    path, model = CASES / "two-tables.csv", tmp_path / "model.csv"
    model.write_text("MKT,SIZE\n1,2\n3,4\n")
    command = "estimate", model, path, "--no-debias"
    err = run(*command, "--drop-bad-rows").err
    assert "line 605: a second table" in err
    first, second, scope = map(shlex.split, re.findall(r"--[\w-]+ [^ ,]+", err))
    assert "read 600 rows of MKT, SIZE" in run(*command, *first, *scope).err
    assert "read 50 rows of MKT, SIZE" in run(*command, *second, *scope).err


@pytest.mark.parametrize("drop", [False, True])
def test_gaps_that_leave_no_row_are_named(drop):
    path = CASES / "disjoint-gaps.csv"
    with pytest.raises(ValueError, match=r"columns=\['AAA'\]") as raised:
        read_table(path, ReadOptions(drop_bad_rows=drop))
    for name, gaps in pd.read_csv(path)[["OLD", "NEW"]].isna().sum().items():
        assert f"{gaps} in {name!r}" in str(raised.value)


@pytest.mark.parametrize(
    ("limit", "save"),
    [
        ("BYTES", lambda path: path.write_bytes(b"1\n" * 99)),
        ("BYTES", lambda path: path.write_bytes(gzip.compress(b"1\n" * 99))),
        ("ROWS", lambda path: path.write_bytes(b"1\n" * 99)),
        ("COLUMNS", lambda path: path.write_bytes(b"1.5," * 99)),
        ("CELLS", lambda path: path.write_bytes(b"1.5,2\n" * 30)),
        ("CELLS", lambda path: np.save(path, np.ones((9, 9), "i1"))),
        ("CELLS", pd.DataFrame({"a": range(30), "b": 1}).to_parquet),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, limit, save):
    save(tmp_path / "x.npy")
    monkeypatch.setattr(limits, f"MOST_{limit}", 50)
    with pytest.raises(ValueError, match=f"more than the 50 {limit.lower()}"):
        read_table(tmp_path / "x.npy")


@pytest.mark.parametrize("name", ["--skip-rows", "--skip-footer"])
def test_an_absurd_count_is_status_2(run, name):
    status, _, err = run("tails", CASES / "panel.csv", name, 10**23)
    assert (status, f"{name} must be at most" in err) == (2, True)
