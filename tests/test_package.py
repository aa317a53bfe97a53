import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import divcheck as dc
from divcheck.cli import cli

ROOT = Path(__file__).parents[1]
COMMANDS = cli.list_commands(None)


def test_help_loads_neither_numba_nor_sympy():
    script = (
        "import sys; from divcheck.cli import main\n"
        f"assert not any(main([*c.split(), '--help']) for c in {['', *COMMANDS]})\n"
        "assert not {'numba', 'sympy'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


SMALL_RUNS = {
    "check": "x.csv y.csv",
    "estimate": "x.csv y.csv",
    "finite": "cauchy normal",
    "tails": "x.csv",
    "integrate": "cauchy normal",
    "rates": "normal normal --sizes 20,40,80 --replicates 5",
    "flow": "x.csv y.csv --steps 2",
    "fit": "x.csv --model w1-gan --steps 2 -o fitted.npz",
    "sample": f"{Path(__file__).parent / 'generators' / 'version_1.npz'} -n 5 -o new.csv",
    "score": "x.csv y.csv",
}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_prints_strict_json(run, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("x.csv", 0), ("y.csv", 1)):
        dc.io.write_points(name, dc.laws.Normal().sample(100, rng=seed))
    status, out, err = run(command, *SMALL_RUNS[command].split(), "--json")
    assert status == 0, err
    assert json.loads(out, parse_constant=pytest.fail).keys()


def public_callables():
    modules = [dc, dc.laws, dc.io, dc.testing, dc.targets]
    modules += [getattr(dc.plots, name) for name in dc.plots.__all__]
    for module in modules:
        own = [
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", own):
            if inspect.isfunction(value := getattr(module, name)) and not name.startswith("_"):
                yield value


def test_every_public_function_documents_its_parameters():
    undocumented = {
        f"{function.__module__}.{function.__name__}: {name}"
        for function in public_callables()
        for name in inspect.signature(function).parameters
        if not re.search(rf"`\**{name}[`=]|^ +\**{name}:", function.__doc__ or "", re.MULTILINE)
    }
    assert not undocumented


def test_a_users_type_checker_sees_every_public_name(tmp_path):
    names = [*dc.__all__, "plots.hill.plot_hill", "laws.Normal", "io.read_table", "targets.moons"]
    script = "import divcheck as dc\n" + "".join(f"reveal_type(dc.{name})\n" for name in names)
    (tmp_path / "use.py").write_text(script)
    command = [sys.executable, "-m", "mypy", tmp_path / "use.py"]
    out = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    revealed = re.findall(r'Revealed type is "(.*)"', out)
    assert len(revealed) == len(names), out
    assert "use.py:" not in "".join(line for line in out.splitlines() if ": error:" in line)
    assert "Any" not in revealed
    assert callable(dc.plots.hill.plot_hill)


def test_every_public_name_loads():
    assert all(getattr(dc, name) is not None for name in dir(dc))
    with pytest.raises(AttributeError, match="attribute missing"):
        _ = dc.missing


def test_an_unknown_command_is_one_line(run):
    status, out, err = run("chek")
    assert (status, out, err.count("\n")) == (2, "", 1)
