"""Laws on the line."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise

import numpy as np
from scipy import special

from divcheck import tails
from divcheck.core.arguments import real
from divcheck.core.samples import Array
from divcheck.laws.base import (
    Interval,
    LineLaw,
    elementwise,
    exponent,
    gathered,
    listed,
    probabilities,
)
from divcheck.laws.wrapped import as_law


@dataclass(frozen=True)
class Uniform(LineLaw):
    """Uniform between `low` and `high`."""

    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        low = real(self.low, "low")
        self._set(low=low, high=real(self.high, "high", above=low))

    @property
    def tail(self) -> tails.Bounded:
        return tails.Bounded()

    @property
    def regular(self) -> bool:
        return True

    @elementwise
    def cdf(self, x: Array) -> Array:
        return np.clip((x - self.low) / (self.high - self.low), 0, 1)

    @elementwise
    def sf(self, x: Array) -> Array:
        return np.clip((self.high - x) / (self.high - self.low), 0, 1)

    @elementwise
    def logpdf(self, x: Array) -> Array:
        return np.where((x < self.low) | (x > self.high), -np.inf, -math.log(self.high - self.low))

    @elementwise
    def ppf(self, u: Array) -> Array:
        return self.low + probabilities(u) * (self.high - self.low)

    @elementwise
    def isf(self, u: Array) -> Array:
        return self.high - probabilities(u) * (self.high - self.low)


@dataclass(frozen=True)
class Pareto(LineLaw):
    """Survival function ((x - `loc`)/`scale`)^-`index` on [loc + scale, inf).

    >>> float(Pareto(2).sf(4))
    0.0625
    """

    index: tails.Exponent
    _: KW_ONLY
    loc: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        self._set(
            index=exponent(self.index, "index"),
            loc=real(self.loc, "loc"),
            scale=real(self.scale, "scale", above=0),
        )

    @property
    def tail(self) -> tails.Sides:
        return tails.Sides(tails.Bounded(), tails.Power(self.index))

    @property
    def regular(self) -> bool:
        return True

    @property
    def _index(self) -> float:
        return real(self.index, "index")  # A symbol has a tail, but no numbers.

    def _reduced(self, x: Array) -> Array:
        return np.maximum((x - self.loc) / self.scale, 1)

    def support(self) -> Interval:
        return self.loc + self.scale, math.inf

    @elementwise
    def cdf(self, x: Array) -> Array:
        return -np.expm1(-self._index * np.log(self._reduced(x)))

    @elementwise
    def sf(self, x: Array) -> Array:
        return self._reduced(x) ** -self._index

    @elementwise
    def logpdf(self, x: Array) -> Array:
        inside = math.log(self._index / self.scale) - (self._index + 1) * np.log(self._reduced(x))
        return np.where(x < self.loc + self.scale, -np.inf, inside)

    @elementwise
    def ppf(self, u: Array) -> Array:
        return self.isf(1 - u)

    @elementwise
    def isf(self, u: Array) -> Array:
        return self.loc + self.scale * probabilities(u) ** (-1 / self._index)


@dataclass(frozen=True)
class Lognormal(LineLaw):
    """The law of `loc` + `scale` * exp(`sigma` * Z), for a standard normal Z."""

    sigma: float = 1.0
    _: KW_ONLY
    loc: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        self._set(
            sigma=real(self.sigma, "sigma", above=0),
            loc=real(self.loc, "loc"),
            scale=real(self.scale, "scale", above=0),
        )

    @property
    def tail(self) -> tails.Sides:
        return tails.Sides(tails.Bounded(), tails.Lognormal())

    def _score(self, x: Array) -> Array:
        return np.log(np.maximum(x - self.loc, 0) / self.scale) / self.sigma

    @elementwise
    def cdf(self, x: Array) -> Array:
        return np.asarray(special.ndtr(self._score(x)))

    @elementwise
    def sf(self, x: Array) -> Array:
        return np.asarray(special.ndtr(-self._score(x)))

    @elementwise
    def logpdf(self, x: Array) -> Array:
        normaliser = np.log(x - self.loc) + math.log(self.sigma * math.sqrt(2 * math.pi))
        return np.where(x <= self.loc, -np.inf, -(self._score(x) ** 2) / 2 - normaliser)

    @elementwise
    def ppf(self, u: Array) -> Array:
        return np.asarray(self.loc + self.scale * np.exp(self.sigma * special.ndtri(u)))

    @elementwise
    def isf(self, u: Array) -> Array:
        return np.asarray(self.loc + self.scale * np.exp(-self.sigma * special.ndtri(u)))


@dataclass(frozen=True)
class Spliced(LineLaw):
    """A mixture, with these `weights`, of `pieces` that lie from left to right without overlap."""

    pieces: tuple[LineLaw, ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        self._set(pieces=tuple(map(as_law, self.pieces)))
        if not all(map(listed, self.pieces)):
            raise ValueError(f"Each piece must be a law on the line, got {self.pieces}.")
        weights = [real(weight, "Each weight", above=0) for weight in self.weights]
        if not weights or len(weights) != len(self.pieces):
            raise ValueError("Give one weight for each piece, and at least one piece.")
        if any(a.support()[1] > b.support()[0] for a, b in pairwise(self.pieces)):
            raise ValueError("The pieces must lie from left to right, without overlap.")
        self._set(weights=tuple(w / sum(weights) for w in weights))

    @property
    def tail(self) -> tails.Sides:
        return tails.Sides(
            tails.sides(self.pieces[0].tail)[0], tails.sides(self.pieces[-1].tail)[1]
        )

    @property
    def regular(self) -> bool:
        return all(piece.regular for piece in self.pieces)

    def intervals(self) -> tuple[Interval, ...]:
        return tuple(interval for piece in self.pieces for interval in piece.intervals())

    def atoms(self) -> dict[float, float]:
        pairs = zip(self.pieces, self.weights, strict=True)
        return gathered((x, w * m) for law, w in pairs for x, m in (law.atoms() or {}).items())

    def exponential(self, side: int) -> tuple[tails.Exponent, tails.Exponent] | None:
        return self.pieces[-(side > 0)].exponential(side)

    @elementwise
    def cdf(self, x: Array) -> Array:
        return np.average([piece.cdf(x) for piece in self.pieces], axis=0, weights=self.weights)

    @elementwise
    def sf(self, x: Array) -> Array:
        return np.average([piece.sf(x) for piece in self.pieces], axis=0, weights=self.weights)

    @elementwise
    def logpdf(self, x: Array) -> Array:
        pairs = zip(self.pieces, self.weights, strict=True)
        return np.asarray(np.max([law.logpdf(x) + math.log(w) for law, w in pairs], axis=0))

    @elementwise
    def ppf(self, u: Array) -> Array:
        return _quantile([piece.ppf for piece in self.pieces], self.weights, u)

    @elementwise
    def isf(self, u: Array) -> Array:
        return _quantile([piece.isf for piece in self.pieces[::-1]], self.weights[::-1], u)


def _quantile(
    inverses: list[Callable[[Array], Array]], weights: Sequence[float], u: Array
) -> Array:
    starts = np.cumsum([0, *weights[:-1]])
    values = [
        inverse(np.clip((probabilities(u) - start) / weight, 0, 1))
        for inverse, start, weight in zip(inverses, starts, weights, strict=True)
    ]
    return np.select([u <= start for start in starts[1:]] + [u <= 1], values, np.nan)


def example_1(delta: tails.Exponent = 1) -> tuple[Pareto, Spliced]:
    """The pair of Chen et al., Example 1: D_alpha and W_1 are infinite, their proximal is not.

    P has density (1 + `delta`) x^-(2 + delta) on [1, inf).
    Q has 1/2 on [0, 1) and x^-2 on [2, inf).
    """
    first = Pareto(1 + exponent(delta, "delta"))
    return first, Spliced((Uniform(0, 1), Pareto(1, scale=2)), (0.5, 0.5))
