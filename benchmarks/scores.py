"""How often an exact sampler falls inside the ranges that `score` prints for one.

python benchmarks/scores.py [--trials N]
"""

import argparse

import numpy as np
from generators import print_header, print_row
from threadpoolctl import threadpool_limits

import divcheck as dc

L = dc.laws
CASES = {  # The law, the points scored, and the held-out points (None for the law itself).
    "Student-t(1.1), planar": (L.StudentT(d=2, nu=1.1), 1000, None),
    "The same": (L.StudentT(d=2, nu=1.1), 1000, 1000),
    "Pareto(1.1)": (L.Pareto(1.1), 4000, 300),
    "Pareto(1.5)": (L.Pareto(1.5), 300, 3000),
    "Independent t(1.1) and t(3)": (L.Product(L.StudentT(nu=1.1), L.StudentT(nu=3)), 2000, 500),
    "Student-t(3), planar": (L.StudentT(d=2, nu=3), 1000, 1000),
    "Normal, planar": (L.Normal(d=2), 2000, 500),
}


def trial(law, n, held_out, rng):
    """For each score, whether it is inside its range; NaN if it does not apply."""
    reference = law if held_out is None else law.sample(held_out, rng=rng)
    samples, training = law.sample(n, rng=rng), law.sample(500, rng=rng)
    found = dc.score(samples, reference, training=training, rng=rng, progress=False)
    scores = found.ccdf_error, found.tqe, found.joint_extremes, found.novelty
    inside = [one.low <= one.value <= one.high if one else np.nan for one in scores]
    return [*inside, found.ccdf_error.value > found.ccdf_error.high, found.runaway_p < 0.05]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    trials, rng = parser.parse_args().trials, np.random.default_rng(0)
    print_header(
        *("Law", "Points", "Held out", "CCDF error", "TQE", "Joint extremes", "Novelty"),
        *("CCDF error too large", "Runaway p < 0.05"),
    )
    for name, (law, n, held_out) in CASES.items():
        shares = np.mean([trial(law, n, held_out, rng) for _ in range(trials)], axis=0)
        cells = ("" if np.isnan(share) else f"{share:.2f}" for share in shares)
        print_row(name, f"{n:,}", f"{held_out:,}" if held_out else "the law", *cells)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
