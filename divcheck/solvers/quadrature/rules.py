"""Gauss-Legendre panels, and the entropy's integrands in logarithms."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from divcheck.core.samples import Array

ORDER = 5
CHECK_ORDER = 8  # The difference between the two orders is added to every bracket.
LEAST_MASS = 1e-290  # Smaller masses count as none, which keeps subnormal numbers out.
OVERFLOW = 1e300  # The lower bound of an integral that is too large for a float.
NEGLIGIBLE = 1e-20  # Rounding in the densities hides divergences below this.


class Bounds(NamedTuple):
    lower: float
    upper: float

    @property
    def gap(self) -> float:
        return self.upper - self.lower

    def meets(self, rtol: float) -> bool:
        settled = self.upper <= NEGLIGIBLE or self.lower == math.inf
        return settled or 0 <= self.gap <= rtol * self.lower


@cache
def unit_rule(order: int) -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def panels(low: Array, high: Array, order: int = ORDER) -> tuple[Array, Array]:
    """The nodes of each interval in a row, and the logarithms of their weights."""
    nodes, weights = unit_rule(order)
    width = (high - low)[:, None]
    return low[:, None] + width * nodes, np.log(np.abs(width)) + np.log(weights)


def fractions(
    start: Array, stop: Array, low: Array, high: Array, order: int
) -> tuple[Array, Array]:
    """How far the nodes on [low, high] are from `start`, and from `stop`, as shares of the way.

    The nodes themselves will not do: an interval may be only a few floats long.
    """
    unit, width, length = unit_rule(order)[0], (high - low)[:, None], (stop - start)[:, None]
    done = (low - start)[:, None] + unit * width
    return done / length, ((stop - high)[:, None] + (1 - unit) * width) / length


def log_sum(logs: Array) -> Array:
    """ln of the sum of exp over each row."""
    top = np.nan_to_num(logs.max(axis=1), neginf=0.0)
    return np.asarray(top + np.log(np.exp(logs - top[:, None]).sum(axis=1)))


def ceiling(alpha: float) -> float:
    """f'(inf), the price of mass where Q has none."""
    return 1 / (1 - alpha) if alpha < 1 else math.inf


def slope(log_t: Array, alpha: float) -> Array:
    """f'(t)."""
    return log_t if alpha == 1 else np.expm1((alpha - 1) * log_t) / (alpha - 1)


def log_ratio(g: Array, alpha: float) -> Array:
    """ln t where f'(t) = g."""
    return g if alpha == 1 else np.log1p(np.maximum((alpha - 1) * g, -1)) / (alpha - 1)


def entropy(log_m: Array, log_w: Array, alpha: float) -> Array:
    """w f(m / w), accurate where m is close to w, and where either underflows."""
    log_t = log_m - log_w
    m, w, power = np.exp(log_m), np.exp(log_w), (alpha - 1) * log_t
    gain = np.where(power > 40, np.exp(log_m + power) / (alpha - 1 or 1), m * slope(log_t, alpha))
    change = np.where(log_t > 0, -m * np.expm1(-log_t), w * np.expm1(log_t))
    value = np.where(log_w == -np.inf, m * ceiling(alpha), (gain - change) / alpha)
    singular = np.inf if alpha >= 1 else value
    return np.where(log_m == -np.inf, w / alpha, np.where(log_w == -np.inf, singular, value))


def conjugate(g: Array, log_w: Array, alpha: float) -> Array:
    """w f*(g), also where w underflows and f* overflows."""
    power = alpha * log_ratio(g, alpha)
    value = np.where(power > 40, np.exp(log_w + power), np.exp(log_w) * np.expm1(power))
    return np.where(log_w == -np.inf, 0.0, value / alpha)
