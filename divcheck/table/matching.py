"""Choose the columns to use, so that all sources end with the same ones in the same order."""

from collections.abc import Sequence
from dataclasses import replace

from divcheck.core.samples import are_placeholders, column_key, column_name
from divcheck.core.spelling import option
from divcheck.table.roles import with_roles
from divcheck.table.rows import to_table
from divcheck.table.sheet import Column, Sheet, Table, listing

Choice = tuple[list[Column], list[str]]  # The columns, and notes on how they were chosen.


def select(
    sheets: Sequence[Sheet],
    columns: Sequence[str] | None = None,
    weights: str | None = None,
    *,
    by_position: bool = False,
    drop_bad_rows: bool = False,
    missing: Sequence[float] = (),
) -> list[Table]:
    """One table a sheet. `columns` and `weights` hold names, or positions counted from 1."""
    wanted = (
        [columns] if isinstance(columns, str) else [column_name(name) for name in columns or ()]
    )
    sheets = [with_roles(sheet) for sheet in _with_names(sheets, [*wanted, weights or ""])]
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
        to_table(sheet, own, names, mass, notes, drop_bad_rows=drop_bad_rows, missing=missing)
        for sheet, (own, notes), mass in zip(sheets, choices, masses, strict=True)
    ]


def _keys(columns: Sequence[Column]) -> list[str]:
    return [column_key(column.name) for column in columns]


def _with_names(sheets: Sequence[Sheet], asked: Sequence[str]) -> list[Sheet]:
    """Name each sheet's columns by the heading that the user or the other sheets use most."""
    keys = [
        [list(map(column_key, row)) for row in sheet.headings] or [_keys(sheet.columns)]
        for sheet in sheets
    ]
    wanted, named = set(map(column_key, asked)) - {""}, []
    for at, sheet in enumerate(sheets):
        others = [row for rows in keys[:at] + keys[at + 1 :] for row in rows]
        known = {key for row in others for key in row} - {""}
        # A title is the same in both files, so names that come in another order say more.
        scores = [
            (len(wanted & set(row)), shared := len(known & set(row)), shared and row not in others)
            for row in keys[at]
        ]
        best = scores.index(max(scores))
        if sheet.headings and (sheet.named or any(scores[best])):
            pairs = zip(sheet.columns, sheet.headings[best], strict=True)
            sheet = replace(sheet, columns=[replace(c, name=n) for c, n in pairs], named=True)
        named.append(sheet)
    return named


def _find(sheet: Sheet, name: str) -> Column | None:
    found = [column for column in sheet.columns if column_key(column.name) == column_key(name)]
    found = [column for column in found if column.name == name] or found
    if len(found) > 1:
        raise ValueError(
            f"{sheet.source} has {len(found)} columns named {name!r}; rename them, or give "
            f"positions to {option('columns')}."
        )
    if not found and name.strip().isdecimal() and 1 <= int(name) <= len(sheet.columns):
        return sheet.columns[int(name) - 1]
    return found[0] if found else None


def _no_such_column(sheet: Sheet, name: str) -> ValueError:
    has = f"its columns are {listing(sheet.columns)}"
    if not sheet.named:
        has = f"it has no names, so give positions from 1 to {len(sheet.columns)}"
    return ValueError(f"{sheet.source} has no column {name!r}; {has}.")


def _in_order(columns: list[Column], names: Sequence[str]) -> Choice:
    if len(columns) == 1 and not columns[0].name:
        return columns, []
    own = listing(columns) if columns[0].name else "the columns, in order,"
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
                raise ValueError(f"{option('columns')} names a column twice.")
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
            hint = f"; if its layout was misread, give {option('sep')}" * sheet.is_file
            found = ", ".join(sheet.left_out()[:8]) or "only weights"
            raise ValueError(f"{sheet.source} has no column of numbers, but {found}{hint}.")
    lead = _leader(usable)
    names = [column.name for column in usable[lead]]
    choices: list[Choice] = []
    for sheet, own in zip(sheets, usable, strict=True):
        keys, goal = _keys(own), _keys(usable[lead])
        if keys == goal:
            choices.append((own, []))
        elif not by_position and sorted(keys) == sorted(goal):
            by_key = dict(zip(keys, own, strict=True))
            if len(by_key) < len(own):  # Only the exact spelling can tell these apart.
                choices.append(([c for name in names if (c := _find(sheet, name))], []))
            else:
                choices.append(([by_key[key] for key in goal], []))
        elif len(own) == len(goal) and (by_position or _names_are_moot(own, usable[lead])):
            choices.append(_in_order(own, names))
        else:
            raise _mismatch(sheets[lead], usable[lead], sheet, own)
    return choices


def _leader(groups: Sequence[Sequence[Column]]) -> int:
    """The first group with real names, or else with any."""
    keys = [sorted(_keys(group), key=lambda key: (len(key), key)) for group in groups]
    ranks = [(are_placeholders(own), not any(own)) for own in keys]
    return ranks.index(min(ranks))


def _mismatch(first: Sheet, ours: list[Column], second: Sheet, theirs: list[Column]) -> ValueError:
    def describe(sheet: Sheet, columns: list[Column]) -> str:
        count = f"{len(columns)} numeric column{'s' * (len(columns) > 1)}"
        others = ", ".join(sheet.left_out()[:8])
        shown = f" ({listing(columns)})" * sheet.named + f" beside {others}" * bool(others)
        return f"{sheet.source} has {count}{shown}"

    problem = f"{describe(first, ours)}, and {describe(second, theirs)}"
    common = [c.name for c in ours if c.name and column_key(c.name) in _keys(theirs)]
    if len(ours) == len(theirs):
        remedy = (
            f"give {option('by_position', True)} to pair them in order"
            if first.is_file
            else "pass arrays"
        )
        return ValueError(f"The column names differ: {problem}; rename them, or {remedy}.")
    advice = f"; choose with {option('columns', common or None)}" * (first.is_file or first.named)
    return ValueError(f"The dimensions differ: {problem}{advice}.")


def _shared_names(sheets: Sequence[Sheet], choices: Sequence[Choice]) -> tuple[str, ...]:
    order = sorted(range(len(choices)), key=lambda at: bool(choices[at][1]))  # Renamed ones last.
    lead = order[_leader([choices[at][0] for at in order])]
    position = {column: at + 1 for at, column in enumerate(sheets[lead].columns)}
    return tuple(column.name or f"x{position[column]}" for column in choices[lead][0])
