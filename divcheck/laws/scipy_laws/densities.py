"""Log-densities of SciPy's families, at loc 0 and scale 1, where its own underflow or cancel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from divcheck.core.samples import Array
from divcheck.laws.base import least_where

_LOG_ROOT = math.log(2 * math.pi) / 2


def _log_bessel_k(order: float, z: Any) -> Any:
    """ln(K(z) exp(z)). SciPy's is NaN beyond 1e9."""
    far = np.log(np.pi / (2 * z)) / 2 + (4 * order**2 - 1) / (8 * z)
    return np.where(z < 1e8, np.log(special.kve(order, z)), far)


def _hyperbolic(x: Array, p: float, a: float, b: float) -> Any:
    gamma, root = math.sqrt(a**2 - b**2), np.hypot(1, x)
    if gamma:
        constant = p * math.log(gamma) + gamma - _log_bessel_k(p, gamma)
    else:
        constant = (p + 1) * math.log(2) - math.lgamma(-p)
    exponent = -a / (root + np.abs(x)) - (a - b * np.sign(x)) * np.abs(x)
    shape = (p - 0.5) * (np.log(root) - math.log(a)) + _log_bessel_k(p - 0.5, a * root)
    return constant - _LOG_ROOT + shape + exponent


def _skew_t(x: Array, a: float, b: float) -> Any:
    t = 2 * np.arcsinh(x / math.sqrt(a + b))
    shape = -(a + 0.5) * np.logaddexp(0, -t) - (b + 0.5) * np.logaddexp(0, t)
    return shape + math.log(4) - special.betaln(a, b) - math.log(a + b) / 2


def _tukey(x: Array, lam: float) -> Any:
    """From the mass u beyond x, as the family is defined by its quantiles."""

    def within(u: Array) -> Any:
        return special.boxcox1p(-u, lam) - special.boxcox(u, lam) <= np.abs(x)

    if lam == 0:
        return -np.abs(x) - 2 * np.log1p(np.exp(-np.abs(x)))
    u = least_where(within, np.zeros(x.shape), np.full(x.shape, 0.5))
    logs = -np.logaddexp((lam - 1) * np.log(u), (lam - 1) * np.log1p(-u))
    return np.where(u > 1e-300, logs, -np.inf)


def _exponentially_modified(x: Array, k: float) -> Any:
    z = (1 / k - x) / math.sqrt(2)
    left = np.log(special.erfcx(z)) - x**2 / 2
    return np.where(z > 0, left, (0.5 / k - x) / k + np.log(special.erfc(z))) - math.log(2 * k)


def _johnson(x: Array, a: float, b: float) -> Any:
    return math.log(b) - np.log(np.hypot(1, x)) - (a + b * np.arcsinh(x)) ** 2 / 2 - _LOG_ROOT


LOG_DENSITIES: dict[str, Callable[..., Any]] = {
    "exponnorm": _exponentially_modified,
    "foldnorm": lambda x, c: np.logaddexp(-((x - c) ** 2) / 2, -((x + c) ** 2) / 2) - _LOG_ROOT,
    "genhyperbolic": _hyperbolic,
    "hypsecant": lambda x: math.log(2 / math.pi) - np.logaddexp(x, -x),
    "invweibull": lambda x, c: math.log(c) - (c + 1) * np.log(x) - x**-c,
    "jf_skew_t": _skew_t,
    "johnsonsu": _johnson,
    "levy": lambda x: -1.5 * np.log(x) - 0.5 / x - _LOG_ROOT,
    "levy_l": lambda x: -1.5 * np.log(-x) + 0.5 / x - _LOG_ROOT,
    "moyal": lambda x: -(x + np.exp(-x)) / 2 - _LOG_ROOT,
    "norminvgauss": lambda x, a, b: _hyperbolic(x, -0.5, a, b),
    "rice": lambda x, b: np.log(x * special.i0e(x * b)) - (x - b) ** 2 / 2,
    "tukeylambda": _tukey,
}
