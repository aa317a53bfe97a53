"""The Wasserstein proximals of the alpha-divergences (Chen et al.)."""

from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

from divcheck.core.arguments import positive
from divcheck.divergences.base import Regularised
from divcheck.divergences.plain import AlphaDivergence, Wasserstein


@dataclass(frozen=True)
class Proximal(Regularised):
    """Infimum over laws R of D_alpha(R || Q) + c * W_p(P, R)^p."""

    alpha: float | Fraction
    p: ClassVar[int]

    def __post_init__(self) -> None:
        self._set(**{key: positive(getattr(self, key), key) for key in ("alpha", self.weight_name)})

    @property
    def c(self) -> float:
        """The weight on the transport cost."""
        return self.weight

    @property
    def entropy_order(self) -> float | Fraction:
        return self.alpha

    @property
    def cost_power(self) -> int:
        return self.p

    @property
    def parts(self) -> tuple[AlphaDivergence, Wasserstein]:
        return AlphaDivergence(self.alpha), Wasserstein(self.p)

    @property
    def label(self) -> str:
        return f"W{self.p} proximal, α = {self.alpha}, {self.weight_symbol} = {self.weight:g}"


@dataclass(frozen=True)
class W1Proximal(Proximal):
    """Infimum over laws R of D_alpha(R || Q) + L * W_1(P, R) (Chen et al., eq. 5)."""

    alpha: float | Fraction = 2
    L: float = 1
    p: ClassVar[int] = 1
    kind: ClassVar[str] = "w1"
    weight_name: ClassVar[str] = "L"
    weight_symbol: ClassVar[str] = "L"


@dataclass(frozen=True)
class W2Proximal(Proximal):
    """Infimum over laws R of D_alpha(R || Q) + lam * W_2(P, R)^2 (Chen et al., eq. 6)."""

    alpha: float | Fraction = 1
    lam: float = 1
    p: ClassVar[int] = 2
    kind: ClassVar[str] = "w2"
