"""Delimited text: find the separator, then split every row."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from divcheck.core.spelling import option
from divcheck.io.layout import Fetch, Layout, find_layout, passed_over, to_sheet, two_tables
from divcheck.io.limits import require_within
from divcheck.io.lines import Lines, read_lines
from divcheck.io.options import ReadOptions
from divcheck.io.rows import SAMPLE_ROWS, Row, usual_width
from divcheck.table.arrow import Strings, matches, take, to_numpy
from divcheck.table.cells import Cells, is_missing, is_number, plain_mark
from divcheck.table.sheet import Column, Sheet

_NO_SEP = "\x1f"  # Splits nothing, for a file of one column.


def read_text(content: bytes, source: str, options: ReadOptions) -> Sheet:
    """The table in the `content` of `source`, laid out as it shows or as `options` say."""
    lines = read_lines(content, source, options)
    end = max(len(lines.text) - (options.skip_footer or 0), 1)
    sample = [line[:-1] for line in lines.text[: min(end, SAMPLE_ROWS)].to_pylist()]
    require_within(source, columns=max(sample[-1].count(mark) for mark in ",;\t"))
    sep = _separator(sample, f"{source}, line {lines.numbers[0]}", options)
    text = _without_padding(lines, sample, sep)

    def fetch(rows: slice) -> list[Row]:
        return _split([line[:-1] for line in text[rows].to_pylist()], sep)

    if options.header is None and _quotes_show_header(sample, fetch(slice(2))):
        options = replace(options, header=True)
    layout = find_layout(fetch, lines.numbers, source, replace(options, sep=sep))
    if not layout.named and options.header is None:
        layout = replace(layout, headings=_names_from_above(layout, lines, sep))
    rows = slice(layout.start, len(text) - layout.footer)
    numbers = lines.numbers[rows]
    layout = replace(layout, notes=(*layout.notes, *passed_over(lines.asides, numbers, "line")))
    cells = []
    try:
        cells = _cells(text[rows], numbers, sep, layout.width, source)
    finally:  # A second table is the better account of a ragged row, too.
        bare = cells and not any(isinstance(column, Cells) for column in cells)
        if layout.named and options.skip_footer is None and not bare:
            _require_one_header(text, fetch, layout, lines.numbers, source, options.drop_bad_rows)
    # Semicolons come from places where 1.234 may well be a thousand and more.
    return to_sheet(source, layout, cells, numbers, "line", options, None if sep == ";" else ".")


def _require_one_header(
    text: Strings, fetch: Fetch, layout: Layout, numbers: np.ndarray, source: str, drop: bool
) -> None:
    """Names among the rows start a second table. The same names alone can `drop` as a bad row."""
    header, body = layout.start - 1, text[layout.start + 1 : len(text) - layout.footer]
    (names,) = fetch(slice(header, header + 1))
    same = -1 if any(map(is_number, names)) else pc.index(body, text[header]).as_py()
    wordy = np.flatnonzero(matches(body, "[^0-9]*"))[:50].tolist()
    for at in sorted(at + layout.start + 1 for at in {same, *wordy} - {-1}):
        row, *below = fetch(slice(at, at + 3))
        words = {
            cell
            for cell, under in zip(row, below[0] if below else [], strict=False)
            if is_number(under) and not is_missing(cell)
        }
        if row == names or (len(words) > 1 and len(below) == 2):
            end = at
            while end > layout.start + 1 and len(fetch(slice(end - 1, end))[0]) != layout.width:
                end -= 1
            if end < at or row != names or not drop:
                raise two_tables(source, "line", numbers, end, at)


def _without_padding(lines: Lines, sample: Sequence[str], sep: str) -> Strings:
    text = lines.text
    if sep == " ":
        gaps = np.frombuffer(lines.content, np.uint8) <= ord(" ")
        if gaps[0] or b"\t" in lines.content or (gaps[1:] & gaps[:-1]).any():
            text = pc.replace_substring_regex(pc.utf8_ltrim(text, " \t"), r"[ \t]{2,}|\t", " ")
            return pc.replace_substring(text, " \n", "\n")
    elif any(f'{sep} "' in line for line in sample):  # A quote counts only next to the separator.
        return pc.replace_substring_regex(text, f'(\\Q{sep}\\E) +("[^"]*")', r"\1\2")
    return text


def _quotes_show_header(sample: Sequence[str], rows: Sequence[Row]) -> bool:
    """Whether a row in quotes stands above R's row names, or has numbers above bare ones."""
    if len(sample) < 2 or sample[0].count('"') != 2 * len(rows[0]):
        return False
    if len(rows[1]) == len(rows[0]) + 1 and sample[1].startswith('"'):
        return any(map(is_number, rows[1][1:]))
    return any(map(is_number, rows[0])) and not any('"' in line for line in sample[1:])


def _names_from_above(layout: Layout, lines: Lines, sep: str) -> list[Row]:
    """Guess names from comments, as numpy.savetxt writes, or from headings with spaces in them."""
    above = range(lines.numbers[layout.start] - 1, 0, -1)[:SAMPLE_ROWS]
    comments = [lines.comments[at] for at in takewhile(lines.comments.__contains__, above)]
    guesses = [_split([line], mark)[0] for line in comments[::-1] for mark in (sep, ",", " ")]
    if not comments and sep == " " and layout.start:
        guesses = [re.split(r"\s{2,}|\t", lines.text[layout.start - 1].as_py().strip())]
    return [guess for guess in guesses if len(guess) == layout.width]


def _split(lines: Sequence[str], sep: str) -> list[Row]:
    if sep == " ":
        lines = [line.replace("\t", " ").strip(" ") for line in lines]
    try:
        rows = [next(csv.reader([line], delimiter=sep, skipinitialspace=True)) for line in lines]
    except csv.Error:  # A field is over the size limit, so this is not what splits the line.
        return [[line] for line in lines]
    return [[cell.strip() for cell in row] or [""] for row in rows]


def _numbers_found(lines: Sequence[str], sep: str) -> int:
    """How many cells are numbers, if `sep` splits most lines into rows with a number."""
    rows = [row for row in _split(lines, sep) if len(row) > 1]
    counts = [sum(map(is_number, row)) for row in rows]
    enough = 2 * len(rows) >= len(lines)
    return sum(counts) if enough and 4 * sum(map(bool, counts)) >= len(lines) else 0


def _separator(sample: Sequence[str], where: str, options: ReadOptions) -> str:
    if options.sep and any(options.sep in line for line in sample):
        return options.sep
    body = [line.strip(" ") for line in sample if re.search(r"\d", line)][-25:]
    found = {sep: _numbers_found(body, sep) for sep in "\t;|, "}
    if _tabs_only_align(body, found):
        return " "
    for sep in "\t;|":
        if found[sep]:
            return sep
    whole = [line for line in body if is_number(line)]
    pairs = any(all(map(is_number, line.split(","))) for line in body if not is_number(line))
    if 2 * len(whole) > len(body) and not pairs and any(re.search("[, ]", line) for line in whole):
        first = next(at for at, line in enumerate(sample) if is_number(line.strip(" ")))
        return _one_column_or_more(whole, sample[first - 1] if first else None, where, options)
    if found[","]:
        only_in_numbers = not any(re.search(r"(?<!\d),|,(?!\d)", line) for line in sample)
        return " " if only_in_numbers and found[" "] >= found[","] else ","
    with_units = len(sample[0].split()) == 1 and all(re.fullmatch(r"\S+ [^\d\s]+", x) for x in body)
    return " " if found[" "] and not with_units else _NO_SEP


def _tabs_only_align(body: Sequence[str], found: dict[str, int]) -> bool:
    """Whether tabs are mixed with spaces, or repeated, between what are plainly columns."""
    ragged = len({len(row) for row in _split(body, "\t")}) > 1
    even = len({len(row) for row in _split(body, " ")}) == 1
    mixed = found[" "] > found["\t"] > 0 and all(map(is_number, " ".join(body).split()))
    return even and (mixed or (ragged and any("\t\t" in line for line in body)))


def _one_column_or_more(
    lines: Sequence[str], above: str | None, where: str, options: ReadOptions
) -> str:
    """Settle lines such as "1,5" or "100 200", each of which reads as one number or several."""
    sep = " " if any(" " in line for line in lines) else ","
    rows = _split(lines, sep)
    even = len({len(row) for row in rows}) == 1
    if above is not None and len(_split([above], sep)[0]) == usual_width(rows) > 1:
        return sep
    if options.decimal == ",":
        return _NO_SEP
    if any(re.search(r"[, ]0\d|^-0,|\d,\d*[eE]", line) for line in lines):
        return _NO_SEP  # No program writes a whole number so.
    if above is not None and not (even and len(above.split()) > 2):  # A name, not a title.
        return _NO_SEP
    if options.decimal == "." or (sep == " " and even):
        return sep if even else _NO_SEP
    example = next(line for line in lines if sep in line)
    raise ValueError(
        f"{where}: rows such as {example!r} could be one number or several; give "
        f"{option('decimal', ',')} for one column or {option('sep', sep)} for several."
    )


def _parse(body: Strings, sep: str, marks: Sequence[str | None], on_ragged: Any = None) -> Any:
    """Split all lines. A column with a mark from `plain_mark` is read as numbers on the way."""
    offsets = np.frombuffer(body.buffers()[1], np.int64, body.offset + len(body) + 1)[body.offset :]
    kinds = {None: pa.large_string(), "": pa.int64()}
    types = {str(at): kinds.get(mark, pa.float64()) for at, mark in enumerate(marks)}
    return pyarrow.csv.read_csv(
        pa.BufferReader(body.buffers()[2][offsets[0] : offsets[-1]]),
        pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=1 << 24),
        pyarrow.csv.ParseOptions(delimiter=sep, invalid_row_handler=on_ragged),
        pyarrow.csv.ConvertOptions(
            column_types=types, null_values=[], decimal_point="," if "," in marks else "."
        ),
    )


def _parse_as_text(body: Strings, numbers: np.ndarray, sep: str, width: int, source: str) -> Any:
    ragged = []

    def refuse(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "error"

    try:
        return _parse(body, sep, [None] * width, refuse)
    except pa.ArrowInvalid as error:
        if not ragged:
            raise ValueError(f"{source} cannot be split into rows: {error}") from None
    row = ragged[0]
    raise ValueError(
        f"{source}, line {numbers[row.number - 1]}: {row.text[:40]!r} has {row.actual_columns} "
        f"field{'s' * (row.actual_columns > 1)} but the table has {width}; mend it, or give "
        f"{option('sep')}, {option('skip_rows')} or {option('skip_footer')}."
    )


def _cells(
    body: Strings, numbers: np.ndarray, sep: str, width: int, source: str
) -> list[Cells | Column]:
    def cell(at: int, row: int) -> str:
        return "".join(_split([body[row].as_py()[:-1]], sep)[0][at : at + 1])

    spread = np.arange(0, len(body), max(1, len(body) // 25))
    sample = _split([line[:-1] for line in take(body, spread).to_pylist()], sep)
    marks = [plain_mark(column) for column in zip(*sample, strict=False)]
    try:
        table = _parse(body, sep, (marks + [None] * width)[:width])
    except pa.ArrowInvalid:  # Some later cell is not a bare number, and must be looked at.
        table = _parse_as_text(body, numbers, sep, width, source)
    if table.num_rows != len(body):
        raise ValueError(f"{source} has quotation marks that run across rows; mend them.")
    cells: list[Cells | Column] = []
    for at, column in enumerate(table.columns):
        if column.type == pa.large_string():
            cells.append(Cells(column.combine_chunks()))
        else:
            stored = np.float64 if marks[at] else np.int64
            values = np.concatenate([to_numpy(part, stored) for part in column.chunks], dtype=float)
            cells.append(Column("", "number", values, cell=partial(cell, at), mark=marks[at] or ""))
    return cells
