"""The MMD-Moreau envelope with entropies that let mass leave the target's points.

python benchmarks/recession.py flows                     their flows' cost over a Tsallis one's
python benchmarks/recession.py brackets [COUNT [SEED]]   how often, and how soon, brackets close
python benchmarks/recession.py tight [COUNT [SEED]]      the same, all tight, and x often lighter

Times are CPU seconds on one thread. The last two list slow and open problems, and never fail.
"""

import signal
import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import divcheck as dc
from divcheck import entropies as e
from divcheck.generators.targets import cloud, moons
from divcheck.kernels import BY_NAME, IMQ, Gaussian

FINITE = (
    e.Burg(),
    e.JensenShannon(),
    e.TotalVariation(),
    e.Tsallis(0.5),
    e.Lindsay(),
    e.Perimeter(),
)
PATIENCE = 60


def flows():
    y, worst = moons(150, rng=0), 0
    for kernel, lam in ((Gaussian(), 0.1), (Gaussian(), 0.01), (IMQ(0.05), 0.01)):
        seconds = []
        for entropy in (e.Tsallis(), e.Tsallis(), e.Burg(), e.JensenShannon(), e.Tsallis()):
            begun = time.process_time()
            dc.particle_flow(
                dc.MMDMoreau(entropy, kernel, lam), cloud(y, 150, 1), y, progress=False
            )
            seconds.append(time.process_time() - begun)
        ratios = np.divide(seconds[2:4], (seconds[1] + seconds[4]) / 2)  # The first only warms up.
        print(f"{kernel}, lam {lam}: Burg {ratios[0]:.1f}, Jensen-Shannon {ratios[1]:.1f}")
        worst = max(worst, *ratios)
    print(f"largest ratio {worst:.1f} (target: 10)")
    return worst <= 10


def problem(number, seed):
    """Each kernel in each dimension in turn, with Cauchy, Student-t(3) or near-normal samples."""
    rng, kernel, d = (
        np.random.default_rng([seed, number]),
        list(BY_NAME)[number % 9],
        1 + number // 9 % 3,
    )
    x, y = (
        rng.standard_t(rng.choice([1, 3, 100]), (n, d)) for n in rng.choice([20, 60, 150, 400], 2)
    )
    entropy, lam = rng.choice(FINITE), float(rng.choice([0.1, 0.01, 0.001]))
    divergence = dc.MMDMoreau(entropy, BY_NAME[kernel](), lam, tight=rng.random() < 0.2)
    return divergence, rng.choice([0.3, 1, 3]) * x + rng.choice([0, 1, 3]), y


def give_up(*_):
    raise TimeoutError


def brackets(count=108, seed=2028, all_tight=False):
    signal.signal(signal.SIGVTALRM, give_up)
    for kernel in BY_NAME.values():  # Compiles the loops.
        points = np.random.default_rng(0).normal(size=(2, 400, 1))
        dc.estimate(dc.MMDMoreau(e.Burg(), kernel(), 0.1), points[0] + 9, points[1], rtol=0.01)
    dc.estimate(
        dc.MMDMoreau(e.Burg(), lam=0.01), *np.random.default_rng(0).standard_t(1, (2, 99, 3))
    )
    closed = []
    for number in range(int(count)):
        (divergence, x, y), begun = problem(number, int(seed)), time.process_time()
        divergence = replace(divergence, tight=divergence.tight or all_tight)
        mass = (1, 0.9, 1, 0.3)[number % 4] if all_tight else 1
        signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
        try:
            dc.estimate(divergence, x, y, masses=(mass, 1))
            closed.append(time.process_time() - begun)
            outcome = "closed"
        except dc.ConvergenceError as error:
            outcome = f"open by {error.result.gap / error.result.value:.0e}"
        except TimeoutError:
            outcome = "stopped"
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if (spent := time.process_time() - begun) > 3 or outcome != "closed":
            inputs = f"{divergence}, {x.shape} of mass {mass}, {y.shape}"
            print(f"{number}: {inputs}: {outcome}, {spent:.0f} s", flush=True)
    within = ", ".join(f"{sum(t <= most for t in closed)} within {most} s" for most in (3, 10, 30))
    print(f"{len(closed)} of {count} closed: {within}; median {np.median(closed):.2f} s")
    return True


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or ["flows"]
    runs = {"flows": flows, "brackets": brackets, "tight": partial(brackets, all_tight=True)}
    with threadpool_limits(1):
        sys.exit(not runs[name](*arguments))
