"""The two unregularised quantities that the proximal divergences interpolate between."""

from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

from divcheck.core.arguments import positive
from divcheck.divergences.base import Divergence


@dataclass(frozen=True)
class AlphaDivergence(Divergence):
    """D_alpha(P || Q) = (E_Q (dP/dQ)^alpha - 1) / (alpha (alpha - 1)); alpha = 1 is KL."""

    alpha: float | Fraction = 2
    kind: ClassVar[str] = "alpha"

    def __post_init__(self) -> None:
        self._set(alpha=positive(self.alpha, "alpha"))

    @property
    def entropy_order(self) -> float | Fraction:
        return self.alpha

    @property
    def label(self) -> str:
        return f"α-divergence, α = {self.alpha}"


@dataclass(frozen=True)
class Wasserstein(Divergence):
    """The distance W_p(P, Q): the p-th root of the least mean of |X - Y|^p over couplings."""

    p: int = 1
    kind: ClassVar[str] = "wasserstein"

    def __post_init__(self) -> None:
        if self.p not in (1, 2):
            raise ValueError(f"p must be 1 or 2, got {self.p}.")

    @property
    def cost_power(self) -> int:
        return self.p

    @property
    def label(self) -> str:
        return f"W{self.p} distance"


Plain = AlphaDivergence | Wasserstein
