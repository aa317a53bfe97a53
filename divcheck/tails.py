"""Descriptions of a law far from the origin, which is all that finiteness depends on.

An *index* a is that of the survival function, P(|X| > r) ~ r^-a. In d dimensions the density
exponent is beta = a + d. Every description but `Estimated` is exact knowledge.
"""

import math
import numbers
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from typing import Any

Exponent = Any  # An int, a Fraction or a SymPy expression, once `exact` has seen it.
LONGEST = 24  # An exact number with more characters is printed rounded.


def exact(value: Any, name: str = "value") -> Exponent:
    """Read a number exactly, as it was written. Symbols and irrational SymPy numbers pass.

    >>> exact(1.1), exact("3/2"), exact(2.0)
    (Fraction(11, 10), Fraction(3, 2), 2)
    """
    try:
        if hasattr(value, "free_symbols") and not (value.is_Rational or value.is_Float):
            if value.free_symbols or value.is_real:
                return value
            raise ValueError
        if not isinstance(value, numbers.Number | str) and not hasattr(value, "free_symbols"):
            raise ValueError
        text = str(value)
        if not isinstance(value, numbers.Rational) and "e" in text.lower():
            _refuse_huge_power(text)
        ratio = Fraction(text)
    except (ValueError, ZeroDivisionError):
        raise ValueError(
            f"{name} must be a finite number such as 2, 1.5 or 3/2, got {value!r}."
        ) from None
    return ratio.numerator if ratio.denominator == 1 else ratio


def _refuse_huge_power(text: str) -> None:
    if abs(int(text.lower().partition("e")[2])) > 400:  # Fraction would write out every digit.
        raise ValueError


def shown(value: Exponent) -> str:
    """An exact `value` as text.

    >>> shown(Fraction(3, 2)), shown(exact("1e-300"))
    ('3/2', '1e-300')
    """
    long = isinstance(value, numbers.Rational) and len(str(value)) > LONGEST
    return (
        f"{Context(17).divide(int(value.numerator), int(value.denominator)).normalize():g}"
        if long
        else str(value)
    )


def positive(value: Any, name: str) -> Exponent:
    """`exact`, for a number that must be above zero."""
    number = exact(value, name)
    if not getattr(number, "free_symbols", None) and not number > 0:
        raise ValueError(f"{name} must be positive, got {value}.")
    return number


@dataclass(frozen=True)
class Power:
    """In every direction, a density within constant factors of r^-(index+d) (ln r)^-log_power."""

    index: Exponent
    log_power: Exponent = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "index", positive(self.index, "A tail index"))
        object.__setattr__(self, "log_power", exact(self.log_power, "log_power"))

    def __str__(self) -> str:
        correction = f" and log power {self.log_power}" if self.log_power != 0 else ""
        return f"power tail with index {shown(self.index)}{correction}"


@dataclass(frozen=True)
class Lognormal:
    """In every direction, -ln(density) is within constant factors of (ln r)^2."""

    def __str__(self) -> str:
        return "lognormal tail"


@dataclass(frozen=True)
class Light:
    """In every direction, -ln(density) is within constant factors of r^shape."""

    shape: Exponent

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", positive(self.shape, "shape"))

    def __str__(self) -> str:
        names = {1: "exponential tail", 2: "Gaussian tail"}
        return names.get(self.shape, f"tail like exp(-r^({shown(self.shape)}))")


@dataclass(frozen=True)
class Steep:
    """In every direction, a density below exp(-r^s) for every s, as left of a Gumbel law."""

    def __str__(self) -> str:
        return "tail steeper than any exp(-r^s)"


@dataclass(frozen=True)
class Bounded:
    """No mass beyond some radius."""

    def __str__(self) -> str:
        return "bounded support"


@dataclass(frozen=True)
class Estimated:
    """A survival index of the radius that is known to lie in [low, high].

    `high=inf` means that the tail may be lighter than any power, or bounded. Data without a
    power tail have that, and a lower confidence bound as `low`.
    """

    low: float
    high: float = math.inf

    def __post_init__(self) -> None:
        if not 0 <= self.low <= self.high or self.high == 0:  # NaN fails too.
            raise ValueError(
                f"An index interval needs 0 <= low <= high and high > 0, "
                f"got [{self.low}, {self.high}]."
            )
        if any(1e300 < end < math.inf for end in (self.low, self.high)):
            raise ValueError("An index interval must end below 1e300, or at inf.")

    def __str__(self) -> str:
        if self.low == math.inf:
            return "tail lighter than any power"
        if self.high == math.inf:
            return f"tail index at least {float(self.low):.3g}"
        return f"tail index {float(self.low):.3g} to {float(self.high):.3g}"


@dataclass(frozen=True)
class Survival:
    """Proved bounds on the radius, k r^-high <= P(|X| > r) <= K r^-low, without a density.

    `low=0` and `high=inf` claim nothing, and `low=inf` means every power. A positive `shape`
    adds P(|X| > r) <= exp(-k r^shape). `dense` adds that the law is at least a density
    k r^-(high+d) in every direction.
    """

    low: Exponent
    high: Exponent = math.inf
    shape: Exponent = 0
    dense: bool = False

    def __post_init__(self) -> None:
        for name in ("low", "high", "shape"):
            if (value := getattr(self, name)) != math.inf:
                object.__setattr__(self, name, exact(value, name))
        if not (0 <= self.low <= self.high and self.high > 0 and self.shape >= 0):
            raise ValueError(f"Survival needs 0 <= low <= high, high > 0, shape >= 0: {self!r}.")
        if (self.shape > 0 and self.low < math.inf) or (self.dense and self.high == math.inf):
            raise ValueError(f"shape needs low=inf, and dense a finite high, got {self!r}.")

    def __str__(self) -> str:
        if self.shape > 0:
            limit = Steep() if self.shape == math.inf else Light(self.shape)
            return f"{limit} or lighter"
        if self.low == math.inf:
            return "tail lighter than any power"
        if self.high == math.inf:
            return f"tail index at least {shown(self.low)}"
        if self.low in (0, self.high):
            return f"tail index {'' if self.low else 'at most '}{shown(self.high)}"
        return f"tail index between {shown(self.low)} and {shown(self.high)}"


@dataclass(frozen=True)
class Unknown:
    """Nothing is known about the tail."""

    def __str__(self) -> str:
        return "unknown tail"


Exact = Power | Lognormal | Light | Steep | Bounded  # These describe the density itself.
Radial = Exact | Survival | Estimated | Unknown


@dataclass(frozen=True)
class Sides:
    """A law on the line with its own tail on each side. A side without a tail is `Bounded()`."""

    left: Radial
    right: Radial

    def __post_init__(self) -> None:
        if not (isinstance(self.left, Radial) and isinstance(self.right, Radial)):
            raise ValueError(f"Each side needs one tail, got {self.left!r} and {self.right!r}.")

    def __str__(self) -> str:
        return f"{self.left} on the left, {self.right} on the right"


@dataclass(frozen=True)
class Cone:
    """A power tail on the cone where signs[i] * x[i] > 0, and no mass far out elsewhere.

    A sign of 0 leaves its coordinate free, so (1, 1) is a quadrant and (1, 0) a half-plane.
    """

    index: Exponent
    signs: tuple[int, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "index", positive(self.index, "A tail index"))
        object.__setattr__(self, "signs", tuple(self.signs))
        if not self.signs or not set(self.signs) <= {-1, 0, 1}:
            raise ValueError(f"signs must hold -1, 0 or 1 for each coordinate, got {self.signs}.")

    def __str__(self) -> str:
        return f"power tail with index {shown(self.index)} on the cone {self.signs}"


@dataclass(frozen=True)
class Product:
    """Independent coordinates, each with its own tail and a density that is locally regular.

    Regular means bounded, and bounded away from 0, on every bounded interval, as for Student-t.
    Set `regular=False` where that is not known; fewer rules then apply.
    """

    factors: tuple[Radial | Sides, ...]
    regular: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "factors", tuple(self.factors))
        if not self.factors or not all(isinstance(f, Radial | Sides) for f in self.factors):
            raise ValueError(f"A product needs a tail for each coordinate, got {self.factors}.")

    def __str__(self) -> str:
        return "product of " + ", ".join(f"({factor})" for factor in self.factors)


Tail = Radial | Sides | Cone | Product

GAUSSIAN = Light(2)
EXPONENTIAL = Light(1)
_NAMED: dict[str, Radial] = {
    "lognormal": Lognormal(),
    "gaussian": GAUSSIAN,
    "normal": GAUSSIAN,
    "exponential": EXPONENTIAL,
    "steep": Steep(),
    "bounded": Bounded(),
    "unknown": Unknown(),
}


def sides(tail: Tail) -> tuple[Radial, Radial]:
    """The left and right tails of a law on the line."""
    if isinstance(tail, Cone | Product):
        raise ValueError(f"A {tail} has no left and right side.")
    return (tail.left, tail.right) if isinstance(tail, Sides) else (tail, tail)


def joined(left: Radial, right: Radial) -> Radial | Sides:
    """The shortest description of a law on the line with these two sides."""
    # An index of the radius would not say that both sides reach it.
    placed = isinstance(left, Survival | Estimated) and left.high < math.inf
    return left if left == right and not placed else Sides(left, right)


def parts(tail: Tail) -> list[Tail]:
    """The tails of all sides of all coordinates."""
    if isinstance(tail, Product):
        return [side for factor in tail.factors for side in parts(factor)]
    return [tail.left, tail.right] if isinstance(tail, Sides) else [tail]


def _parse_radial(text: str) -> Radial:
    word = text.strip().lower()
    if word in _NAMED:
        return _NAMED[word]
    low, dots, high = word.partition("..")
    if dots:
        return Estimated(exact(low), math.inf if high.strip() in ("", "inf") else exact(high))
    return Power(word)


def parse_tail(text: str) -> Radial | Sides:
    """Read an index ("3/2"), an interval ("1.2..1.8"), a name, or "LEFT,RIGHT" for the line.

    >>> print(parse_tail("bounded,3/2"))
    bounded support on the left, power tail with index 3/2 on the right
    """
    try:
        parts = [_parse_radial(part) for part in text.split(",")]
    except (ValueError, OverflowError):
        parts = []
    if len(parts) not in (1, 2):
        raise ValueError(
            f"Cannot read the tail {text!r}. Give a positive index such as 3/2, an interval such "
            f"as 1.2..1.8, one of {', '.join(_NAMED)}, or LEFT,RIGHT for the two sides of a line."
        )
    return parts[0] if len(parts) == 1 else Sides(*parts)
