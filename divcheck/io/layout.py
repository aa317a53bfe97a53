"""Find the table in rows of cells: under a title and a header, and above a footer."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

import numpy as np
from numpy.typing import NDArray

from divcheck.core.samples import Array
from divcheck.core.spelling import option
from divcheck.io.headings import find_headings
from divcheck.io.limits import require_within
from divcheck.io.options import ReadOptions
from divcheck.io.rows import RULE, SAMPLE_ROWS, Head, Row, cell_kind, column_kinds
from divcheck.table.cells import Cells, is_date, is_missing, is_number, parse_columns
from divcheck.table.sheet import Column, Sheet

Numbers = NDArray[np.int64]
Fetch = Callable[[slice], Sequence[Row]]

_SUMMARY = re.compile(
    r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|mean|average|median|all)\b[ :]*(\(.*\))?"
)
_LONGEST_GROUP = 50_000  # Of rows under one subtotal.
_CURRENCY = r"(?:[$€£¥]|[A-Z]{3})"
_SCALE = re.compile(f"{_CURRENCY} ?1?[ ,.']?000|1?[ ,.']?000 ?{_CURRENCY}")
_SLIP = re.compile(r"[<>~]? ?[-+]?[0-9.,]*[0-9][.,][0-9.,]+\S?|[<>~] ?[0-9]+")


@dataclass(frozen=True)
class Layout:
    width: int
    headings: list[Row]
    named: bool
    start: int  # How many rows come before the data, and after it.
    footer: int
    notes: tuple[str, ...]


def _is_data(row: Row, kinds: Sequence[str]) -> bool:
    """Whether a row has the table's width, and its numbers and dates where the table has."""
    return (
        len(row) == len(kinds)
        and any(map(is_number, row))
        and all(
            cell_kind(cell) in (kind, "missing")
            for cell, kind in zip(row, kinds, strict=True)
            if kind in ("number", "date")
        )
    )


def _is_bad_data(row: Row, kinds: Sequence[str]) -> bool:
    """Whether a row next to the data is a faulty part of it, and so must not be passed over."""
    if all(map(RULE.fullmatch, row)):
        return False
    pairs = list(zip(row, kinds, strict=False))
    if any(kind == "date" and cell_kind(cell) == "text" for cell, kind in pairs):
        return False
    numeric = [cell for cell, kind in pairs if kind == "number"]
    return (
        any(is_number(cell) or _SLIP.fullmatch(cell) for cell in numeric)
        or any(kind == "date" and is_date(cell) for cell, kind in pairs)
        or (bool(numeric) and all(map(is_missing, numeric)) and (any(numeric) or not any(row)))
    )


def _numbers_as_names(rows: Sequence[Row], kinds: Sequence[str]) -> str:
    """Whether a first row such as 0,1,2 or 2021,2022 names the columns: yes, ask, note or no."""
    first, rest = rows[0], [row for row in rows[1:] if len(row) == len(kinds)]
    at = [i for i, kind in enumerate(kinds) if kind == "number" and first[i]]
    if not at or not all(first[i].isdecimal() and len(first[i]) < 6 for i in at):
        return "no"
    labels = [int(first[i]) for i in at]
    years = len(set(labels)) == len(at) > 1 and 1900 <= min(labels) <= max(labels) <= 2100
    if not (years or labels == list(range(len(at)))):
        return "no"
    if not years and at[0] and not any(first[: at[0]]) and len(at) + at[0] == len(first):
        return "yes"  # Above an index without a name.
    whole = np.mean([row[i].lstrip("-").isdecimal() for row in rest for i in at] or 1)
    seen = np.array([sum(row[i] == first[i] for row in rest) for i in at])
    chance = np.prod((seen + 0.5) / (len(rest) + 1))  # That a row of data would read so.
    if years and whole > 0.02 and np.ptp(labels) >= len(at):
        return "no"  # Such as the years of a birth and a death.
    if (len(rest) >= 5 and whole <= 0.02) or (chance < 1e-3 and first not in rest):
        return "yes" if len(at) > 1 and not years else "ask"
    rising = all(a[at[0]].zfill(20) <= b[at[0]].zfill(20) for a, b in pairwise(rest))
    return "ask" if len(rest) >= 30 and not seen.all() and not rising else "note"


def _footer(tail: Sequence[Row], kinds: Sequence[str]) -> int:
    """How many closing rows are remarks: words in their first cell and nothing else."""
    count = 0
    for row in reversed(tail):
        alone = len(kinds) > 1 and not any(row[1:]) and (len(row) == 1 or kinds[0] != "text")
        if not (alone and cell_kind(row[0]) == "text" and re.search(r"[^\W\d]{3}[: ]", row[0])):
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


def _gives_scales(rows: Sequence[Row], kinds: Sequence[str]) -> bool:
    """Whether the first of two rows holds units that read as amounts, such as 1000 EUR."""
    cells = [[x for x, kind in zip(row, kinds, strict=False) if kind == "number"] for row in rows]
    if len(cells) < 2 or not cells[0]:
        return False
    return all(map(_SCALE.fullmatch, cells[0])) and not re.search(_CURRENCY, "".join(cells[1]))


def _data_start(rows: Head, header: bool | None) -> tuple[int, list[str]]:
    """How many rows come before the data, and a note if the first of the data could be names."""
    if header:
        return 1, []
    head, kinds, notes = rows.head, rows.kinds, []
    start = next((at for at, row in enumerate(head) if _is_data(row, kinds)), 0)
    under_names = start > 0 and (len(kinds) == 1 or any(head[start - 1][1:]))
    if header is None and not under_names and _is_data(head[start], kinds):
        names = _numbers_as_names(head[start:], kinds)
        if names == "yes":
            return start + 1, []
        if names == "ask":
            advice = f"give {option('header', True)} or {option('header', False)}"
            raise rows.error(start, f"{rows.quote(start)} could be a header or data; {advice}")
        if names == "note":
            advice = f"give {option('header', True)} if it is a header"
            notes.append(f"read {rows.span([start])} ({rows.quote(start)}) as data; {advice}")
    if under_names and _gives_scales(head[start : start + 2], kinds):
        return start + 1, notes
    while start and _is_bad_data(head[start - 1], kinds):
        start -= 1
    return start, notes


def _checked_footer(rows: Head, tail: Sequence[Row]) -> int:
    footer = _footer(tail, rows.kinds)
    if back := _summary_row(tail[: len(tail) - footer]):
        raise rows.error(
            -footer - back,
            f"this looks like a summary of the rows above; give "
            f"{option('skip_footer', footer + back)}, "
            f"or {option('skip_footer', footer)} if it is data",
        )
    return footer


def _has_number(row: Row) -> bool:
    return any(map(is_number, row))


def _is_wordy(row: Row) -> bool:
    return (
        not _has_number(row)
        and "text" in (kinds := set(map(cell_kind, row)))
        and "date" not in kinds
    )


def _second_table(fetch: Fetch, numbers: Numbers) -> tuple[int, int] | None:
    """Where words that follow a table and a blank row start, and where they end as a header."""
    for at in np.flatnonzero(np.diff(numbers) > 1)[:50] + 1:
        after = fetch(slice(at, at + 7))
        if all(map(_has_number, after[:5])):
            continue
        before = list(takewhile(_has_number, reversed(fetch(slice(max(at - 10, 0), at)))))
        bare = not any(cell_kind(cell) == "text" for row in before for cell in row)
        if len(before) >= (2 if bare else 10):  # Fewer may be a preamble, such as "Year: 2020".
            for k in range(len(after) - 2):
                if _is_wordy(after[k]) and all(map(_has_number, after[k + 1 : k + 3])):
                    return int(at), int(at + k)
    return None


def two_tables(source: str, unit: str, numbers: Numbers, end: int, header: int) -> ValueError:
    """The error for a `source` whose first table stops at row `end`, above a second `header`."""
    return ValueError(
        f"{source}, {unit} {numbers[end]}: a second table starts here; give "
        f"{option('skip_footer', len(numbers) - end)} to read the first, or "
        f"{option('skip_rows', int(numbers[header]) - 1)} for the second."
    )


def passed_over(asides: dict[str, Numbers], numbers: Numbers, unit: str) -> list[str]:
    """Notes on the `asides`, by what they are, that lie among the rows with these `numbers`."""
    inside = {what: at[(numbers[0] < at) & (at < numbers[-1])] for what, at in asides.items()}
    return [
        f"passed over {len(at):,} {what} {unit}{'s' * (len(at) > 1)}, from {unit} {at[0]}"
        for what, at in inside.items()
        if len(at)
    ]


def find_layout(
    fetch: Fetch, numbers: Numbers, source: str, options: ReadOptions, unit: str = "line"
) -> Layout:
    """Lay out `source`, whose rows `fetch` gives and `numbers` counts in `unit`s, by `options`."""
    end = len(numbers) - (options.skip_footer or 0)
    if end <= 0:
        raise ValueError(f"{source} has no rows of data.")
    if options.skip_footer is None and (second := _second_table(fetch, numbers)):
        raise two_tables(source, unit, numbers, *second)
    head = fetch(slice(min(end, SAMPLE_ROWS)))
    rows = Head(head, column_kinds(head), numbers, source, unit)
    require_within(source, rows=end, columns=len(rows.kinds))
    if not rows.kinds and len(head) > 1:
        advice = f"if there are some, give {option('sep')} or {option('skip_rows')}"
        raise rows.error(1, f"found no numbers in {rows.quote(1)} or the rows after it; {advice}")
    start, notes = _data_start(rows, options.header) if rows.kinds else (1, [])
    footer = options.skip_footer
    if footer is None:
        footer = _checked_footer(rows, fetch(slice(-SAMPLE_ROWS, None)))
    if start + footer >= len(numbers):
        raise ValueError(f"{source} has no rows of data.")
    top, headings = find_headings(rows, start, options)
    if skipped := [at for at in range(start) if at != top]:
        notes.append(f"skipped {rows.span(skipped)} ({rows.quote(skipped[0])})")
    if footer:
        notes.append(f"skipped {rows.span(range(-footer, 0))} below the table")
    return Layout(len(rows.kinds), headings, top is not None, start, footer, tuple(notes))


def _sums(values: Array, before: float = 0.0) -> Numbers:
    """The rows that equal `before` plus all the rows that come before them."""
    gaps = np.abs(before + np.cumsum(values) - 2 * values)
    return np.flatnonzero(gaps < 1e-9 * np.abs(values))


def _first_total(values: Array) -> int | None:
    """A total among the last rows, or the first of subtotals that are too many for chance."""
    near = max(len(values) - 4, 0)
    found = list(near + _sums(values[near:], values[:near].sum())[:1])
    if not found:
        start = 0
        while len(found) < 8:
            group = values[start : start + _LONGEST_GROUP]
            ends = (at for at in _sums(group) if np.count_nonzero(group[:at]) > 1)
            if (end := next(ends, None)) is None:
                break
            found.append(start + end)
            start += end + 1
    enough = len(found) == 8 or (found and found[-1] >= near and np.count_nonzero(values) >= 10)
    return int(found[0]) if enough else None


def _doubt_total(column: Column, footer: int, settled: bool) -> Column:
    """A total would pass for the largest observation. The user may have `settled` the end."""
    if column.values is None or column.doubt or (settled and not footer):
        return column
    values = np.where(np.isnan(column.values), 0, column.values)
    for side, order in (("above", 1), ("below", -1)):
        at = _first_total(values[::order])
        if not at or (values.min() < 0 and not (values % 1).any()):  # Those add up by chance.
            continue
        row = at if order > 0 else len(values) - 1 - at
        advice = f"remove the totals, or give {option('skip_footer', 0)}"
        if (left := len(values) - row) <= 4:
            if settled:
                continue
            advice = f"give {option('skip_footer', footer + left)}, or "
            advice += option("skip_footer", footer)
        return replace(
            column, doubt=(row, f"is the sum of the rows {side}; {advice} if it is data")
        )
    return column


def to_sheet(
    source: str,
    layout: Layout,
    cells: Sequence[Cells | Column],
    numbers: Numbers,
    unit: str,
    options: ReadOptions,
    usual: str | None = ".",
) -> Sheet:
    """Read the `cells` of the rows that `layout` and `options` leave; see `parse_columns`."""
    names = layout.headings[0] if layout.named else [""] * layout.width
    columns = parse_columns(names, cells, options.decimal, usual)
    while len(columns) > 1 and columns[0].kind == "empty" and not columns[0].name:
        columns.pop(0)  # A margin left of the table.
    with np.errstate(all="ignore"):
        settled = options.skip_footer is not None
        columns = [_doubt_total(column, layout.footer, settled) for column in columns]
    headings = [row[-len(columns) :] for row in layout.headings]
    return Sheet(source, columns, layout.named, numbers, unit, layout.notes, headings=headings)
