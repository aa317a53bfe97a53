"""Find the table in rows of cells: under a title and a header, and above a footer."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from divcheck.io.options import ReadOptions
from divcheck.table.cells import Strings, is_date, is_missing, is_number, parse_columns
from divcheck.table.sheet import Column, Sheet

SAMPLE_ROWS = 200  # At each end of a file. They settle its layout; every row is still checked.
Row = list[str]
Numbers = Sequence[int] | NDArray[np.int64]

_SUMMARY = re.compile(
    r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|mean|average|median|all)\b[ :]*(\(.*\))?"
)
_UNITS = re.compile(r"[(\[].*[)\]]|")
_RULE = re.compile(r"[-=_:+ ]{3,}")
_SLIP = re.compile(r"[<>~]? ?[-+]?[0-9.,]*[0-9][.,][0-9.,]+\S?|[<>~] ?[0-9]+")


@dataclass(frozen=True)
class Layout:
    width: int
    names: list[str]
    named: bool
    start: int  # How many rows come before the data, and after it.
    footer: int
    notes: tuple[str, ...]


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest length of the rows with a number; the earlier length in a tie."""
    lengths = [len(row) for row in rows if any(map(is_number, row))] or list(map(len, rows))
    return Counter(lengths).most_common(1)[0][0]


def _kind(cell: str) -> str:
    if is_number(cell):
        return "number"
    return "missing" if is_missing(cell) else "date" if is_date(cell) else "text"


def _column_kinds(rows: Sequence[Row], width: int) -> list[str]:
    """What each column holds in most of the later rows with a number."""
    full = [row for row in rows if len(row) == width and any(map(is_number, row))][-25:]
    kinds = []
    for column in zip(*full, strict=True):
        counts = Counter(kind for kind in map(_kind, reversed(column)) if kind != "missing")
        kinds.append(counts.most_common(1)[0][0] if counts else "missing")
    return kinds


def _is_data(row: Row, kinds: Sequence[str]) -> bool:
    """Whether a row has the table's width, and its numbers and dates where the table has."""
    return (
        len(row) == len(kinds)
        and any(map(is_number, row))
        and all(
            _kind(cell) in (kind, "missing")
            for cell, kind in zip(row, kinds, strict=True)
            if kind in ("number", "date")
        )
    )


def _is_bad_data(row: Row, kinds: Sequence[str]) -> bool:
    """Whether a row next to the data is a faulty part of it, and so must not be passed over."""
    if all(map(_RULE.fullmatch, row)):
        return False
    pairs = list(zip(row, kinds, strict=False))
    if any(kind == "date" and _kind(cell) == "text" for cell, kind in pairs):
        return False
    numeric = [cell for cell, kind in pairs if kind == "number"]
    return (
        any(is_number(cell) or _SLIP.fullmatch(cell) for cell in numeric)
        or any(kind == "date" and is_date(cell) for cell, kind in pairs)
        or (bool(numeric) and all(map(is_missing, numeric)) and (any(numeric) or not any(row)))
    )


def _numbers_as_names(rows: Sequence[Row], kinds: Sequence[str]) -> bool | None:
    """Whether a first row such as 0,1,2 or 2021,2022 names the columns; None if it may."""
    first, rest = rows[0], rows[1:]
    if len(first) > 1 and first == ["", *map(str, range(len(first) - 1))]:
        return True
    at = [i for i, kind in enumerate(kinds) if kind == "number" and first[i]]
    if len(rest) < 5 or not at or not all(first[i].isdecimal() for i in at):
        return False
    labels = [int(first[i]) for i in at]
    below = [row[i] for row in rest for i in at if len(row) == len(first)]
    whole = sum(cell.lstrip("-").isdecimal() for cell in below)
    if labels != list(range(labels[0], labels[0] + len(at))) or whole > 0.02 * len(below):
        return False
    if labels[0] == 0:
        return True if len(at) > 1 else None
    return None if len(at) > 1 and 1900 <= labels[0] <= 2100 else False


def _are_row_names(body: Sequence[Row], sep: str | None) -> bool:
    """Whether a first column is R's row names, which get no header cell.

    Between commas, the extra field may instead be the digits after a decimal comma.
    """
    labels = [row[0] for row in body]
    if len(set(labels)) < len(labels):
        return False
    counted = labels == [str(row + 1) for row in range(len(labels))]
    if sep == ",":
        return counted and any("." in cell for row in body for cell in row if is_number(cell))
    return counted or not any(map(is_number, labels))


def _names(above: Row, body: Sequence[Row], kinds: Sequence[str], sep: str | None) -> Row | None:
    """The names in the row above the data, or None if that row is a title."""
    width = len(kinds)
    while len(above) > width and not above[-1]:
        above = above[:-1]
    if len(above) < width and all(kind == "missing" for kind in kinds[len(above) :]):
        above = above + [""] * (width - len(above))  # The data rows end in a separator.
    if len(above) == width - 1 and _are_row_names(body, sep):
        above = ["", *above]
    if len(above) != width:
        return None
    unnamed = [i for i, kind in enumerate(kinds) if kind == "number" and not above[i]]
    return None if sum(map(bool, above)) <= 1 and any(unnamed) else above


def _footer(tail: Sequence[Row], kinds: Sequence[str]) -> int:
    """How many closing rows are remarks: words in their first cell and nothing else."""
    count = 0
    for row in reversed(tail):
        alone = len(kinds) > 1 and not any(row[1:]) and (len(row) == 1 or kinds[0] != "text")
        if not (alone and _kind(row[0]) == "text" and re.search(r"[^\W\d]{3}[: ]", row[0])):
            break
        count += 1
    return count


def _summary_row(body: Sequence[Row]) -> int | None:
    """How far from the end a row of totals is."""
    labels = Counter(cell for row in body for cell in row)
    for back in range(min(4, len(body) - 1), 0, -1):
        if any(_SUMMARY.fullmatch(cell) and labels[cell] == 1 for cell in body[-back]):
            return back
    return None


def _could_be_header(row: Row, kinds: Sequence[str]) -> bool:
    """Whether a row above the supposed header looks like names, and not like a title."""
    most_words = 1 if len(row) == 1 else 2
    return len(row) == len(kinds) and all(
        0 < len(cell.split()) <= most_words and not re.search(r"[:=]|\d\d", cell) for cell in row
    )


@dataclass(frozen=True)
class _Rows:
    """The first rows of a file, and what is needed to speak of them."""

    head: Sequence[Row]
    kinds: list[str]
    numbers: Numbers
    source: str
    unit: str

    def error(self, at: int, problem: str) -> ValueError:
        return ValueError(f"{self.source}, {self.unit} {self.numbers[at]}: {problem}.")

    def quote(self, at: int) -> str:
        return repr(" ".join(self.head[at]).strip()[:40])

    def span(self, rows: Sequence[int]) -> str:
        first = f"{self.unit} {self.numbers[rows[0]]}"
        return first if len(rows) == 1 else f"{len(rows)} {self.unit}s from {first}"


def _data_start(rows: _Rows, header: bool | None) -> int:
    if header:
        return 1
    head, kinds = rows.head, rows.kinds
    start = next((at for at, row in enumerate(head) if _is_data(row, kinds)), 0)
    under_names = start > 0 and (len(kinds) == 1 or any(head[start - 1][1:]))
    if header is None and not under_names and _is_data(head[start], kinds):
        numeric_names = _numbers_as_names(head[start:], kinds)
        if numeric_names is None:
            advice = "could be a header or data; give --header or --no-header"
            raise rows.error(start, f"{rows.quote(start)} {advice}")
        if numeric_names:
            return start + 1
    while start and _is_bad_data(head[start - 1], kinds):
        start -= 1
    return start


def _header(rows: _Rows, start: int, options: ReadOptions) -> tuple[int, Row] | None:
    """The position of the header and its names, if the rows above the data have one."""
    if start == 0 or options.header is False:
        return None
    head, top = rows.head, start - 1
    while top and any(all(map(form.fullmatch, head[top])) for form in (_RULE, _UNITS)):
        top -= 1
    names = _names(head[top], head[start:], rows.kinds, options.sep)
    if names is None:
        if options.header or (sum(map(bool, head[top])) > 1 and options.sep != " "):
            raise rows.error(
                top,
                f"the header has {len(head[top])} fields but the rows have {len(rows.kinds)}; "
                "mend it, or give --sep, or --no-header if it is a title",
            )
        return None
    if top and rows.numbers[top] - rows.numbers[top - 1] == 1:
        numeric = [x for x, kind in zip(names, rows.kinds, strict=True) if kind == "number"]
        has_number = any(is_number(word) for name in numeric for word in name.split())
        if _could_be_header(head[top - 1], rows.kinds) or (has_number and len(names) == 1):
            raise rows.error(
                top,
                f"{rows.quote(top)} could be the header or a row that is not numbers; mend it, "
                f"or give --skip-rows {rows.numbers[top] - 1} if it is the header",
            )
    return top, names


def _checked_footer(rows: _Rows, tail: Sequence[Row]) -> int:
    footer = _footer(tail, rows.kinds)
    if back := _summary_row(tail[: len(tail) - footer]):
        raise rows.error(
            -footer - back,
            f"this looks like a summary of the rows above; give --skip-footer {footer + back}, "
            f"or --skip-footer {footer} if it is data",
        )
    return footer


def find_layout(
    head: Sequence[Row],
    tail: Sequence[Row],
    numbers: Numbers,
    source: str,
    options: ReadOptions,
    unit: str = "line",
) -> Layout:
    """Lay out a file from its first and last rows. `numbers` has the line number of every row."""
    if not head:
        raise ValueError(f"{source} is empty.")
    rows = _Rows(head, _column_kinds(head, usual_width(head)), numbers, source, unit)
    if not rows.kinds and len(head) > 1:
        advice = "if there are some, give --sep or --skip-rows"
        raise rows.error(1, f"found no numbers in {rows.quote(1)} or the rows after it; {advice}")
    start = _data_start(rows, options.header) if rows.kinds else 1
    footer = _checked_footer(rows, tail) if options.skip_footer is None else options.skip_footer
    if start + footer >= len(numbers):
        raise ValueError(f"{source} has no rows of data.")
    top, names = _header(rows, start, options) or (None, [""] * len(rows.kinds))
    notes = []
    if skipped := [at for at in range(start) if at != top]:
        notes.append(f"skipped {rows.span(skipped)} ({rows.quote(skipped[0])})")
    if footer:
        notes.append(f"skipped {rows.span(range(-footer, 0))} below the table")
    return Layout(len(names), names, top is not None, start, footer, tuple(notes))


def _doubt_total(column: Column, footer: int) -> Column:
    """An unlabelled total would pass for the largest observation."""
    values = column.values
    if values is None or np.count_nonzero(values) < 10:
        return column
    with np.errstate(all="ignore"):
        is_sum = abs(values[:-1].sum() - values[-1]) < 1e-9 * abs(values[-1])
    by_chance = values.min() < 0 and (values == np.round(values)).all()
    if not is_sum or by_chance:
        return column
    advice = f"give --skip-footer {footer + 1}, or --skip-footer {footer} if it is data"
    return replace(column, doubt=(len(values) - 1, f"is the sum of the rows above; {advice}"))


def to_sheet(
    source: str,
    layout: Layout,
    cells: Sequence[Strings],
    numbers: NDArray[np.int64],
    unit: str,
    options: ReadOptions,
    usual: str | None = ".",
) -> Sheet:
    columns = parse_columns(
        layout.names if layout.named else [""] * layout.width, cells, options.decimal, usual
    )
    while len(columns) > 1 and columns[0].kind == "empty" and not columns[0].name:
        columns.pop(0)  # A margin left of the table.
    if options.skip_footer is None:
        columns = [_doubt_total(column, layout.footer) for column in columns]
    return Sheet(
        source,
        columns,
        layout.named,
        numbers,
        unit,
        layout.notes,
        headings=[layout.names[-len(columns) :]],
    )
