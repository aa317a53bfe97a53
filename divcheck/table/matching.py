"""Choose the columns to use, so that all sources end with the same ones in the same order."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from divcheck.core.samples import are_placeholders, column_key
from divcheck.table.sheet import Column, Sheet, Table

_LEFT_OUT = {"date": "dates", "text": "text", "index": "row numbers", "empty": "empty"}
_ROW_LABEL = re.compile(r"|unnamed: ?\d+|\.\.\.1|__index_level_\d+__")
_COUNTER = re.compile(r"(.*[ _])?id|index|idx|row|rownames|obs|no\.?|nr\.?|#")
_DATE_NAME = re.compile(r"(.*[ _])?(date|datum|datetime|timestamp)")

Choice = tuple[list[Column], list[str]]  # The columns, and notes on how they were chosen.


def select(
    sheets: Sequence[Sheet],
    columns: Sequence[str] | None = None,
    weights: str | None = None,
    *,
    by_position: bool = False,
    drop_bad_rows: bool = False,
) -> list[Table]:
    """One table a sheet. `columns` and `weights` hold names, or positions counted from 1."""
    wanted = [columns] if isinstance(columns, str) else [str(name) for name in columns or ()]
    sheets = [_with_roles(sheet) for sheet in _confirm_names(sheets, [*wanted, weights or ""])]
    masses = [None if weights is None else _find(sheet, weights) for sheet in sheets]
    if weights is not None and not any(masses):
        raise _no_such_column(sheets[-1], weights)
    usable = [
        [column for column in sheet.columns if column.kind == "number" and column is not mass]
        for sheet, mass in zip(sheets, masses, strict=True)
    ]
    if wanted:
        choices = _as_asked(sheets, usable, wanted, by_position)
    else:
        choices = _all_numeric(sheets, usable, by_position)
    names = _shared_names(sheets, choices)
    return [
        _table(sheet, choice, names, mass, drop_bad_rows)
        for sheet, choice, mass in zip(sheets, choices, masses, strict=True)
    ]


def _keys(columns: Sequence[Column]) -> list[str]:
    return [column_key(column.name) for column in columns]


def _listing(columns: Sequence[Column]) -> str:
    shown = ", ".join(repr(column.name) for column in columns[:8])
    return shown + (f" and {len(columns) - 8} more" if len(columns) > 8 else "")


def _label(sheet: Sheet, column: Column) -> str:
    return repr(column.name) if column.name else f"column {sheet.columns.index(column) + 1}"


def _confirm_names(sheets: Sequence[Sheet], asked: Sequence[str]) -> list[Sheet]:
    """Accept a sheet's guessed names if another sheet or the user uses one of them."""
    confirmed = []
    for sheet in sheets:
        known = {key for other in sheets if other is not sheet for key in _keys(other.columns)}
        known.update(map(column_key, asked))
        if sheet.named or (known - {""}) & set(_keys(sheet.columns)):
            confirmed.append(replace(sheet, named=True))
        else:
            confirmed.append(replace(sheet, columns=[replace(c, name="") for c in sheet.columns]))
    return confirmed


def _with_roles(sheet: Sheet) -> Sheet:
    """Mark the numeric columns that only count or date the rows."""
    columns = [_role(column, sheet, at) for at, column in enumerate(sheet.columns)]
    return replace(sheet, columns=columns) if any(c.kind == "number" for c in columns) else sheet


def _role(column: Column, sheet: Sheet, position: int) -> Column:
    if column.kind != "number" or column.values is None:
        return column
    key, values = column_key(column.name), column.values
    if _DATE_NAME.fullmatch(key) and np.isfinite(values).all():
        return replace(column, kind="date", dates=_numeric_dates(values))
    unlabelled = sheet.named and _ROW_LABEL.fullmatch(key)
    if unlabelled and position == 0:
        return replace(column, kind="index")
    counts = (unlabelled or _COUNTER.fullmatch(key)) and (values == np.round(values)).all()
    if counts and len(np.unique(values)) == len(values):
        return replace(column, kind="index")
    return column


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


def _find(sheet: Sheet, name: str) -> Column | None:
    found = [column for column in sheet.columns if column_key(column.name) == column_key(name)]
    found = [column for column in found if column.name == name] or found
    if len(found) > 1:
        raise ValueError(
            f"{sheet.source} has {len(found)} columns named {name!r}; rename them, or give "
            f"positions to {sheet.option('columns')}."
        )
    if not found and name.strip().isdecimal() and 1 <= int(name) <= len(sheet.columns):
        return sheet.columns[int(name) - 1]
    return found[0] if found else None


def _no_such_column(sheet: Sheet, name: str) -> ValueError:
    has = f"its columns are {_listing(sheet.columns)}"
    if not sheet.named:
        has = f"it has no names, so give positions from 1 to {len(sheet.columns)}"
    return ValueError(f"{sheet.source} has no column {name!r}; {has}.")


def _in_order(columns: list[Column], names: Sequence[str]) -> Choice:
    if len(columns) == 1 and not columns[0].name:
        return columns, []
    own = _listing(columns) if columns[0].name else "the columns, in order,"
    return columns, [f"took {own} as {', '.join(map(repr, names))}"]


def _as_asked(
    sheets: Sequence[Sheet], usable: list[list[Column]], wanted: list[str], by_position: bool
) -> list[Choice]:
    found = [[_find(sheet, name) for name in wanted] for sheet in sheets]
    model = next((at for at, columns in enumerate(found) if all(columns)), None)
    choices: list[Choice] = []
    for sheet, own, hits in zip(sheets, usable, found, strict=True):
        if all(hits):
            if len(set(hits)) < len(hits):
                raise ValueError(f"{sheet.option('columns')} names a column twice.")
            choices.append(([column for column in hits if column], []))
            continue
        missing = _no_such_column(sheet, wanted[hits.index(None)])
        if model is None or not (by_position or _names_are_moot(own, sheets[model].columns)):
            raise missing
        if len(own) == len(wanted):
            choices.append(_in_order(own, wanted))
        elif len(own) == len(usable[model]) and set(found[model]) <= set(usable[model]):
            twin = dict(zip(usable[model], own, strict=True))
            notes = _in_order(own, [column.name for column in usable[model]])[1]
            choices.append(([twin[column] for column in found[model] if column], notes))
        else:
            raise missing
    return choices


def _names_are_moot(own: Sequence[Column], others: Sequence[Column]) -> bool:
    """Whether position is all that could pair these columns with the others."""
    if (set(_keys(own)) - {""}) & set(_keys(others)):
        return False
    return len(own) == 1 or are_placeholders(_keys(own)) or are_placeholders(_keys(others))


def _all_numeric(
    sheets: Sequence[Sheet], usable: list[list[Column]], by_position: bool
) -> list[Choice]:
    for sheet, own in zip(sheets, usable, strict=True):
        if not own:
            hint = f"; if its layout was misread, give {sheet.option('sep')}" * sheet.is_file
            found = ", ".join(_left_out(sheet, [])[:8]) or "only weights"
            raise ValueError(f"{sheet.source} has no column of numbers, but {found}{hint}.")
    lead = _leader(usable)
    names = [column.name for column in usable[lead]]
    choices: list[Choice] = []
    for sheet, own in zip(sheets, usable, strict=True):
        keys, goal = _keys(own), _keys(usable[lead])
        if keys == goal:
            choices.append((own, []))
        elif not by_position and sorted(keys) == sorted(goal):
            choices.append(([c for name in names if (c := _find(sheet, name))], []))
        elif len(own) == len(goal) and (by_position or _names_are_moot(own, usable[lead])):
            choices.append(_in_order(own, names))
        else:
            raise _mismatch(sheets[lead], usable[lead], sheet, own)
    return choices


def _leader(groups: Sequence[Sequence[Column]]) -> int:
    """The first group with real names, or else with any."""
    ranks = [(are_placeholders(_keys(group)), not any(_keys(group))) for group in groups]
    return ranks.index(min(ranks))


def _mismatch(first: Sheet, ours: list[Column], second: Sheet, theirs: list[Column]) -> ValueError:
    def describe(sheet: Sheet, columns: list[Column]) -> str:
        count = f"{len(columns)} numeric column{'s' * (len(columns) > 1)}"
        others = ", ".join(_left_out(sheet, [])[:8])
        listing = f" ({_listing(columns)})" * sheet.named + f" beside {others}" * bool(others)
        return f"{sheet.source} has {count}{listing}"

    problem = f"{describe(first, ours)}, and {describe(second, theirs)}"
    common = [c.name for c in ours if c.name and column_key(c.name) in _keys(theirs)]
    if len(ours) == len(theirs):
        remedy = "give --by-position to pair them in order" if first.is_file else "pass arrays"
        return ValueError(f"The column names differ: {problem}; rename them, or {remedy}.")
    advice = f"; choose with {first.option('columns')}" if first.is_file or first.named else ""
    example = f" {','.join(common)}" if common and first.is_file else ""
    return ValueError(f"The dimensions differ: {problem}{advice}{example}.")


def _shared_names(sheets: Sequence[Sheet], choices: Sequence[Choice]) -> tuple[str, ...]:
    order = sorted(range(len(choices)), key=lambda at: bool(choices[at][1]))  # Renamed ones last.
    lead = order[_leader([choices[at][0] for at in order])]
    return tuple(c.name or f"x{sheets[lead].columns.index(c) + 1}" for c in choices[lead][0])


def _left_out(sheet: Sheet, used: Sequence[Column]) -> list[str]:
    return [
        f"{_label(sheet, column)} ({_LEFT_OUT[column.kind]})"
        for column in sheet.columns
        if column.kind != "number"
        and column not in used
        and (column.name or column.kind != "empty")
    ]


def _cell_error(sheet: Sheet, column: Column, row: int, problem: str) -> ValueError:
    assert column.values is not None
    cell = column.cell(row) if column.cell else str(column.values[row])
    shown = f"{cell[:40]!r}" if cell else "the cell"
    return ValueError(
        f"{sheet.source}, {sheet.place(row)}: {shown} in {_label(sheet, column)} {problem}."
    )


def _values(sheet: Sheet, column: Column, drop_bad_rows: bool) -> np.ndarray:
    if column.values is None:
        raise ValueError(
            f"{sheet.source}, {sheet.place(0)}: {_label(sheet, column)} holds no numbers "
            f"({_LEFT_OUT[column.kind]}); choose others with {sheet.option('columns')}."
        )
    if column.doubt:
        raise _cell_error(sheet, column, *column.doubt)
    bad = np.flatnonzero(~np.isfinite(column.values))
    if len(bad) and not drop_bad_rows:
        row = int(bad[0])
        problem = "is empty" if column.cell and not column.cell(row) else "is not a finite number"
        problem += f" (first of {len(bad):,} bad cells)" if len(bad) > 1 else ""
        if sheet.is_file:
            problem += "; mend it, or give --drop-bad-rows"
            problem += ", or choose other --columns" if len(sheet.columns) > 1 else ""
            problem += ", or --header if this row holds names" * (row == 0 and not sheet.named)
        raise _cell_error(sheet, column, row, problem)
    return column.values


def _spans_days(column: Column) -> bool:
    """False for a column of times of day, which orders the rows less well than one of dates."""
    assert column.dates is not None
    days = column.dates[~np.isnat(column.dates)].astype("datetime64[D]")
    return bool((days != days[:1]).any())


def _table(
    sheet: Sheet, choice: Choice, names: tuple[str, ...], mass: Column | None, drop_bad_rows: bool
) -> Table:
    columns, remarks = choice
    if mass in columns:
        raise ValueError(f"{sheet.source}: the weights cannot also be one of the columns.")
    used = [*columns, mass] if mass else columns
    block = np.column_stack([_values(sheet, column, drop_bad_rows) for column in used])
    keep = np.isfinite(block).all(axis=1)
    if not keep.any():
        raise ValueError(f"{sheet.source} has no row without a bad cell.")
    candidates = [c for c in sheet.columns if c.dates is not None and c not in used]
    dated = next((c for c in candidates if _spans_days(c)), candidates[0] if candidates else None)
    notes = [*sheet.notes, *remarks, *(c.note for c in [*used, dated] if c and c.note)]
    if left_out := _left_out(sheet, used):
        notes.append(f"left out {', '.join(left_out)}")
    if not keep.all():
        first = sheet.place(int(keep.argmin()))
        notes.append(f"dropped {(~keep).sum():,} of {len(keep):,} rows for bad cells, from {first}")
    if mass:
        if (negative := keep & (block[:, -1] < 0)).any():
            raise _cell_error(sheet, mass, int(negative.argmax()), "is a negative weight")
        if not block[keep, -1].any():
            raise ValueError(f"{sheet.source}: the weights in {_label(sheet, mass)} are all zero.")
        notes.append(f"weighted the rows by {_label(sheet, mass)}")
    return Table(
        points=np.ascontiguousarray(block[keep, : len(columns)]),
        columns=names,
        weights=block[keep, -1] if mass else None,
        dates=dated.dates[keep] if dated and dated.dates is not None else None,
        notes=tuple(notes),
        source=sheet.source,
        sha256=sheet.sha256,
        numbers=sheet.numbers[keep],
        unit=sheet.unit,
    )
