"""Series of 1,500 dated rows, and models of them. Each case returns (model, data)."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import signal, special

ROWS = 1500


def garch(rng, paths=1, rows=ROWS, alpha=0.1, beta=0.88, nu=None, d=1):
    """(rows, paths, d) returns of unit variance; several columns share one volatility."""
    shape = (rows + 500, paths, d)
    shocks = rng.standard_t(nu, shape) * np.sqrt(1 - 2 / nu) if nu else rng.normal(size=shape)
    shocks[..., 1:] = 0.6 * shocks[..., :1] + 0.8 * shocks[..., 1:]
    variance = np.ones((paths, 1))
    for shock in shocks:
        shock *= np.sqrt(variance)
        variance = 1 - alpha - beta + alpha * shock[:, :1] ** 2 + beta * variance
    return shocks[500:]


def autoregression(rng, memory, paths=1):
    noise = rng.normal(size=(ROWS + 2000, paths, 1))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[2000:]


def volatility(rng, paths=1):
    logs = 0.35 * autoregression(rng, 0.995, paths) + 0.3 * autoregression(rng, 0.9, paths)
    return np.exp(logs) * rng.normal(size=logs.shape)


def regimes(rng, paths=1):
    """A volatility that jumps once in a hundred days."""
    spells = np.cumsum(rng.random((ROWS, paths, 1)) < 0.01, axis=0)
    scales = np.take_along_axis(rng.lognormal(0, 0.5, (ROWS, paths, 1)), spells, axis=0)
    return scales * rng.normal(size=scales.shape)


def leverage(rng, paths=1):
    """Falls raise the volatility, and rises do not (GJR-GARCH)."""
    shocks, variance = rng.standard_t(8, (ROWS + 500, paths, 1)) * np.sqrt(0.75), 1
    for shock in shocks:
        shock *= np.sqrt(variance)
        variance = 0.02 + 0.16 * (shock < 0) * shock**2 + 0.9 * variance
    return shocks[500:]


# The constants of the test were set on the first six, and not on the rest.
PROCESSES = {
    "GARCH": garch,
    "GARCH, t(6), persistence 0.99": lambda r, paths=1: garch(r, paths, ROWS, 0.07, 0.92, 6),
    "stochastic volatility": volatility,
    "AR(0.9)": lambda r, paths=1: autoregression(r, 0.9, paths),
    "regimes": regimes,
    "AR(0.99)": lambda r, paths=1: autoregression(r, 0.99, paths),
    "ARCH(0.6)": lambda r, paths=1: garch(r, paths, ROWS, 0.6, 0),
    "leverage": leverage,
    "Pareto, AR(0.7) ranks": lambda r, paths=1: special.ndtr(autoregression(r, 0.7, paths)) ** -0.8,
    "GARCH, 3 columns": lambda r, paths=1: garch(r, paths, d=3),
}


def dated(paths):
    return pd.DataFrame(paths[:, 0], index=pd.date_range("2000-01-03", periods=ROWS)).add_prefix(
        "r"
    )


@cache
def stationary(name):
    """Rows that stand for the law of one day."""
    paths = PROCESSES[name](np.random.default_rng(0), 1000)
    return paths.reshape(-1, paths.shape[2])


def draws(rng, name="GARCH"):
    return stationary(name)[rng.integers(len(stationary(name)), size=6000)]


def flattened(x):
    return np.where(x < 0, 0.7 * x, x)


SERIES = {
    "same law, two GARCH series": lambda r: (dated(garch(r)), dated(garch(r))),
    **{
        f"same law, {name}": lambda r, name=name: (draws(r, name), dated(PROCESSES[name](r)))
        for name in PROCESSES
    },
    "normal model of GARCH": lambda r: (r.normal(size=6000), dated(garch(r))),
    "losses 30% too small": lambda r: (flattened(draws(r)), dated(garch(r))),
    "model 1.5 times too narrow": lambda r: (draws(r) / 1.5, dated(garch(r))),
    "model 1.5 times too wide": lambda r: (1.5 * draws(r), dated(garch(r))),
}
