"""Wall time of the whole `divcheck check`, against a script of pandas and Anderson-Darling tests.

python benchmarks/check.py [small] [large] [wide] [--json]      Run it on two quiet cores.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

PEER = """
import sys, warnings
import pandas as pd
from scipy import stats
warnings.simplefilter("ignore")
x, y = map(pd.read_csv, sys.argv[1:])
print([stats.anderson_ksamp([x[name], y[name]]).pvalue for name in x])
"""
SHAPES = {
    "small": [(10_000, 2), (5_000, 30)],
    "large": [(1_000_000, 1), (1_000_000, 5)],
    "wide": [(1_000, 200), (1_000, 2_000)],
}


def measured(command, repeats):
    """The least wall time in seconds, and the peak memory in GB."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        times.append(time.perf_counter() - start)
        assert status == 0, command
    return min(times), usage.ru_maxrss / 2**20


def write(path, rows, d, nu, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(d, rows)) / np.sqrt(rng.chisquare(nu, rows) / nu)
    csv.write_csv(pa.table({f"c{k}": column for k, column in enumerate(points)}), path)
    return path


def main():
    options = ["--json"] * ("--json" in sys.argv)
    for group in [name for name in SHAPES if name in sys.argv] or SHAPES:
        for rows, d in SHAPES[group]:
            with tempfile.TemporaryDirectory() as folder:
                data = write(Path(folder, "data.csv"), rows, d, 3, 0)
                for label, nu in (("right", 3), ("wrong", 30)):
                    model = write(Path(folder, "model.csv"), rows, d, nu, 1)
                    repeats = 2 if group == "small" else 2 if d == 1 else 1
                    peer, _ = measured(["-c", PEER, model, data], repeats)
                    ours, peak = measured(
                        ["-m", "divcheck", "check", model, data, *options], repeats
                    )
                    print(
                        f"{rows:,} x {d}, {label} model: {ours:.1f} s and {peak:.1f} GB, "
                        f"script {peer:.1f} s, ratio {ours / peer:.1f}",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
