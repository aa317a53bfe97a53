"""Delimited text: find the separator, then split every row."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from divcheck.io.layout import SAMPLE_ROWS, Layout, Row, find_layout, to_sheet, usual_width
from divcheck.io.lines import Lines, read_lines
from divcheck.io.options import ReadOptions
from divcheck.table.cells import Strings, is_number
from divcheck.table.sheet import Sheet

_NO_SEP = "\x1f"  # Splits nothing, for a file of one column.


def read_text(content: bytes, source: str, options: ReadOptions) -> Sheet:
    lines = read_lines(content, source, options)
    sample = lines.text[:SAMPLE_ROWS].to_pylist()
    sep = _separator(sample, f"{source}, line {lines.numbers[0]}", options)
    text = _without_padding(lines.text, sample, sep)
    head, tail = (_split(end.to_pylist(), sep) for end in (text[:SAMPLE_ROWS], text[-SAMPLE_ROWS:]))
    if options.header is None and _quotes_only_first(sample, head[0]):
        options = replace(options, header=True)
    layout = find_layout(head, tail, lines.numbers, source, replace(options, sep=sep))
    if not layout.named and options.header is None:
        layout = _with_names_from_above(layout, lines, sep)
    rows = slice(layout.start, len(text) - layout.footer)
    numbers = lines.numbers[rows]
    layout = replace(layout, notes=(*layout.notes, *lines.notes(numbers[0], numbers[-1])))
    cells = _cells(text[rows], numbers, sep, layout.width, source)
    # Semicolons come from places where 1.234 may well be a thousand and more.
    usual = None if sep == ";" else "."
    return to_sheet(source, layout, cells, numbers, "line", options, usual)


def _without_padding(text: Strings, sample: Sequence[str], sep: str) -> Strings:
    if sep == " ":
        return pc.replace_substring_regex(pc.utf8_trim_whitespace(text), r"[ \t]{2,}|\t", " ")
    if any(f'{sep} "' in line for line in sample):  # A quote counts only next to the separator.
        return pc.replace_substring_regex(text, f'(\\Q{sep}\\E) +("[^"]*")', r"\1\2")
    return text


def _quotes_only_first(sample: Sequence[str], first: Row) -> bool:
    """Whether the first row has numbers in quotes above bare ones, and so holds names."""
    quoted = sample[0].count('"') == 2 * len(first) and any(map(is_number, first))
    return quoted and len(sample) > 1 and not any('"' in line for line in sample[1:])


def _with_names_from_above(layout: Layout, lines: Lines, sep: str) -> Layout:
    """Guess names from a comment, as numpy.savetxt writes, or from headings with spaces in them."""
    comment = lines.comments.get(lines.numbers[layout.start] - 1)
    if comment:
        guesses = [_split([comment], mark)[0] for mark in (sep, ",", " ")]
    elif sep == " " and layout.start:
        guesses = [re.split(r"\s{2,}|\t", lines.text[layout.start - 1].as_py().strip())]
    else:
        return layout
    return replace(layout, names=next((g for g in guesses if len(g) == layout.width), layout.names))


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
        f"--decimal , for one column or --sep {'space' if sep == ' ' else sep} for several."
    )


def _cells(body: Strings, numbers: np.ndarray, sep: str, width: int, source: str) -> list[Strings]:
    names = [str(at) for at in range(width)]
    as_list = pa.LargeListArray.from_arrays([0, len(body)], body)
    text = pc.binary_join(as_list, pa.scalar("\n", pa.large_string()))[0].as_buffer()
    ragged = []

    def refuse(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
            pyarrow.csv.ParseOptions(delimiter=sep, invalid_row_handler=refuse),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise ValueError(f"{source} cannot be split into rows: {error}") from None
        row = ragged[0]
        raise ValueError(
            f"{source}, line {numbers[row.number - 1]}: {row.text[:40]!r} has "
            f"{row.actual_columns} field{'s' * (row.actual_columns > 1)} but the table has "
            f"{width}; mend it, or give --sep, --skip-rows or --skip-footer."
        ) from None
    if table.num_rows != len(body):
        raise ValueError(f"{source} has quotation marks that run across rows; mend them.")
    return [column.combine_chunks() for column in table.columns]
