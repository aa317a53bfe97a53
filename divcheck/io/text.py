"""Delimited text: find the separator, then split every row."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import islice

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from divcheck.io.layout import SAMPLE_ROWS, Layout, Row, find_layout, to_sheet, usual_width
from divcheck.io.options import ReadOptions
from divcheck.table.cells import MISSING, Strings, is_number
from divcheck.table.sheet import Sheet

_NO_SEP = "\x1f"  # Splits nothing, for a file of one column.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_text(content: bytes, source: str, options: ReadOptions) -> Sheet:
    everything = pc.split_pattern(
        pa.array([_decode(content, source, options)], pa.large_string()), "\n"
    )
    everything = everything.flatten()
    blank, comment = _blanks_and_comments(everything)
    kept = np.flatnonzero(~blank & ~comment)
    kept = kept[kept >= options.skip_rows]
    if len(kept) == 0:
        raise ValueError(f"{source} is empty." if blank.all() else f"{source} has no rows of data.")
    lines = pc.replace_substring_regex(everything.take(kept), r'[ \t]+# [^",;\t]*$', "")
    numbers = (kept + 1).tolist()
    sample = lines[:SAMPLE_ROWS].to_pylist()
    sep = _separator(sample, f"{source}, line {numbers[0]}", options)
    if sep == " ":
        lines = pc.replace_substring_regex(pc.utf8_trim_whitespace(lines), r"[ \t]+", " ")
    elif sep != _NO_SEP and any(f'{sep} "' in line for line in sample):
        lines = pc.replace_substring_regex(lines, f'([{sep}]) +"([^{sep}])', r'\1"\2')
    head, tail = (
        _split(part.to_pylist(), sep) for part in (lines[:SAMPLE_ROWS], lines[-SAMPLE_ROWS:])
    )
    layout = find_layout(head, tail, numbers, source, replace(options, sep=sep))
    stop = len(lines) - layout.footer
    body, numbers = lines[layout.start : stop], numbers[layout.start : stop]
    above = numbers[0] - 2
    if not layout.named and above >= 0 and comment[above]:  # As numpy.savetxt writes a header.
        names = _split([everything[above].as_py().lstrip("# \t")], sep)[0]
        layout = replace(layout, names=names) if len(names) == layout.width else layout
    inside = slice(numbers[0], numbers[-1])
    for count, what in ((blank[inside].sum(), "blank"), (comment[inside].sum(), "comment")):
        if count:
            note = f"skipped {count:,} {what} line{'s' * int(count > 1)} between the rows"
            layout = replace(layout, notes=(*layout.notes, note))
    place = partial(_place, body, numbers, sep)
    cells = _cells(body, numbers, sep, layout, source)
    # Semicolons come from places where 1.234 may well be a thousand and more.
    return to_sheet(source, layout, cells, place, options.decimal, None if sep == ";" else ".")


def _decode(content: bytes, source: str, options: ReadOptions) -> str:
    if options.encoding:
        try:
            text = content.decode(options.encoding)
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"{source} cannot be read with this --encoding: {error}.") from None
    else:
        match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
        text = "\0" if match is None else str(match)
    if "\0" in text:
        raise ValueError(
            f"{source} is not text, .npy, Parquet or .xlsx; if it is text, give --encoding."
        )
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _blanks_and_comments(lines: Strings) -> tuple[np.ndarray, np.ndarray]:
    def matching(pattern: str) -> np.ndarray:
        return np.asarray(pc.match_substring_regex(lines, pattern))

    # A line of only "" is not blank: it is how a missing value is written in one column.
    blank = matching('^(?:[\\s\u00a0,;|]*|(?:"")?(?:[,;\t](?:"")?)+)$')
    comment = matching(r"^\s*#")
    if comment.any():
        comment &= ~matching(f"^\\s*(?:{MISSING})\\s*(?:[,;\t]|$)") | matching(r"^\s*#+\s*$")
    return blank, comment


def _split(lines: Sequence[str], sep: str) -> list[Row]:
    """Split each line apart from the others, so that an open quote cannot swallow them."""
    if sep == " ":
        lines = [" ".join(line.split(" ")).replace("\t", " ").strip() for line in lines]
    rows = (
        next(csv.reader([line[:100_000]], delimiter=sep, skipinitialspace=True)) for line in lines
    )
    return [[cell.strip() for cell in row] or [""] for row in rows]


def _numbers_found(lines: Sequence[str], sep: str) -> int:
    """How many cells are numbers, if `sep` splits most lines into rows with a number."""
    rows = [row for row in _split(lines, sep) if len(row) > 1]
    counts = [sum(map(is_number, row)) for row in rows]
    enough = 2 * len(rows) >= len(lines) or 2 * sum(map(is_number, lines)) < len(lines)
    return sum(counts) if enough and 4 * sum(map(bool, counts)) >= len(lines) else 0


def _separator(sample: Sequence[str], where: str, options: ReadOptions) -> str:
    if options.sep and any(options.sep in line for line in sample):
        return options.sep
    body = [line.strip(" ") for line in sample if re.search(r"\d", line)][-25:]
    found = {sep: _numbers_found(body, sep) for sep in "\t;|, "}
    if found[" "] > found["\t"] > 0 and all(map(is_number, " ".join(body).split())):
        return " "  # Tabs and spaces mixed.
    if len({len(row) for row in _split(body, "\t")}) > 1 and any("\t\t" in line for line in body):
        return " "  # Tabs that align.
    for sep in "\t;|":
        if found[sep]:
            return sep
    first = next((at for at, line in enumerate(sample) if is_number(line.strip())), 0)
    above = sample[first - 1] if first else None
    whole = [line for line in body if is_number(line)]
    if 2 * len(whole) > len(body) and any(re.search("[, ]", line) for line in whole):
        return _one_column_or_more(whole, above, where, options)
    if found[","]:
        only_in_numbers = not any(re.search(r"(?<!\d),|,(?!\d)", line) for line in sample)
        return " " if only_in_numbers and found[" "] >= found[","] else ","
    return " " if found[" "] else _NO_SEP


def _one_column_or_more(
    lines: Sequence[str], above: str | None, where: str, options: ReadOptions
) -> str:
    """Settle lines such as "1,5" or "100 200", each of which reads as one number or several."""
    sep = " " if any(" " in line for line in lines) else ","
    rows = _split(lines, sep)
    if above is not None and len(_split([above], sep)[0]) == usual_width(rows) > 1:
        return sep
    if above is not None or options.decimal == ",":
        return _NO_SEP
    if sep == " " and len({len(row) for row in rows}) == 1:
        return sep
    if any(re.search(r"[, ]0\d|^-0,|\d,\d*[eE]", line) for line in lines):
        return _NO_SEP  # No program writes a whole number so.
    if options.decimal == ".":
        return sep if len({len(row) for row in rows}) == 1 else _NO_SEP
    example = next(line for line in lines if sep in line)
    raise ValueError(
        f"{where}: rows such as {example!r} could be one number or several; give "
        f"--decimal , for one column or --sep {'space' if sep == ' ' else sep} for several."
    )


def _place(body: Strings, numbers: Sequence[int], sep: str, row: int) -> str:
    """The line on which a row starts; a quoted cell may span lines."""
    reader = csv.reader((line.as_py() for line in body), delimiter=sep)
    for _ in islice(reader, row):
        pass
    return f"line {numbers[reader.line_num]}"


def _cells(
    body: Strings, numbers: Sequence[int], sep: str, layout: Layout, source: str
) -> list[Strings]:
    names = [str(at) for at in range(layout.width)]
    text = "\n".join(body.to_pylist()) + "\n"
    ragged = []

    def refuse(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            BytesIO(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
            pyarrow.csv.ParseOptions(
                delimiter=sep, newlines_in_values=True, invalid_row_handler=refuse
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise ValueError(f"{source} cannot be split into rows: {error}") from None
        row = ragged[0]
        raise ValueError(
            f"{source}, {_place(body, numbers, sep, row.number - 1)}: {row.text[:40]!r} has "
            f"{row.actual_columns} fields but the table has {layout.width}; mend it, or give "
            "--sep, --skip-rows or --skip-footer."
        ) from None
    return [column.combine_chunks() for column in table.columns]
