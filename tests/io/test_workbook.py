import zipfile
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest

from divcheck.io import ReadOptions, read_table


@pytest.fixture
def read(tmp_path):
    def from_rows(rows, change=lambda sheet: None, rewrite=(), **options):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        change(book.active)
        book.save(tmp_path / "first.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "first.xlsx") as old,
            zipfile.ZipFile(tmp_path / "x.xlsx", "w") as new,
        ):
            for name in old.namelist():
                xml = old.read(name).replace(b"<v/>", b"<v />").replace(b"<v></v>", b"<v />")
                for pair in rewrite:
                    xml = xml.replace(*pair)
                new.writestr(name, xml)
        return read_table(tmp_path / "x.xlsx", ReadOptions(**options))

    return from_rows


FORMULAS = [["a", "b"], [1.5, "=A2*0"], [2.5, "=A3*0"]]
ZEROS = (b"<v />", b"<v>0</v>")


@pytest.mark.parametrize("rewrite", [[], [ZEROS]], ids=["openpyxl", "XlsxWriter"])
def test_a_formula_that_was_never_computed_is_named(read, rewrite):
    with pytest.raises(ValueError, match=r"formula \(cell B2\)"):
        read(FORMULAS, rewrite=rewrite, drop_bad_rows=True)
    assert read(FORMULAS, rewrite=rewrite, columns=["a"]).points.tolist() == [[1.5], [2.5]]


def test_a_row_of_formulas_does_not_vanish(read):
    with pytest.raises(ValueError, match="cell A3"):
        read([["a"], [1.5], ["=A2*2"], [2.5]])


def test_a_computed_zero_is_read(read):
    table = read(FORMULAS, rewrite=[ZEROS, (b'fullCalcOnLoad="1"', b"")])
    assert table.points.tolist() == [[1.5, 0], [2.5, 0]]


def test_blank_and_hidden_rows_are_noted(read):
    def hide(sheet):
        sheet.row_dimensions[4].hidden = sheet.column_dimensions["B"].hidden = True

    table = read([["a", "b"], [1, 2], [], [3, 4], [5, 6]], hide)
    assert table.notes == (
        "passed over 1 blank row, from row 3",
        "included 1 hidden or filtered row, from row 4",
        "included the hidden column B",
    )
    assert table.place(2) == "row 5"


def test_typed_numbers_ignore_decimal_commas(read, tmp_path):
    rows = [["a", "b"], [1.234, "1,5"], [2.345, 1.125], [3.456, "2,25"]]
    expected = [[1.234, 1.5], [2.345, 1.125], [3.456, 2.25]]
    assert read(rows).points.tolist() == read(rows, decimal=",").points.tolist() == expected
    pd.DataFrame({"a": [Decimal("1.234")], "b": ["1,5"]}).to_parquet(tmp_path / "x")
    assert read_table(tmp_path / "x", ReadOptions(decimal=",")).points.tolist() == [[1.234, 1.5]]


def test_a_format_in_the_last_cell_costs_nothing(read):
    def mark(sheet):
        sheet["XFD1048576"].number_format = "0.00"

    assert read([["a"], [1.5], [2.5]], mark).points.tolist() == [[1.5], [2.5]]
