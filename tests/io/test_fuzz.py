"""Any input gives a table or a ValueError."""

import gzip
import io
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from divcheck.io import ReadOptions, read_tables

EXAMPLES = int(os.environ.get("DIVCHECK_FUZZ", 200))
NUMBERS = [
    "0",
    "1",
    "2",
    "-999",
    "1.5",
    "1,5",
    "1.234",
    "1e308",
    "1e999",
    "-1e-320",
    "5%",
    "$3",
    "(2)",
    "2.5M",
    "20240131",
    "1D3",
]
OTHERS = [
    "",
    " ",
    *[
        "a",
        "b",
        "X",
        "id",
        "date",
        "NA",
        '"',
        '""',
        '"x,y"',
        "#",
        "#1",
        "---",
        "(m)",
        "Total",
        "é",
        "٣",
        "²",
        "\x1f",
        "\x0c",
    ],
]
DATES = [
    "2024-01-31",
    "9999-12-31",
    "0000-00-00",
    "01/02/60",
    "31.02.24",
    "99/99/99",
    "12:30",
    "2024q1",
]
CELLS = st.sampled_from(NUMBERS * 3 + OTHERS + DATES + ["9" * 400])
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "header": st.booleans(),
        "drop_bad_rows": st.just(True),
        "skip_rows": st.integers(0, 2),
        "skip_footer": st.integers(0, 2),
        "decimal": st.sampled_from(".,"),
        "sep": st.sampled_from(",; \t"),
    },
)
CHOICES = st.sampled_from([{}] * 5 + [{"weights": "2"}, {"columns": ["a"]}, {"missing": [1]}])


@st.composite
def grids(draw):
    width = draw(st.integers(1, 4))
    usual = st.lists(CELLS, min_size=width, max_size=width)
    runs = st.tuples(usual | usual | st.lists(CELLS, max_size=5), st.sampled_from([1, 1, 3, 12]))
    return [row for row, times in draw(st.lists(runs, max_size=7)) for _ in range(times)]


@pytest.fixture(scope="module")
def attempt(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "data"

    def read(content, options):
        path.write_bytes(content)
        try:
            (table,) = read_tables([path], ReadOptions(**options))
        except ValueError as error:
            assert str(path) in str(error)  # noqa: PT017  It is ours, and not a library's.
        else:
            assert np.isfinite(table.points).all()
            assert table.points.shape == (len(table.numbers), len(table.columns))

    return read


@settings(max_examples=EXAMPLES)
@given(grids(), st.sampled_from([",", ";", "\t", " ", ", ", "|"]), st.just({}) | OPTIONS, CHOICES)
def test_text(attempt, grid, sep, options, choice):
    attempt("\n".join(map(sep.join, grid)).encode(), options | choice)


@settings(max_examples=EXAMPLES // 5)
@given(grids(), st.just({}) | OPTIONS)
def test_workbooks(attempt, grid, options):
    typed = {"0": 0, "1": 1, "1.5": 1.5, "2": "=1+1", "NA": True, "\x1f": None, "\x0c": None}
    file = io.BytesIO()
    frame = pd.DataFrame(
        [[typed.get(cell, cell) for cell in [*row, *[""] * 5][:5]] for row in grid]
    )
    frame.to_excel(file, header=False, index=False, engine="openpyxl")
    attempt(file.getvalue(), options)


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


FRAME = pd.DataFrame({"a": [1.5, 2.5], "b": ["x", "y"]})
WHOLE = [
    b"a,b\n1.5,2\n3,4\n",
    gzip.compress(b"a\n1\n", mtime=0),
    saved(FRAME.to_parquet),
    saved(lambda file: np.save(file, np.ones((2, 2)))),
]


@settings(max_examples=EXAMPLES)
@given(st.sampled_from(WHOLE), st.integers(0, 10_000), st.binary(max_size=6))
def test_damaged_bytes(attempt, content, at, patch):
    at %= len(content)
    attempt(content[:at] + patch + content[at + len(patch) :], {})
