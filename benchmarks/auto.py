"""The default model beside a vine copula with Pareto tails, and the smoothed bootstrap.

python benchmarks/auto.py [--sets NAME ...] [--models NAME ...] [--data FOLDER] [--seeds N ...]

A made-up target trains on 5,000 rows and is judged on fresh ones. Real data, the CSV files of
FOLDER, are halved at random. Two more models show what the sampling error of the training rows
costs: `resample` draws those rows themselves, and `family` is the true family of laws, fitted by
maximum likelihood, for the targets that have a simple one.
With --log, finished fits are kept in a file and not repeated.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pyvinecopulib
from generators import Log, fitted_student, print_header, print_row, smoothed_bootstrap
from scipy import integrate, optimize, stats
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

import divcheck as dc
from divcheck.core.robust import fit_scaling
from divcheck.scores import measures

N, FEW, GENERATED, CHECKS = 5000, 1000, 50_000, 5
LEVELS = np.array([0.005, 0.01, 0.05, 0.95, 0.99, 0.995])
REAL = ("loss_alae", "eustock_logreturns", "danish_fire", "keystrokes", "bmw_siemens_logreturns")


def student(n, d, nu, rng):
    return rng.standard_normal((n, d)) / np.sqrt(rng.chisquare(nu, (n, 1)) / nu)


def clusters(n, rng):
    return student(n, 2, 1.5, rng) + 10 * rng.choice([-1, 1], (n, 2))


def curve(n, rng):
    t = rng.standard_t(2, n)
    return np.c_[t, np.sin(2 * t), np.hypot(1, t)]


def pairs(n, rng):
    turn = np.linalg.cholesky([[1, 0.6], [0.6, 1]]).T
    return np.hstack([student(n, 2, nu, rng) @ turn for nu in (1, 1.5, 2, 3, 4)])


def joint_extremes(n, rng):
    """Lomax margins under a survival Clayton copula."""
    return rng.exponential(size=(n, 3)) / rng.gamma(1.2, size=(n, 1)) * [1, 30, 1000]


def claims(n, rng):
    """Paid is at most incurred, which stops at a limit; reserve is the difference."""
    incurred = np.minimum(2000 * rng.pareto(1.2, n) + 100, 250_000).round(2)
    share = np.choose(rng.choice(3, n, p=[0.1, 0.3, 0.6]), [0, 1, rng.beta(2, 1.5, n)])
    paid = (share * incurred).round(2)
    return np.c_[paid, incurred, (incurred - paid).round(2), incurred**0.6 * rng.lognormal(size=n)]


def spiral(n, rng):
    turn = rng.pareto(3, n) * 6
    return np.c_[turn * np.cos(turn), turn * np.sin(turn)] + 0.1 * rng.standard_normal((n, 2))


def factors(n, rng):
    loadings = np.random.default_rng(0).normal(size=(3, 20))
    return rng.standard_t(2.5, (n, 3)) @ loadings + student(n, 20, 4, rng)


def policies(n, rng):
    """A category, a count that depends on it, and a total that is zero with the count."""
    kind, age = rng.choice(4, n, p=[0.5, 0.3, 0.15, 0.05]), rng.integers(18, 80, n)
    count = rng.poisson(rng.gamma(1, (1 + kind) * 25 / age))
    return np.c_[count * rng.pareto(1.5, n) * 10.0**kind, age, count, kind]


def garch(n, rng):
    """Six successive returns."""
    variance, returns = np.ones(n), []
    for _ in range(40):
        returns.append(np.sqrt(variance) * rng.standard_t(5, n) * 0.77)
        variance = 0.1 + 0.35 * returns[-1] ** 2 + 0.6 * variance
    return np.column_stack(returns[-6:])


def submanifold(n, rng):
    """The first experiment that the published paper adds: ten heavy columns among 110."""
    cauchy = rng.standard_cauchy((n, 10))
    powers = np.random.default_rng(0).uniform(0.5, 2, 10)
    return np.c_[np.sign(cauchy) * np.abs(cauchy) ** powers, np.zeros((n, 100))]


def lorenz(n, rng):
    """The second: independent points of the Lorenz 63 attractor."""

    def velocity(_, flat):
        x, y, z = flat.reshape(3, -1)
        return np.concatenate([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    start = (rng.normal(0, 8, (3, n)) + np.array([[0], [0], [25]])).ravel()
    return integrate.solve_ivp(velocity, (0, 20), start, t_eval=[20], rtol=1e-5).y.reshape(3, n).T


def regimes(n, rng):
    """Calm and wild days, with opposite correlations and a skewed volume."""
    wild, z = rng.random((n, 1)) < 0.2, student(n, 3, 3, rng)
    x = np.where(wild, 4, 1) * z[:, :1]
    y = np.where(wild, -0.8, 0.5) * x + z[:, 1:2] * np.where(wild, 2, 1)
    return np.c_[x, y, (1 + np.abs(x) + np.abs(y)) * rng.lognormal(0, 0.4, (n, 1))]


def banana(n, rng):
    x, noise = rng.standard_t(2.5, n), rng.standard_t(4, (2, n))
    return np.c_[x**2 / 2 + 0.3 * noise[0], x * rng.uniform(-1, 1, n) + 0.1 * noise[1], x]


def storms(n, rng):
    """Each of five sites takes the worst of four Fréchet storms, as measured with an error."""
    reach = np.random.default_rng(0).random((4, 5)) ** 2
    worst = (rng.exponential(size=(n, 4, 1)) ** -0.6 * reach).max(axis=1)
    return worst * rng.lognormal(0, 0.2, (n, 5))


def ledger(n, rng):
    """Three kinds of spending in whole units, one often zero, which never exceed the income."""
    income = np.ceil(900 * rng.lognormal(0, 0.5, n) * (1 + rng.pareto(2, n)))
    spent = np.floor(income[:, None] * rng.dirichlet([4, 2, 1, 0.7], n)[:, :3])
    spent[:, 2] *= rng.random(n) < income / (income + 1000)
    return np.c_[spent, income]


def saddle(n, rng):
    """A noisy surface in four dimensions."""
    u, v = student(n, 2, 2.5, rng).T
    return np.c_[u, v, u * v, np.tanh(u - v)] + 0.05 * rng.standard_t(3, (n, 4))


def sectors(n, rng):
    """Twelve skewed returns, with a market, and three sectors each of its own volatility."""
    volatility = np.repeat(1 / rng.gamma(2, 0.5, (n, 3)), 4, axis=1)
    own = rng.standard_normal((n, 12)) + np.repeat(rng.standard_normal((n, 3)), 4, axis=1)
    return rng.standard_t(3, (n, 1)) + np.sqrt(volatility) * own - 0.4 * volatility


def lines(n, rng):
    """Five lines of business. Most policies have no claim, and bad risks have more and larger."""
    risk = rng.gamma(1.5, size=(n, 1))
    has_claim = rng.random((n, 5)) < 1 - np.exp(-risk * [0.1, 0.2, 0.3, 0.5, 1])
    return (has_claim * 300 * np.sqrt(risk) * rng.f(6, [3, 4, 3, 5, 8], (n, 5))).round(2)


def floods(n, rng):
    """A Gumbel copula, by Marshall and Olkin's frailty, under four kinds of margin."""
    frailty = stats.levy.rvs(scale=0.5, size=(n, 1), random_state=rng)
    u = np.exp(-np.sqrt(rng.exponential(size=(n, 4)) / frailty)).T
    laws = stats.genextreme(-0.3), stats.lognorm(1.2), stats.weibull_min(0.7), stats.burr12(3, 0.6)
    return np.column_stack([law.ppf(levels) for law, levels in zip(laws, u, strict=True)])


def leverage(n, rng):
    """A return, the volatility that it raises if it is a loss, and a number of trades."""
    before, shock = rng.lognormal(0, 0.6, n), rng.standard_t(4, n)
    after = before**0.9 * np.exp(-0.2 * np.tanh(shock) + 0.15 * rng.standard_normal(n))
    return np.c_[before * shock, after, rng.poisson(40 * before * (1 + np.abs(shock)))]


def star(n, rng):
    """Three arms about an empty middle."""
    angle = 2 * np.pi / 3 * rng.integers(3, size=n) + rng.vonmises(0, 12, n)
    return (1 + rng.pareto(1.5, (n, 1))) * np.c_[np.cos(angle), np.sin(angle)]


SEEN = (
    *(clusters, curve, pairs, joint_extremes, claims, spiral, factors, policies, garch),
    *(submanifold, lorenz, ledger, regimes, banana, storms, saddle, sectors),
)
UNSEEN = lines, floods, leverage, star  # These played no part in the design.
TARGETS = {make.__name__: make for make in (*SEEN, *UNSEEN)}


def fitted_curve(data, rng):
    t = fitted_student(data[:, :1], rng)
    return np.c_[t, np.sin(2 * t), np.hypot(1, t)]


def fitted_pairs(data, rng):
    return np.hstack([fitted_student(pair, rng) for pair in np.hsplit(data, 5)])


def fitted_clusters(data, rng):
    """Four centres and shares, with one scale and one tail index."""

    def cost(law):
        centres, shares, (nu, scale) = law[:8].reshape(4, 2), softmax(law[8:12]), np.exp(law[12:])
        parts = [stats.multivariate_t(centre, scale**2, nu).pdf(data) for centre in centres]
        return -np.log(shares @ parts).mean()

    law = optimize.minimize(cost, np.r_[10, 10, 10, -10, -10, 10, -10, -10, np.zeros(6)]).x
    centres = rng.choice(law[:8].reshape(4, 2), GENERATED, p=softmax(law[8:12]))
    return centres + np.exp(law[13]) * student(GENERATED, 2, np.exp(law[12]), rng)


FAMILIES = {"clusters": fitted_clusters, "curve": fitted_curve, "pairs": fitted_pairs}


def with_pareto_tails(column, levels):
    """Empirical quantiles, with a generalised Pareto law fitted to the outer 5% of each side."""
    values = np.quantile(column, levels)
    for sign, beyond in ((1, 1 - levels), (-1, levels)):
        start = np.quantile(sign * column, 0.95)
        excess = sign * column[sign * column > start] - start
        if len(np.unique(excess)) >= 10:
            unit, far = np.median(excess), beyond < 0.05
            shape, _, scale = stats.genpareto.fit(excess / unit, floc=0)
            tail = stats.genpareto.isf(beyond[far] / 0.05, shape, scale=scale * unit)
            values[far] = sign * (start + tail)
    return values


def vine(data, rng):
    """pyvinecopulib's families, the nonparametric one too; the quicker ones past six columns."""
    varying = np.flatnonzero(np.ptp(data, axis=0))
    levels = rng.random((GENERATED, data.shape[1]))
    if len(varying) > 1:
        shuffled = rng.permutation(data)[:, varying]
        ties = rng.random(shuffled.shape)
        ranks = np.lexsort((ties, shuffled), axis=0).argsort(axis=0)
        controls = pyvinecopulib.FitControlsVinecop()
        if len(varying) > 6:
            families = ("indep", "gaussian", "student", "clayton", "gumbel", "tll")
            controls.family_set = [getattr(pyvinecopulib.BicopFamily, name) for name in families]
            controls.parametric_method = "itau"
        pseudo = np.asfortranarray((ranks + 1) / (len(data) + 1))
        copula = pyvinecopulib.Vinecop.from_data(pseudo, controls=controls)
        uniform = np.asfortranarray(levels[:, varying])
        levels[:, varying] = copula.inverse_rosenblatt(uniform)
    return np.column_stack(list(map(with_pareto_tails, data.T, levels.T)))


def generate(model, name, data, rng):
    """Independent rows, and for `auto` also some balanced tables."""
    peers = {"vine": vine, "bootstrap": smoothed_bootstrap, "family": FAMILIES.get(name)}
    if model in peers:
        return peers[model](data, rng)[:GENERATED], []
    if model == "resample":
        return rng.choice(data, GENERATED), []
    generator = dc.fit_generator(model, data, rng=rng)
    balanced = [generator.sample(N, rng=rng, balanced=True) for _ in range(CHECKS)]
    return generator.sample(GENERATED, rng=rng), balanced


def pass_rate(samples, others, rows):
    results = [
        dc.check(x[:rows], y[:rows], progress=False, jobs=1)
        for x, y in zip(samples, others, strict=False)
    ]
    return np.mean([not result.rejected for result in results]) if results else np.nan


def auc(points, fresh):
    """Of a boosted classifier, on rows that it has not seen; 0.5 if it cannot tell them apart."""
    pooled, labels = np.r_[points[: len(fresh)], fresh], np.repeat([0, 1], len(fresh))
    classifier = HistGradientBoostingClassifier(random_state=0, early_stopping=False)
    pooled = pooled[:, np.ptp(pooled, axis=0) > 0]
    return cross_val_score(classifier, pooled, labels, cv=2, scoring="roc_auc").mean()


def tail_error(points, fresh):
    """The mean |ln ratio| of the distances from each column's median to its outer quantiles."""
    ours, theirs = (
        np.abs(np.quantile(x, LEVELS, axis=0) - np.median(fresh, 0)) for x in (points, fresh)
    )
    return np.abs(np.log(np.maximum(ours, theirs / 100)[theirs > 0] / theirs[theirs > 0])).mean()


def novelty(points, fresh, data):
    """As in `score`: the median distance to a training row, over that of fresh rows."""
    scale = fit_scaling(data).scale
    ours, theirs = (
        np.median(measures.nearest_distances(x[:1000] / scale, data / scale))
        for x in (points, fresh)
    )
    return ours / theirs if theirs else np.nan


def split(name, seed, folder):
    """Training rows and fresh ones."""
    rng = np.random.default_rng([seed, 0])
    if name in TARGETS:
        return np.split(TARGETS[name](3 * N, rng), [N])
    return np.array_split(rng.permutation(dc.io.read_table(folder / f"{name}.csv").points), 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--models", nargs="+", default=["auto", "vine", "bootstrap"])
    parser.add_argument("--data", type=Path, help="folder of the real data sets")
    parser.add_argument("--seeds", type=int, nargs="+", default=[3, 4, 5])
    parser.add_argument("--log", type=Path, help="JSON-lines file of finished fits")
    args = parser.parse_args()

    def trial(name, model, seed):
        data, fresh = split(name, seed, args.data)
        rng, start = np.random.default_rng([seed, 1]), time.process_time()
        points, balanced = generate(model, name, data, rng)
        seconds, rng = time.process_time() - start, np.random.default_rng([seed, 2])
        make = TARGETS.get(name, lambda n, rng: rng.permutation(fresh))
        others, samples = [make(N, rng) for _ in range(CHECKS)], np.split(points, GENERATED // N)
        rows = min(N, len(fresh))
        tests = (samples, rows), (samples, min(FEW, rows)), (balanced, rows)
        measured = auc(points, fresh), tail_error(points, fresh), novelty(points, fresh, data)
        return [*measured, seconds, *(100 * pass_rate(x, others, n) for x, n in tests)]

    def cells(runs):
        runs = np.reshape(runs, (-1, 7))
        means = runs.mean(axis=0) if len(runs) else np.full(7, np.nan)
        formats = ".3f", ".2f", ".2f", *[".0f"] * 4
        return [text.replace("nan", "-") for text in map(format, means, formats)]

    def show(label, by_model):
        print_row(label, *map("/".join, zip(*map(cells, by_model), strict=True)))

    log, names = Log(args.log), args.sets or [*TARGETS, *REAL * bool(args.data)]
    print(f"Each cell, as a mean over the seeds: {'/'.join(args.models)}")
    passes = "Passes, %", f"At {FEW:,} rows", "Balanced"
    print_header("Target", "AUC", "Tail error", "Novelty", "Seconds", *passes)
    totals = [[] for _ in args.models]
    for name in names:
        runs = [
            [log.get(trial, name, model, seed) for seed in args.seeds]
            if model != "family" or name in FAMILIES
            else []
            for model in args.models
        ]
        show(name, runs)
        for total, own in zip(totals, runs, strict=True):
            total += own
    show("all", totals)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
