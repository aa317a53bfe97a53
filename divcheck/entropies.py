"""Entropy functions F: convex on t >= 0, with their only zero at t = 1.

The f-divergence of t * Q + s from Q is E_Q F(t) + recession * mass(s) (Neumayer et al., eq. 5).
The formulas are arranged to keep their accuracy near t = 1, where small divergences are decided.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.samples import Array


def _evaluate(formula: Callable[[Array], Array], values: ArrayLike) -> Array:
    with np.errstate(all="ignore"):  # Infinite values at the ends of the domain are meant.
        return np.asarray(formula(np.asarray(values, dtype=np.float64)), dtype=np.float64)


def _require_between(alpha: float | Fraction, low: float, high: float) -> None:
    try:
        valid = bool(low < alpha < high)
    except TypeError:
        valid = False
    if not valid:
        limits = f"above {low} and finite" if high == math.inf else f"between {low} and {high}"
        raise ValueError(f"alpha must be {limits}, got {alpha}.")


class Entropy(ABC):
    """An entropy function. Call it for F(t); every method takes numbers or arrays."""

    cancels: ClassVar[bool] = True  # Whether F near 1 is a difference of terms of size |t - 1|.

    @property
    def recession(self) -> float:
        """F'(inf): the price of a unit of mass where Q has none."""
        return math.inf

    @property
    def ulps(self) -> float:
        """How many rounding errors a certificate allows for in one value of F or F*."""
        return 32

    def __call__(self, t: ArrayLike) -> Array:
        return _evaluate(lambda t: np.where(t < 0, np.inf, self._value(t)), t)

    def derivative(self, t: ArrayLike) -> Array:
        """F'(t)."""
        return _evaluate(self._derivative, t)

    def curvature(self, t: ArrayLike) -> Array:
        """F''(t)."""
        return _evaluate(self._curvature, t)

    def conjugate(self, s: ArrayLike) -> Array:
        """F*(s), the supremum over t >= 0 of s * t - F(t)."""
        return _evaluate(lambda s: np.where(s > self.recession, np.inf, self._conjugate(s)), s)

    def conjugate_derivative(self, s: ArrayLike) -> Array:
        """The t that attains F*(s)."""
        return _evaluate(lambda s: np.where(s > self.recession, np.inf, self._ratio(s)), s)

    @abstractmethod
    def _value(self, t: Array) -> Array: ...
    @abstractmethod
    def _derivative(self, t: Array) -> Array: ...
    @abstractmethod
    def _curvature(self, t: Array) -> Array: ...
    @abstractmethod
    def _conjugate(self, s: Array) -> Array: ...
    @abstractmethod
    def _ratio(self, s: Array) -> Array: ...


@dataclass(frozen=True)
class Tsallis(Entropy):
    """(t^alpha - alpha t + alpha - 1) / (alpha - 1): alpha times the generator of D_alpha.

    >>> float(Tsallis(2)(3.0).round(12)), Tsallis(0.5).recession
    (4.0, 1.0)
    """

    alpha: float | Fraction = 2

    def __post_init__(self) -> None:
        _require_between(self.alpha, 0, math.inf)

    @property
    def recession(self) -> float:
        return float(self.alpha / (1 - self.alpha)) if self.alpha < 1 else math.inf

    def _logarithm(self, t: Array) -> Array:
        """(t^(alpha - 1) - 1) / (alpha - 1), which tends to ln t."""
        bend = float(self.alpha - 1)
        if bend in (1, 2):  # The commonest orders, without two slow functions.
            return t - 1 if bend == 1 else (t - 1) * (t + 1) / 2
        return np.expm1(bend * np.log(t)) / bend if bend else np.log(t)

    def _log_ratio(self, s: Array) -> Array:
        alpha, bend = float(self.alpha), float(self.alpha - 1)
        return np.log1p(np.maximum(s * (bend / alpha), -1)) / bend if bend else s

    def _value(self, t: Array) -> Array:
        return np.where(t > 0, t * self._logarithm(t), 0) - (t - 1)

    def _derivative(self, t: Array) -> Array:
        return float(self.alpha) * self._logarithm(t)

    def _curvature(self, t: Array) -> Array:
        return float(self.alpha) * t ** float(self.alpha - 2)

    def _conjugate(self, s: Array) -> Array:
        return np.expm1(float(self.alpha) * self._log_ratio(s))

    def _ratio(self, s: Array) -> Array:
        return np.exp(self._log_ratio(s))


@dataclass(frozen=True, init=False, repr=False)
class KL(Tsallis):
    """t ln t - t + 1. Its envelope, times 1 + lam, is KALE (Glaser, Arbel and Gretton, 2021)."""

    def __init__(self) -> None:
        super().__init__(1)

    def __repr__(self) -> str:
        return "KL()"


@dataclass(frozen=True)
class Jeffreys(Entropy):
    """(t - 1) ln t: KL in both directions."""

    def _value(self, t: Array) -> Array:
        return (t - 1) * np.log(t)

    def _derivative(self, t: Array) -> Array:
        return np.log(t) + (t - 1) / t

    def _curvature(self, t: Array) -> Array:
        return (t + 1) / t**2

    def _conjugate(self, s: Array) -> Array:
        t = self._ratio(s)
        return np.where(abs(s) < 1, s + (t - 1) ** 2 / t, t - 1 + np.log(t))

    def _ratio(self, s: Array) -> Array:
        from scipy.special import wrightomega

        return np.asarray(1 / wrightomega(1 - s))


@dataclass(frozen=True)
class Chi(Entropy):
    """|t - 1|^alpha, for alpha > 1."""

    alpha: float | Fraction = 2
    cancels = False

    def __post_init__(self) -> None:
        _require_between(self.alpha, 1, math.inf)

    def _value(self, t: Array) -> Array:
        return abs(t - 1) ** float(self.alpha)

    def _derivative(self, t: Array) -> Array:
        return float(self.alpha) * np.sign(t - 1) * abs(t - 1) ** float(self.alpha - 1)

    def _curvature(self, t: Array) -> Array:
        return float(self.alpha * (self.alpha - 1)) * abs(t - 1) ** float(self.alpha - 2)

    def _conjugate(self, s: Array) -> Array:
        alpha, bend = float(self.alpha), float(self.alpha - 1)
        return np.where(s < -alpha, -1, s + bend * (abs(s) / alpha) ** (alpha / bend))

    def _ratio(self, s: Array) -> Array:
        excess = np.sign(s) * (abs(s) / float(self.alpha)) ** float(1 / (self.alpha - 1))
        return np.asarray(np.maximum(1 + excess, 0))


@dataclass(frozen=True)
class Lindsay(Entropy):
    """(t - 1)^2 / (alpha + (1 - alpha) t), for 0 < alpha < 1."""

    alpha: float | Fraction = 0.5

    def __post_init__(self) -> None:
        _require_between(self.alpha, 0, 1)

    @property
    def recession(self) -> float:
        return float(1 / (1 - self.alpha))

    def _blend(self, t: Array) -> Array:
        return float(self.alpha) + float(1 - self.alpha) * t

    def _root(self, s: Array) -> Array:
        return np.minimum(np.sqrt(1 - s / self.recession), float(1 / self.alpha))

    def _value(self, t: Array) -> Array:
        return (t - 1) * ((t - 1) / self._blend(t))

    def _derivative(self, t: Array) -> Array:
        return (t - 1) / self._blend(t) * (1 + 1 / self._blend(t))

    def _curvature(self, t: Array) -> Array:
        return 2 / self._blend(t) ** 3

    def _conjugate(self, s: Array) -> Array:
        root, alpha = self._root(s), float(self.alpha)
        inside = s * (2 + 2 * root + alpha * s) / (1 + root) ** 2
        return np.where(root < float(1 / self.alpha), inside, -1 / alpha)

    def _ratio(self, s: Array) -> Array:
        root = self._root(s)
        return np.where(root < float(1 / self.alpha), np.maximum(1 + s / (root + root**2), 0), 0)


@dataclass(frozen=True)
class Perimeter(Entropy):
    """((t^(1/alpha) + 1)^alpha - 2^(alpha - 1) (t + 1)) / (1 - alpha), for 0 < alpha < 1."""

    alpha: float | Fraction = 0.5

    def __post_init__(self) -> None:
        _require_between(self.alpha, 0, 1)

    @property
    def recession(self) -> float:
        return -math.expm1(float(self.alpha - 1) * math.log(2)) / float(1 - self.alpha)

    @property
    def ulps(self) -> float:
        return float(32 / (1 - self.alpha))

    @property
    def _scale(self) -> float:
        return float(2 ** (self.alpha - 1) / (1 - self.alpha))

    def _log_mean(self, log_t: Array) -> Array:
        """The logarithm of the mean of 1 and t^(-1/alpha)."""
        return np.log1p(np.expm1(-log_t / float(self.alpha)) / 2)

    def _tilt(self, s: Array) -> Array:
        """(t^(1/alpha) - 1) / (t^(1/alpha) + 1) at the t whose derivative is s."""
        logarithm = np.log1p(np.maximum(s / self._scale, -1)) / float(1 - self.alpha)
        return np.minimum(np.expm1(logarithm), 1)

    def _value(self, t: Array) -> Array:
        size = np.asarray(abs(np.log(t)))  # F(t) = t F(1 / t), which avoids overflow.
        excess = 2 * np.expm1(float(self.alpha) * self._log_mean(size)) - np.expm1(-size)
        return np.asarray(self._scale * np.maximum(t, 1) * excess)

    def _derivative(self, t: Array) -> Array:
        return self._scale * np.expm1(float(self.alpha - 1) * self._log_mean(np.log(t)))

    def _curvature(self, t: Array) -> Array:
        alpha = float(self.alpha)
        small = np.minimum(t, 1 / t)
        near = small ** (1 / alpha - 2) * (1 + small ** (1 / alpha)) ** (alpha - 2) / alpha
        return np.where(t > 1, near * small**3, near)

    def _conjugate(self, s: Array) -> Array:
        return -self._scale * np.expm1(float(1 - self.alpha) * np.log1p(-self._tilt(s)))

    def _ratio(self, s: Array) -> Array:
        tilt = self._tilt(s)
        return ((1 + tilt) / (1 - tilt)) ** float(self.alpha)


@dataclass(frozen=True)
class Burg(Entropy):
    """t - 1 - ln t: reverse KL."""

    @property
    def recession(self) -> float:
        return 1.0

    def _value(self, t: Array) -> Array:
        return t - 1 - np.log(t)

    def _derivative(self, t: Array) -> Array:
        return (t - 1) / t

    def _curvature(self, t: Array) -> Array:
        return 1 / t**2

    def _conjugate(self, s: Array) -> Array:
        return -np.log1p(-s)

    def _ratio(self, s: Array) -> Array:
        return 1 / (1 - s)


@dataclass(frozen=True)
class JensenShannon(Entropy):
    """t ln t - (t + 1) ln((t + 1) / 2)."""

    @property
    def recession(self) -> float:
        return math.log(2)

    def _value(self, t: Array) -> Array:
        return np.where(t > 0, t * self._derivative(t), 0) - np.log1p((t - 1) / 2)

    def _derivative(self, t: Array) -> Array:
        return np.where(t < 0.5, np.log(2 * t / (t + 1)), np.log1p((t - 1) / (t + 1)))

    def _curvature(self, t: Array) -> Array:
        return 1 / (t * (t + 1))

    def _conjugate(self, s: Array) -> Array:
        return -np.log1p(-np.expm1(s))

    def _ratio(self, s: Array) -> Array:
        return np.asarray(np.exp(s) / (1 - np.expm1(s)))


@dataclass(frozen=True)
class TotalVariation(Entropy):
    """|t - 1|."""

    @property
    def recession(self) -> float:
        return 1.0

    def _value(self, t: Array) -> Array:
        return abs(t - 1)

    def _derivative(self, t: Array) -> Array:
        return np.sign(t - 1)

    def _curvature(self, t: Array) -> Array:
        return np.where(t == 1, np.inf, 0)

    def _conjugate(self, s: Array) -> Array:
        return np.maximum(s, -1)

    def _ratio(self, s: Array) -> Array:
        return np.where(s < -1, 0.0, 1.0)


@dataclass(frozen=True)
class Equality(Entropy):
    """0 at t = 1 and infinite elsewhere. Its envelope is MMD^2 / (2 lam)."""

    def _value(self, t: Array) -> Array:
        return np.where(t == 1, 0, np.inf)

    def _derivative(self, t: Array) -> Array:
        return np.where(t == 1, 0, (t - 1) * np.inf)

    def _curvature(self, t: Array) -> Array:
        return np.full_like(t, np.inf)

    def _conjugate(self, s: Array) -> Array:
        return s

    def _ratio(self, s: Array) -> Array:
        return np.ones_like(s)


@dataclass(frozen=True)
class Custom(Entropy):
    """Your own entropy, from F and F' as functions of arrays, and the limit of F' at infinity.

    F must be convex, and smooth except perhaps at t = 1. The conjugate is found by bisection.

    >>> hellinger = Custom(lambda t: (t**0.5 - 1) ** 2, lambda t: 1 - t**-0.5, limit=1)
    >>> float(hellinger.conjugate(0.5).round(12))
    1.0
    """

    function: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    limit: float = math.inf

    def __post_init__(self) -> None:
        t = 2 ** (np.arange(-80, 81) / 8)
        values, slopes = self(t), self.derivative(t)
        if slopes.shape != t.shape or not (np.isfinite(values[:89]).all() and self.limit > 0):
            raise ValueError("function and slope must map arrays to arrays, and limit be positive.")
        if abs(values[80]) > 1e-14 or not (np.delete(values, 80) > 0).all():
            raise ValueError("function must be 0 at t = 1 and positive elsewhere.")
        finite = np.isfinite(values) & np.isfinite(slopes)
        chords, slopes = np.diff(values[finite]) / np.diff(t[finite]), slopes[finite]
        slack = 1e-9 * (1 + abs(chords))
        if (slopes[:-1] > chords + slack).any() or (chords > slopes[1:] + slack).any():
            raise ValueError("function must be convex, and slope must be its derivative.")
        near, far = self.derivative([1e50, 1e100])
        if far > self.limit * (1 + 1e-9) or (far == near and far < self.limit * (1 - 1e-9)):
            raise ValueError(f"limit must be the limit of slope, {far:.6g}, got {self.limit}.")

    @property
    def recession(self) -> float:
        return float(self.limit)

    def _value(self, t: Array) -> Array:
        return self.function(np.maximum(t, 1e-300))  # So that t ln t needs no special case.

    def _derivative(self, t: Array) -> Array:
        return self.slope(np.maximum(t, 1e-300))

    def _curvature(self, t: Array) -> Array:
        step = np.maximum(1e-5 * np.minimum(t, abs(t - 1)), 1e-11 * t) + 1e-290
        return np.maximum((self._derivative(t + step) - self._derivative(t - step)) / (2 * step), 0)

    def _conjugate(self, s: Array) -> Array:
        t = self._ratio(s)
        return np.where(t < 1e150, s * t - self._value(t), np.inf)

    def _ratio(self, s: Array) -> Array:
        # Positive floats are ordered as their bits are, so 63 halvings reach neighbouring floats.
        low = np.zeros(s.shape, dtype=np.int64)
        high = np.full(s.shape, 1e150).view(np.int64)
        for _ in range(63):
            middle = np.asarray(low + (high - low) // 2)
            below = self._derivative(middle.view(np.float64)) < s
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.where(low > 0, high, 0).view(np.float64)


BY_NAME: dict[str, type[Entropy]] = {
    "tsallis": Tsallis,
    "kl": KL,
    "jeffreys": Jeffreys,
    "chi": Chi,
    "lindsay": Lindsay,
    "perimeter": Perimeter,
    "burg": Burg,
    "jensen-shannon": JensenShannon,
    "total-variation": TotalVariation,
    "equality": Equality,
}
