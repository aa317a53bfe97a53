"""The MMD-Moreau envelope of an f-divergence (Neumayer et al.)."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.arguments import positive, whole
from divcheck.divergences.base import Regularised
from divcheck.entropies import Entropy, Tsallis
from divcheck.kernels import Gaussian, Kernel


@dataclass(frozen=True)
class MMDMoreau(Regularised):
    """Minimum over measures R >= 0 of D_F(R || Q) + MMD(P, R)^2 / (2 lam) (Neumayer et al., eq. 7).

    F is the `entropy`, and the MMD is that of the `kernel`. The mass of R is free, unless `tight`
    holds it at 1. A small lam is close to D_F.

    >>> MMDMoreau().fitted([0, 1, 3]).kernel
    Gaussian(width=2.0)
    """

    entropy: Entropy = field(default_factory=Tsallis)
    kernel: Kernel = field(default_factory=Gaussian)
    lam: float = 0.1
    tight: bool = False
    kind: ClassVar[str] = "mmd"

    def __post_init__(self) -> None:
        if not isinstance(self.entropy, Entropy):
            raise ValueError(f"entropy must be like dc.entropies.KL(), got {self.entropy!r}.")
        if not isinstance(self.kernel, Kernel):
            raise ValueError(f"kernel must be like dc.kernels.Gaussian(), got {self.kernel!r}.")
        self._set(lam=positive(self.lam, "lam"))

    @property
    def label(self) -> str:
        name = f"MMD envelope, {self.entropy}, {self.kernel}, λ = {self.weight:g}"
        short = re.sub(r"\d+\.\d{5,}", lambda number: f"{float(number[0]):.5g}", name)
        return short + ", tight" * self.tight

    def convexity(self, d: int) -> float:
        """Neumayer et al.'s M = 8 sqrt((d + 2) phi''(0) phi(0)) / lam, in dimension `d`.

        The envelope is (-M)-convex along generalised geodesics, so its gradient flow is unique.

        >>> MMDMoreau(kernel=Gaussian(1), lam=0.5).convexity(2)
        16.0
        """
        kernel = self.kernel
        bend = float(kernel.bend(np.zeros(1))[0])
        if not math.isfinite(bend):
            raise ValueError(f"The constant needs phi''(0), and {kernel} has none that is known.")
        root = math.sqrt((whole(d, "d") + 2) * bend)
        return 8 * root * kernel.peak / self.weight / kernel.length / kernel.length

    def safe_step(self, d: int) -> float:
        """1 / M: a step size with which a flow in dimension `d` never raises the objective."""
        return 1 / self.convexity(d)

    def fitted(self, points: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """This divergence with a median kernel width fixed from `points` and their `weights`."""
        return replace(self, kernel=self.kernel.fitted(points, weights))
