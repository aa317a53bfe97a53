"""The generators' targets, other tails and shapes, and real data beside two baselines.

python benchmarks/generators.py [targets] [shapes] [models] [real --data FOLDER] [--seeds N]

FOLDER holds keystrokes.csv, loss_alae.csv and eustock_logreturns.csv. With --log, each fit is
appended to a file as it ends, and fits that are already there are not repeated.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from scipy import optimize, stats
from threadpoolctl import threadpool_limits

import divcheck as dc
from divcheck.core.robust import radii
from divcheck.generators.catalogue import MODELS
from divcheck.laws import Lognormal, Normal, Pareto, Product, StudentT
from divcheck.scores import measures
from divcheck.scores.scoring import score

MAIN = ("w1-gan", "w1-gpa")
TARGETS = {("w1-gan", 1): 0.19, ("w1-gpa", 1): 0.30, ("w1-gan", 3): 0.07, ("w1-gpa", 3): 0.12}
SHAPES = {
    "Student-t, d = 1, ν = 1.5": (StudentT(d=1, nu=1.5), 10_000),
    "Student-t, d = 2, ν = 0.5": (StudentT(d=2, nu=0.5), 10_000),
    "Student-t, d = 5, ν = 2, centre 1000": (StudentT(d=5, nu=2, loc=1000), 10_000),
    "Student-t, d = 10, ν = 1": (StudentT(d=10, nu=1), 10_000),
    "Normal, d = 2": (Normal(d=2), 10_000),
    "Independent t(1), t(2), t(4)": (Product(*(StudentT(nu=nu) for nu in (1, 2, 4))), 10_000),
    "Pareto(1.5) × 10⁶, lognormal": (Product(Pareto(1.5, scale=1e6), Lognormal(1.5)), 10_000),
    "Student-t, d = 2, ν = 3, 300 points": (StudentT(d=2, nu=3), 300),
}
REAL = ("keystrokes", "loss_alae", "eustock_logreturns")
GENERATED = 100_000


class Log:
    """Results by key, kept in a JSON-lines file if there is one."""

    def __init__(self, path):
        self.path = path
        lines = path.read_text().splitlines() if path and path.exists() else []
        self.results = dict(map(json.loads, lines))

    def get(self, run, *args):
        key = f"{run.__name__}{args}"
        if key not in self.results:
            self.results[key] = run(*args)
            if self.path:
                with self.path.open("a") as file:
                    print(json.dumps([key, self.results[key]]), file=file)
        return self.results[key]


def print_row(*cells):
    text = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(text), "|", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def medians(runs):
    return {key: float(np.median([run[key] for run in runs])) for key in runs[0]}


def fit_and_sample(name, data, rng, **options):
    start = time.process_time()
    generator = dc.fit_generator(name, data, rng=rng, **options)
    seconds = time.process_time() - start
    return generator.sample(GENERATED, rng=rng), seconds


def against_law(name, law, n, seed):
    data = law.sample(n, rng=seed)
    rng = np.random.default_rng([seed, 1])
    if name == "untrained":  # The coordinates and the prior alone.
        points, seconds = fit_and_sample("w1-gan", data, rng, steps=1, rate=1e-12)
    else:
        points, seconds = fit_and_sample(name, data, rng)
    found = score(points, law, training=data, replicates=20, rng=rng)
    fresh = law.sample(GENERATED, rng=rng)
    joint = found.joint_extremes
    return points, {
        "tqe": found.tqe.value,
        "training": score(data, law, replicates=20, rng=rng).tqe.value,
        "novelty": found.novelty.value,
        "runaway": found.runaway_p,
        "joint": joint.value if joint else 1.0,
        "true joint": joint.typical if joint else 1.0,
        "ks": worst_column(points, fresh),
        "seconds": seconds,
    }


def worst_column(points, truth):
    """The largest Kolmogorov-Smirnov distance of any column: a score of the body."""
    return float(stats.ks_2samp(points, truth, method="asymp").statistic.max())


def student(name, nu, seed):
    law = StudentT(d=2, nu=nu)
    points, found = against_law(name, law, 10_000, seed)
    window = 30 if nu == 3 else 300
    return found | {"l1": measures.paper_ccdf_error(radii(points[:10_000]), law.radius.sf, window)}


def shape(name, label, seed):
    return against_law(name, *SHAPES[label], seed)[1]


def targets(log, seeds):
    print_header(
        *("ν", "Model", "TQE", "Range", "Target", "Novelty", "Paper's L1"),
        *("Runaway p", "KS", "Training set's TQE", "Seconds", "Met"),
    )
    for nu in (1, 3):
        for name in (*MAIN, "untrained"):
            runs = [log.get(student, name, nu, seed) for seed in range(seeds or 5)]
            middle, limit = medians(runs), TARGETS.get((name, nu))
            errors = [run["tqe"] for run in runs]
            met = limit and middle["tqe"] <= limit and middle["novelty"] >= 0.8
            met = met and (nu != 3 or middle["l1"] <= 0.033)
            print_row(
                *(nu, name, middle["tqe"], f"{min(errors):.3f} to {max(errors):.3f}", limit or ""),
                *(middle[key] for key in ("novelty", "l1", "runaway", "ks", "training")),
                *(round(middle["seconds"]), {None: "", True: "yes", False: "NO"}[met]),
            )


def law_table(log, first, rows, seeds):
    print_header(
        *(first, "Model", "TQE", "Training set's TQE", "Novelty", "Runaway p", "KS"),
        *("Joint extremes", "True", "Seconds"),
    )
    for label, name, job in rows:
        middle = medians([log.get(*job, seed) for seed in range(seeds or 1)])
        keys = ("tqe", "training", "novelty", "runaway", "ks", "joint", "true joint")
        print_row(label, name, *(middle[key] for key in keys), round(middle["seconds"]))


def smoothed_bootstrap(data, rng):
    """Resampling plus Gaussian noise of Silverman's robust width in each column."""
    n, d = data.shape
    spread = np.minimum(data.std(axis=0), stats.iqr(data, axis=0) / 1.349)
    widths = spread * (4 / ((d + 2) * n)) ** (1 / (d + 4))
    return rng.choice(data, GENERATED) + widths * rng.standard_normal((GENERATED, d))


def fitted_student(data, rng):
    """A multivariate Student-t by maximum likelihood: EM at each ν, and a search over ν."""
    scales = stats.iqr(data, axis=0)
    points, d = data / scales, data.shape[1]

    def law(log_nu):
        nu, centre, scatter = np.exp(log_nu), np.median(points, axis=0), np.eye(d)
        for _ in range(100):
            offsets = points - centre
            weights = (nu + d) / (nu + np.sum(offsets @ np.linalg.inv(scatter) * offsets, axis=1))
            centre = weights @ points / weights.sum()
            scatter = (weights * offsets.T) @ offsets / weights.sum()
        return stats.multivariate_t(centre, scatter, df=nu)

    best = optimize.minimize_scalar(lambda x: -law(x).logpdf(points).sum(), bounds=(-2, 5))
    return law(best.x).rvs(GENERATED, random_state=rng).reshape(-1, d) * scales


BASELINES = {"smoothed bootstrap": smoothed_bootstrap, "fitted Student-t": fitted_student}


def real(log, seeds, folder):
    def half(name, file, seed):
        rng = np.random.default_rng(seed)
        data = dc.io.read_table(folder / f"{file}.csv").points
        training, held_out = np.array_split(rng.permutation(data), 2)
        if name in BASELINES:
            points = BASELINES[name](training, rng)
        else:
            points = fit_and_sample(name, training, rng)[0]
        found = score(points, held_out, training=training, replicates=20, rng=rng)
        both = {
            "ccdf": found.ccdf_error,
            "tqe": found.tqe,
            "joint": found.joint_extremes,
            "novelty": found.novelty,
        }
        return {
            **{key: one.value if one else np.nan for key, one in both.items()},
            **{f"exact {key}": one.typical if one else np.nan for key, one in both.items()},
            "runaway": found.runaway_p,
            "ks": worst_column(points, held_out),
        }

    keys = ("ccdf", "tqe", "joint", "novelty")
    print_header("Data", "Model", "CCDF error", "TQE", "Joint", "Novelty", "Runaway p", "KS")
    for file in REAL:
        for name in (*MAIN, *BASELINES):
            middle = medians([log.get(half, name, file, seed) for seed in range(seeds or 5)])
            print_row(file, name, *(middle[key] for key in (*keys, "runaway", "ks")))
        print_row(file, "exact sampler", *(middle[f"exact {key}"] for key in keys), "", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="targets, shapes, models or real")
    parser.add_argument("--data", type=Path, help="folder of the real data sets")
    parser.add_argument("--seeds", type=int, help="default: 5 for targets and real, else 1")
    parser.add_argument("--log", type=Path, help="JSON-lines file of finished fits")
    args = parser.parse_args()
    log = Log(args.log)
    shapes = [(label, name, (shape, name, label)) for label in SHAPES for name in MAIN]
    models = [(nu, name, (student, name, nu)) for nu in (1, 3) for name in MODELS]
    parts = {
        "targets": lambda: targets(log, args.seeds),
        "shapes": lambda: law_table(log, "Law", shapes, args.seeds),
        "models": lambda: law_table(log, "ν", models, args.seeds),
        "real": lambda: real(log, args.seeds, args.data),
    }
    if set(args.parts) - set(parts) or ("real" in args.parts and not args.data):
        parser.error("choose from targets, shapes, models and real; real needs --data")
    with threadpool_limits(1):
        for part in args.parts or ["targets"]:
            parts[part]()


if __name__ == "__main__":
    main()
