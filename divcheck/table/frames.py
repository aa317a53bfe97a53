"""Data frames and arrays, treated as files are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.codes import as_codes
from divcheck.core.samples import Array, as_points, column_name, require_computed
from divcheck.table.matching import select
from divcheck.table.rows import screened
from divcheck.table.sheet import Column, Sheet, Table


def as_tables(
    samples: Mapping[str, Any],
    columns: Sequence[str] | None = None,
    weights: str | None = None,
    *,
    missing: ArrayLike | None = (),
) -> list[Table]:
    """Make tables with the same columns from `samples`: frames, arrays or tables, by their names.

    Columns are matched by name; date and text columns are left out, with a note. `columns`,
    `weights` and `missing` are as in `ReadOptions`, but `missing` must be None to be asked for.

    >>> import pandas as pd
    >>> data = pd.DataFrame({"day": ["2024-01-31"], "b": [2.0], "a": [1.0]})
    >>> x, y = as_tables({"x": pd.DataFrame({"A": [3], "B": [4]}), "y": data})
    >>> y.points, y.notes
    (array([[1., 2.]]), ("left out 'day' (dates)",))
    """
    sheets = [_sheet(values, name) for name, values in samples.items()]
    codes = as_codes(missing)
    tables = [
        _with_past(table, given) if isinstance(given, Table) else table
        for given, table in zip(
            samples.values(), select(sheets, columns, weights, missing=codes or ()), strict=True
        )
    ]
    if codes == ():
        return tables
    asked = iter(screened([table for table in tables if not table.screened], codes))
    return [table if table.screened else next(asked) for table in tables]


def _with_past(table: Table, given: Table) -> Table:
    """Give `table`, which was cut from `given`, what that one knew of its rows."""
    rows = table.numbers
    kept = given.weights if given.weights is None else given.weights[rows]
    return replace(
        given,
        points=table.points,
        columns=table.columns,
        weights=kept if table.weights is None else table.weights,
        dates=None if given.dates is None else given.dates[rows],
        numbers=rows if given.numbers is None else given.numbers[rows],
        notes=given.notes + table.notes,
        source=given.source or table.source,
    )


def _sheet(values: Any, name: str) -> Sheet:
    require_computed(values, name)
    if isinstance(values, Table):
        sheet = array_sheet(values.points, name, values.columns)
    elif hasattr(values, "to_frame") or hasattr(values, "columns"):
        sheet = frame_sheet(values.to_frame() if hasattr(values, "to_frame") else values, name)
    else:
        sheet = array_sheet(as_points(values, name), name)
    return replace(sheet, numbers=sheet.numbers - 1, unit="index", is_file=False)


def array_sheet(points: Array, source: str, names: Sequence[str] = ()) -> Sheet:
    labels = names or [""] * points.shape[1]
    columns = [Column(name, "number", x) for name, x in zip(labels, points.T, strict=True)]
    return Sheet(source, columns, bool(names), np.arange(len(points)) + 1)


def frame_sheet(frame: Any, source: str, decimal: str | None = None) -> Sheet:
    """The columns of a pandas, polars or Arrow frame. An index of dates dates the rows."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        frame = frame.to_pandas()
    if frame.empty:
        raise ValueError(f"{source} is empty.")
    names = [column_name(label) for label in frame.columns]
    named = any(names) and list(frame.columns) != list(range(len(names)))  # pandas' default.
    columns = [
        _column(name if named else "", series, decimal)
        for name, (_, series) in zip(names, frame.items(), strict=True)
    ]
    if not pd.api.types.is_numeric_dtype(frame.index.dtype) and frame.index.nlevels == 1:
        index = _column(str(frame.index.name or "index"), frame.index.to_series(), decimal)
        columns += [index] if index.kind == "date" else []
    headings = [] if named else [names + [column.name for column in columns[len(names) :]]]
    return Sheet(source, columns, named, np.arange(len(frame)) + 1, headings=headings)


def _column(name: str, series: Any, decimal: str | None) -> Column:
    import pandas as pd
    import pyarrow as pa

    from divcheck.table.cells import Cells, parse_columns, typed_number

    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if series.dtype.kind == "M":
        stamps = pd.to_datetime(series, utc=True).dt.tz_localize(None)
        return Column(name, "date", dates=stamps.to_numpy("datetime64[us]"))
    if series.dtype.kind == "c":
        return Column(name, "number", np.zeros(len(series)), doubt=(0, "is not a real number"))
    if series.dtype.kind in "biuf":
        values = series.to_numpy(np.float64, na_value=np.nan)
        if series.dtype.kind == "b":  # As in a CSV file, where it reads True or False.
            return Column(name, "text", values)
        return Column(name, "number", values)
    items = series.to_numpy(object)
    written = ["" if gap else str(item) for item, gap in zip(items, series.isna(), strict=True)]
    text = pa.array([cell.encode(errors="replace") for cell in written], pa.large_string())
    typed = np.array([typed_number(item) for item in items])
    return parse_columns([name], [Cells(text, typed)], decimal)[0]
