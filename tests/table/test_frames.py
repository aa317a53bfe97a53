import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import divcheck as dc
from divcheck.core.samples import as_pair, as_points
from divcheck.table import Table, as_tables

DAYS = [datetime.date(2024, 1, 2), datetime.date(2024, 1, 1)]
frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


class Tensor:
    """Refuses to become an array until it is detached, as a tensor that requires grad does."""

    shape = (2,)

    def __init__(self, attached=True):
        self.attached = attached

    def detach(self):
        return Tensor(attached=False)

    def double(self):
        return self

    def is_floating_point(self):
        return True

    def __array__(self, dtype=None, copy=None):
        if self.attached:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad.")
        return np.array([1.0, 2.0])


def test_a_tensor_that_requires_grad():
    assert as_points(Tensor(), "x").tolist() == [[1], [2]]


@frames
def test_gradients_line_up_with_the_callers_columns(frame):
    x, y = np.random.default_rng(0).normal(size=(2, 6, 2))
    named = frame({"b": x[:, 0], "a": x[:, 1]}), frame({" A": y[:, 1], "B": y[:, 0]})
    expected = dc.estimate(dc.W1Proximal(), x, y).gradient
    assert dc.estimate(dc.W1Proximal(), *named).gradient == pytest.approx(expected)


@frames
@pytest.mark.parametrize(
    ("column", "message"),
    [(["u", "v"], "text"), (["1", "2"], "text"), (DAYS, "date"), ([1, None], "NaN .* index 1")],
)
def test_a_column_that_is_not_numbers_is_named(frame, column, message):
    with pytest.raises(ValueError, match=rf"x\['b'\].*{message}"):
        as_points(frame({"a": [1, 2], "b": column}), "x")


@frames
def test_frames_with_other_names_are_refused(frame):
    with pytest.raises(ValueError, match="same column names"):
        as_pair(frame({"a": [1], "b": [2]}), frame({"b": [1], "c": [2]}))


def test_a_frame_without_names_pairs_by_position():
    _, y = as_pair(pd.DataFrame([[1, 2]]), pd.DataFrame({"b": [3], "a": [4]}))
    assert y.points.tolist() == [[3, 4]]


@frames
def test_frames_are_treated_as_files_are(frame):
    data = frame({"day": DAYS, "who": ["u", "v"], "B": [3, 4], "a": [1.0, 2.0], "w": [1, 3]})
    samples = {"x": frame({"a": [0], "b": [1]}), "y": data, "z": np.ones((1, 2))}
    x, y, z = as_tables(samples, weights="w")
    assert x.columns == y.columns == z.columns == ("a", "b")
    assert (y.points.tolist(), y.weights.tolist()) == ([[1, 3], [2, 4]], [1, 3])
    assert (y.dates == np.array(DAYS, "datetime64[D]")).all()
    assert "left out 'day' (dates), 'who' (text)" in y.notes


def test_a_series_is_dated_by_its_index():
    (table,) = as_tables({"x": pd.Series([1, 2], pd.to_datetime(DAYS), name="loss")})
    assert (table.columns, table.dates[1]) == (("loss",), np.datetime64("2024-01-01"))


def test_a_bad_cell_in_a_frame_is_an_error():
    with pytest.raises(ValueError, match="x, index 1: 'oops' in 'a'"):
        as_tables({"x": pd.DataFrame({"a": [1.5, "oops", 2], "b": [1, 2, 3]})})


def test_tables_pass_through_unchanged():
    (first,) = as_tables({"x": pd.DataFrame({"day": DAYS, "a": [1, 2], "w": [1, 3]})}, weights="w")
    (second,) = as_tables({"y": first})
    assert (second.source, second.notes) == ("x", first.notes)
    assert (second.weights.tolist(), second.dates.tolist()) == ([1, 3], first.dates.tolist())


@pytest.mark.parametrize("labels", [(0, 1), (2020, 2021), (0.5, 0.9), (("a", 1), ("a", 2))])
def test_labels_of_any_type_are_matched(labels):
    x = pd.DataFrame(dict(zip(labels, ([1.0], [2.0]), strict=True)))
    y = x.iloc[:, ::-1]
    assert [table.points.tolist() for table in as_tables({"x": x, "y": y})] == [[[1, 2]]] * 2
    assert as_pair(x, y)[1].points.tolist() == [[1, 2]]
    assert as_tables({"x": x, "y": y}, [labels[1]])[1].points == 2


def test_typed_numbers_never_pass_through_text():
    frame = pd.DataFrame({"a": [Decimal("1.234"), 2.345, "3,5", "1.000,5"]})
    assert as_tables({"x": frame})[0].points[:, 0].tolist() == [1.234, 2.345, 3.5, 1000.5]


@pytest.mark.parametrize("values", [pl.DataFrame({"a": [1]}).lazy(), [Tensor(), Tensor()]])
def test_what_is_not_yet_an_array_is_a_value_error(values):
    for convert in (lambda: as_points(values, "x"), lambda: as_tables({"x": values})):
        with pytest.raises(ValueError, match=r"x\.collect|requires grad"):
            convert()


def test_a_table_brings_its_weights_and_names():
    x = Table(np.array([[0.0, 5]]), ("a", "b"))
    y = Table(np.array([[5.0, 0], [5, 1], [9, 9]]), ("b", "a"), np.array([2.0, 2, 0]))
    assert dc.estimate(dc.W1Proximal(), x, y).value == pytest.approx(3 / 8)  # δ0 against δ0, δ1.


def test_frames_are_asked_about_codes_on_request():
    frame = pd.DataFrame({"a": [1, -999, 2, -999, 3], "w": [1, 2, 3, 4, 5]})
    (first,) = as_tables({"x": frame}, weights="w")
    with pytest.raises(ValueError, match=r"x, index 1, column 'a': -999"):
        as_tables({"x": first}, missing=None)
    (kept,) = as_tables({"x": first}, missing=-999)
    assert (kept.weights.tolist(), kept.place(2)) == ([1, 3, 5], "index 4")
