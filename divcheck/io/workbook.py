"""Excel workbooks. Numbers keep their stored values; their text serves only to find the layout."""

import re
import zipfile
from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from divcheck.core.samples import column_key
from divcheck.core.spelling import option
from divcheck.io.binary import reading
from divcheck.io.layout import find_layout, passed_over, to_sheet
from divcheck.io.limits import require_within
from divcheck.io.options import ReadOptions
from divcheck.table.cells import Cells, is_number, typed_number
from divcheck.table.sheet import Sheet

_UNCOMPUTED = (
    "is a formula ({}) whose value was never computed; recalculate and save the workbook in a "
    "spreadsheet program"
)


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's public readers give formulas or values, and pad rows out to the last format."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        empty_text = element.get("t") == "str" and cell["value"] is None
        return cell | {"formula": element.find(FORMULA_TAG) is not None and not empty_text}


@dataclass
class _Page:
    """The cells that hold something, by row and column number."""

    rows: dict[int, dict[int, Any]] = field(default_factory=dict)
    uncomputed: dict[int, set[int]] = field(default_factory=dict)  # Rows, by column.
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)


def _read_page(book: Any, sheet: Any, never_calculated: bool) -> _Page:
    page = _Page()
    formulas: dict[int, dict[int, Any]] = {}
    with sheet._get_source() as xml:
        formats = book._date_formats, book._timedelta_formats
        parser = _Parser(xml, sheet._shared_strings, True, book.epoch, *formats)
        for number, cells in parser.parse():
            for cell in cells:
                value = cell["value"]
                if cell["formula"]:
                    formulas.setdefault(cell["column"], {})[number] = value
                    value = 0 if value is None else value
                if value is not None and str(value).strip():
                    page.rows.setdefault(number, {})[cell["column"]] = value
    for column, stored in formulas.items():
        zeros = never_calculated and not any(stored.values())  # As XlsxWriter stores them.
        page.uncomputed[column] = {row for row, value in stored.items() if zeros or value is None}
    shown = (None, "0", "false")
    page.hidden_rows = [
        int(row) for row, form in parser.row_dimensions.items() if form.get("hidden") not in shown
    ]
    page.hidden_columns = [
        range(int(form["min"]), int(form["max"]) + 1)
        for form in parser.column_dimensions.values()
        if form.get("hidden") not in shown
    ]
    return page


def _pages(content: bytes, source: str, asked: str | None) -> tuple[dict[str, _Page], list[str]]:
    """The sheet that was asked for or else the visible ones, and the names of those."""
    with reading(source, "an Excel workbook"):
        archive = zipfile.ZipFile(BytesIO(content))
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError("it is another kind of archive; save the table as .xlsx, CSV or .npy.")
        require_within("it", size=sum(entry.file_size for entry in archive.infolist()))
        stale = rb'fullCalcOnLoad="(1|true)"|calcOnSave="(0|false)"'
        never_calculated = re.search(stale, archive.read("xl/workbook.xml")) is not None
        book = openpyxl.load_workbook(BytesIO(content), read_only=True, keep_links=False)
        visible = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
        wanted = list(map(column_key, visible if asked is None else [asked]))
        return {
            sheet.title: _read_page(book, sheet, never_calculated)
            for sheet in book.worksheets
            if column_key(sheet.title) in wanted
        }, visible


def _chosen_page(content: bytes, source: str, asked: str | None) -> tuple[_Page, str]:
    pages, visible = _pages(content, source, asked)
    found = [
        name
        for name, page in pages.items()
        if asked
        or any(is_number(str(x).strip()) for row in page.rows.values() for x in row.values())
    ]
    if not found and asked is None:
        raise ValueError(f"{source} has no sheet with numbers.")
    if len(found) != 1:
        listing = ", ".join(map(repr, found or visible))
        raise ValueError(f"{source} has the sheets {listing}; choose one with {option('sheet')}.")
    return pages[found[0]], f"{source}, sheet {found[0]!r}" if len(visible) > 1 else source


def _notes(page: _Page, numbers: np.ndarray, letters: list[int]) -> list[str]:
    blank = np.setdiff1d(np.arange(numbers[0], numbers[-1]), list(page.rows))
    notes = passed_over({"blank": blank}, numbers, "row")
    if len(hidden := np.intersect1d(page.hidden_rows, numbers)):
        plural = "s" * (len(hidden) > 1)
        notes.append(
            f"included {len(hidden):,} hidden or filtered row{plural}, from row {hidden[0]}"
        )
    if veiled := [at for at in letters if any(at in span for span in page.hidden_columns)]:
        notes.append(f"included the hidden column {', '.join(map(get_column_letter, veiled[:8]))}")
    return notes


def read_workbook(content: bytes, source: str, options: ReadOptions) -> Sheet:
    """The table in the `content` of `source`, laid out as it shows or as `options` say."""
    page, source = _chosen_page(content, source, options.sheet)
    kept = {
        number: row
        for number, row in sorted(page.rows.items())
        if number > options.skip_rows and not str(row.get(1)).startswith("# ")
    }
    letters = sorted({column for row in kept.values() for column in row})
    require_within(source, rows=max(kept, default=0), columns=1)
    require_within(source, rows=len(kept), columns=len(letters))
    text = [[str(row.get(at, "")).strip() for at in letters] for row in kept.values()]
    numbers = np.array(list(kept), np.int64)
    layout = find_layout(text.__getitem__, numbers, source, options, "row")
    body = slice(layout.start, len(text) - layout.footer)
    numbers = numbers[body]
    columns = []
    for at, written in zip(letters, zip(*text[body], strict=True), strict=True):
        typed = np.array([typed_number(row.get(at)) for row in list(kept.values())[body]])
        cells = Cells(pa.array(written, pa.large_string()), typed)
        if len(stale := np.flatnonzero(np.isin(numbers, list(page.uncomputed.get(at, ()))))):
            cell = f"cell {get_column_letter(at)}{numbers[stale[0]]}"
            cells = cells._replace(doubt=(int(stale[0]), _UNCOMPUTED.format(cell)))
        columns.append(cells)
    layout = replace(layout, notes=(*layout.notes, *_notes(page, numbers, letters)))
    return to_sheet(source, layout, columns, numbers, "row", options)
