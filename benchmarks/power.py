"""Level and power of the test in `check`, beside three standard two-sample tests.

python benchmarks/power.py [--trials 200] [--series]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from scipy.stats import ks_2samp
from threadpoolctl import threadpool_limits

import divcheck as dc
from divcheck.checking.check import run_test
from divcheck.checking.settings import CheckOptions
from divcheck.checking.sources import pooled_scaling, prepare
from divcheck.table import as_tables

N, LEVEL, PERMUTATIONS = 400, 0.05, 39


def student(nu, d=2, n=N):
    return lambda rng: dc.laws.StudentT(d=d, nu=nu).sample(n, rng=rng)


def scaled(draw, factor):
    return lambda rng: factor * draw(rng)


def with_mode(rng):
    points = student(2)(rng)
    points[rng.random(N) < 0.05, 0] += 8
    return points


def independent_columns(rng):
    return rng.standard_t(2, (N, 2))


def garch(n, dated=True):
    """Daily returns with persistence 0.98. Without dates, independent draws of the same law."""

    def draw(rng):
        shocks = rng.normal(size=(n + 500, 1) if dated else (500, n))
        variance, rows = np.ones(shocks.shape[1]), []
        for shock in shocks:
            rows.append(np.sqrt(variance) * shock)
            variance = 0.02 + 0.1 * rows[-1] ** 2 + 0.88 * variance
        if not dated:
            return rows[-1]
        days = pd.date_range("2000-01-03", periods=n)
        return pd.DataFrame({"date": days, "r": np.ravel(rows[500:])})

    return draw


def inflated(draw, factor):
    return lambda rng: draw(rng).assign(r=lambda frame: factor * frame["r"])


CASES = {
    "Same law: ν = 1, d = 1": (student(1, 1), student(1, 1)),
    "Same law: ν = 1": (student(1), student(1)),
    "Tail index: ν = 1.6 against 1, d = 1": (student(1.6, 1), student(1, 1)),
    "Tail index: ν = 1.6 against 1": (student(1.6), student(1)),
    "Tail index: ν = 6 against 3": (student(6), student(3)),
    "Scale: ν = 2, model 1.25 times as wide": (scaled(student(2), 1.25), student(2)),
    "Missing mode: ν = 2, 5% of the data moved by 8": (student(2), with_mode),
    "Tail dependence: ν = 2, independent columns": (independent_columns, student(2)),
}
SERIES = {
    "Same law: two series": (garch(1500), garch(1500)),
    "Same law: 6,000 independent draws and a series": (garch(6000, False), garch(1500)),
    "Scale: model 1.5 times as wide": (inflated(garch(1500), 1.5), garch(1500)),
    "Tail: 6,000 normal draws of the same variance and a series": (
        lambda rng: rng.normal(size=6000),
        garch(1500),
    ),
}


def check_p(x, y, seed, time_series=None):
    settings = CheckOptions(
        divergence=dc.W1Proximal(),
        seed=seed,
        permutations=PERMUTATIONS,
        time_series=time_series,
        jobs=1,
        progress=False,
    )
    sources = [prepare(table, settings) for table in as_tables({"x": x, "y": y})]
    return run_test(*sources, pooled_scaling(sources, rescale=True), settings).p_value


def kernel_p(gram, rng):
    signs = np.repeat([1.0, -1.0], N)
    splits = np.array([signs, *(rng.permutation(signs) for _ in range(PERMUTATIONS))])
    values = ((splits @ gram) * splits).sum(axis=1)
    return np.mean(values >= values[0])


def all_tests(x, y, seed):
    distances, rng = pdist(np.vstack([x, y])), np.random.default_rng(seed)
    return {
        "check": check_p(x, y, seed),
        "Kolmogorov-Smirnov": x.shape[1] * ks_2samp(x, y).pvalue.min(),
        "Energy": kernel_p(-squareform(distances), rng),
        "Gaussian MMD": kernel_p(
            np.exp(-squareform(distances**2) / (2 * np.median(distances) ** 2)), rng
        ),
    }


def series_tests(x, y, seed):
    return {"check": check_p(x, y, seed), "--independent": check_p(x, y, seed, False)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--series", action="store_true", help="serially dependent rows")
    args = parser.parse_args()
    cases, tests = (SERIES, series_tests) if args.series else (CASES, all_tests)
    for k, (name, (model, data)) in enumerate(cases.items()):
        rng = np.random.default_rng(k)
        p = pd.DataFrame(tests(model(rng), data(rng), seed) for seed in range(args.trials))
        rates = (p <= LEVEL).mean().items()
        print(name, *(f"{test} {rate:.1%}" for test, rate in rates), sep=" | ", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
