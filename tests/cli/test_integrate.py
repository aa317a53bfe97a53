import json

import pytest


def test_json_has_the_bracket_and_the_method(run):
    status, out, _ = run("integrate", "pareto:index=4/5", "pareto:index=1", "--json")
    result = json.loads(out)
    assert (status, result["method"], result["infinite"]) == (0, "quadrature", False)
    assert result["lower"] <= 1 / 30 <= result["upper"]


@pytest.mark.parametrize("plain", ["alpha", "wasserstein"])
def test_example_1_is_infinite_without_regularisation(run, plain):
    _, out, _ = run("integrate", "example-1-p", "example-1-q", "--plain", plain, "--json")
    result = json.loads(out)
    assert (result["value"], result["infinite"]) == (None, True)
    assert result["verdict"]["status"] == "infinite"


def test_an_infinite_value_shows_its_growth(run, tmp_path):
    path = tmp_path / "growth.png"
    status, out, _ = run("integrate", "student-t:nu=0.5", "normal", "--plot", path)
    assert status == 0
    assert out.startswith("value    inf")
    assert "measured 0.500, proved 0.500" in out
    assert path.read_bytes().startswith(b"\x89PNG")


def test_monte_carlo_is_labelled_and_seeded(run):
    arguments = "integrate", "normal:d=2,loc=1", "normal:d=2", "--samples", 64, "--seed", 3
    first = run(*arguments)
    assert "statistical" in first.out
    assert first.out == run(*arguments).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["normal", "nonsense"], "nonsense"),
        (["normal:d=2", "normal"], "same dimension"),
        (["normal", "cauchy", "--rtol", "0"], "rtol"),
        (["normal", "cauchy", "--divergence", "mmd", "--plain", "alpha"], "--plain"),
        (["normal", "cauchy", "--divergence", "mmd", "--growth"], "Clipped values"),
        (["normal:d=2,loc=1", "cauchy:d=2", "--growth"], "Clipped values"),
    ],
)
def test_bad_input_exits_2_with_one_line(run, arguments, cause):
    status, out, err = run("integrate", *arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err
