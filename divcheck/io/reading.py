"""The one reader behind every command."""

import hashlib
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from divcheck.io.options import ReadOptions
from divcheck.table.matching import select
from divcheck.table.rows import screened
from divcheck.table.sheet import Sheet, Table

FilePath = str | os.PathLike[str]


def read_table(path: FilePath, options: ReadOptions | None = None) -> Table:
    """Read a text table, .npy, Parquet or Excel file; "-" is standard input.

    Raises ValueError, with the file, the line and the option that settles it, for anything that
    is ambiguous and for any bad cell in a column that is used.
    """
    return read_tables([path], options)[0]


def read_tables(paths: Sequence[FilePath], options: ReadOptions | None = None) -> list[Table]:
    """Read files as `read_table` does, and give them the same columns in the same order."""
    options = options or ReadOptions()
    names = [os.fspath(path) for path in paths]
    if names.count("-") > 1:
        raise ValueError("Only one of the files can be standard input.")
    described = [options.layout_of is None or _is(name, options.layout_of) for name in names]
    if not any(described):
        raise ValueError(f"--layout-of {options.layout_of} is none of the files that are read.")
    sheets = [
        _read_sheet(name, options if applies else ReadOptions())
        for name, applies in zip(names, described, strict=True)
    ]
    tables = select(
        sheets,
        options.columns,
        options.weights,
        by_position=options.by_position,
        drop_bad_rows=options.drop_bad_rows,
        missing=options.missing or (),
    )
    return screened(tables, options.missing)


def _is(path: str, name: str) -> bool:
    return Path(path).name == name or Path(path).resolve() == Path(name).resolve()


def _read_sheet(path: str, options: ReadOptions) -> Sheet:
    from divcheck.io import binary, text

    source = "standard input" if path == "-" else path
    content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    content = binary.decompressed(content, source)
    if not content:
        raise ValueError(f"{source} is empty.")
    sheet = binary.read_binary(content, source, options) or text.read_text(content, source, options)
    return replace(sheet, sha256=digest)
