import io
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import divcheck as dc
from divcheck.cli import fit
from divcheck.generators.catalogue import MODELS, PAPER_MODELS
from divcheck.generators.fit import FitError
from divcheck.generators.generator import load_generator

DATA = np.random.default_rng(0).pareto(2, (100, 2)).round(3)
SLOW = {"gpa": {"dt": 0.1}, "w1-gpa": {"dt": 0.1}}
STORED = Path(__file__).with_name("version_1.npz")


def fit_briefly(*args, **options):
    try:
        return dc.fit_generator(*args, **options)
    except FitError as error:  # The paper's flows start far from any data.
        return error.result


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_draws_the_same_points(name, raw, tmp_path):
    generator = fit_briefly(
        name, DATA, rng=0, steps=np.int64(5), rate=1e-3, width=8, raw=raw, **SLOW.get(name, {})
    )
    generator.save(tmp_path / "model")
    loaded = load_generator(tmp_path / "model")
    assert loaded.to_dict() == generator.to_dict()
    assert_array_equal(loaded.sample(100, rng=1), generator.sample(100, rng=1))


def test_a_stored_version_1_file_still_draws_its_law():
    """It is a w1-gan of width 8, trained on a Pareto law of index 2."""
    points = load_generator(STORED).sample(20_000, rng=0)
    assert stats.kstest(points[:, 0], stats.pareto(2).cdf).statistic < 0.025


@pytest.mark.parametrize(
    "name", ["w1-gan", "gpa-raw", "ot-flow-raw", "auto", "auto-0.2.0", "auto-0.3.0"]
)
def test_stored_files_give_the_points_that_their_release_gave(name):
    """Each file holds the points that the release which wrote it drew with the seed 0."""
    path = Path(__file__).with_name("stored") / f"{name}.npz"
    with np.load(path) as stored:
        assert_allclose(load_generator(path).sample(20, rng=0), stored["drawn"], 1e-4, 1e-5)


def test_saving_replaces_only_a_model(tmp_path):
    generator, path = load_generator(STORED), tmp_path / "mine"
    path.write_text("1,2")
    with pytest.raises(ValueError, match="is not a model"):
        generator.save(path)
    assert path.read_text() == "1,2"


def rewritten(path, header=(), **arrays):
    with np.load(STORED) as stored:
        merged = json.dumps(json.loads(stored["header"].item()) | dict(header))
        np.savez(path, **{**stored, "header": merged, **arrays})
    return path


def test_a_later_version_is_named(tmp_path):
    with pytest.raises(ValueError, match="version 5, and this divcheck reads up to version 4"):
        load_generator(rewritten(tmp_path / "m.npz", {"version": 5}))


@pytest.mark.parametrize(
    "damage",
    [
        {"header": {"format": "other"}},
        {"header": {"model": "cnf"}},
        {"header": {"margins": []}},
        {"weights": np.zeros((1, 3))},
        {"weights": np.array([{}], dtype=object)},
        {"axes": np.eye(3)},
        {"centre": np.array([np.nan])},
    ],
)
def test_a_damaged_archive_is_refused(damage, tmp_path):
    with pytest.raises(ValueError, match="damaged, or is not a generator"):
        load_generator(rewritten(tmp_path / "m.npz", **damage))


@pytest.mark.parametrize("length", [0, 10, 500])
def test_a_cut_file_is_refused(length, tmp_path, run):
    (tmp_path / "m").write_bytes(STORED.read_bytes()[:length])
    done = run("sample", tmp_path / "m")
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)


@pytest.fixture
def csv(tmp_path):
    dc.io.write_points(tmp_path / "data.csv", DATA, ["loss", "cost"])
    return tmp_path / "data.csv"


def test_fit_then_sample(run, csv, tmp_path):
    model = tmp_path / "model.npz"
    done = run("fit", csv, "-o", model, "--steps", 5, "--L", 2, "--seed", 3, "--json")
    assert json.loads(done.out)["settings"]["L"] == 2
    expected = dc.fit_generator("w1-gan", DATA, rng=3, steps=5, L=2).sample(7, rng=1)
    text = run("sample", model, "-n", 7, "--seed", 1).out
    assert text.startswith("loss,cost\n")
    assert_array_equal(np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1), expected)
    found = json.loads(run("sample", model, "-n", 7, "--seed", 1, "--json").out)
    assert_array_equal(found["points"], expected)
    assert run("sample", model, "-n", 7, "--seed", 1, "-o", tmp_path / "new.npy").status == 0
    assert_array_equal(np.load(tmp_path / "new.npy"), expected)


def test_no_command_loses_a_file(run, csv, tmp_path):
    model = tmp_path / "model.npz"
    model.write_bytes(STORED.read_bytes())
    before = csv.read_bytes(), model.read_bytes()
    assert run("fit", csv, "-o", csv).status == 2
    assert run("fit", csv, "-o", tmp_path / "absent" / "m").status == 2
    assert run("sample", model, "-o", model).status == 2
    diverged = run("fit", csv, "-o", model, "--steps", 5, "--rate", 1e20)
    assert diverged.status == 3
    assert "diverged" in diverged.err
    assert (csv.read_bytes(), model.read_bytes()) == before


def test_the_command_offers_every_model_and_option():
    parameters = {parameter.name: parameter for parameter in fit.command.params}
    assert tuple(parameters["model"].type.choices) == ("auto", *MODELS)
    models = *MODELS.values(), *PAPER_MODELS.values()
    assert {option for model in models for option in model.options} <= set(parameters)


@pytest.mark.parametrize("model", ["auto", "w1-gan"])
def test_samples_replace_earlier_samples_but_never_the_training_data(run, tmp_path, model):
    data, saved, out = (tmp_path / name for name in ("data.csv", "model.npz", "new.csv"))
    dc.io.write_points(data, np.random.default_rng(0).normal(size=100))
    before = data.read_bytes()
    assert run("fit", data, "--model", model, "--steps", 5, "-o", saved).status == 0
    status, _, err = run("sample", saved, "-n", 5, "-o", data)
    assert (status, "training data" in err, data.read_bytes()) == (2, True, before)
    assert [run("sample", saved, "-n", 5, "-o", out).status for _ in range(2)] == [0, 0]
