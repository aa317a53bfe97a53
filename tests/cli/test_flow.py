import json
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import divcheck as dc
from divcheck.generators.flow import load_flow
from divcheck.generators.flow import running as flows
from divcheck.plots.flow import plot_objective, plot_particles


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = np.random.default_rng(0).normal(size=(2, 15, 2))
    np.savetxt("x.csv", x + 2, delimiter=",", header="cost $,b", comments="")
    np.savetxt("y.csv", y[:, ::-1], delimiter=",", header="b,cost $", comments="")
    return x + 2, y


def test_the_command_runs_the_library_and_writes_everything(run, files):
    outputs = "-o out.csv --plot p.png --gif f.gif --save run.npz"
    status, out, _ = run(*f"flow x.csv y.csv --divergence mmd --steps 3 --json {outputs}".split())
    truth = dc.particle_flow(dc.MMDMoreau(), *files, steps=3)
    assert status == 0
    assert json.loads(out)["objective"] == pytest.approx(truth.objective)
    written = dc.io.read_table("out.csv")
    assert written.columns == ("cost $", "b")
    assert written.points == pytest.approx(truth.particles)
    with Image.open("f.gif") as gif, Image.open("p.png") as plot:
        assert (gif.n_frames, plot.format) == (4, "PNG")
    assert "Steps       5," in run("flow", "--resume", "run.npz", "--steps", 2).out
    assert load_flow("run.npz").steps == 5


def test_a_built_in_target_is_seeded(run):
    args = "flow", "moons", "--particles", 5, "--steps", 1, "--json"
    assert run(*args).out == run(*args).out != run(*args, "--seed", 1).out
    assert (
        len(json.loads(run("flow", "x.csv", "bananas", "--steps", 0, "--json").out)["particles"])
        == 15
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_is_kept_and_goes_on(run, monkeypatch, stop):
    def step(state, real=flows.step):
        if state.clock.steps == 2:
            handler = (
                signal.default_int_handler if stop == signal.SIGINT else signal.getsignal(stop)
            )
            handler(stop, None)
        return real(state)

    Path("divcheck-flow-1.npz").write_text("mine")
    with monkeypatch.context() as patch:
        patch.setattr(flows, "step", step)
        status, _, err = run("flow", "x.csv", "y.csv", "--steps", 5)
    assert status == 130
    assert "2 of 5 steps are kept; go on with --resume divcheck-flow-2.npz" in err
    assert "unfinished" in run("flow", "y.csv", "--save", "divcheck-flow-2.npz").err
    assert json.loads(run("flow", "--resume", "divcheck-flow-2.npz", "--json").out)["steps"] == 5
    assert Path("divcheck-flow-1.npz").read_text() == "mine"


def test_the_file_is_current_while_the_run_goes_on(run, monkeypatch):
    seen = []

    def step(state, real=flows.step):
        seen.append(load_flow("run.npz").steps)
        return real(state)

    monkeypatch.setattr(flows, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(flows, "step", step)
    run("flow", "x.csv", "y.csv", "--steps", 3, "--save", "run.npz")
    assert seen == [0, 1, 2]


def test_a_blow_up_exits_with_a_step_to_try(run):
    status, out, err = run("flow", "x.csv", "y.csv", "--divergence", "w2", "--step", 5)
    assert (status, out) == (3, "")
    assert "Try 0.0" in err


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("", "Give a TARGET"),
        ("x.csv y.csv -o y.csv", "would overwrite"),
        ("y.csv --save x.csv", "not a flow"),
        ("y.csv --gif a --save a", "would overwrite"),
        ("y.csv --plot p.bmp", "must end in"),
        ("y.csv -o nowhere/p.csv", "folder is missing"),
        ("x.csv y.csv --particles 3", "cannot go with START"),
        ("--resume x.csv", "saved flow"),
        ("--resume x.csv --alpha 3", "leave out --alpha"),
        ("y.csv --particles 10000000000", "at most 1,000,000"),
        ("y.csv --step -1", "step must be positive"),
    ],
)
def test_bad_input_is_one_line(run, args, message):
    status, _, err = run("flow", *args.split())
    assert (status, err.count("\n")) == (2, 1)
    assert message in err


def test_plots_keep_outliers_and_users_text():
    y = [*np.linspace(-1, 1, 20), 1e6]
    flow = dc.particle_flow(dc.W1Proximal(), [0.0, 0.3], y, steps=2, columns=("$a_$",))
    ax = plot_particles(flow)
    ax.figure.canvas.draw()
    assert ax.get_xscale() == "asinh"
    assert ax.get_xlim()[1] > 1e6
    assert plot_objective(flow).lines[0].get_ydata() == pytest.approx(flow.objective)
