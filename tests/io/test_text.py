import datetime
import gzip
import hashlib
import io
import re

import numpy as np
import pytest

from divcheck.core.spelling import on_command_line
from divcheck.io import ReadOptions, read_table

POINTS = [[1.5, -0.25], [1200.0, 3.0], [0.125, 40.5]]
CLEAN = "a,b\n1.5,-0.25\n1200,3\n0.125,40.5\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FRACTIONS = "".join(f"{i}.5\n" for i in range(1, 9))


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, ReadOptions(**options))

    token = on_command_line.set(True)  # So that errors spell the options as below.
    yield from_text
    on_command_line.reset(token)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": "     a      b\n   1.5  -0.25\n  1200      3\n 0.125\t40.5  \n",
    "aligned by tabs": "a\t\tb\n1.5\t\t-0.25\n1200\t3\n0.125\t40.5\n",
    "decimal commas": EUROPEAN,
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": 'a,b\n"1,5","-0,25"\n1200,3\n"0,125","40,5"\n',
    "thousands points": EUROPEAN.replace("1200", "1.200,00"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "accounting": CLEAN.replace("-0.25", "(0.25)").replace("1200", '"$1,200.00"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "Fortran exponent": CLEAN.replace("1200", "1.2D+03"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": ("Schäden in €\n" + EUROPEAN).encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Losses of 2024\n\n" + CLEAN,
    "padded title": "Losses,\n,\n" + CLEAN,
    "title with a comma": "Fire losses, 1980-1990\n" + CLEAN,
    "units": CLEAN.replace("a,b\n", "a,b\n(m),(kg)\n"),
    "comments": '# a 5" pipe, 3\n' + CLEAN.replace("1200,3", "#7,8\n1200,3  # odd"),
    "blank rows": CLEAN.replace("\n", "\n\n,\n  \n"),
    "footer": CLEAN + "Source: own survey\n",
    "trailing separators": CLEAN.replace("\n", ",\n").replace("b,", "b"),
    "pandas index": ",a,b\n0,1.5,-0.25\n1,1200,3\n2,0.125,40.5\n",
    "index saved twice": ",Unnamed: 0,a,b\n0,7,1.5,-0.25\n1,3,1200,3\n2,5,0.125,40.5\n",
    "R write.csv": '"","a","b"\n"1",1.5,-0.25\n"2",1200,3\n"3",0.125,40.5\n',
    "R write.table": '"a" "b"\n"1" 1.5 -0.25\n"2" 1200 3\n"3" 0.125 40.5\n',
    "R write.table with commas": '"a","b"\n"1",1.5,-0.25\n"2",1200,3\n"3",0.125,40.5\n',
    "R write.table of a subset": '"a" "b"\n"27" 1.5 -0.25\n"3" 1200 3\n"54" 0.125 40.5\n',
    "the same without quotes": "a\tb\n27\t1.5\t-0.25\n3\t1200\t3\n54\t0.125\t40.5\n",
    "R's X": "X,a,b\n1,1.5,-0.25\n4,1200,3\n9,0.125,40.5\n",
    "R's X twice": ",X.1,X,a,b\n1,8,7,1.5,-0.25\n2,2,3,1200,3\n3,4,5,0.125,40.5\n",
    "two old indices": "Unnamed: 0.1,Unnamed: 0,a,b\n0,7,1.5,-0.25\n0,7,1200,3\n1,5,0.125,40.5\n",
    "two-level index": ",,a,b\n0,0,1.5,-0.25\n0,1,1200,3\n1,0,0.125,40.5\n",
    "index of text and numbers": ",,a,b\nx,0,1.5,-0.25\nx,1,1200,3\ny,0,0.125,40.5\n",
    "bare units": CLEAN.replace("a,b\n", "a,b\nm,kg\n"),
    "units in thousands": CLEAN.replace("a,b\n", "a,b\n1000 EUR,$000\n"),
    "named levels": "k,a,b\nl,x,x\n0,1.5,-0.25\n1,1200,3\n2,0.125,40.5\n",
    "formats": CLEAN.replace("a,b\n", "# made up\na,b\n14n,10s\n"),
    "a group above the names": "paid,paid\n" + CLEAN,
    "two-level columns": ",a,b\n,EUR,EUR\nid,,\n0,1.5,-0.25\n1,1200,3\n2,0.125,40.5\n",
    "row counter": "ID,a,b\n11,1.5,-0.25\n12,1200,3\n13,0.125,40.5\n",
    "labels with a hash": "ref,a,b\n#1,1.5,-0.25\n#2,1200,3\n#3,0.125,40.5\n",
    "text": 'a,who,b\n1.5,"x,\n# y",-0.25\n1200,5" pipe; 7,3\n0.125,,40.5\n',
    "padded quotes": 'a, who, b\n1.5, "x, y", -0.25\n1200, "z", 3\n0.125, "", 40.5\n',
}


@pytest.mark.parametrize("name", SAME)
def test_variants_read_as_the_clean_file(read, name):
    table = read(SAME[name])
    assert (table.points.tolist(), table.columns) == (POINTS, ("a", "b"))


@pytest.mark.parametrize("top", ["", "My data\n", "# my data\n", "0,1\n", "Losses,\n"])
def test_no_row_is_lost_without_a_header(read, top):
    rows = "".join(f"{i}.5,{i}.25\n" for i in range(8))
    assert read(top + rows).points.tolist() == [[i + 0.5, i + 0.25] for i in range(8)]


@pytest.mark.parametrize(
    ("text", "options", "points"),
    [
        ("loss\n1,5\n2,25\n3\n", {}, [[1.5], [2.25], [3]]),
        ("net loss\n1,5\n2,25\n", {}, [[1.5], [2.25]]),
        ("a,b\n1,5\n2,25\n", {}, [[1, 5], [2, 25]]),
        ("1,05\n2,25\n", {}, [[1.05], [2.25]]),
        ("1,5\n2,25\n", {"decimal": ","}, [[1.5], [2.25]]),
        ("1,5\n2,25\n", {"sep": ","}, [[1, 5], [2, 25]]),
        ("100 200\n300 400\n", {}, [[100, 200], [300, 400]]),
        ("loss\n1 200,5\n300\n", {}, [[1200.5], [300]]),
        ("a;b\n1.234;5\n", {"decimal": ","}, [[1234, 5]]),
        ("a;b\n1.234;5,5\n", {}, [[1234, 5.5]]),
        ("a,b\n1.25,5\n", {"decimal": ","}, [[1.25, 5]]),
        ("r\n5%\n-1.5%\n", {}, [[0.05], [-0.015]]),
        ("1,5\n2,6\n3,-7\n", {}, [[1, 5], [2, 6], [3, -7]]),
        (",loss\n0,1.5\n1,2.5\n", {}, [[1.5], [2.5]]),
        (",,0\n0,0,7\n0,1,9\n", {}, [[7], [9]]),
        ("X,Y\n1,7\n2,9\n", {}, [[1, 7], [2, 9]]),
        ("0,1,2\n" + "5,7,3\n" * 9, {}, [[5, 7, 3]] * 9),
        ("loss\nEUR\n1.5\n", {"header": True, "drop_bad_rows": True}, [[1.5]]),
        ("# a,b\n# m,kg\n1.5,2\n", {"columns": ["b"]}, [[2]]),
        ("A,,B,\nx,y,x,y\n1.5,2,3,4\n", {"columns": ["B x", "A y"]}, [[3, 2]]),
        ("a,b\n1,2\na,b\n3,4\n", {"drop_bad_rows": True}, [[1, 2], [3, 4]]),
        ("a;b\n" + "1,5;2\n" * 99 + "1.200;3\n", {}, [[1.5, 2]] * 99 + [[1200, 3]]),
        ("7\n", {}, [[7]]),
        ("2020,2021\n1,2\n", {"header": True, "sep": ","}, [[1, 2]]),
        ("name,a\nx,1\ny,2\nTotal,3\n", {"skip_footer": 1}, [[1], [2]]),
        ("name,a\nx,1\ny,2\nTotal,3\n", {"skip_footer": 0}, [[1], [2], [3]]),
        ("Claims\nloss\n1\n2\n", {"skip_rows": 1}, [[1], [2]]),
        ("a,b\n1,2\nx,3\n4,\n5,6\n", {"drop_bad_rows": True}, [[1, 2], [5, 6]]),
        ("a,b\n1,2\nx,3\n", {"columns": ["b"]}, [[2], [3]]),
        ("a~b\n1~2\n", {"sep": "~"}, [[1, 2]]),
        ("ущерб\n1\n".encode("koi8-r"), {"encoding": "koi8-r", "columns": ["Ущерб"]}, [[1]]),
    ],
)
def test_what_the_file_or_an_option_settles(read, text, options, points):
    assert read(text, **options).points.tolist() == points


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "no rows"),
        ("# nothing\n", "only comments"),
        (bytes(range(256)), "not plain text"),
        ("a,b\nx,y\nz,w\n", "line 2: found no numbers"),
        ("1,5\n2,25\n", "line 1: .*--decimal , .*--sep ,"),
        ("a;b\n1.234;5\n", "line 2: '1.234' .*--decimal"),
        ('a,b\n7,8\n"1,234",5\n', "line 3: '1,234' .*--decimal"),
        ("a;b\n1,5;2\n2,5;3\n1.5;4\n", "line 4: '1.5'"),
        ("0\n" + FRACTIONS, "line 1: .*--header or --no-header"),
        ("a,b\n1,2\n\n# c\n3,\n", "line 5: the cell in 'b' is empty.*--drop-bad-rows"),
        ('a\n1\n""\n2\n', "line 3: the cell in 'a' is empty"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: .*1 field but the table has 2"),
        ("a,b\n3\n1,2\n4,5\n", "line 2: .*1 field but"),
        ("a,b\n1,2\n4,5\n6,7,8\n", "line 4: .*3 fields"),
        ("a,b,c\n1.5,2\n4,5\n", "line 1: the header has 3 fields"),
        ("name,a\nx,1\ny,2\nTotal,3\n", "line 4: .*--skip-footer 1"),
        ('a,b\n1,2\n3,"x\n5,6\n', "line 3: a quotation mark"),
        ('t,a\n"x\ny",1\nz,oops\nw,2\n', "line 4: 'oops'"),
        ("a\n" + "1.5\n" * 10 + "15\n", "line 12: '15' .*sum.*--skip-footer 1"),
        ("a,b\n1,nan\n2,nan\n", "line 2: 'nan'"),
        ("a,b\n1,2\n3,4\noops\n", "line 4: 'oops'"),
        ("date,a\n2024-01-01,1,5\n2024-01-02,2,5\n", "line 1: the header has 2 fields"),
        ("n,a\n1,7,5\n2,8,5\n", "line 1: the header has 2 fields"),
        ("[1.5, 2, 3]\n[4, 5, 6]\n", r"line 1: '\[1.5'"),
        ("0\n" + "3\n1\n" * 20, "line 1: .*--header or --no-header"),
        ("loss\nEUR\n1.5\n", "line 2: .*--skip-rows 1 .*--header --drop-bad-rows"),
        ("who,a,b\nx,,\ny,1,2\n", "line 2: .*--drop-bad-rows"),
        ("a,b\nlow,low\n1,2\n3,low\n5,6\n", "line 2: .*not numbers"),
        ("a,b\n1,$1.2M\n2,$3bn\n", r"line 2: .*suffix \(the column has M, bn\)"),
        ("a,b\n1,12 kg\n2,3.5 kg\n", "line 2: .*suffix"),
        ("a,b\n1,2\n3,4\nLater\na,b\n5,6\n", "line 4: a second .*-footer 3.*-rows 4"),
        ("a,b\n1,2\n3,4\n\nc\n5\n6\n7\n", "line 5: a second .*-footer 4.*-rows 4"),
        ("My data\n3 1.5 2\n9 2.5 4\n", "line 1: .*--no-header or --header"),
        ("a,b\n1,2\n3,4\nc,d\n5,6\n7,8\n", "line 4: a second .*-footer 3.*-rows 3"),
        ("a\n$5\n€6\n", "line 3: '€6' .*one unit"),
        ("a\n5%\n0.06\n", "line 3: '0.06' .*one unit"),
        ("a,b\n1,2\n" + "3,below limit\n" * 20 + "4,5\n", "line 3: 'below limit'"),
    ],
)
def test_doubtful_files_are_refused_by_line(read, text, message):
    with pytest.raises(ValueError, match=f"data.csv.*{message}"):
        read(text)


@pytest.mark.parametrize("cell", ["NaN", "NA", "inf", "1e999", "#N/A", "abc", "1.2.3", "<5", "-"])
@pytest.mark.parametrize("row", [0, 1, 299])
@pytest.mark.parametrize(
    ("header", "form"), [("a", "{}"), ("a,b", "{},1"), ("day,a", "2024-01-31,{}"), ("t,a", "x,{}")]
)
def test_a_bad_cell_is_never_passed_over(read, header, form, row, cell):
    cells = [f"{i}.5" for i in range(300)]
    cells[row] = cell
    with pytest.raises(ValueError, match=f"line {row + 2}: .*{re.escape(cell)}.*--"):
        read("\n".join([header, *map(form.format, cells)]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "name", ["Größe", "é", "coût €", "µ", "½ × m²", "€", "°C", "£", "coding=cp1252 é"]
)
def test_names_survive_each_encoding(read, name, encoding):
    for rows in ("1\n", "12\n"):
        assert read(f"{name}\n{rows}".encode(encoding)).columns == (name,)


def test_a_late_fraction_is_not_rounded(read):
    assert read("a\n" + "1\n" * 30_000 + "1.6\n").points[-1] == 1.6


@pytest.mark.parametrize(
    "days",
    [
        ("2024-01-31", "2024-02-01"),
        ("31/01/2024", "01/02/2024"),
        ("1/31/2024", "2/1/2024"),
        ("31.01.24", "01.02.24"),
        ("31 Jan 2024", "1 Feb 2024"),
        ("2024-01-31T01:00:00+01:00", "2024-02-01T00:00:00Z"),
        ("20240131", "20240201"),
        ("45322", "45323"),
        ("1706659200000", "1706745600000"),
    ],
)
def test_dates_are_left_out_and_kept(read, days):
    table = read(f"date,loss\n{days[0]},1.5\n{days[1]},2\n")
    assert table.points.tolist() == [[1.5], [2]]
    assert (table.dates == np.array(["2024-01-31", "2024-02-01"], "datetime64[D]")).all()
    assert table.notes == ("left out 'date' (dates)",)


def test_dates_that_read_both_ways_are_read_in_order_and_noted(read):
    table = read("d,a\n11/01/2024,1\n12/01/2024,2\n01/02/2024,3\n")
    assert table.dates[0] == np.datetime64("2024-01-11")
    assert "day first" in table.notes[0]


def test_dates_are_preferred_to_times_of_day(read):
    table = read("time,day,code,a\n23:00,2024-01-01,12A,1\n01:00,2024-01-02,3B,2\n")
    assert (table.columns, table.dates[1]) == (("a",), np.datetime64("2024-01-02"))


def test_all_that_is_skipped_is_noted(read):
    notes = read("My title\nwho,a\nx,1\n\n# 2\ny,3\nThe end\n").notes
    for part in ("line 1 ('My title')", "1 blank", "1 comment", "line 7 below", "'who' (text)"):
        assert any(part in note for note in notes)


def test_a_first_row_that_may_be_pandas_header_is_noted(read):
    assert "read line 1 ('0') as data" in read("0\n" + "3\n0\n" * 20).notes[0]


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d.%m.%y", "%d-%b-%y"])
@pytest.mark.parametrize(("first", "last"), [(1960, 2018), (1926, 2018), (1995, 2005)])
def test_two_digit_years_keep_their_order(read, form, first, last):
    days = [datetime.date(year, 1, 15) for year in range(first, last + 1)][::-1]
    table = read("day,a\n" + "".join(f"{day:{form}},1.5\n" for day in days))
    assert (table.dates == np.array(days, "datetime64[D]")).all()


def test_a_century_of_two_digit_years_orders_nothing(read):
    table = read("day,a\n" + "".join(f"01/15/{year % 100:02},1.5\n" for year in range(120)))
    assert (table.dates, "four digits" in table.notes[0]) == (None, True)


def test_a_row_keeps_its_line_and_a_file_its_hash(read):
    text = b"a,b\n1,\n\n2,3\n"
    table = read(text, drop_bad_rows=True)
    assert (table.place(0), table.sha256) == ("line 4", hashlib.sha256(text).hexdigest())


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert read_table("-").points.tolist() == POINTS


def grouped(groups, leading=False):
    lines = []
    for group in groups:
        rows, total = [f"claim,{x:.2f}" for x in group], [f"Zwischensumme,{group.sum():.2f}"]
        lines += total + rows if leading else rows + total
    return "kind,loss\n" + "\n".join(lines) + "\n"


@pytest.mark.parametrize("count", [1, 2, 30])
@pytest.mark.parametrize("leading", [False, True])
def test_subtotals_are_not_taken_for_the_largest_losses(read, count, leading):
    groups = np.random.default_rng(0).lognormal(5, 1, (count, 12)).round(2)
    with pytest.raises(ValueError, match=f"sum of the rows {'below' if leading else 'above'}"):
        read(grouped(groups, leading))
    assert len(read(grouped(groups, leading), skip_footer=0).points) == 13 * count


def test_skipping_a_grand_total_does_not_let_subtotals_in(read):
    groups = np.random.default_rng(0).lognormal(5, 1, (3, 12)).round(2)
    with pytest.raises(ValueError, match=r"line 14: .*remove the totals"):
        read(grouped(groups) + f"Total,{groups.sum():.2f}\n", skip_footer=1)


def test_small_counts_are_not_taken_for_subtotals(read):
    counts = np.random.default_rng(0).geometric(0.4, (60, 500)) - 1
    text = "\n".join(",".join(map(str, row)) for row in counts)
    assert (read(text, header=False).points == counts).all()


def test_thousands_points_beside_bare_hundreds_are_not_read_as_decimals(read):
    amounts = [900, 1324, 75, 12500, 310, 48, 2001, 660, 5]
    text = "loss\n" + "".join(f"{x:,}\n".replace(",", ".") for x in amounts)
    with pytest.raises(ValueError, match=r"line 3: '1.324' .*--decimal ,"):
        read(text)
    assert read(text, decimal=",").points.ravel().tolist() == amounts
    assert read(text + "2.5\n").points[1, 0] == 1.324


@pytest.mark.parametrize("form", ["CAD {}", "{} zł", "np.float64({})", "tensor({})", "[{}]"])
def test_amounts_with_text_around_them_are_not_left_out(read, form):
    with pytest.raises(ValueError, match=r"line 2: .* in 'loss' has "):
        read("loss,b\n" + "".join(f"{form.format(k + 0.25)},{k * k}\n" for k in range(6)))


@pytest.mark.parametrize("sign", ["A$", "HK$", "₩", "₽"])
def test_any_currency_sign_is_read(read, sign):
    assert read(f"a,b\n{sign}1.5,2\n{sign}3,4\n").points.tolist() == [[1.5, 2], [3, 4]]


@pytest.mark.parametrize("name", ["ClaimID", "policyId", "Claim No."])
def test_identifiers_are_no_data(read, name):
    assert read(f"{name},PAID\n1007,3\n1003,8\n1011,5\n").columns == ("PAID",)


def test_years_need_not_be_consecutive_to_be_names(read):
    with pytest.raises(ValueError, match="could be a header or data"):
        read("2020,2025\n" + "1.5,2.25\n" * 6)
    assert len(read("1901\t1987\n" + "1920\t1999\n1933\t2001\n" * 20).points) == 41
