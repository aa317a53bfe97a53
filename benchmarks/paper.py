"""Figures 1 and 3 to 7 of Chen et al. (arXiv 2405.13962), with all seven models.

python benchmarks/paper.py [--keystrokes FILE] [--out FOLDER] [--effort X] [--seeds N]

The conditions are the paper's: raw coordinates, a Gaussian prior, alpha = 2 and L = 1. Every model
gets the same number of trials, and the best by radius quantiles against the training set is then
refitted on fresh seeds. Fits are kept in FOLDER/fits, so that a run can resume.
"""

import argparse
import json
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from generators import print_header, print_row
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import divcheck as dc
from divcheck.core.robust import radii
from divcheck.core.saving import replacing
from divcheck.generators.catalogue import MODELS
from divcheck.generators.models.training import TrainingOptions
from divcheck.laws import StudentT
from divcheck.plots import style
from divcheck.plots.scores import plot_ccdf
from divcheck.scores import measures
from divcheck.scores.scoring import score

N = 10_000
W1, W2 = ("gan", "w1-gan", "gpa", "w1-gpa"), ("cnf", "ot-flow", "ve-sgm")
RATES = [{"rate": rate} for rate in (0.005, 0.025, 0.1)]
TRIAL_LEVELS = (0.1, 0.25, 0.5, 0.75, *measures.LEVELS)  # A tail must not be bought with the body.
TRIAL_SHARE = 1 / 4  # Of the final fit's steps.


class Case(NamedTuple):
    name: str
    data: np.ndarray
    truth: object
    window: float | None  # Of the paper's L1 error.
    time_steps: tuple[float, ...]


def trials(case, name):
    return [{"dt": dt} for dt in case.time_steps] if "gpa" in name else RATES


def fit(case, name, options, seed, folder):
    """Generated points (none if they overflow), the failure if any, and the CPU seconds."""
    label = "-".join([case.name, name, *(f"{k}={v}" for k, v in options.items()), str(seed)])
    path = folder / f"{label}.npz"
    if not path.exists():
        start, points, failure = time.process_time(), np.empty((0, case.data.shape[1])), ""
        try:
            try:
                generator = dc.fit_generator(name, case.data, raw=True, rng=seed, **options)
            except dc.ConvergenceError as error:
                generator, failure = error.result, str(error).split()[1].strip(":")
            if generator is not None:
                points = generator.sample(N, rng=seed)
        except RuntimeError:
            failure = "diverged"
        with replacing(path) as file:
            np.savez(file, points=points, notes=json.dumps([failure, time.process_time() - start]))
    with np.load(path) as saved:
        return saved["points"], *json.loads(saved["notes"].item())


def training_error(case, points, levels=measures.LEVELS):
    if not len(points):
        return np.inf
    return measures.tail_quantile_error(
        radii(points), lambda u: np.quantile(radii(case.data), u), levels
    )


def tune_and_fit(case, name, args):
    steps = TrainingOptions(**MODELS[name].defaults).steps * args.effort
    folder = args.out / "fits"

    def trial(options):
        short = options | {"steps": max(round(steps * TRIAL_SHARE), 1)}
        return training_error(case, fit(case, name, short, 0, folder)[0], TRIAL_LEVELS)

    best = min(trials(case, name), key=trial)
    full = best | {"steps": max(round(steps), 1)}
    return best, [fit(case, name, full, seed, folder) for seed in range(1, args.seeds + 1)]


def measure(case, points):
    """The paper's L1 error, TQE, largest radius, its runaway p-value, and the median radius."""
    if not len(points):
        return [np.inf, np.inf, np.inf, 0.0, np.inf]
    lengths = radii(points)
    if case.window is None:  # As in the paper, |x| against the training set.
        truth = np.sort(radii(case.data))
        error = measures.ccdf_error(
            lengths, lambda r: measures.empirical_survival(truth, r), truth[-1]
        )
        return [error, training_error(case, points), lengths.max(), np.nan, np.median(lengths)]
    error = measures.paper_ccdf_error(lengths, case.truth.radius.sf, case.window)
    found = score(points, case.truth, replicates=20, rng=0)
    return [error, found.tqe.value, found.largest_radius, found.runaway_p, np.median(lengths)]


def report(case, args):
    """Print the case's table, and return the points of each model's median fit by TQE."""
    print(f"\n{case.name}")
    print_header(
        *("Model", "Chosen", "L1", "TQE", "Largest radius", "Runaway p", "Median radius"),
        *("Failed fits", "Seconds"),
    )

    def cells(values):
        return [f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:.3g}" for value in values]

    print_row("training set", "", *cells(measure(case, case.data)), "", "")
    shown = {}
    for name in W1 + W2:
        best, runs = tune_and_fit(case, name, args)
        table = np.array([measure(case, points) for points, _, _ in runs])
        shown[name] = runs[np.argsort(table[:, 1])[len(runs) // 2]][0]
        chosen = ", ".join(f"{key} {value:g}" for key, value in best.items())
        failures = ", ".join(failure for _, failure, _ in runs if failure)
        seconds = round(np.median([run[2] for run in runs]))
        print_row(name, chosen, *cells(np.median(table, axis=0)), failures, seconds)
    return shown


def scatter(ax, case, points):
    for cloud, colour, label in ((case.data, style.DATA, "data"), (points, style.MODEL, "model")):
        ax.plot(*cloud.T, ".", color=colour, markersize=2, alpha=0.6, label=label)
    style.axes(ax).legend(loc="upper right", markerscale=3, fontsize="small")


def survival(ax, case, points):
    if not len(points):
        ax.text(0.5, 0.5, "diverged", ha="center", transform=ax.transAxes)
    else:
        plot_ccdf(points, case.truth, standardise=False, ax=ax, label="model")
        if case.window is None:
            ax.legend(ax.lines, ["data", "model"], frameon=False, loc="lower left")


def draw(case, shown, names, panels, path):
    columns = min(len(names), 4)
    rows = -(-len(names) // columns)
    figure = Figure(figsize=(2.7 * columns, 2.5 * rows * len(panels)), layout="constrained")
    for at, name in enumerate(names):
        for level, panel in enumerate(panels):
            ax = figure.add_subplot(rows * len(panels), columns, level * columns + at + 1)
            panel(ax, case, shown[name])
            ax.set_title("" if level else name)
    figure.suptitle(case.name)
    style.save(figure, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keystrokes", type=Path, help="CSV of intervals, for Figure 5")
    parser.add_argument("--out", type=Path, default=Path("build/paper"))
    parser.add_argument("--effort", type=float, default=1, help="multiplies every model's steps")
    parser.add_argument("--seeds", type=int, default=1, help="final fits for each model")
    args = parser.parse_args()
    (args.out / "fits").mkdir(parents=True, exist_ok=True)
    both = (scatter, survival)
    for nu, window, numbers in ((1, 300, (3, 4)), (3, 30, (6, 7))):
        law = StudentT(d=2, nu=nu)
        case = Case(f"Student-t, ν = {nu}", law.sample(N, rng=0), law, window, (0.5, 5, 50))
        shown = report(case, args)
        if nu == 1:
            draw(case, shown, W1[:2], (scatter,), args.out / "paper-1.png")
        for names, number in zip((W1, W2), numbers, strict=True):
            draw(case, shown, names, both, args.out / f"paper-{number}.png")
    if args.keystrokes:
        data = dc.io.read_table(args.keystrokes).points
        # Mirroring puts the centre at 0, so that the radius is the paper's |x|.
        case = Case("Keystrokes", data, np.concatenate([data, -data]), None, (10, 100, 1000))
        draw(case, report(case, args), W1 + W2, (survival,), args.out / "paper-5.png")
    else:
        print("\nFigure 5 needs --keystrokes: those data cannot be distributed with divcheck.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
