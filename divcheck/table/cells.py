"""Read cells of text as numbers or dates, the way people and spreadsheets write them."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from divcheck.core.samples import Array
from divcheck.table.sheet import Column, Dates

Strings = Any  # A pyarrow array of strings without nulls.

# These patterns serve both Python's re and pyarrow's RE2.
_GAP = " \u00a0\u202f\u2009'’"
_UNIT = "(?:[$€£¥₹%]|US[$]|R[$]|USD|EUR|GBP|CHF|JPY|DKK|SEK|NOK|kr[.]?)"
_EXPONENT = "(?:[eEdD][-+−]?[0-9]+)?"
_PLAIN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_MONTH = "(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*[.]?"
_TIME = "[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[-+][0-9:]+)?"
_DAY = (
    "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{4}[-/][0-9]{2}|[0-9]{4}-?q[1-4]"
    "|[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{4}|[0-9]{2})"
    f"|(?:[0-9]{{1,2}}[-/. ]*)?{_MONTH}[-/ ]*(?:[0-9]{{1,2}}(?:st|nd|rd|th)?,? )?[0-9]{{2,4}}"
)
DATE = f"(?i:(?:[a-z]{{3,9}},? )?(?:{_DAY})(?:(?:t|,? +){_TIME})?|{_TIME})"
MISSING = (
    "(?i:|[-+]?(?:nan|inf|infinity|∞)|na|n/a|n[.]a[.]|<na>|nat|null|none|nil|missing|[-–—.?]+"
    "|#+|#n/a|#(?:div/0|value|ref|num|null|name)[!?])"
)


def _number(decimal: str) -> str:
    group = f"[{_GAP}{',' if decimal == '.' else '.'}]"
    whole = f"(?:[1-9][0-9]{{0,2}}(?:(?:,[0-9]{{2}})*{group}[0-9]{{3}})+|[0-9]+)"
    digits = f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}"
    sign, unit = "[-+−–]?", f"(?:[{_GAP}]?{_UNIT}[{_GAP}]?)?"
    return (
        f"'?(?:{sign}{unit}{digits}{unit}|{unit}{sign}{digits}|{digits}-"
        f"|{unit}[(]{unit}{digits}{unit}[)])"
    )


NUMBER = f"(?:{_number('.')}|{_number(',')})"
# A number with a slip or a unit in it: "1.2.3", "<5", "12 kg".
_DAMAGED = r"[<>~≤≥=]* ?[-+−]?[.,]?[0-9][0-9.,]*(?: ?[^0-9 ]{1,4})?"


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark.

    >>> [is_number(cell) for cell in ("-1,5e3", "$1,200.50", "(3)", "1.2.3", "x1")]
    [True, True, True, False, False]
    """
    return re.fullmatch(NUMBER, cell) is not None


def is_date(cell: str) -> bool:
    return re.fullmatch(DATE, cell) is not None


def is_missing(cell: str) -> bool:
    return re.fullmatch(MISSING, cell) is not None


def matches(cells: Strings, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def _spread(cells: Strings, count: int = 2000) -> Strings:
    """Evenly spaced cells, which are enough to tell what a column holds."""
    return cells.take(np.arange(0, len(cells), max(1, len(cells) // count)))


def _kind(cells: Strings) -> str:
    """Tell numbers from dates and text. A column of numbers stays one whatever mars it."""
    if len(cells) > 0 and matches(_spread(cells), _PLAIN).all():
        return "number"
    filled = _spread(cells.filter(~matches(cells, MISSING)))
    if len(filled) == 0:
        return "number" if matches(cells, "(?i:[-+]?(?:nan|inf.*))").any() else "empty"
    if matches(filled, DATE).mean() > 0.5:
        return "date"
    if matches(filled, f"[\\[(]+ *{_PLAIN}|{_PLAIN} *[\\])]+").all():  # The end of a printed list.
        return "number"
    if not matches(filled, NUMBER).any():
        return "text"
    # Counting distinct cells too keeps a column in which most rows say "below limit".
    for sample in (filled, filled.unique()):
        if matches(sample, f"{NUMBER}|{_DAMAGED}").mean() >= 0.5:
            return "number"
    return "text"


def _marks_shown(cells: Strings) -> tuple[int, int]:
    """How many cells can be read only with a decimal point, and only with a decimal comma."""
    point, comma = matches(cells, _number(".")), matches(cells, _number(","))
    return int((point & ~comma).sum()), int((comma & ~point).sum())


def _majority(point: int, comma: int) -> str | None:
    return None if point == comma == 0 else "." if point >= comma else ","


def _to_floats(cells: Strings, decimal: str) -> Array:
    """Read cells with the given decimal mark; NaN for those that are not numbers."""
    values = np.full(len(cells), np.nan)
    bare = matches(cells, _PLAIN.replace(r"\.", f"[{decimal}]"))
    values[bare] = pc.cast(pc.replace_substring(cells.filter(bare), ",", "."), pa.float64())
    dressed = ~bare
    dressed[dressed] = matches(cells.filter(dressed), _number(decimal))
    text = cells.filter(dressed)
    percent = np.asarray(pc.match_substring(text, "%"))
    for pattern, replacement in (
        (f"{_UNIT}|[{_GAP}){',' if decimal == '.' else '.'}]", ""),
        ("[−–(]", "-"),
        ("^(.*)-$", r"-\1"),
        ("[dD]", "e"),
        (",", "."),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    values[dressed] = np.asarray(pc.cast(text, pa.float64())) / np.where(percent, 100, 1)
    return values


def _unit_doubt(cells: Strings) -> tuple[int, str] | None:
    """Numbers in two currencies, or only partly in percent, are not on one scale."""
    found = pc.extract_regex(cells, f"(?P<unit>{_UNIT})")
    units = pc.struct_field(found, "unit").fill_null("")
    numeric = matches(cells, NUMBER)
    seen = [unit for unit in units.filter(numeric).unique().to_pylist() if unit]
    if not seen:
        return None
    alike = np.asarray(pc.is_in(units, pa.array([seen[0]] if seen[0] == "%" else [seen[0], ""])))
    odd = np.flatnonzero(numeric & ~alike)
    return (
        (int(odd[0]), f"is not in {seen[0]} as other cells are; use one unit") if len(odd) else None
    )


def _number_column(name: str, cells: Strings, decimal: str | None, usual: str | None) -> Column:
    """`decimal` is the mark where these cells do not show it; `usual` if they have only points."""

    def cell(row: int) -> str:
        return str(cells[row].as_py())

    if (decimal or usual) == "." and matches(cells, _PLAIN).all():
        return Column(name, "number", np.asarray(pc.cast(cells, pa.float64())), cell=cell)
    mark = _majority(*_marks_shown(cells)) or decimal
    values, doubt = _to_floats(cells, mark or "."), None
    if mark is None:
        differs = np.isfinite(values) & (values != _to_floats(cells, ","))
        if usual == ".":
            differs &= np.asarray(pc.match_substring(cells, ","))
        if differs.any():
            advice = (
                "could have a decimal mark or a thousands mark; give --decimal . or --decimal ,"
            )
            doubt = int(differs.argmax()), advice
    note = None
    if pc.any(pc.match_substring_regex(cells, _UNIT)).as_py():
        doubt = doubt or _unit_doubt(cells)
        if pc.any(pc.match_substring(cells, "%")).as_py():
            note = f"read the percentages in {name!r} as fractions (5% is 0.05)"
    return Column(name, "number", values, cell=cell, doubt=doubt, note=note)


def _parse_dates(cells: Strings, dayfirst: bool) -> Dates:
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


def _date_column(name: str, cells: Strings) -> Column:
    """Dates only order the rows, so 01/02/2024 is read in the way that keeps them in order."""
    leading = pc.extract_regex(cells, "^(?P<a>[0-9]{1,2})[-/.](?P<b>[0-9]{1,2})[-/.]").drop_null()
    if len(leading) == 0:
        return Column(name, "date", dates=_parse_dates(cells, dayfirst=False))
    first, second = (pc.max(pc.cast(part, pa.int8())).as_py() for part in leading.flatten())
    if max(first, second) > 12:
        return Column(name, "date", dates=_parse_dates(cells, dayfirst=first > 12))
    readings = {"day": _parse_dates(cells, True), "month": _parse_dates(cells, False)}
    lead = min(readings, key=lambda key: np.abs(np.diff(readings[key].astype(float))).sum())
    note = f"read the dates in {name!r} with the {lead} first; they only order the rows"
    return Column(name, "date", dates=readings[lead], note=note)


def parse_columns(
    names: Sequence[str],
    columns: Sequence[Strings],
    decimal: str | None = None,
    usual: str | None = ".",
) -> list[Column]:
    """Classify and read the columns of one table.

    A column's own cells settle its decimal mark where they can; then `decimal` does, and then the
    other columns. Failing those, "1.234" has a decimal point if `usual` is ".", and is in doubt
    otherwise, as "1,234" always is.
    """
    trimmed = [pc.utf8_trim_whitespace(cells) for cells in columns]
    kinds = [_kind(cells) for cells in trimmed]
    shown = [
        _marks_shown(_spread(cells))
        for cells, kind in zip(trimmed, kinds, strict=True)
        if kind == "number"
    ]
    common = decimal or _majority(sum(p for p, _ in shown), sum(c for _, c in shown))
    parsed = []
    for name, cells, kind in zip(names, trimmed, kinds, strict=True):
        if kind == "number":
            parsed.append(_number_column(name, cells, common, usual))
        elif kind == "date":
            parsed.append(_date_column(name, cells))
        else:
            parsed.append(Column(name, "text" if kind == "text" else "empty"))
    return parsed
