"""The rate that a measured one is compared with."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from divcheck.core.arguments import positive
from divcheck.core.samples import Array
from divcheck.divergences import Divergence


@dataclass(frozen=True)
class Bound:
    """r(n) = n^-exponent (ln n)^logs, or the user's own `function` of n."""

    exponent: Fraction | float = Fraction(1, 2)
    logs: Fraction | int = 0
    function: Callable[[float], float] | None = None

    @classmethod
    def of(cls, divergence: Divergence, d: int) -> "Bound":
        """The rate for light tails in `d` dimensions.

        For W_p^p it is that of Fournier and Guillin (2015), which for p = 1 is also the rate of
        Chen et al. Without a transport cost it is that of a sample mean.

        >>> from divcheck import W1Proximal, W2Proximal
        >>> Bound.of(W1Proximal(), 2).formula, Bound.of(W2Proximal(), 6).formula
        ('n^(-1/2) ln n', 'n^(-1/3)')
        """
        power = divergence.cost_power
        if power is None:
            return cls()
        root = 1 if divergence.parts else power  # The plain distance is the p-th root of the cost.
        return cls(Fraction(power, max(d, 2 * power) * root), Fraction(d == 2 * power, root))

    @classmethod
    def given(cls, yardstick: Any) -> "Bound":
        """From the user's `yardstick`: the e of n^-e, or a function of n."""
        if callable(yardstick):
            return cls(function=yardstick)
        exponent = positive(yardstick, "yardstick, the e of n^-e,")
        short = Fraction(float(exponent)).limit_denominator(100)
        return cls(short if float(short) == float(exponent) else float(exponent))

    @property
    def formula(self) -> str:
        if self.function is not None:
            return "the given r(n)"
        power = f"{self.exponent:.4g}" if isinstance(self.exponent, float) else self.exponent
        logs = " ln n" if self.logs == 1 else f" (ln n)^({self.logs})" * bool(self.logs)
        return f"n^(-{power}){logs}"

    def __call__(self, sizes: Array) -> Array:
        if self.function is None:
            return np.asarray(sizes ** -float(self.exponent) * np.log(sizes) ** float(self.logs))
        return np.array([float(positive(self.function(n), f"yardstick({n:g})")) for n in sizes])

    def slope(self, sizes: Array) -> float:
        """The slope that a fit to r(n) itself has over these `sizes`."""
        return float(np.polyfit(np.log(sizes), np.log(self(sizes)), 1)[0])
