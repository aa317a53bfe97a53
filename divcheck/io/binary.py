"""NumPy, Parquet and Excel files, known by their first bytes so that they can come by pipe."""

import gzip
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow as pa

from divcheck.core.samples import column_key
from divcheck.io.layout import SAMPLE_ROWS, find_layout, to_sheet
from divcheck.io.options import ReadOptions
from divcheck.table.cells import is_number
from divcheck.table.frames import array_sheet, frame_sheet
from divcheck.table.sheet import Sheet


@contextmanager
def _reading(source: str, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and metadata, not cells.
            yield
    except Exception as error:  # A damaged file can raise anything in these libraries.
        raise ValueError(f"{source} cannot be read as {kind}: {error}") from None


def decompressed(content: bytes, source: str) -> bytes:
    with _reading(source, "gzip"):
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content


def read_binary(content: bytes, source: str, options: ReadOptions) -> Sheet | None:
    """None if the content is in none of the binary formats."""
    if content.startswith(b"\x93NUMPY"):
        return _read_npy(content, source)
    if content.startswith(b"PAR1\x15"):
        with _reading(source, "Parquet"):
            frame = pd.read_parquet(BytesIO(content))
        return frame_sheet(frame, source, options.decimal)
    if content.startswith(b"PK\x03\x04"):
        return _read_workbook(content, source, options)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{source} is an old or encrypted Excel file; save it as .xlsx or CSV.")
    return None


def _read_npy(content: bytes, source: str) -> Sheet:
    with _reading(source, "a NumPy array"):
        array = np.load(BytesIO(content), allow_pickle=False)
        frame = pd.DataFrame(array) if array.dtype.names else None
    if frame is not None:
        return frame_sheet(frame, source)
    if array.size == 0:
        raise ValueError(f"{source} is empty.")
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise ValueError(
            f"{source} must hold real numbers in shape (n,) or (n, d), "
            f"got {array.dtype} in shape {array.shape}."
        )
    return array_sheet(array.reshape(len(array), -1).astype(np.float64), source)


def _read_workbook(content: bytes, source: str, options: ReadOptions) -> Sheet:
    with _reading(source, "an Excel workbook"):
        if not any(name.startswith("xl/") for name in zipfile.ZipFile(BytesIO(content)).namelist()):
            raise ValueError("it is another kind of archive; save the table as .xlsx, CSV or .npy.")
        pages = _pages(content)
    name = _choose_page(pages, source, options.sheet)
    source = f"{source}, sheet {name!r}" if len(pages) > 1 else source
    numbered = [
        (number, row)
        for number, row in enumerate(pages[name], 1)
        if number > options.skip_rows and any(row) and not row[0].startswith("# ")
    ]
    numbers, rows = [number for number, _ in numbered], [row for _, row in numbered]
    layout = find_layout(rows[:SAMPLE_ROWS], rows[-SAMPLE_ROWS:], numbers, source, options, "row")
    body = rows[layout.start : len(rows) - layout.footer]
    cells = [pa.array(column, pa.string()) for column in zip(*body, strict=True)]
    return to_sheet(
        source, layout, cells, np.array(numbers[layout.start :][: len(body)]), "row", options
    )


def _pages(content: bytes) -> dict[str, list[list[str]]]:
    """Each visible sheet as rows of text of one width, which Python's floats survive exactly."""
    import openpyxl

    pages = {}
    for page in openpyxl.load_workbook(BytesIO(content), read_only=True, data_only=True).worksheets:
        page.reset_dimensions()  # Some programs write a wrong size, which would cut the table.
        rows = [["" if v is None else str(v).strip() for v in row] for row in page.values]
        width = max(map(len, rows), default=0)
        if page.sheet_state == "visible":
            pages[page.title] = [row + [""] * (width - len(row)) for row in rows]
    return pages


def _choose_page(pages: dict[str, list[list[str]]], source: str, asked: str | None) -> str:
    if asked is None:
        found = [
            name
            for name, rows in pages.items()
            if any(is_number(cell) for row in rows for cell in row)
        ]
        if not found:
            raise ValueError(f"{source} has no sheet with numbers.")
    else:
        found = [name for name in pages if column_key(name) == column_key(asked)]
    if len(found) != 1:
        listing = ", ".join(map(repr, found or pages))
        raise ValueError(f"{source} has the sheets {listing}; choose one of them with --sheet.")
    return found[0]
