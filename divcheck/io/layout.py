"""Find the table in rows of cells: under a title and a header, and above a footer."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from divcheck.io.options import ReadOptions
from divcheck.table.cells import Strings, is_date, is_missing, is_number, parse_columns
from divcheck.table.sheet import Sheet

SAMPLE_ROWS = 200  # At each end of a file. They settle its layout; every row is still checked.
Row = list[str]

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


def _names(above: Row, body: Sequence[Row], kinds: Sequence[str]) -> Row | None:
    """The names in the row above the data, or None if that row is a title."""
    width = len(kinds)
    while len(above) > width and not above[-1]:
        above = above[:-1]
    if len(above) < width and all(kind == "missing" for kind in kinds[len(above) :]):
        above = above + [""] * (width - len(above))  # The data rows end in a separator.
    labels = [row[0] for row in body]
    counted = all(label.isdecimal() for label in labels) and len(set(labels)) == len(labels)
    if len(above) == width - 1 and (kinds[0] != "number" or (counted and labels[0] in "01")):
        above = ["", *above]  # R gives its row names no header cell.
    if len(above) != width:
        return None
    unnamed = [i for i, kind in enumerate(kinds) if kind == "number" and not above[i]]
    return None if sum(map(bool, above)) <= 1 and any(unnamed) else above


def _footer(tail: Sequence[Row], kinds: Sequence[str]) -> int:
    """How many closing rows are remarks: text in their first cell and nothing else."""
    count = 0
    for row in reversed(tail):
        alone = len(kinds) > 1 and not any(row[1:]) and (len(row) == 1 or kinds[0] != "text")
        if not (alone and _kind(row[0]) == "text" and re.search(r"[^\W\d]{3}", row[0])):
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


def find_layout(
    head: Sequence[Row],
    tail: Sequence[Row],
    numbers: Sequence[int],
    source: str,
    options: ReadOptions,
    unit: str = "line",
) -> Layout:
    """Lay out a file from its first and last rows. `numbers` has the line number of every row."""
    if not head:
        raise ValueError(f"{source} is empty.")
    width = usual_width(head)
    kinds = _column_kinds(head, width)
    if not kinds:
        raise ValueError(
            f"{source}, {unit} {numbers[len(head) > 1]}: found no numbers in "
            f"{' '.join(head[len(head) > 1])[:40]!r} or below it; if there are some, give --sep."
        )
    start = next((at for at, row in enumerate(head) if _is_data(row, kinds)), 0)
    header = options.header
    if header is None and _is_data(head[start], kinds) and not (start and any(head[start - 1][1:])):
        header = _numbers_as_names(head[start:], kinds) if start == 0 or width > 1 else False
        if header is None:
            raise ValueError(
                f"{source}, {unit} {numbers[start]}: {', '.join(head[start])[:40]!r} could be a "
                "header or data; give --header or --no-header."
            )
        start += header
        header = header or None
    while not header and start and _is_bad_data(head[start - 1], kinds):
        start -= 1
    if header and options.header:
        start = 1
    top = start - 1  # The header, once rules and units under it are passed.
    while top > 0 and (
        all(map(_RULE.fullmatch, head[top])) or all(map(_UNITS.fullmatch, head[top]))
    ):
        top -= 1
    if start >= len(head):
        raise ValueError(f"{source} has a header but no rows.")
    names = _names(head[top], head[start:], kinds) if start and header is not False else None
    if (
        names is None
        and start
        and header is not False
        and (header or sum(map(bool, head[top])) > 1)
    ):
        if header or options.sep != " ":
            raise ValueError(
                f"{source}, {unit} {numbers[top]}: the header has {len(head[top])} fields but the "
                f"rows have {width}; mend it, or give --sep, or --no-header if it is a title."
            )
    footer = _footer(tail, kinds) if options.skip_footer is None else options.skip_footer
    if start + footer >= len(numbers):
        raise ValueError(f"{source} has no rows above its footer.")
    if options.skip_footer is None and (back := _summary_row(tail[: len(tail) - footer])):
        raise ValueError(
            f"{source}, {unit} {numbers[-footer - back]}: this looks like a summary of the rows "
            f"above; give --skip-footer {footer + back}, or --skip-footer {footer} if it is data."
        )
    notes = []
    if skipped := [at for at in range(start) if names is None or at != top]:
        text = " ".join(head[skipped[0]]).strip()[:40]
        notes.append(f"skipped {_span(unit, [numbers[at] for at in skipped])} ({text!r})")
    if footer:
        notes.append(f"skipped {_span(unit, numbers[-footer:])} below the table")
    return Layout(width, names or [""] * width, names is not None, start, footer, tuple(notes))


def _span(unit: str, numbers: Sequence[int]) -> str:
    if len(numbers) == 1:
        return f"{unit} {numbers[0]}"
    return f"{len(numbers)} {unit}s from {unit} {numbers[0]}"


def to_sheet(
    source: str,
    layout: Layout,
    cells: Sequence[Strings],
    place: Callable[[int], str],
    decimal: str | None,
    usual: str | None = ".",
) -> Sheet:
    columns = parse_columns(layout.names, cells, decimal, usual)
    while len(columns) > 1 and columns[0].kind == "empty" and not columns[0].name:
        columns.pop(0)  # A margin left of the table.
    return Sheet(source, columns, layout.named, place, layout.notes)
