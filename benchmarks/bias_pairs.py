"""Pairs of laws in any dimension whose divergence is known, for benchmarks/bias.py."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import ortho_group

import divcheck as dc
from divcheck.laws import Normal, PowerBall, Product, StudentT, Uniform, UniformBall


class Pair(NamedTuple):
    divergence: object
    draw: Callable  # (n, rng) -> x, y
    truth: float


def _rotated(points, rng):
    """No divergence changes under a rotation, and no method may profit from the axes."""
    d = points[0].shape[1]
    turn = ortho_group.rvs(d, random_state=rng) if d > 1 else np.eye(1)
    return [part @ turn for part in points]


def _laws(divergence, p, q):
    def draw(n, rng):
        return _rotated([p.sample(n, rng), q.sample(n, rng)], rng)

    return Pair(divergence, draw, dc.integrate(divergence, p, q).value)


def _one_direction(divergence, p, q, d, clusters=1):
    """p against q along one direction, and the standard normal law in the others.

    The value is that on the line. It is also that of equal, distant clusters which each differ
    in this way along a direction of their own.
    """

    def draw(n, rng):
        parts = []
        counts = rng.multinomial(n, np.ones(clusters) / clusters, size=2).T
        for at, sizes in enumerate(counts):
            sides = zip((p, q), sizes, strict=True)
            near = [np.c_[law.sample(k, rng), rng.normal(size=(k, d - 1))] for law, k in sides]
            parts.append([part + 15 * at * np.eye(d)[0] for part in _rotated(near, rng)])
        return _rotated(
            [rng.permutation(np.vstack(side)) for side in zip(*parts, strict=True)], rng
        )

    return Pair(divergence, draw, dc.integrate(divergence, p, q).value)


def _every_coordinate(d):
    p = Product(*[Normal(loc=0.3, scale=1.4 if k % 2 else 0.7) for k in range(d + (d == 1))])
    return _laws(dc.W2Proximal(), p if d > 1 else p.factors[0], Normal(d=d))


def _missing_mode(d):
    """P lacks one of Q's four distant clusters. Moving mass costs more than D_2 = 1/6 does."""

    def draw(n, rng):
        modes = [15 * rng.integers(count, size=(n, 1)) * np.eye(d)[0] for count in (3, 4)]
        return _rotated([rng.normal(size=(n, d)) + mode for mode in modes], rng)

    return Pair(W1, draw, 1 / 6)


def _chequerboard(d):
    """dP/dQ = 1 + 0.9 sin(pi x_1) sin(pi x_2) on a cube. It is 3-Lipschitz, so the value is D_2."""
    waves = min(d, 2)

    def draw(n, rng):
        x, y = rng.uniform(-1, 1, (2, 4 * n, d))
        ratio = 1 + 0.9 * np.sin(np.pi * x[:, :waves]).prod(axis=1)
        return _rotated([x[rng.uniform(0, 2, len(x)) < ratio][:n], y[:n]], rng)

    return Pair(dc.W1Proximal(L=3), draw, 0.9**2 / 2 ** (waves + 1))


def _short_x(pair):
    def draw(n, rng):
        x, y = pair.draw(n, rng)
        return x[: n // 4], y

    return pair._replace(draw=draw)


W1 = dc.W1Proximal()
PAIRS = {
    "equal normal": lambda d: _laws(W1, Normal(d=d), Normal(d=d)),
    "equal t(3)": lambda d: _laws(W1, StudentT(d=d, nu=3), StudentT(d=d, nu=3)),
    "balls, L = 2": lambda d: _laws(dc.W1Proximal(L=2), PowerBall(d=d), UniformBall(d=d)),
    "t(3), t(8)": lambda d: _laws(W1, StudentT(d=d, nu=3), StudentT(d=d, nu=8)),
    "scale 1.3, α = 1/2": lambda d: _laws(dc.W1Proximal(0.5), Normal(d=d, scale=1.3), Normal(d=d)),
    "shift 0.7": lambda d: _one_direction(W1, Normal(loc=0.7), Normal(), d),
    "shift 4": lambda d: _one_direction(W1, Normal(loc=4), Normal(), d),
    "equal moments": lambda d: _one_direction(W1, Normal(), Uniform(-(3**0.5), 3**0.5), d),
    "four clusters": lambda d: _one_direction(W1, Normal(loc=1), Normal(), d, clusters=4),
    "W2, shift 2": lambda d: _one_direction(dc.W2Proximal(), Normal(loc=2), Normal(), d),
    "W2, every coordinate": _every_coordinate,
    # The methods were settled before these were tried.
    "missing mode *": _missing_mode,
    "chequerboard, L = 3 *": _chequerboard,
    "Cauchy, t(2), α = 1/2 *": lambda d: _laws(
        dc.W1Proximal(0.5), StudentT(d=d, nu=1), StudentT(d=d, nu=2)
    ),
    "shift 1, KL, L = 0.2 *": lambda d: _one_direction(
        dc.W1Proximal(1, 0.2), Normal(loc=1), Normal(), d
    ),
    "normal, t(2), α = 3, m = n/4 *": lambda d: _short_x(
        _laws(dc.W1Proximal(3), Normal(d=d), StudentT(d=d, nu=2))
    ),
}
