"""Level and power of the test in `check` at the 5% level, beside strong two-sample tests.

python benchmarks/power.py [battery] [patterns] [unseen] [series] [--trials 100] [--peer-trials 25]
"""

import argparse

import numpy as np
import pandas as pd
from power_battery import BATTERY, PATTERNS, UNSEEN
from power_peers import peers
from power_series import PROCESSES, SERIES, stationary
from threadpoolctl import threadpool_limits

import divcheck as dc

GROUPS = {"battery": BATTERY, "patterns": PATTERNS, "unseen": UNSEEN, "series": SERIES}
LEVEL, PERMUTATIONS, SEED = 0.05, 399, 2024


def with_peers(name, x, y, rng, compare):
    """Every test gets the same rows and the same number of permutations."""
    found = {"check": dc.check(x, y, permutations=PERMUTATIONS, jobs=1, rng=rng).p_value}
    found |= peers(x, y, rng, PERMUTATIONS) if compare else {}
    return {test: float(p <= LEVEL) for test, p in found.items()}


def of_series(name, x, y, rng, compare):
    options = {"permutations": PERMUTATIONS, "jobs": 1, "rng": rng, "levels": [0.5, 0.99]}
    result = dc.check(x, y, **options)
    found = {"check": float(result.rejected)}
    if compare:
        found["as independent rows"] = float(dc.check(x, y, time_series=False, **options).rejected)
    if compare and (process := name.removeprefix("same law, ")) in PROCESSES:
        for row in result.quantiles_of(0):
            truth = np.quantile(stationary(process)[::10, 0], row.level)
            found[f"interval holds the {row.level:.0%} point"] = float(row.low <= truth <= row.high)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS))
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--peer-trials", type=int, default=25, help="the peers are far slower")
    args = parser.parse_args()
    for group in args.groups:
        trial, faults = of_series if group == "series" else with_peers, []
        for k, (name, case) in enumerate(GROUPS[group].items()):
            rng = np.random.default_rng([SEED, k])
            runs = (trial(name, *case(rng), rng, n < args.peer_trials) for n in range(args.trials))
            shares = pd.DataFrame(runs).mean()
            faults += [] if name.startswith("same law") else [shares]
            print(name, *(f"{test} {s:.2f}" for test, s in shares.items()), sep=" | ", flush=True)
        means = pd.DataFrame(faults).mean().items()
        print(f"Mean of {group}", *(f"{test} {s:.3f}" for test, s in means), sep=" | ", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
