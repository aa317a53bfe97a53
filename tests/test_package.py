import subprocess
import sys

import pytest

import divcheck as dc
from divcheck.cli import cli

COMMANDS = cli.list_commands(None)


def test_help_loads_neither_numba_nor_sympy():
    script = (
        "import sys; from divcheck.cli import main\n"
        f"assert not any(main([*c.split(), '--help']) for c in {['', *COMMANDS]})\n"
        "assert not {'numba', 'sympy'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_json(run, command):
    assert "--json" in run(command, "--help").out


def test_every_public_name_loads():
    assert all(getattr(dc, name) is not None for name in dir(dc))
    with pytest.raises(AttributeError, match="attribute missing"):
        _ = dc.missing


def test_an_unknown_command_is_one_line(run):
    status, out, err = run("chek")
    assert (status, out, err.count("\n")) == (2, "", 1)
