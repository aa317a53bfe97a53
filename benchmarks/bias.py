"""The plug-in, its corrections and the lower confidence bound, against population values.

python benchmarks/bias.py [errors|coverage|margins [ROW ...]]
"""

import sys
import time

import numpy as np
import pandas as pd
from bias_pairs import PAIRS

import divcheck as dc
from divcheck.estimation.bias.debiasing import debias
from divcheck.laws import Normal, StudentT

ESTIMATES = ["plug_in", "extrapolated", "held_out", "value"]
REPLICATES = dict.fromkeys(range(1, 11), 1) | {1: 4, 2: 2, 5: 5}


def measure(name, d, n, replicates):
    pair = PAIRS[name](d)
    for replicate in range(replicates):
        rng = np.random.default_rng([1, list(PAIRS).index(name), d, replicate])
        x, y = pair.draw(n, rng)
        value = dc.estimate(pair.divergence, x, y, rtol=1e-3).value
        start = time.process_time()
        result = debias(pair.divergence, x, y, value=value, rng=rng)
        yield {
            "pair": name,
            "d": d,
            "truth": pair.truth,
            **{key: abs(getattr(result, key) - pair.truth) for key in ESTIMATES},
            "bound": result.lower_bound,
            "above": result.lower_bound > pair.truth,
            "margin": result.margin,
            "within": abs(result.value - pair.truth) <= result.margin,
            "corrected": result.corrected is not None,
            "seconds": time.process_time() - start,
        }


def show(title, table):
    ratio = table["value"] / table["plug_in"]
    print(f"\n{title}\n{table.assign(ratio=ratio).round(3).to_string()}", flush=True)


def errors():
    runs = []
    for d in sorted(REPLICATES, key=lambda d: d != 5):
        rows = pd.DataFrame(row for name in PAIRS for row in measure(name, d, 2000, REPLICATES[d]))
        show(f"Mean absolute errors, d = {d}", rows.groupby("pair", sort=False).mean())
        runs.append(rows)
    every = pd.concat(runs).drop(columns="pair")
    show("Over all pairs", every.groupby("d").mean())
    print(f"The bound was above the truth in {every['above'].sum()} of {len(every)} runs.")


def coverage():
    """On the line the critic is close to the best, which is the hardest case for the bound."""
    names = ["equal t(3)", "balls, L = 2", "shift 4", "shift 1, KL, L = 0.2 *"]
    rows = pd.DataFrame(row for name in names for row in measure(name, 1, 400, 100))
    show("100 runs each, d = 1, n = 400", rows.groupby("pair", sort=False).mean())


def margins(*only):
    """How often a margin is given, and how often it then holds, on tails down to index 1.1."""
    w1, w2 = dc.W1Proximal(), dc.W2Proximal(2)
    pairs = [
        *((w1, StudentT(d=3, nu=nu), StudentT(d=3, nu=3)) for nu in (1.1, 1.2, 1.5, 2, 2.5)),
        *((w1, StudentT(nu=nu), Normal()) for nu in (1.1, 1.5, 2, 3)),
        (w1, Normal(d=2), StudentT(d=2, nu=1.1)),
        (dc.W1Proximal(0.5), StudentT(d=2, nu=1.1), Normal(d=2)),
        (w2, StudentT(d=2, nu=6), Normal(d=2)),
    ]
    for at in map(int, only or range(len(pairs))):
        divergence, p, q = pairs[at]
        truth, runs = dc.integrate(divergence, p, q).value, []
        for replicate in range(40):
            rng = np.random.default_rng([2, at, replicate])
            result = debias(divergence, p.sample(500, rng), q.sample(500, rng), rng=rng)
            given, error = result.margin < np.inf, abs(result.value - truth)
            runs.append((given, given and error <= result.margin, result.lower_bound > truth))
        given, held, above = np.sum(runs, axis=0)
        print(
            f"{divergence}, {p}, {q}: given {given}, held {held}, bound too high {above}",
            flush=True,
        )


if __name__ == "__main__":
    table, *rows = sys.argv[1:] or ["errors"]
    {"errors": errors, "coverage": coverage, "margins": margins}[table](*rows)
