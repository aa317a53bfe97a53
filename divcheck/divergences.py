"""The regularised divergences, as validated values."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar


def _require_positive(name: str, value: Any) -> None:
    if getattr(value, "free_symbols", None):  # A SymPy symbol is left free for the theory.
        return
    try:
        valid = bool(0 < value < math.inf)  # Written this way round, NaN fails too.
    except TypeError:
        valid = False
    if not valid:
        raise ValueError(f"{name} must be a positive, finite number, got {value}.")


@dataclass(frozen=True)
class W1Proximal:
    """Infimum over laws R of D_alpha(R || Q) + L * W_1(P, R) (Chen et al., eq. 5)."""

    alpha: float | Fraction = 2
    L: float = 1
    p: ClassVar[int] = 1

    def __post_init__(self) -> None:
        _require_positive("alpha", self.alpha)
        _require_positive("L", self.L)

    @property
    def c(self) -> float:
        """The weight on the transport cost."""
        return float(self.L)


@dataclass(frozen=True)
class W2Proximal:
    """Infimum over laws R of D_alpha(R || Q) + lam * W_2(P, R)^2 (Chen et al., eq. 6)."""

    alpha: float | Fraction = 1
    lam: float = 1
    p: ClassVar[int] = 2

    def __post_init__(self) -> None:
        _require_positive("alpha", self.alpha)
        _require_positive("lam", self.lam)

    @property
    def c(self) -> float:
        """The weight on the transport cost."""
        return float(self.lam)


Proximal = W1Proximal | W2Proximal
Divergence = Proximal
