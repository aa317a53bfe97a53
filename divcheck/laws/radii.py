"""The laws of the radius of the isotropic families. Their owners check the parameters."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from divcheck import tails
from divcheck.core.arguments import real
from divcheck.core.samples import Array
from divcheck.laws.base import LineLaw, elementwise, probabilities

# Below this, the incomplete beta function equals its leading power to double precision.
_LOG_TINY = math.log(1e-30)


def _beta_cdf(a: float, b: float, log_odds: Array) -> Array:
    """I_z(a, b) at z / (1 - z) = exp(log_odds), also where z or 1 - z underflows."""
    leading = np.exp(a * log_odds - math.log(a) - special.betaln(a, b))
    trailing = -np.expm1(-b * log_odds - math.log(b) - special.betaln(a, b))
    small = special.expit(-np.abs(log_odds))
    # SciPy's betaincc loses digits close to 1, where the subtraction is safe.
    rest = special.betainc(b, a, small)
    upper = np.where(rest < 0.5, 1 - rest, special.betaincc(b, a, small))
    central = np.where(log_odds < 0, special.betainc(a, b, small), upper)
    extreme = [log_odds < _LOG_TINY, log_odds > -_LOG_TINY]
    return np.asarray(np.select(extreme, [leading, trailing], central))


def _beta_log_odds(a: float, b: float, u: Array) -> Array:
    """The inverse of `_beta_cdf`."""
    leading = (np.log(u) + math.log(a) + special.betaln(a, b)) / a
    trailing = -(np.log1p(-u) + math.log(b) + special.betaln(a, b)) / b
    central = np.where(
        u <= special.betainc(a, b, 0.5),
        special.logit(special.betaincinv(a, b, u)),
        -special.logit(special.betainccinv(b, a, u)),
    )
    extreme = [leading < _LOG_TINY, trailing > -_LOG_TINY]
    return np.asarray(np.select(extreme, [leading, trailing], central))


@dataclass(frozen=True, kw_only=True)
class StudentRadius(LineLaw):
    """P(R > r) = I_z(nu/2, dimension/2) at z = nu / (nu + (r/scale)^2)."""

    dimension: int
    nu: tails.Exponent
    scale: float

    @property
    def tail(self) -> tails.Sides:
        return tails.Sides(tails.Bounded(), tails.Power(self.nu))

    def support(self) -> tuple[float, float]:
        return 0.0, math.inf  # Not from the quantiles, as nu may be a symbol.

    @property
    def _shapes(self) -> tuple[float, float]:
        return self.dimension / 2, real(self.nu, "nu") / 2

    @property
    def _unit(self) -> float:
        return self.scale * math.sqrt(real(self.nu, "nu"))

    def _log_odds(self, r: Array) -> Array:
        return 2 * (np.log(np.maximum(r, 0)) - math.log(self._unit))

    @elementwise
    def cdf(self, r: Array) -> Array:
        return _beta_cdf(*self._shapes, self._log_odds(r))

    @elementwise
    def sf(self, r: Array) -> Array:
        return _beta_cdf(*self._shapes[::-1], -self._log_odds(r))

    @elementwise
    def logpdf(self, r: Array) -> Array:
        a, b = self._shapes
        constant = math.log(2) - special.betaln(a, b) - self.dimension * math.log(self._unit)
        shape = special.xlogy(self.dimension - 1, r) - (a + b) * np.logaddexp(0, self._log_odds(r))
        return np.where((r < 0) | (r == np.inf), -np.inf, constant + shape)

    @elementwise
    def ppf(self, u: Array) -> Array:
        return self._unit * np.exp(_beta_log_odds(*self._shapes, probabilities(u)) / 2)

    @elementwise
    def isf(self, u: Array) -> Array:
        return self._unit * np.exp(-_beta_log_odds(*self._shapes[::-1], probabilities(u)) / 2)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        a, b = self._shapes
        return self._unit * np.sqrt(rng.standard_gamma(a, n)) / np.sqrt(rng.standard_gamma(b, n))


@dataclass(frozen=True, kw_only=True)
class NormalRadius(LineLaw):
    """The chi law, scaled."""

    dimension: int
    scale: float

    @property
    def tail(self) -> tails.Sides:
        return tails.Sides(tails.Bounded(), tails.GAUSSIAN)

    def _energy(self, r: Array) -> Array:
        return (np.maximum(r, 0) / self.scale) ** 2 / 2

    @elementwise
    def cdf(self, r: Array) -> Array:
        return np.asarray(special.gammainc(self.dimension / 2, self._energy(r)))

    @elementwise
    def sf(self, r: Array) -> Array:
        return np.asarray(special.gammaincc(self.dimension / 2, self._energy(r)))

    @elementwise
    def logpdf(self, r: Array) -> Array:
        half = self.dimension / 2
        constant = (1 - half) * math.log(2) - math.lgamma(half) - math.log(self.scale)
        shape = special.xlogy(self.dimension - 1, r / self.scale) - self._energy(r)
        return np.where((r < 0) | (r == np.inf), -np.inf, constant + shape)

    @elementwise
    def ppf(self, u: Array) -> Array:
        return np.asarray(self.scale * np.sqrt(2 * special.gammaincinv(self.dimension / 2, u)))

    @elementwise
    def isf(self, u: Array) -> Array:
        return np.asarray(self.scale * np.sqrt(2 * special.gammainccinv(self.dimension / 2, u)))

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return self.scale * np.sqrt(rng.chisquare(self.dimension, n))


@dataclass(frozen=True, kw_only=True)
class BallRadius(LineLaw):
    """P(R <= r) = (r/scale)^order on [0, scale]."""

    order: float
    scale: float

    @property
    def tail(self) -> tails.Bounded:
        return tails.Bounded()

    @elementwise
    def cdf(self, r: Array) -> Array:
        return np.clip(r / self.scale, 0, 1) ** self.order

    @elementwise
    def sf(self, r: Array) -> Array:
        return 0.0 - np.expm1(self.order * np.log(np.clip(r / self.scale, 0, 1)))

    @elementwise
    def logpdf(self, r: Array) -> Array:
        inside = math.log(self.order / self.scale) + special.xlogy(self.order - 1, r / self.scale)
        return np.where((r < 0) | (r > self.scale), -np.inf, inside)

    @elementwise
    def ppf(self, u: Array) -> Array:
        return self.scale * probabilities(u) ** (1 / self.order)

    @elementwise
    def isf(self, u: Array) -> Array:
        return self.ppf(1 - u)
