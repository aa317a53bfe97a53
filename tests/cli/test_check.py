import base64
import hashlib
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import divcheck as dc

QUICK = ("--permutations", 39)


@pytest.fixture
def write(tmp_path):
    def to_file(name, values, columns=None):
        pd.DataFrame(values, columns=columns).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return to_file


@pytest.fixture
def files(write):
    rng = np.random.default_rng(0)
    samples = rng.normal(size=1500), rng.standard_t(0.6, 1500), rng.standard_t(0.6, 1500)
    names = "normal.csv", "student.csv", "data.csv"
    return [write(name, {"loss": values}) for name, values in zip(names, samples, strict=True)]


def test_the_example_needs_no_files(run):
    status, out, _ = run("check", *QUICK)
    assert status == 0
    assert "its tail is too light" in out.splitlines()[0]


def test_json_is_the_python_result(run, files):
    normal, _, data = files
    printed = json.loads(run("check", normal, data, "--json", "--seed", 4, *QUICK).out)
    frames = (pd.read_csv(path) for path in (normal, data))
    expected = dc.check(*frames, rng=4, permutations=39).to_dict()
    assert printed | {"inputs": None} == expected | {"inputs": None}


def test_date_and_text_columns_are_left_out_and_named(run, write):
    values = np.random.default_rng(0).normal(size=(2, 50))
    days = pd.date_range("2020-01-01", periods=50)
    data = write("data.csv", {"day": days, "line": ["fire", "flood"] * 25, "Loss": values[0]})
    out = run("check", write("model.csv", {"loss": values[1]}), data, *QUICK).out
    assert "'day'" in out
    assert "'line'" in out


@pytest.mark.parametrize(
    ("model", "options", "status"),
    [
        (0, (), 0),
        (0, ("--fail-on", "reject"), 1),
        (0, ("--fail-on", "infinite"), 1),
        (0, ("--fail-on", "infinite", "--alpha", "1/2"), 0),
        (0, ("--fail-on", "any", "--alpha", "1/2"), 1),
        (1, ("--fail-on", "any"), 0),
    ],
)
def test_fail_on(run, files, model, options, status):
    outcome = run("check", files[model], files[2], *options, *QUICK)
    assert outcome.status == status
    assert "divergence: model ‖ data" in outcome.out


def test_several_models_are_ranked(run, files):
    found = json.loads(run("check", *files, "--json", *QUICK).out)
    assert [model["name"] for model in found["ranking"]] == [str(files[1]), str(files[0])]
    assert "student.csv is closest" in " ".join(run("check", *files, *QUICK).out.split())


@pytest.mark.parametrize("command", ["check", "estimate"])
@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (None, (), "No such file"),
        ("", (), "empty"),
        ("loss\n1\nNaN\n3\n", (), "line 3"),
        ("1,2\n3,4\n" * 20, ("--sep", ","), "column"),
        ("loss\n" + "1\n2\n" * 20, ("--alpha", "-1"), "alpha"),
        ("loss\n" + "1\n2\n" * 20, ("--alpha", "nan"), "alpha"),
        ("loss\n" + "1\n2\n" * 20, ("--columns", "cost"), "cost"),
    ],
)
def test_bad_input_exits_2_with_one_line(run, files, tmp_path, command, text, options, cause):
    bad = tmp_path / "bad.csv"
    if text is not None:
        bad.write_text(text)
    status, out, err = run(command, bad, files[2], *options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_too_few_points(run, files, write):
    status, _, err = run("check", write("few.csv", {"loss": [1.0, 2, 3]}), files[2])
    assert status == 2
    assert "few.csv has too few points" in err


def test_the_report_never_replaces_an_input(run, files):
    before = files[2].read_bytes()
    assert run("check", files[0], files[2], "--report", files[2]).status == 2
    assert files[2].read_bytes() == before


def test_estimate_never_rescales(run, write):
    x, y = write("x.csv", {"v": [0.0]}), write("y.csv", {"v": [0.0, 1.0]})
    assert json.loads(run("estimate", x, y, "--json").out)["value"] == pytest.approx(3 / 8)
    assert "0.375" in run("estimate", x, y).out


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(("d", "options"), [(1, ()), (3, ()), (1, ("--divergence", "mmd"))])
def test_the_report_stands_alone_and_keeps_names_as_text(run, write, tmp_path, d, options):
    columns = [r"<script>alert(1)</script> $\frac$ 損失 {{7*7}}", "b", "c"][:d]
    rng = np.random.default_rng(0)
    x = write("<i>model.csv", rng.normal(size=(120, d)) + 3 * np.eye(d)[0], columns)
    y = write("data.csv", rng.standard_t(2, (120, d)), columns)
    report = tmp_path / "out.html"
    assert run("check", x, y, "--report", report, *options, *QUICK).status == 0
    page = Page(report.read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert columns[0] in page.text
    assert "<i>model.csv" in page.text
    assert len(page.sources) >= 8
    assert hashlib.sha256(y.read_bytes()).hexdigest() in page.text
    images = [re.fullmatch(r"data:image/svg\+xml;base64,(.*)", url)[1] for url in page.sources]
    drawn = [ElementTree.fromstring(base64.b64decode(image)).itertext() for image in images]
    assert any(columns[0] in "".join(texts) for texts in drawn)


def test_the_report_of_a_ranking_lists_every_model(run, files, tmp_path):
    run("check", *files, "--report", tmp_path / "out.html", *QUICK)
    text = Page((tmp_path / "out.html").read_text(encoding="utf-8")).text
    assert all(str(path) in text for path in files)


def test_counts_without_a_column_of_counts_is_refused(run, files):
    status, _, err = run("check", files[0], files[2], "--counts")
    assert status == 2
    assert "--weights" in err


def test_rule_codes_and_advice_wait_for_the_details(run, files):
    brief, full = (run("check", files[0], files[2], *more).out for more in ((), ["--details"]))
    assert len(brief.splitlines()) <= 24
    for words in ("Train with", "solver bracket", "[T"):
        assert (words in brief, words in full) == (False, True)


def test_a_law_is_checked_and_ranked_beside_files(run, files):
    alone = json.loads(run("check", "scipy.t:df=0.6", files[2], "--json").out)
    assert (alone["rejected"], alone["tails"]["x"]["index"]) == (False, 0.6)
    ranked = json.loads(run("check", files[0], "student-t:nu=0.6", files[2], "--json").out)
    assert [model["name"] for model in ranked["ranking"]] == ["student-t:nu=0.6", str(files[0])]


@pytest.mark.parametrize(
    ("model", "cause"), [("absent.csv", "No such file"), ("gauss", "families")]
)
def test_a_model_that_is_neither_a_file_nor_a_law(run, files, model, cause):
    status, _, err = run("check", model, files[2])
    assert (status, cause in err) == (2, True)


def test_levels_and_a_total(run, write):
    x, y = np.random.default_rng(0).lognormal(size=(2, 400, 2))
    paths = write("x.csv", x, ["paid-in", "b"]), write("y.csv", y, ["paid-in", "b"])
    options = "--levels", "0.9,97.5%", "--combine", "net = paid-in - 0.5*b", "--json"
    rows = [
        q
        for q in json.loads(run("check", *paths, *options).out)["quantiles"]
        if q["column"] == "net"
    ]
    assert [row["level"] for row in rows] == [0.9, 0.975]
    expected = np.quantile(y @ [1, -0.5], [0.9, 0.975], method="inverted_cdf")
    assert [row["data"] for row in rows] == pytest.approx(expected)


def test_a_driving_row_is_named_by_its_line_in_the_file(run, write):
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    y[[3, 7]], y[50] = np.nan, 1e9
    data = write("y.csv", {"v": y, "note": "a"})
    assert (
        "line 52 of the data" in run("check", write("x.csv", {"v": x}), data, "--drop-bad-rows").out
    )


def test_the_readme_shows_the_real_screen(run):
    assert run("check").out in (Path(__file__).parents[2] / "README.md").read_text("utf-8")
