"""The one guard on outputs, and the statuses that a pipeline relies on."""

import contextvars
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from divcheck.core.saving import guarding, replacing
from divcheck.io import writing

DATA = "loss\n" + "".join(f"{x}\n" for x in np.random.default_rng(0).pareto(2, 40))
MODEL = Path(__file__).parents[1] / "generators" / "version_1.npz"
COMMANDS = {
    "fit x.csv -o": "out",
    f"sample {MODEL} -o": "out",
    "flow x.csv --out": "out",
    "flow x.csv --save": "out",
    "flow x.csv --gif": "out",
    "flow x.csv --plot": "out.png",
    "rates x.csv normal --store": "out",
    "rates x.csv normal --table": "out",
    "rates x.csv normal --plot": "out.png",
    "score x.csv --law normal --plot": "out.png",
    "finite normal normal --plot": "out.png",
    "integrate normal normal --plot": "out.png",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("x.csv").write_text(DATA)


@pytest.mark.parametrize(("command", "name"), COMMANDS.items())
def test_no_output_replaces_what_it_should_not(run, command, name):
    def refusal():
        status, out, err = run(*command.split(), name)
        assert (status, out, err.count("\n")) == (2, "", 1)
        return err

    Path(name).write_text("date,claim\n2024-01-31,7\n")
    assert "exists and is not" in refusal()
    Path(name).write_text("")
    Path(name).chmod(0o444)
    assert "read-only" in refusal()
    Path(name).unlink()
    if "x.csv" in command:
        os.link("x.csv", name)
        assert "named twice" in refusal()
        Path(name).unlink()
    assert (os.listdir(), Path("x.csv").read_text()) == (["x.csv"], DATA)


@pytest.mark.parametrize(
    "command",
    [
        f"sample {MODEL} -n 3 -o a.csv",
        f"sample {MODEL} -n 3 -o a.npy",
        "fit x.csv --steps 1 -o a.npz",
        "flow x.csv --steps 1 --particles 3 --save a.npz --gif a.gif --plot a.svg",
        "rates x.csv normal --sizes 4,8,16 --replicates 3 --store s --table t --plot a.pdf",
    ],
)
def test_a_command_may_replace_its_own_earlier_output(run, command):
    assert run(*command.split()).status == run(*command.split()).status == 0
    assert not list(Path().glob(".*"))


def test_two_runs_cannot_save_to_one_path(run):
    with guarding("a.npz", "flow"):
        for _ in range(2):  # A run that is turned away must leave the lock as it is.
            other = contextvars.Context().run(run, "flow", "x.csv", "--save", "a.npz")
            assert (other.status, "another run" in other.err) == (2, True)
    assert os.listdir() == ["x.csv"]


def test_the_library_keeps_a_read_only_file_too():
    Path("x.csv").chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"), replacing("x.csv"):
        pass


def test_sigterm_leaves_nothing(run, monkeypatch):
    def blocks(*_):
        yield "x\n"
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(writing, "_blocks", blocks)
    assert run("sample", MODEL, "-o", "a.csv").status == 130
    assert os.listdir() == ["x.csv"]


@pytest.mark.parametrize("error", [KeyError, EOFError, MemoryError, OverflowError, BrokenPipeError])
def test_an_unforeseen_error_is_status_3(run, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(writing, "_blocks", fail)
    status, _, err = run("sample", MODEL)
    assert (status, err.count("\n")) == (3, 1)


@pytest.mark.filterwarnings("always")
def test_an_overflow_is_one_line_that_names_the_cause(run, monkeypatch):
    monkeypatch.setattr(
        writing, "_blocks", lambda *_: [str(np.array([1e300]) ** k) for k in (2, 3)]
    )
    (line,) = run("sample", MODEL).err.splitlines()
    assert "near 1e300" in line


PROGRAM = """
import sys, click, divcheck.cli as c
@click.command()
def command():
    click.echo("α ≥ 2 ± 1 損")
    open("report", "w").close()
    return 0
c.cli.get_command = lambda *_: command
sys.exit(c.main(["any"]))
"""


def test_a_narrow_code_page_and_a_closed_pipe_lose_nothing():
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )
    assert done.stdout.decode("cp1252").strip() == r"alpha >= 2 ± 1 \u640d"
    os.remove("report")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr, os.path.exists("report")) == (0, b"", True)
