"""Coverage and width of tail-index intervals, beside powerlaw and tailestim.

python benchmarks/tails.py [coverage] [unseen] [sizes] [light] [awkward] [published] [speed]
"""

import argparse
import contextlib
import io
import logging
import time
import warnings
from pathlib import Path

import numpy as np
import powerlaw
from scipy import stats
from tailestim import HillEstimator
from threadpoolctl import threadpool_limits

import divcheck as dc

Z = stats.norm.ppf(0.975)

# The constants in divcheck/tail_estimation/tuning.py have seen all laws but those in UNSEEN.
HEAVY = {
    **{f"Student-t({nu})": (nu, stats.t(nu)) for nu in (1, 2, 3, 4, 5)},
    **{f"Pareto({a})": (a, stats.pareto(a)) for a in (0.8, 1.5, 3)},
    **{
        f"Burr({c}, {k})": (c * k, stats.burr12(c, k))
        for c, k in ((0.5, 2), (1, 2), (2, 1), (2, 1.5), (2, 2))
    },
    **{f"Fréchet({a})": (a, stats.invweibull(a)) for a in (1, 2, 3)},
}
LIGHT = {
    "Normal": (stats.norm(), 1),
    "Normal, d = 20": (stats.norm(), 20),
    "Exponential": (stats.expon(), 1),
    "Exponential, d = 20": (stats.expon(), 20),
    "Laplace": (stats.laplace(), 1),
    "Uniform, d = 3": (stats.uniform(), 3),
    "Poisson(3)": (stats.poisson(3), 1),
    "Gamma(1/2)": (stats.gamma(0.5), 1),
    "Lognormal, σ = 2": (stats.lognorm(2), 1),
}
UNSEEN = {
    "Stable(1.7), skewed": (  # Its relatives of index 1.65 and 1.8 tuned `wary_power`.
        1.7,
        lambda r, n: stats.levy_stable.rvs(1.7, 0.5, size=n, random_state=r),
    ),
    "Stable(1.1)": (1.1, lambda r, n: stats.levy_stable.rvs(1.1, 0, size=n, random_state=r)),
    "Inverse gamma(1.1)": (1.1, lambda r, n: 1 / r.gamma(1.1, size=n)),
    "Inverse gamma(3)": (3, lambda r, n: 1 / r.gamma(3, size=n)),
    "F(8, 5)": (2.5, lambda r, n: r.f(8, 5, n)),
    "Dagum(1.3, 0.4)": (1.3, lambda r, n: stats.burr.rvs(1.3, 0.4, size=n, random_state=r)),
    "Noncentral t(2.5)": (2.5, lambda r, n: stats.nct.rvs(2.5, 1, size=n, random_state=r)),
    "Yule-Simon(1.4)": (1.4, lambda r, n: stats.yulesimon.rvs(1.4, size=n, random_state=r)),
    "Lognormal × Pareto(1.8)": (1.8, lambda r, n: r.lognormal(0, 0.7, n) * (1 + r.pareto(1.8, n))),
    "Sum of five Pareto(1.5)": (1.5, lambda r, n: r.pareto(1.5, (n, 5)).sum(axis=1)),
    "Product of two Pareto(2)": (2, lambda r, n: (1 + r.pareto(2, (n, 2))).prod(axis=1)),
    "Columns t(1.5), t(2), F(4, 6)": (
        1.5,
        lambda r, n: np.c_[r.standard_t(1.5, n), r.standard_t(2, n), r.f(4, 6, n)],
    ),
}
AWKWARD = {
    "Student-t(3)": (3, lambda r, n: r.standard_t(3, n)),
    "Student-t(3), rounded": (3, lambda r, n: r.standard_t(3, n).round()),
    "Pareto(1.5), negated": (1.5, lambda r, n: -r.pareto(1.5, n)),
    "Pareto(1.5) and n zeros": (1.5, lambda r, n: np.r_[1 + r.pareto(1.5, n), np.zeros(n)]),
    "Pareto(1.5), capped at 30": (1.5, lambda r, n: np.minimum(r.pareto(1.5, n), 30)),
    "Normal with 5% of 2 × Student-t(2)": (
        2,
        lambda r, n: np.where(r.random(n) < 0.05, 2 * r.standard_t(2, n), r.normal(size=n)),
    ),
    "Stable(1.8)": (1.8, lambda r, n: stats.levy_stable.rvs(1.8, 0, size=n, random_state=r)),
    "Lomax(1.2) under three limits": (
        1.2,
        lambda r, n: np.minimum(
            r.pareto(1.2, n), r.choice([5, 10, 25, np.inf], n, p=[0.4, 0.4, 0.15, 0.05])
        ),
    ),
    "Panel of Pareto(0.8) firms, 20 rows each": (
        0.8,
        lambda r, n: np.repeat(1 + r.pareto(0.8, n // 20), 20) * r.lognormal(0, 0.25, n),
    ),
    "GARCH(1, 1), in time order": (4, lambda r, n: garch(r, n)),
    "Student-t(3), d = 10": (
        3,
        lambda r, n: r.normal(size=(n, 10)) / np.sqrt(r.chisquare(3, (n, 1))),
    ),
}
# Density exponents and their errors, from Table 3 of Clauset, Shalizi and Newman (2009).
PUBLISHED = {
    "words": (1.95, 0.02),
    "terrorism": (2.4, 0.2),
    "blackouts": (2.3, 0.3),
    "cities": (2.37, 0.08),
    "fires": (2.2, 0.3),
    "flares": (1.79, 0.02),
    "quakes": (1.64, 0.04),
    "surnames": (2.5, 0.2),
}


def garch(rng, n, a=0.2, b=0.92**0.5 - 0.2):
    """Gaussian shocks. E(a z^2 + b)^2 = 1, so the index is 4 (Kesten)."""
    x, variance = rng.normal(size=n + 500), 1.0
    for at in range(len(x)):
        x[at] *= variance**0.5
        variance = 0.05 + a * x[at] ** 2 + b * variance
    return x[500:]


def draws(name, law, shape, replicates):
    for seed in range(replicates):
        rng = np.random.default_rng([seed, shape[0], *name.encode()])
        yield law.rvs(size=shape, random_state=rng)


def bounds(result):
    return result.low, result.high


def ours(x):
    return bounds(dc.tail_index(x))


def with_powerlaw(x):
    """Its rule (the least Kolmogorov-Smirnov distance) on 40 thresholds, and its standard error.

    Its own scan of every threshold takes a hundred times as long. Its cap of 3 on the exponent
    is lifted.
    """
    sizes = np.sort(np.abs(x).ravel())
    thresholds = sizes[-np.geomspace(20, len(sizes), 40).astype(int)]
    fits = [
        powerlaw.Fit(sizes, xmin=u, verbose=0, parameter_ranges={"alpha": [1, 20]}).power_law
        for u in thresholds
    ]
    best = min(fits, key=lambda fit: fit.D)
    return best.alpha - 1 - Z * best.standard_err, best.alpha - 1 + Z * best.standard_err


def with_tailestim(x):
    """Hill's estimator at its double-bootstrap threshold. It has no interval; this is the usual."""
    estimator = HillEstimator(base_seed=0)
    with contextlib.redirect_stdout(io.StringIO()):
        estimator.fit(np.abs(x).ravel())
    result = estimator.get_result()
    index, error = 1 / result.xi_star_, Z / np.sqrt(result.k_star_)
    return index * (1 - error), index * (1 + error)


def score(method, samples, index):
    """Coverage, and the median width as a share of the index."""
    low, high = np.array([method(x) for x in samples]).T
    return f"{np.mean((low <= index) & (index <= high)):.0%} / {np.median(high - low) / index:.2f}"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def coverage(args):
    header("n = 10,000", "Index", "divcheck", "Index found", "powerlaw", "tailestim")
    for name, (index, law) in HEAVY.items():
        samples = list(draws(name, law, (10_000, 1), args.replicates))
        results = [dc.tail_index(x) for x in samples]
        found = np.mean([result.index < np.inf for result in results])
        few = samples[: args.peer_replicates]
        peers = (
            score(method, few, index) if few else "" for method in (with_powerlaw, with_tailestim)
        )
        mine = score(bounds, results, index)
        row(name, f"{index:g}", mine, f"{found:.0%}", *peers)


def unseen(args):
    counts = (500, 5000)
    header("Law", *(f"n = {n:,}" for n in counts))
    for at, (name, (index, draw)) in enumerate(UNSEEN.items()):
        seeds = range(args.replicates)
        samples = ((draw(np.random.default_rng([at, n, k]), n) for k in seeds) for n in counts)
        row(name, *(score(ours, group, index) for group in samples))


def sizes(args):
    counts = (100, 400, 2000)
    header("Law", *(f"n = {n:,}" for n in counts))
    for name in ("Student-t(1)", "Student-t(3)", "Pareto(1.5)", "Fréchet(2)"):
        index, law = HEAVY[name]
        samples = (draws(name, law, (n, 1), args.replicates // 2) for n in counts)
        row(name, *(score(ours, group, index) for group in samples))


def light(args):
    counts = (100, 1000, 10_000)
    header("Given an index / with no caveat", *(f"n = {n:,}" for n in counts))
    for name, (law, d) in LIGHT.items():
        cells = []
        for n in counts:
            results = [dc.tail_index(x) for x in draws(name, law, (n, d), args.replicates // 2)]
            given = np.array([result.index < np.inf for result in results])
            bare = given & [not result.may_be_lognormal for result in results]
            cells.append(f"{given.mean():.0%} / {bare.mean():.0%}")
        row(name, *cells)


def awkward(args):
    header("n = 20,000", "Index", "Estimates within 20%", "Coverage / width")
    for name, (index, draw) in AWKWARD.items():
        seeds = range(args.replicates // 2)
        results = [dc.tail_index(draw(np.random.default_rng(seed), 20_000)) for seed in seeds]
        near = np.mean([abs(result.index / index - 1) <= 0.2 for result in results])
        row(name, index, f"{near:.0%}", score(bounds, results, index))


def published(args):
    header("Data", "Published index", "divcheck", "Points used", "Contains it")
    for name, (exponent, error) in PUBLISHED.items():
        x = np.loadtxt(Path(powerlaw.__file__).parent / "reference_data" / f"{name}.txt")
        result = dc.tail_index(x)
        contains = "yes" if result.low <= exponent - 1 <= result.high else "no"
        row(name, f"{exponent - 1:.2f} ± {error}", result, f"{result.points:,}", contains)


def speed(args):
    header("Points", "d", "CPU seconds")
    dc.tail_index(np.random.default_rng(0).standard_t(2, 1000))  # Pays for the imports.
    for n, d in ((10_000, 1), (1_000_000, 1), (1_000_000, 2)):
        x = np.random.default_rng(0).standard_t(2, (n, d))
        start = time.process_time()
        dc.tail_index(x)
        row(f"{n:,}", d, f"{time.process_time() - start:.2f}")


if __name__ == "__main__":
    tables = {
        table.__name__: table
        for table in (coverage, unseen, sizes, light, awkward, published, speed)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--peer-replicates", type=int, default=25)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)  # tailestim reports each resampling.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for table in arguments.tables:
            tables[table](arguments)
