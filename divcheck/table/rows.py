"""Choose the rows to use: refuse or drop those with a bad cell or a code for a missing value."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from divcheck.core.codes import Code, describe, find_codes, is_coded, question
from divcheck.core.samples import Array
from divcheck.core.spelling import option
from divcheck.table.sheet import REASONS, Column, Sheet, Table, listing


def _cell_error(sheet: Sheet, column: Column, row: int, problem: str) -> ValueError:
    assert column.values is not None
    cell = column.cell(row) if column.cell else str(column.values[row])
    shown = f"{cell[:40]!r}" if cell else "the cell"
    return ValueError(
        f"{sheet.source}, {sheet.place(row)}: {shown} in {sheet.label(column)} {problem}."
    )


def _values(sheet: Sheet, column: Column) -> Array:
    if column.values is None:
        raise ValueError(
            f"{sheet.source}, {sheet.place(0)}: {sheet.label(column)} holds no numbers "
            f"({REASONS[column.kind]}); choose others with {option('columns')}."
        )
    if column.doubt:
        raise _cell_error(sheet, column, *column.doubt)
    return column.values


def _bad_cell(sheet: Sheet, column: Column, bad: NDArray[np.bool_]) -> ValueError:
    row = int(bad.argmax())
    problem = "is empty" if column.cell and not column.cell(row) else "is not a finite number"
    problem += f" (first of {bad.sum():,} bad cells)" if bad.sum() > 1 else ""
    if sheet.is_file:
        problem += f"; mend it, or give {option('drop_bad_rows', True)}"
        problem += f", or choose other {option('columns')}" * (len(sheet.columns) > 1)
        if row == 0 and not sheet.named:
            problem += f", or {option('header', True)} if this row holds names"
    return _cell_error(sheet, column, row, problem)


def _no_whole_row(sheet: Sheet, used: list[Column], bad: NDArray[np.bool_]) -> ValueError:
    """Dropping rows cannot help here, so advise other columns."""
    counts = bad.sum(axis=1)
    worst = [at for at in np.argsort(-counts, kind="stable") if counts[at]]
    gaps = ", ".join(f"{counts[at]:,} in {sheet.label(used[at])}" for at in worst[:8])
    whole = [c.name for c, count in zip(used, counts, strict=True) if c.name and not count]
    problem = (
        f"is not a finite number, and no row is without a bad cell ({gaps}); leave out columns, "
        f"{'as in' if whole else 'with'} {option('columns', whole[:8] or None)}"
    )
    return _cell_error(sheet, used[worst[0]], int(bad[worst[0]].argmax()), problem)


def _spans_days(column: Column) -> bool:
    """False for a column of times of day, which orders the rows less well than one of dates."""
    assert column.dates is not None
    days = column.dates[~np.isnat(column.dates)].astype("datetime64[D]")
    return bool((days != days[:1]).any())


def _kept(
    sheet: Sheet, used: list[Column], drop_bad_rows: bool, missing: Sequence[float]
) -> tuple[NDArray[np.bool_], list[str]]:
    """Which rows stay, and notes on the others."""
    values = [_values(sheet, column) for column in used]
    bad = ~np.array([np.isfinite(column) for column in values])
    coded = np.array([is_coded(column, missing) for column in values]) if missing else bad[:0]
    keep = np.asarray(~(bad.any(axis=0) | coded.any(axis=0)))
    if bad.any(axis=0).all():
        raise _no_whole_row(sheet, used, bad)
    if bad.any() and not drop_bad_rows:
        first = int(bad.any(axis=1).argmax())
        raise _bad_cell(sheet, used[first], bad[first])
    if not keep.any():
        raise ValueError(f"{sheet.source} has no row without a value of {option('missing')}.")
    notes = []
    for cells, why in ((bad, "bad cells"), (coded, "missing values")):
        if (rows := np.asarray(cells.any(axis=0))).any():
            named = [used[at] for at in np.flatnonzero(cells.any(axis=1)) if used[at].name]
            notes.append(
                f"dropped {rows.sum():,} of {len(rows):,} rows for {why}"
                f"{f' in {listing(named)}' * bool(named)}, from {sheet.place(int(rows.argmax()))}"
            )
    return keep, notes


def to_table(
    sheet: Sheet,
    columns: list[Column],
    names: tuple[str, ...],
    mass: Column | None,
    remarks: Sequence[str],
    *,
    drop_bad_rows: bool,
    missing: Sequence[float],
) -> Table:
    """The `columns` of a sheet under `names`, weighted by `mass`, with `remarks` as notes."""
    if mass in columns:
        raise ValueError(f"{sheet.source}: the weights cannot also be one of the columns.")
    used = [*columns, mass] if mass else columns
    keep, dropped = _kept(sheet, used, drop_bad_rows, missing)
    rows = slice(None) if keep.all() else keep
    dates = [c for c in sheet.columns if c.kind == "date" and c not in used]
    usable = [c for c in dates if c.dates is not None]
    dated = next((c for c in usable if _spans_days(c)), usable[0] if usable else None)
    noted = [*used, *([dated] if dated else dates)]
    notes = [*sheet.notes, *remarks, *(c.note for c in noted if c.note)]
    if left_out := sheet.left_out(used):
        notes.append(f"left out {', '.join(left_out)}")
    notes += dropped
    if mass:
        if (negative := keep & (_values(sheet, mass) < 0)).any():
            raise _cell_error(sheet, mass, int(negative.argmax()), "is a negative weight")
        if not _values(sheet, mass)[rows].any():
            raise ValueError(f"{sheet.source}: the weights in {sheet.label(mass)} are all zero.")
        notes.append(f"weighted the rows by {sheet.label(mass)}")
    return Table(
        points=np.stack([_values(sheet, column)[rows] for column in columns], axis=1),
        columns=names,
        weights=_values(sheet, mass)[rows].copy() if mass else None,
        dates=dated.dates[rows] if dated and dated.dates is not None else None,
        notes=tuple(notes),
        source=sheet.source,
        sha256=sheet.sha256,
        numbers=sheet.numbers[rows],
        unit=sheet.unit,
    )


def _codes(table: Table) -> list[tuple[str, Code]]:
    weights = table.weights
    if weights is not None and (weights != np.round(weights)).any():
        weights = np.sign(weights)  # Only whole weights can be counts.
    return [
        (name, code)
        for name, values in zip(table.columns, table.points.T, strict=True)
        for code in find_codes(np.ascontiguousarray(values), weights)
    ]


def screened(tables: Sequence[Table], missing: Sequence[float] | None) -> list[Table]:
    """Ask about the codes in all tables at once, unless `missing` has answered."""
    found = [[] if missing is not None and not missing else _codes(table) for table in tables]
    result = []
    for table, own in zip(tables, found, strict=True):
        if own and missing is None:
            name, first = own[0]
            where = f"{table.source}, {table.place(first.row)}, column {name!r}"
            raise question(where, [code for group in found for _, code in group])
        notes = (f"kept {describe(code)} in {name!r} as data" for name, code in own[:8])
        result.append(replace(table, notes=(*table.notes, *notes), screened=True))
    return result
