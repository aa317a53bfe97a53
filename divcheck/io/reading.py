"""The one reader behind every command."""

import hashlib
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from divcheck.core.spelling import option
from divcheck.io import binary
from divcheck.io.limits import require_within
from divcheck.io.options import ReadOptions
from divcheck.table.matching import select
from divcheck.table.rows import screened
from divcheck.table.sheet import Sheet, Table

FilePath = str | os.PathLike[str]


def read_table(path: FilePath, options: ReadOptions | None = None) -> Table:
    """Read a text table, .npy, Parquet or Excel file at `path`, by `options`; "-" is stdin.

    Raises ValueError, with the file, the line and the option that settles it, for anything that
    is ambiguous and for any bad cell in a column that is used.
    """
    return read_tables([path], options)[0]


def read_tables(paths: Sequence[FilePath], options: ReadOptions | None = None) -> list[Table]:
    """Read `paths` by `options` as `read_table` does, and give them the same columns."""
    options = options or ReadOptions()
    names = [os.fspath(path) for path in paths]
    if names.count("-") > 1:
        raise ValueError("Only one of the files can be standard input.")
    described = [options.layout_of is None or _is(name, options.layout_of) for name in names]
    if not any(described):
        raise ValueError(
            f"{option('layout_of', options.layout_of)} is none of the files that are read."
        )
    plain = ReadOptions(drop_bad_rows=options.drop_bad_rows)
    alone = len(names) == 1 or options.layout_of is not None
    sheets = [
        _read_sheet(name, options if applies else plain, alone)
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


def _content(path: str, source: str) -> bytes:
    if path != "-":
        require_within(source, size=os.stat(path).st_size)
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        blocks, size = [], 0
        while block := file.read(1 << 27):  # A pipe does not tell its size.
            blocks.append(block)
            require_within(source, size=(size := size + len(block)))
    return b"".join(blocks)


def _parse(content: bytes, source: str, options: ReadOptions) -> Sheet:
    """Formats are known by their first bytes, so that they can come by pipe."""
    if content.startswith(b"\x1f\x8b"):
        content = binary.decompressed(content, source)
    if not content:
        raise ValueError(f"{source} is empty.")
    if content.startswith(b"\x93NUMPY"):
        return binary.read_npy(content, source)
    if content.startswith(b"PAR1\x15"):
        return binary.read_parquet(content, source, options.decimal)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{source} is an old or encrypted Excel file; save it as .xlsx or CSV.")
    if content.startswith(b"PK\x03\x04"):
        from divcheck.io.workbook import read_workbook

        return read_workbook(content, source, options)
    from divcheck.io.text import read_text

    return read_text(content, source, options)


def _read_sheet(path: str, options: ReadOptions, alone: bool) -> Sheet:
    source = "standard input" if path == "-" else path
    content = _content(path, source)
    try:
        sheet = _parse(content, source, options)
    except ValueError as error:
        if alone or option("skip_").rstrip("=") not in str(error):
            raise
        scope = f"Add {option('layout_of', path)}, or rows are skipped in every file."
        raise ValueError(f"{error} {scope}") from None
    return replace(sheet, sha256=hashlib.sha256(content).hexdigest())
