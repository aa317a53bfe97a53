"""Laws that look the same in every direction from their centre."""

from dataclasses import dataclass

import numpy as np

from divcheck import tails
from divcheck.core.arguments import real, whole
from divcheck.core.samples import Array
from divcheck.laws.base import IsotropicLaw, LineLaw, elementwise, exponent, location, probabilities
from divcheck.laws.radii import BallRadius, NormalRadius, StudentRadius
from divcheck.laws.wrapped import as_law


@dataclass(frozen=True, kw_only=True)
class _Centred(IsotropicLaw):
    d: int = 1
    loc: float | tuple[float, ...] = 0.0

    def __post_init__(self) -> None:
        d = whole(self.d, "d", most=1_000_000)
        self._set(d=d, loc=location(self.loc, d))


@dataclass(frozen=True, kw_only=True)
class _Scaled(_Centred):
    scale: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(scale=real(self.scale, "scale", above=0))


@dataclass(frozen=True, kw_only=True)
class StudentT(_Scaled):
    """Student's t in `d` dimensions, with `nu` degrees of freedom, about `loc`, times `scale`.

    The density is proportional to (1 + |x - loc|^2 / (nu scale^2))^(-(nu + d)/2); nu=1 is Cauchy.

    >>> print(StudentT(d=2, nu=1.5).tail)
    power tail with index 3/2
    """

    nu: tails.Exponent

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(nu=exponent(self.nu, "nu"))

    @property
    def radius(self) -> LineLaw:
        return StudentRadius(dimension=self.d, nu=self.nu, scale=self.scale)

    @property
    def regular(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class Normal(_Scaled):
    """In `d` dimensions, with mean `loc` and covariance `scale`^2 I."""

    @property
    def radius(self) -> LineLaw:
        return NormalRadius(dimension=self.d, scale=self.scale)

    @property
    def regular(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class UniformBall(_Scaled):
    """Uniform on the ball of radius `scale` about `loc`, in `d` dimensions."""

    @property
    def radius(self) -> LineLaw:
        return BallRadius(order=self.d, scale=self.scale)

    @property
    def regular(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class PowerBall(_Scaled):
    """Density proportional to |x - `loc`|^`power` within `scale` of loc, in `d` dimensions."""

    power: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(power=real(self.power, "power", above=-self.d))

    @property
    def radius(self) -> LineLaw:
        return BallRadius(order=self.d + self.power, scale=self.scale)


@dataclass(frozen=True, kw_only=True)
class PointMass(_Centred):
    """All the mass at `loc`, in `d` dimensions. Its `logpdf` is +inf there, else -inf."""

    @property
    def radius(self) -> LineLaw:
        return PointMass()

    @property
    def tail(self) -> tails.Bounded:
        return tails.Bounded()

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return np.tile(self.centre, (n, 1))

    @elementwise
    def cdf(self, x: Array) -> Array:
        return np.heaviside(x - self._middle, 1)

    @elementwise
    def sf(self, x: Array) -> Array:
        return 1 - self.cdf(x)

    @elementwise
    def logpdf(self, x: Array) -> Array:
        return np.where(x == self._middle, np.inf, -np.inf)

    @elementwise
    def ppf(self, u: Array) -> Array:
        return self._middle + 0 * probabilities(u)

    isf = ppf

    @property
    def has_density(self) -> bool:
        return False

    def atoms(self) -> dict[float, float]:
        return {self._middle: 1.0}

    def exponential(self, side: int) -> None:
        return None

    def intervals(self) -> tuple[tuple[float, float], ...]:
        return (self.support(),)


@dataclass(frozen=True, kw_only=True)
class Isotropic(_Centred):
    """Any law on (0, inf) as the `distance` from `loc`, in a random direction of R^`d`."""

    distance: LineLaw

    def __post_init__(self) -> None:
        super().__post_init__()
        law = as_law(self.distance)
        self._set(distance=law)
        if not isinstance(law, LineLaw) or law.d != 1 or law.support()[0] < 0 or law.cdf(0.0) > 0:
            raise ValueError(f"distance must be a law on (0, inf), got {law!r}.")

    @property
    def radius(self) -> LineLaw:
        return self.distance

    @property
    def regular(self) -> bool:
        return self.d == 1 and self.distance.regular
