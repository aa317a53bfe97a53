"""The header: the rows of the table's width that stand together directly above its data.

Each of them names the columns, and so do all of them joined. The likeliest comes first, and
`select` takes another where the user or a second file goes by that one.
"""

import re
from collections.abc import Sequence
from itertools import accumulate

from divcheck.core.spelling import option
from divcheck.io.options import ReadOptions
from divcheck.io.rows import RULE, Head, Row
from divcheck.table.cells import is_number

_UNITS = re.compile(r"[(\[].*[)\]]|")


def _are_row_names(body: Sequence[Row], sep: str | None) -> bool:
    """Whether a first column is R's row names, which get no header cell.

    Between commas, the extra field may instead be the digits after a decimal comma.
    """
    labels = [row[0] for row in body]
    if len(set(labels)) < len(labels):
        return False
    counts = 2 * sum(map(str.isdecimal, labels)) > len(labels) and all(map(is_number, labels))
    if sep == ",":
        return counts and any("." in cell for row in body for cell in row[1:] if is_number(cell))
    return counts or not any(map(is_number, labels))


def _names(above: Row, body: Sequence[Row], kinds: Sequence[str], sep: str | None) -> Row | None:
    """The names in a row above the data, or None if that row is a title."""
    width = len(kinds)
    while len(above) > width and not above[-1]:
        above = above[:-1]
    if len(above) < width and all(kind == "missing" for kind in kinds[len(above) :]):
        above = above + [""] * (width - len(above))  # The data rows end in a separator.
    if len(above) == width - 1 and _are_row_names(body, sep):
        above = ["", *above]
    if len(above) != width:
        return None
    filled = [at for at, name in enumerate(above) if name]
    return above if len(filled) > 1 or (filled and "number" not in kinds[filled[0] + 1 :]) else None


def _looks_like_names(row: Row) -> bool:
    """As against a title that happens to have as many fields as the table."""
    if len(row) > 2:
        return not any(is_number(cell) or re.search("[:=]", cell) for cell in row)
    return all(len(cell.split()) <= len(row) and not re.search(r"[:=]|\d\d", cell) for cell in row)


def _block(rows: Head, start: int, options: ReadOptions) -> tuple[dict[int, Row], Row]:
    """The header rows by position, and a last row that names only the row labels, if any."""
    head, found, stub = rows.head, dict[int, Row](), Row()
    for at in reversed(range(start)):
        if (found or stub) and rows.numbers[at + 1] - rows.numbers[at] > 1:
            break
        if all(map(RULE.fullmatch, head[at])):
            continue
        if names := _names(head[at], head[start:], rows.kinds, options.sep):
            found = {at: names} | found
        elif at and at == start - 1 and len(head[at]) == len(rows.kinds):
            stub = head[at]
        elif not (found or stub) and (
            options.header or (sum(map(bool, head[at])) > 1 and options.sep != " ")
        ):
            raise rows.error(
                at,
                f"the header has {len(head[at])} fields but the rows have {len(rows.kinds)}; mend "
                f"it, or give {option('sep')}, or {option('header', False)} if it is a title",
            )
        else:
            break
    return found, stub


def _require_no_data(rows: Head, start: int, found: dict[int, Row], stub: Row) -> None:
    """Under the names, a row of words could be units, or the first row of data gone bad."""
    numeric = [at for at, kind in enumerate(rows.kinds) if kind == "number"]
    last = start - 1 if stub else max(found)
    cells, above = stub or found[last], [at for at in found if at < last]
    if not last or all(map(_UNITS.fullmatch, cells)) or "date" in rows.kinds:
        return
    if stub:
        doubtful = len(above) == 1 and rows.kinds[0] == "text" and bool(stub[0])
    else:
        body = {cell for row in rows.head[start:] for cell in row} - {""}
        like_data = len(numeric) == 1 or any(cells[at] in body for at in numeric)
        doubtful = like_data and bool(above) and _looks_like_names(found[above[-1]])
        doubtful |= len(cells) == 1 and bool(above) and any(map(is_number, cells[0].split()))
    if doubtful:
        skip = int(rows.numbers[above[-1]]) - 1
        raise rows.error(
            last,
            f"{rows.quote(last)} could be the header or a row that is not numbers; give "
            f"{option('skip_rows', int(rows.numbers[last]) - 1)} if it is the header, or "
            f"{(option('skip_rows', skip) + ' ') * bool(skip)}{option('header', True)} "
            f"{option('drop_bad_rows', True)} to leave it out",
        )


def _unmerged(row: Row) -> Row:
    """A merged cell is written once, above the first of its columns."""
    return [row[at] for at in accumulate((at * bool(cell) for at, cell in enumerate(row)), max)]


def find_headings(rows: Head, start: int, options: ReadOptions) -> tuple[int | None, list[Row]]:
    """The position of the likeliest names above row `start`, and all rows of names."""
    found, stub = _block(rows, start, options) if options.header is not False else ({}, [])
    if not found:
        return None, []
    _require_no_data(rows, start, found, stub)
    labels = [row[0] for row in rows.head[start:]]
    counted = labels == [str(row + 1) for row in range(len(labels))]
    short = len(rows.head[max(found)]) < len(rows.kinds) and rows.kinds[0] == "number"
    if short and options.sep == " " and not (options.header or counted):
        raise rows.error(
            max(found),
            f"{rows.quote(max(found))} could be a title, or name all but a column of row names; "
            f"give {option('header', False)} or {option('header', True)}",
        )
    first = next(at for at, cell in enumerate(found[max(found)]) if cell)
    numeric = [at for at, kind in enumerate(rows.kinds) if kind == "number" and at >= first]

    def rank(at: int) -> tuple[bool, bool, bool, int]:
        repeats = len({found[at][k] for k in numeric} - {""}) < len(numeric)
        title = at < max(found) and not _looks_like_names(found[at])
        return all(map(_UNITS.fullmatch, found[at])), title, repeats, at

    order = sorted(found, key=rank)
    headings = [found[at] for at in order]
    levels = [found[at] for at in found if not any(rank(at)[:2])]
    if len(levels) > 1:
        levels[:-1] = map(_unmerged, levels[:-1])
        joined = [" ".join(filter(None, cells)) for cells in zip(*levels, strict=True)]
        headings.insert(0 if rank(order[0])[2] else len(headings), joined)
    if stub and not all(map(_UNITS.fullmatch, stub)):
        headings = [
            [
                label if label and (kind != "number" or not name or len(found) > 1) else name
                for name, label, kind in zip(row, stub, rows.kinds, strict=True)
            ]
            for row in headings
        ]
    return order[0], headings
