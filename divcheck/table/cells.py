"""Read cells of text as numbers or dates, the way people and spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from divcheck.core.samples import Array
from divcheck.core.spelling import option
from divcheck.table.arrow import Strings, matches, take, to_numpy
from divcheck.table.dates import DATE, date_column
from divcheck.table.sheet import Column

# These patterns serve both Python's re and pyarrow's RE2.
_GAP = " \u00a0\u202f\u2009'’"
_UNIT = "(?:[A-Z]{0,2}[$]|[€£¥₠-⃀%]|USD|EUR|GBP|CHF|JPY|DKK|SEK|NOK|kr[.]?)"
_EXPONENT = "(?:[eEdD][-+−]?[0-9]+)?"
_PLAIN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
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
# An amount such as 13.74K, 1.5 kg, CAD 2.50 or tensor(0.5); not a label such as 12A or E11.9.
_SUFFIX = r"[\pL°][\pL/²³]{0,7}[.]?"
_SUFFIXED = (
    f"{_UNIT}?[-+−]?{_UNIT}? ?(?:[0-9][0-9.,]* ?(?i:k|m|b|t|mm|mn|bn|tn|mio|mrd|[kmgt]i?b|thousand"
    f"|[mb]illion)[.]?|[0-9., ]*[.,][0-9]+ ?{_SUFFIX}|[0-9]+ [a-z]{{1,2}})(?: ?{_UNIT})?"
    f"|(?:[A-Z]{{3}} |[a-z0-9.]*[(\\[]+)-?[0-9][0-9,]*[.,][0-9]+{_EXPONENT}[)\\]]*"
)
_is_number = re.compile(NUMBER).fullmatch


class Cells(NamedTuple):
    """A column as written, with the values of the cells that are stored as numbers (else NaN)."""

    text: Strings
    typed: Array | None = None
    doubt: tuple[int, str] | None = None


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark.

    >>> [is_number(cell) for cell in ("-1,5e3", "$1,200.50", "(3)", "1.2.3", "x1")]
    [True, True, True, False, False]
    """
    return _is_number(cell) is not None


def is_date(cell: str) -> bool:
    return re.fullmatch(DATE, cell) is not None


def is_missing(cell: str) -> bool:
    return re.fullmatch(MISSING, cell) is not None


def typed_number(value: object) -> float:
    """A `value` that is stored as a number, or else NaN."""
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        return np.nan
    return float(Decimal(value) if isinstance(value, int) else value)  # An int could overflow.


def plain_mark(sample: Sequence[str]) -> str | None:
    """The decimal mark of bare numbers that show it beyond doubt, "" for integers, or else None.

    >>> plain_mark(["1.25", "3"]), plain_mark(["7", "-2"]), plain_mark(["1.250", "3"])
    ('.', '', None)
    """
    if all(map(re.compile("-?[0-9]{1,18}").fullmatch, sample)):
        return ""
    for mark, other in (".,", ",."):
        bare = re.compile(_PLAIN.replace(r"\.", f"[{mark}]")).fullmatch
        either = re.compile(_number(other)).fullmatch
        if all(map(bare, sample)) and not all(map(either, sample)):
            return mark
    return None


def _spread(cells: Strings, count: int = 2000) -> Strings:
    """Evenly spaced cells, which are enough to tell what a column holds."""
    return take(cells, np.arange(0, len(cells), max(1, len(cells) // count)))


def _kind(cells: Strings) -> str:
    """Tell numbers from dates and text. A column of numbers stays one whatever mars it."""
    if len(cells) > 0 and matches(_spread(cells), _PLAIN).all():
        return "number"
    filled = _spread(cells)
    if matches(filled, MISSING).any():
        filled = _spread(take(cells, ~matches(cells, MISSING)))
    if len(filled) == 0:
        return "number" if matches(cells, "(?i:[-+]?(?:nan|inf.*))").any() else "empty"
    if matches(filled, DATE).mean() > 0.5:
        return "date"
    if matches(filled, f"[\\[(]+ *{_PLAIN}|{_PLAIN} *[\\])]+").all():  # The end of a printed list.
        return "number"
    if matches(filled, f"{NUMBER}|{_SUFFIXED}").mean() > 0.5:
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
    values[bare] = pc.cast(pc.replace_substring(take(cells, bare), ",", "."), pa.float64())
    dressed = ~bare
    dressed[dressed] = matches(take(cells, dressed), _number(decimal))
    text = take(cells, dressed)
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
    seen = [unit for unit in take(units, numeric).unique().to_pylist() if unit]
    if not seen:
        return None
    alike = np.asarray(pc.is_in(units, pa.array([seen[0]] if seen[0] == "%" else [seen[0], ""])))
    odd = np.flatnonzero(numeric & ~alike)
    return (
        (int(odd[0]), f"is not in {seen[0]} as other cells are; use one unit") if len(odd) else None
    )


def _suffix_doubt(cells: Strings, values: Array) -> tuple[int, str] | None:
    """An M may be a million, a thousand or a metre. Dropping such rows would cut off the tail."""
    bad = np.flatnonzero(np.isnan(values))
    if not len(rows := bad[matches(take(cells, bad), _SUFFIXED)]):
        return None
    found = pc.extract_regex(take(cells, rows), f"[0-9] ?(?P<suffix>{_SUFFIX})[^0-9]*$")
    suffixes = ", ".join(pc.struct_field(found, "suffix").drop_null().unique().to_pylist()[:8])
    advice = f"write the numbers out in full, or choose other {option('columns')}"
    what = f"a suffix (the column has {suffixes})" if suffixes else "text around its number"
    return int(rows[0]), f"has {what}; {advice}"


def _may_be_grouped(cells: Strings) -> bool:
    """900 beside 1.324, but never 1.32: no program writes decimals so."""
    whole = matches(cells, "-?[0-9]{1,3}")
    return len(take(cells, whole).unique()) > 5 and not _marks_shown(cells)[0]


def _number_column(name: str, cells: Strings, decimal: str | None, usual: str | None) -> Column:
    """`decimal` is the mark where these cells do not show it; `usual` if they have only points."""
    if decimal is None and _may_be_grouped(_spread(cells)):
        usual = None
    if (decimal or usual) == ".":
        with suppress(pa.ArrowInvalid):
            return Column(name, "number", to_numpy(pc.cast(cells, pa.float64())))
    mark = _majority(*_marks_shown(cells)) or decimal
    values, doubt = _to_floats(cells, mark or "."), None
    if mark is None:
        differs = np.isfinite(values) & (values != _to_floats(cells, ","))
        if usual == ".":
            differs &= np.asarray(pc.match_substring(cells, ","))
        if differs.any():
            advice = f"give {option('decimal', '.')} or {option('decimal', ',')}"
            doubt = (
                int(differs.argmax()),
                f"could have a decimal mark or a thousands mark; {advice}",
            )
    doubt, note = _suffix_doubt(cells, values) or doubt, None
    if pc.any(pc.match_substring_regex(cells, _UNIT)).as_py():
        doubt = doubt or _unit_doubt(cells)
        if pc.any(pc.match_substring(cells, "%")).as_py():
            note = f"read the percentages in {name!r} as fractions (5% is 0.05)"
    return Column(name, "number", values, doubt=doubt, note=note)


def _untyped(text: Strings, typed: Array | None) -> Strings:
    return text if typed is None else take(text, np.isnan(typed))


def _read(name: str, cells: Cells, kind: str, decimal: str | None, usual: str | None) -> Column:
    if kind == "date":
        return date_column(name, cells.text)
    if kind != "number":
        return Column(name, "text" if kind == "text" else "empty")
    column = _number_column(name, _untyped(cells.text, cells.typed), decimal, usual)
    if cells.typed is not None:
        values, rows = cells.typed.copy(), np.flatnonzero(np.isnan(cells.typed))
        values[rows] = column.values
        doubt = column.doubt and (int(rows[column.doubt[0]]), column.doubt[1])
        column = replace(column, values=values, doubt=cells.doubt or doubt)
    return replace(column, cell=lambda row: str(cells.text[row].as_py()))


def parse_columns(
    names: Sequence[str],
    columns: Sequence[Cells | Column],
    decimal: str | None = None,
    usual: str | None = ".",
) -> list[Column]:
    """Classify and read the `columns` of one table, or only give `names` to those that are read.

    A column's own cells settle its decimal mark where they can; then `decimal` does, and then the
    other columns. Failing those, "1.234" has a decimal point if `usual` is ".", and is in doubt
    otherwise, as "1,234" always is.
    """
    unread = {
        at: cells._replace(text=pc.utf8_trim_whitespace(cells.text))
        for at, cells in enumerate(columns)
        if isinstance(cells, Cells)
    }
    kinds = {at: _kind(cells.text) for at, cells in unread.items()}
    shown = [
        _marks_shown(_spread(_untyped(cells.text, cells.typed)))
        for at, cells in unread.items()
        if kinds[at] == "number"
    ]
    shown += [
        (count * (column.mark == "."), count * (column.mark == ","))
        for column in columns
        if isinstance(column, Column) and column.values is not None
        for count in [min(len(column.values), 2000)]
    ]
    common = decimal or _majority(sum(p for p, _ in shown), sum(c for _, c in shown))
    return [
        replace(column, name=name)
        if isinstance(column, Column)
        else _read(name, unread[at], kinds[at], common, usual)
        for at, (name, column) in enumerate(zip(names, columns, strict=True))
    ]
