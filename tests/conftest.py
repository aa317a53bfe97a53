import os
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from divcheck.cli import main

os.environ["POT_BACKEND_DISABLE_PYTORCH"] = "1"  # POT would import PyTorch in every process.
matplotlib.use("Agg")
threadpool_limits(1)  # Test workers already fill the cores.

# No deadline: the first example pays for compilation.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """Run a command in this process, as the installed script would."""

    def invoke(*args):
        status = main([str(arg) for arg in args])
        return Outcome(status, *capsys.readouterr())

    return invoke


@pytest.fixture
def shared():
    """Find a reference file that cannot be distributed with the project, or skip."""

    def locate(name):
        path = Path(__file__).parents[2] / "shared" / name
        if not path.exists():
            pytest.skip(f"{name} is not distributed with the project and is absent here")
        return path

    return locate
