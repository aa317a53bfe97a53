"""Replicates on two cores against one. Run it on a quiet machine: it measures wall-clock time."""

import time

import divcheck as dc
from divcheck.laws import Normal, StudentT

CASES = {
    "W1, d = 3, defaults": (dc.W1Proximal(), Normal(d=3), Normal(d=3), None, 20),
    "W1, normal and Cauchy": (dc.W1Proximal(), Normal(d=2), StudentT(d=2, nu=1), [2500, 10_000], 6),
    "W1, d = 1": (dc.W1Proximal(), Normal(), StudentT(nu=3), [10_000, 100_000], 16),
    "W1, small sizes": (dc.W1Proximal(), Normal(d=3), Normal(d=3), [100, 200, 400], 100),
    "MMD": (dc.MMDMoreau(), Normal(d=2), Normal(d=2), [500, 2000], 10),
}
ROUNDS = 2


def timed(case, jobs):
    start = time.perf_counter()
    study = dc.rate_study(*case, jobs=jobs, progress=False)
    return time.perf_counter() - start, study.table


def main():
    print("| Study | One core, s | Two cores, s | Ratio | Same numbers |\n|---|---|---|---|---|")
    for name, case in CASES.items():
        dc.rate_study(*case[:3], case[3] or [100, 2000], 2, progress=False)  # Loads the kernels.
        runs = [[timed(case, jobs) for jobs in (1, 2)] for _ in range(ROUNDS)]
        one, two = (min(run[k][0] for run in runs) for k in (0, 1))
        same = all(serial[1].equals(parallel[1]) for serial, parallel in runs)
        print(f"| {name} | {one:.2f} | {two:.2f} | {one / two:.2f} | {same} |", flush=True)


if __name__ == "__main__":
    main()
