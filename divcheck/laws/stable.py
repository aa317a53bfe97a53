"""Stable laws, with Zolotarev's integral for the density (Nolan 1997)."""

import math
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from divcheck import tails
from divcheck.core.arguments import real
from divcheck.core.samples import Array
from divcheck.laws.base import Interval, elementwise, exponent
from divcheck.laws.numerics.chebyshev import Indices
from divcheck.laws.numerics.interpolant import Interpolant
from divcheck.laws.numerics.rays import log_integrals
from divcheck.laws.tabulated import Tabulated

_EXPANDED = 3e5  # From here on, two terms of the series for alpha = 1 beat the integral.


def _angles(ray: Indices, distances: Array, width: float) -> tuple[Array, Array]:
    """The distances from both ends of the range of angles; odd rays start from the upper end."""
    upper = (ray % 2 == 1)[:, None]
    return np.where(upper, width - distances, distances), np.where(
        upper, distances, width - distances
    )


def _right_of_zero(alpha: float, beta: float, x: Array) -> Array:
    tilt = math.atan(beta * math.tan(math.pi * alpha / 2))
    width = math.pi / 2 + tilt / alpha
    if width < 1e-14:
        return np.full(x.shape, -np.inf)
    # Each sine is taken of whichever of an angle and pi less it is small, and has no rounding.
    spare, spare_scaled = (
        gap * (gap > 1e-14) for gap in (math.pi - width, math.pi - alpha * width)
    )

    def integrand(ray: Indices, distances: Array) -> Array:
        u, v = _angles(ray, distances, width)
        cosine = np.log(np.sin(np.minimum(v, spare + u)))
        sine = np.log(np.sin(np.minimum(alpha * u, spare_scaled + alpha * v)))
        rest = spare + (1 - alpha) * u if alpha < 1 else spare_scaled + (alpha - 1) * v
        log_g = math.log(math.cos(tilt)) + cosine + alpha * (np.log(x[ray // 2, None]) - sine)
        log_g = log_g / (alpha - 1) + np.log(np.sin(np.minimum(alpha * u + v, rest)))
        return np.asarray(log_g - np.exp(log_g))

    integrals = log_integrals(integrand, np.full((len(x), 2), width / 2), 1.0)
    return np.asarray(integrals + np.log(alpha / (math.pi * abs(alpha - 1) * x)))


def _at_index_one(beta: float, x: Array) -> Array:
    """For beta > 0."""
    skew, r = beta * np.sign(x), np.abs(x)
    correction = 4 * skew / math.pi * (np.log(r) + np.euler_gamma - 1.5) / r
    logs = np.log((1 + skew) / math.pi) - 2 * np.log(r) + np.log1p(correction)
    near = x[r < _EXPANDED]

    def integrand(ray: Indices, distances: Array) -> Array:
        u, v = _angles(ray, distances, math.pi)
        cosine, lever = np.sin(np.minimum(u, v)), math.pi / 2 * (1 - beta) + beta * u
        log_g = (-lever * np.cos(u) / cosine - math.pi / 2 * near[ray // 2, None]) / beta
        log_g += np.log(2 / math.pi * lever / cosine)
        return np.asarray(log_g - np.exp(log_g))

    if len(near):
        lengths = np.full((len(near), 2), math.pi / 2)
        logs[r < _EXPANDED] = log_integrals(integrand, lengths, 1.0) - math.log(2 * beta)
    return np.asarray(logs)


def _standard_logpdf(alpha: float, beta: float, x: Array) -> Array:
    if alpha == 1:
        return _at_index_one(abs(beta), np.sign(beta) * x)
    logs = np.full(x.shape, np.nan)
    for sign in (-1, 1):
        if (chosen := sign * x >= 0).any():
            logs[chosen] = _right_of_zero(alpha, sign * beta, np.maximum(sign * x[chosen], 1e-200))
    return logs


def _marks(alpha: float, beta: float) -> Array:
    """Zero, and the bulk, which runs off to infinity as alpha nears 1."""
    bulk = 0.0 if alpha == 1 else beta * math.tan(math.pi * alpha / 2)
    return np.unique([0.0, bulk if abs(bulk) > 2 else 0.0])


@lru_cache(maxsize=32)
def _standard(alpha: tails.Exponent, beta: float) -> Interpolant:
    index, tail = float(alpha), Stable(alpha, beta).tail
    return Interpolant(lambda x: _standard_logpdf(index, beta, x), tail, _marks(index, beta), 1.0)


@dataclass(frozen=True)
class Stable(Tabulated):
    """The stable law of index `alpha` in (0, 2] and skewness `beta` in [-1, 1].

    `loc` and `scale` are those of the form S1, SciPy's default: for alpha > 1 the mean is `loc`.

    >>> print(Stable(1.5, beta=1).tail)
    tail like exp(-r^(3)) on the left, power tail with index 3/2 on the right
    """

    alpha: tails.Exponent
    beta: float = 0.0
    _: KW_ONLY
    loc: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        alpha, beta = exponent(self.alpha, "alpha"), real(self.beta, "beta")
        if not (real(alpha, "alpha") <= 2 and abs(beta) <= 1):
            raise ValueError(f"A stable law needs alpha <= 2 and |beta| <= 1, got {alpha}, {beta}.")
        loc, scale = real(self.loc, "loc"), real(self.scale, "scale", above=0)
        self._set(alpha=alpha, beta=beta if alpha < 2 else 0.0, loc=loc, scale=scale)

    @property
    def tail(self) -> tails.Radial | tails.Sides:
        alpha = self.alpha
        if alpha == 2:
            return tails.GAUSSIAN
        short: tails.Radial = tails.Bounded() if alpha < 1 else tails.Steep()
        if alpha > 1:
            short = tails.Light(Fraction(alpha) / (alpha - 1))
        return tails.joined(*(short if self.beta == k else tails.Power(alpha) for k in (1, -1)))

    @property
    def regular(self) -> bool:
        return self.support() == (-math.inf, math.inf)

    def spread(self) -> float:
        return self.scale

    @cached_property
    def _origin(self) -> float:
        drift = 2 / math.pi * self.beta * self.scale * math.log(self.scale)
        return self.loc + drift if self.alpha == 1 else self.loc

    def support(self) -> Interval:
        ended = [self.alpha < 1 and self.beta == k for k in (1, -1)]
        return self.loc if ended[0] else -math.inf, self.loc if ended[1] else math.inf

    def landmarks(self) -> Array:
        return self._origin + self.scale * _marks(float(self.alpha), self.beta)

    @elementwise
    def logpdf(self, x: Array) -> Array:
        z = (x - self._origin) / self.scale
        if self.alpha == 2:
            return -(z**2) / 4 - math.log(2 * math.sqrt(math.pi) * self.scale)
        if self.alpha == 1 and self.beta == 0:
            return np.asarray(-2 * np.log(np.hypot(1, z)) - math.log(math.pi * self.scale))
        return _standard(self.alpha, self.beta)(z) - math.log(self.scale)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        """The method of Chambers, Mallows and Stuck (1976)."""
        alpha, beta = float(self.alpha), self.beta
        angle, wait = math.pi * (rng.random(n) - 0.5), rng.standard_exponential(n)
        if alpha == 1:
            lever = math.pi / 2 + beta * angle
            drift = beta * np.log(math.pi / 2 * wait * np.cos(angle) / lever)
            z = 2 / math.pi * (lever * np.tan(angle) - drift)
        else:
            tilt = math.atan(beta * math.tan(math.pi * alpha / 2))
            z = np.sin(alpha * angle + tilt) / (math.cos(tilt) * np.cos(angle)) ** (1 / alpha)
            z *= (np.cos((1 - alpha) * angle - tilt) / wait) ** (1 / alpha - 1)
        return np.asarray(self._origin + self.scale * z)
