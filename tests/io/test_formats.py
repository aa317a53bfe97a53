import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from divcheck.core.saving import replacing
from divcheck.io import ReadOptions, read_table, write_points

DAYS = pd.date_range("2024-01-01", periods=3)
FRAME = pd.DataFrame({"day": DAYS, "who": list("xyz"), "a": [0.125, 2, 1e-20], "b": [4, 5, 6]})
POINTS = FRAME[["a", "b"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("x.parquet", FRAME.to_parquet),
        ("x.parquet", FRAME.set_index("day").to_parquet),
        ("x.xlsx", FRAME.to_excel),
        ("x.xlsx", lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1)),
    ],
)
def test_parquet_and_excel(tmp_path, name, save):
    save(tmp_path / name)
    table = read_table((tmp_path / name).rename(tmp_path / "no_suffix"))
    assert (table.points.tolist(), table.columns) == (POINTS, ("a", "b"))
    assert (table.dates == DAYS).all()


def test_sheets_are_chosen_by_name_and_errors_give_the_row(tmp_path):
    path = tmp_path / "x.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME.to_excel(book, sheet_name="Good")
        FRAME.assign(a=[1, None, 3]).to_excel(book, sheet_name="Bad", startrow=3)
    assert read_table(path, ReadOptions(sheet="good")).points.tolist() == POINTS
    with pytest.raises(ValueError, match=r"'Good', 'Bad'.*sheet="):
        read_table(path)
    with pytest.raises(ValueError, match="sheet 'Bad', row 6: the cell in 'a' is empty"):
        read_table(path, ReadOptions(sheet="Bad"))


def test_npy_records_keep_their_names(tmp_path):
    np.save(tmp_path / "x.npy", FRAME[["a", "b"]].to_records(index=False))
    table = read_table(tmp_path / "x.npy")
    assert (table.points.tolist(), table.columns) == (POINTS, ("a", "b"))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[1, 2], [3, np.nan]]), "row 2: 'nan' in column 2"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.array([1j]), "real numbers"),
        (np.zeros((0, 2)), "empty"),
        (np.array([{}], object), "cannot be read"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, array, message):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "x.npy")


@pytest.mark.parametrize(
    "save", [FRAME.to_parquet, FRAME.to_excel, lambda file: np.save(file, np.ones(99))]
)
def test_a_cut_file_is_one_line_and_status_2(run, tmp_path, save):
    with (tmp_path / "x").open("w+b") as file:
        save(file)
        file.truncate(200)
    status, out, err = run("tails", tmp_path / "x")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "cannot be read as" in err


@given(
    points=arrays(
        float,
        st.tuples(st.integers(1, 8), st.integers(1, 3)),
        elements=st.floats(allow_nan=False, allow_infinity=False),
    ),
    suffix=st.sampled_from([".csv", ".tsv", ".npy"]),
)
def test_written_points_come_back_bit_for_bit(tmp_path_factory, points, suffix):
    path = tmp_path_factory.getbasetemp() / f"points{suffix}"
    write_points(path, points)
    assert read_table(path, ReadOptions(missing=[])).points.tolist() == points.tolist()


@pytest.mark.parametrize(
    "names", [("a,b", 'say "x"'), ("2020", "2021"), ("# n", "Größe"), ("=1+1", "NA"), ("a", "7")]
)
def test_written_names_stay_text(tmp_path, names):
    write_points(tmp_path / "x.csv", POINTS, names)
    assert read_table(tmp_path / "x.csv", ReadOptions(columns=names)).points.tolist() == POINTS
    assert not (tmp_path / "x.csv").read_text("utf-8").startswith(("=", '"='))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write_and_fail():
        with replacing(tmp_path / "x.csv") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    (tmp_path / "x.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_and_fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_missing_folder_is_reported_under_the_users_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/x\.csv"):
        write_points(tmp_path / "absent" / "x.csv", POINTS)
