"""The regularised divergences, as validated values."""

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from divcheck.entropies import Entropy, Tsallis
from divcheck.kernels import Gaussian, Kernel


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


@dataclass(frozen=True)
class MMDMoreau:
    """Minimum over measures R >= 0 of D_F(R || Q) + MMD(P, R)^2 / (2 lam) (Neumayer et al., eq. 7).

    The mass of R is free, unless `tight` holds it at 1. A small lam is close to D_F.

    >>> MMDMoreau().fitted([0, 1, 3]).kernel
    Gaussian(width=2.0)
    """

    entropy: Entropy = field(default_factory=Tsallis)
    kernel: Kernel = field(default_factory=Gaussian)
    lam: float = 0.1
    tight: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.entropy, Entropy):
            raise ValueError(f"entropy must be like dc.entropies.KL(), got {self.entropy!r}.")
        if not isinstance(self.kernel, Kernel):
            raise ValueError(f"kernel must be like dc.kernels.Gaussian(), got {self.kernel!r}.")
        _require_positive("lam", self.lam)

    def fitted(self, points: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """This divergence with a median kernel width fixed from the points, for repeated use."""
        return replace(self, kernel=self.kernel.fitted(points, weights))


Proximal = W1Proximal | W2Proximal
Divergence = Proximal | MMDMoreau
