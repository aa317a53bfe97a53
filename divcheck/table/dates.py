"""Read cells of text as dates. They only order the rows, so doubts are settled by that order."""

import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from divcheck.table.arrow import Strings, matches, to_numpy
from divcheck.table.sheet import Column, Dates

_MONTH = "(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*[.]?"
_TIME = "[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[-+][0-9:]+)?"
_DAY = (
    "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{4}[-/][0-9]{2}|[0-9]{4}-?q[1-4]"
    "|[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{4}|[0-9]{2})"
    f"|(?:[0-9]{{1,2}}[-/. ]*)?{_MONTH}[-/ ]*(?:[0-9]{{1,2}}(?:st|nd|rd|th)?,? )?[0-9]{{2,4}}"
)
DATE = f"(?i:(?:[a-z]{{3,9}},? )?(?:{_DAY})(?:(?:t|,? +){_TIME})?|{_TIME})"


def _parse(cells: Strings, dayfirst: bool) -> Dates:
    import pandas as pd

    distinct = cells.dictionary_encode()
    text = distinct.dictionary.to_pandas()
    with warnings.catch_warnings(action="ignore"):  # pandas warns when it infers a format.
        parsed = pd.to_datetime(text, dayfirst=dayfirst, errors="coerce", utc=True)
        rest = parsed.isna() & matches(distinct.dictionary, DATE)
        dates: Dates = parsed.dt.tz_localize(None).to_numpy("datetime64[us]").copy()
        others = pd.to_datetime(
            text[rest], format="mixed", dayfirst=dayfirst, errors="coerce", utc=True
        )
    dates[rest.to_numpy()] = others.dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.asarray(dates[np.asarray(distinct.indices)])


def _in_one_century(dates: Dates) -> Dates | None:
    """Put two-digit years in the shortest span that holds them; None if they fill a century."""
    known = ~np.isnat(dates)
    months = dates[known].astype("datetime64[M]")
    years = months.astype(int) // 12 + 1970
    present = np.unique(years % 100)
    if len(present) in (0, 100):
        return None
    last = present[np.diff(present, append=present[0] + 100).argmax()]
    latest = np.datetime64("today", "Y").astype(int) + 1970 + 20
    end = latest - (latest - last) % 100
    shift = (end - (end - years) % 100 - years) * 12
    moved = dates.copy()
    moved[known] = months + shift.astype("timedelta64[M]") + (dates[known] - months)
    return moved


def date_column(name: str, cells: Strings) -> Column:
    """The column `name`. In `cells`, 01/02/2024 is read in the way that keeps them in order."""
    try:
        stamps = to_numpy(pc.cast(cells, pa.timestamp("us")), np.int64)
        return Column(name, "date", dates=stamps.astype("datetime64[us]"))
    except pa.ArrowInvalid:  # Not ISO 8601.
        pass
    leading = pc.extract_regex(cells, "^(?P<a>[0-9]{1,2})[-/.](?P<b>[0-9]{1,2})[-/.]").drop_null()
    first, second = (pc.max(pc.cast(part, pa.int8())).as_py() or 0 for part in leading.flatten())
    in_doubt = 0 < max(first, second) <= 12
    orders = (True, False) if in_doubt else (first > 12,)
    readings = {dayfirst: _parse(cells, dayfirst) for dayfirst in orders}
    if not matches(cells, "(?s).*[0-9]{4}.*").any():
        for dayfirst, dates in readings.items():
            if (moved := _in_one_century(dates)) is None:
                note = f"could not order the rows by {name!r}; write its years with four digits"
                return Column(name, "date", note=note)
            readings[dayfirst] = moved
    lead = min(orders, key=lambda key: np.abs(np.diff(readings[key].astype(float))).sum())
    note = f"read the dates in {name!r} with the {'day' if lead else 'month'} first"
    note += "; they only order the rows"
    return Column(name, "date", dates=readings[lead], note=note if in_doubt else None)
