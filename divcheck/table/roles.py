"""Tell the numeric columns that only count or date the rows from those that hold data."""

import re
from dataclasses import replace

import numpy as np

from divcheck.core.samples import Array, column_key
from divcheck.table.sheet import Column, Sheet

# What pandas, R and Arrow call the row labels that they wrote without a name.
_ROW_LABEL = re.compile(r"|unnamed: ?\d+(\.\d+)*|\.\.\.\d|__index_level_\d+__|level_\d")
_COUNTER = re.compile(r"(.*[ _])?(id|n[or]\.?)|index|idx|row|row\.?names|obs|#")
_DATE_NAME = re.compile(r"(.*[ _])?(date|datum|datetime|timestamp)")


def with_roles(sheet: Sheet) -> Sheet:
    """The sheet with such columns marked, unless that would leave it no data."""
    keys = {column_key(column.name) for column in sheet.columns}
    columns: list[Column] = []
    levels = sheet.named and len(sheet.headings) > 1
    leading = sheet.named  # Whether only row labels have come so far.
    for column in sheet.columns:
        key, values = column_key(column.name), column.values
        unlabelled = sheet.named and bool(_ROW_LABEL.fullmatch(key))
        if column.kind == "number" and values is not None:
            # Above the row numbers of a header with several levels, pandas names the levels.
            unlabelled |= levels and not columns and np.array_equal(values, np.arange(len(values)))
            from_r = leading and re.fullmatch(r"X(\.\d)?", column.name) and "y" not in keys
            counter = _COUNTER.fullmatch(key) or re.search("[a-z]I[dD]$", column.name)
            if _DATE_NAME.fullmatch(key) and (np.abs(values) < 1e19).all():
                column = replace(column, kind="date", dates=_numeric_dates(values))
            elif (unlabelled and leading) or (
                (unlabelled or counter or (from_r and _in_r_order(values, columns)))
                and (values == np.round(values)).all()
                and len(np.unique(values)) == len(values)
            ):
                column = replace(column, kind="index")
        leading = leading and (unlabelled or column.kind == "index")
        columns.append(column)
    return replace(sheet, columns=columns) if any(c.kind == "number" for c in columns) else sheet


def _in_r_order(values: Array, before: list[Column]) -> bool:
    """X is also a name for data, so it must follow newer row labels, rise, or count the rows."""
    return bool(before or (values[1:] > values[:-1]).all() or values.max() == len(values))


def _numeric_dates(values: np.ndarray) -> np.ndarray:
    """Dates written as 20240131, as a spreadsheet's day numbers, or as Unix time."""
    import pandas as pd

    if values.min() >= 1e7 and values.max() < 3e7:
        dates = pd.to_datetime(values.astype(int).astype(str), format="%Y%m%d", errors="coerce")
        return np.asarray(dates, "datetime64[us]")
    largest = np.abs(values).max()
    if largest < 1e6:
        seconds = (values - 25_569) * 86_400  # Day 25,569 is 1 January 1970.
    else:
        seconds = values / 1000 ** max(0, np.ceil(np.log10(largest / 1e10) / 3))  # ms, µs or ns
    return np.asarray(seconds * 1e6).astype(np.int64).astype("datetime64[us]")
