"""The two unregularised quantities that the proximal divergences interpolate between."""

from dataclasses import dataclass
from fractions import Fraction

from divcheck import tails


@dataclass(frozen=True)
class AlphaDivergence:
    """D_alpha(P || Q) = (E_Q (dP/dQ)^alpha - 1) / (alpha (alpha - 1)); alpha = 1 is KL."""

    alpha: float | Fraction = 2

    def __post_init__(self) -> None:
        tails.positive(self.alpha, "alpha")


@dataclass(frozen=True)
class Wasserstein:
    """The distance W_p(P, Q): the p-th root of the least mean of |X - Y|^p over couplings."""

    p: int = 1

    def __post_init__(self) -> None:
        if self.p not in (1, 2):
            raise ValueError(f"p must be 1 or 2, got {self.p}.")


Plain = AlphaDivergence | Wasserstein
