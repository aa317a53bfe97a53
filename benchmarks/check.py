"""Wall time of the whole `divcheck check`. Run it on a quiet machine with two cores.

python benchmarks/check.py [headline] [threads] [million]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import ot

import divcheck as dc
from divcheck.checking.permutation import permutation_test


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def whole_check(x, y):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("x.csv", "y.csv")]
        for path, points in zip(paths, (x, y), strict=True):
            dc.io.write_points(path, points)
        command = [sys.executable, "-m", "divcheck", "check", *paths]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True))[0]


def normal_and_cauchy(n, d):
    return dc.laws.Normal(d=d).sample(n, rng=0), dc.laws.StudentT(d=d, nu=1).sample(n, rng=1)


def headline():
    x, y = normal_and_cauchy(10_000, 2)
    ours = whole_check(x, y)
    peer, _ = timed(lambda: ot.emd2([], [], ot.dist(x, y, "euclidean"), numItermax=10**9))
    print(f"headline: check {ours:.1f} s, ot.emd2 {peer:.1f} s, ratio {ours / peer:.2f} (target 2)")


def threads():
    x, y = np.random.default_rng(0).standard_t(3, (2, 3000, 2))

    def run(jobs):
        options = {"permutations": 199, "seed": 0, "jobs": jobs}
        return permutation_test(dc.W1Proximal(), 1.1 * x, y, **options).to_dict()

    (one, first), (two, second) = timed(lambda: run(1)), timed(lambda: run(2))
    assert first == second
    print(
        f"permutations: {one:.1f} s on one thread, {one / two:.2f} times faster on two (target 1.7)"
    )


def million():
    for d in (1, 2, 10):
        print(f"a million rows a side, d = {d}: {whole_check(*normal_and_cauchy(10**6, d)):.0f} s")


if __name__ == "__main__":
    for warm_d in (1, 2, 10):
        dc.check(*normal_and_cauchy(500, warm_d), permutations=19)  # Fills the compile cache.
    for row in (headline, threads, million):
        if row.__name__ in sys.argv or len(sys.argv) == 1:
            row()
