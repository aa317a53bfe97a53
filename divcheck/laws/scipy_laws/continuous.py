"""A continuous SciPy law on the line.

Its density is used as far out as it behaves. Its distribution functions and quantiles are used in
the body, where they have a formula; the tails come from integrating the density.
"""

import hashlib
import math
import warnings
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws.base import Interval, LineLaw, elementwise, probabilities
from divcheck.laws.declared import fitted_tail
from divcheck.laws.numerics.continuation import Continued
from divcheck.laws.numerics.interpolant import Interpolant
from divcheck.laws.numerics.table import LogDensity, Table
from divcheck.laws.scipy_laws.densities import LOG_DENSITIES
from divcheck.laws.scipy_laws.families import DECAYS, REGULAR, TAILS
from divcheck.laws.tabulated import Tabulated

_BODY = 1e-4  # Tail masses from which 1 - cdf and its inverse are still good to 1e-11.
# Their distribution functions integrate or sum afresh at every point.
_SLOW = frozenset({"genhyperbolic", "geninvgauss", "norminvgauss"})
_SLOW_DENSITY = frozenset({"irwinhall", "ksone", "kstwo", "studentized_range"})


def family_of(frozen: Any) -> str | None:
    """The name of the family, if it is SciPy's own. A law of the user's may carry any name."""
    family = frozen.dist
    original: Any = getattr(stats, str(family.name), None)
    same = type(original) is type(family) and (family.a, family.b) == (original.a, original.b)
    return family.name if same else None


def parameters_of(frozen: Any) -> dict[str, Any]:
    """The shapes, then `loc`, then for a continuous law `scale`."""
    family = frozen.dist
    defaults = {"loc": 0, "scale": 1} if isinstance(family, stats.rv_continuous) else {"loc": 0}
    names = [*(family.shapes or "").replace(",", " ").split(), *defaults]
    given = {**defaults, **dict(zip(names, frozen.args, strict=False)), **frozen.kwds}
    support = np.asarray(frozen.support(), dtype=float)
    if (
        support.ndim > 1
        or np.isnan(support).any()
        or not np.isfinite([given[k] for k in defaults]).all()
    ):
        raise ValueError(f"scipy.stats.{family.name} does not accept the parameters {given}.")
    return {name: np.asarray(given[name], dtype=float).tolist() for name in names}


def fingerprint(values: Array) -> str:
    """A short digest of `values`, to nine digits."""
    return hashlib.sha256(" ".join(f"{x:.8e}" for x in values).encode()).hexdigest()[:12]


class ScipyLaw(Tabulated):
    """`frozen`, with the declared `tail` if it is not one of SciPy's families."""

    def __init__(self, frozen: Any, tail: Any = None) -> None:
        self.frozen, self.family, self.parameters = frozen, family_of(frozen), parameters_of(frozen)
        *self._shapes, self._loc, self._scale = self.parameters.values()
        self._declared = None
        if tail is not None:
            if self.family:
                raise ValueError(f"tail is for laws of your own; that of {self} is known.")
            self._declared = fitted_tail(tail, self._formula, self.support(), *self._bulk)

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self.parameters.items())
        if self.family:
            return f"scipy.stats.{self.family}({listed})"
        # Such a law may hold state beyond its parameters, as a histogram does.
        return f"{type(self.frozen.dist).__name__}({listed}; fingerprint {self._fingerprint})"

    @cached_property
    def _fingerprint(self) -> str:
        x = self._loc + self._scale * np.sinh(np.linspace(-30, 30, 601))
        if np.isfinite(self.support()).all():
            x = np.linspace(*self.support(), 4001)
        with np.errstate(all="ignore"):
            return fingerprint(np.append(self.support(), self._formula(x)))

    def _identity(self) -> Any:
        """No number of values shows that two laws of the user's are the same."""
        return repr(self) if self.family else (id(self.frozen), self._declared)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ScipyLaw) and other._identity() == self._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    @cached_property
    def tail(self) -> tails.Radial | tails.Sides:
        if self._declared:
            return self._declared
        known: tails.Radial | tuple[tails.Radial, tails.Radial] = tails.Unknown()
        # Only the limits of a truncated family may be infinite.
        valid = all(map(math.isfinite, self._shapes)) or str(self.family).startswith("trunc")
        if self.family in TAILS and valid and np.isinf(self._support).any():
            known = TAILS[self.family](
                *(x if math.isinf(x) else tails.exact(x) for x in self._shapes)
            )
        pairs = zip(
            self.support(), known if isinstance(known, tuple) else (known, known), strict=True
        )
        return tails.joined(*(side if math.isinf(end) else tails.Bounded() for end, side in pairs))

    @property
    def regular(self) -> bool:
        return self.family in REGULAR

    def exponential(self, side: int) -> tuple[Any, Any] | None:
        if self.family not in DECAYS or tails.sides(self.tail)[side > 0] != tails.EXPONENTIAL:
            return None
        rate, power = DECAYS[self.family](side, *map(tails.exact, self._shapes))
        return Fraction(rate) / tails.exact(self._scale), power

    @cached_property
    def _support(self) -> Interval:
        low, high = self.frozen.support()
        return float(low), float(high)

    def support(self) -> Interval:
        return self._support

    def unshifted(self) -> tuple[Any, float]:
        return (
            ((self.family, *self._shapes, self._scale), self._loc) if self.family else (self, 0.0)
        )

    def intervals(self) -> tuple[Interval, ...]:
        if self.family in ("dgamma", "dweibull"):  # They have a pole or a zero in the middle.
            return (-math.inf, self._loc), (self._loc, math.inf)
        return (self._support,)

    def _has(self, method: str) -> bool:
        """Whether the family has a formula of its own, and not SciPy's numerical default."""
        own = getattr(type(self.frozen.dist), method) is not getattr(stats.rv_continuous, method)
        broken = (
            self.family == "kappa4" and self._shapes[0] < 0 == self._shapes[1]
        )  # NaN quantiles.
        return own and not broken and self.family not in _SLOW | _SLOW_DENSITY

    @cached_property
    def _bulk(self) -> tuple[float, float]:
        """The middle and the width of the law, as far as they are known without the table."""
        if not self._has("_cdf"):
            return float(np.clip(self._loc, *self.support())), self._scale
        low, middle, high = self.frozen.ppf([0.25, 0.5, 0.75])
        if not 0 < high - low < 1e290:
            raise ValueError(
                f"The quartiles of {self} are beyond the range or precision of float64."
            )
        return float(middle), float(high - low)

    def spread(self) -> float:
        return self._bulk[1]

    def landmarks(self) -> Array:
        points = np.clip([self._loc, self._bulk[0], *self.support()], *self.support())
        return np.unique(points[np.isfinite(points)])

    def _formula(self, x: Array) -> Array:
        if self.family in LOG_DENSITIES:
            logs = LOG_DENSITIES[self.family]((x - self._loc) / self._scale, *self._shapes)
            inside = (x >= self._support[0]) & (x <= self._support[1]) & ~np.isnan(logs)
            return np.where(inside, logs - math.log(self._scale), -np.inf)
        if not (self._has("_pdf") or self._has("_logpdf") or self.family):
            return self._differenced(x)
        try:
            with warnings.catch_warnings(action="ignore"):
                return np.asarray(self.frozen.logpdf(x), dtype=float)
        except OverflowError:  # Boost gives up on the whole array for one extreme point.
            if x.size == 1:
                return np.full(x.shape, np.nan)
            return np.concatenate([*map(self._formula, np.array_split(x.ravel(), 2))]).reshape(
                x.shape
            )

    def _differenced(self, x: Array) -> Array:
        """The log-density from the distribution functions, or NaN where rounding hides it."""
        (middle, width), (low, high) = self._bulk, self._support
        step = np.minimum(1e-4 * (width + np.abs(x - middle)), 1e-2 * np.minimum(x - low, high - x))
        points = x + np.multiply.outer([-2, -1, 1, 2], step)
        upper = (x > middle) & self._has("_sf")
        masses = np.where(upper, -self.frozen.sf(points), self.frozen.cdf(points))
        rise = np.tensordot(np.array([1, -8, 8, -1]) / 12, masses, 1)
        inner = np.abs(np.abs(masses[0]) - 0.5) < 0.4999  # There, no rise is a gap in the support.
        logs = np.where(inner | (rise > 1e-12), np.log(np.maximum(rise, 0) / step), np.nan)
        return np.where(step > 0, logs, -np.inf)

    @cached_property
    def _density(self) -> Continued:
        formula: LogDensity = self._formula
        if self.family in _SLOW_DENSITY:
            formula = Interpolant(formula, self.tail, self.landmarks(), self._scale, tolerance=1e-7)
        with np.errstate(all="ignore"):
            return Continued(formula, self.tail, self._loc, self._bulk[1])

    def reach(self) -> Interval:
        return self._density.reach

    @elementwise
    def logpdf(self, x: Array) -> Array:
        return self._density(x)

    @cached_property
    def _body(self) -> Interval:
        """Where SciPy's distribution functions are used. With no density of its own, everywhere."""
        ends = [-math.inf, math.inf]
        for k, inverse in enumerate((self.frozen.ppf, self.frozen.isf)):
            if math.isinf(self._support[k]) and (
                self._has("_pdf") or self._has("_logpdf") or self._declared
            ):
                ends[k] = float(inverse(_BODY))
        return ends[0], ends[1]

    @cached_property
    def _table(self) -> Table:
        if not (self.family and self._has("_cdf")):
            return self._checked_table(self.logpdf, 1.0)
        return Table(self.logpdf, self._support, self.landmarks(), self.spread(), normalise=False)

    def _mass(self, x: Array, k: int, formula: Callable[[Array], Any]) -> Array:
        if not self._has("_cdf"):
            return self._table.mass(x, k)
        far, masses = (x < self._body[0]) | (x > self._body[1]), np.empty(x.shape)
        masses[~far] = formula(x[~far])
        if far.any():
            left, outer = x[far] < self._body[0], [self._table.mass(x[far], j) for j in (0, 1)]
            masses[far] = np.where(left != k, outer[k], 1 - outer[1 - k])
        return masses

    @elementwise
    def cdf(self, x: Array) -> Array:
        return self._mass(x, 0, self.frozen.cdf)

    @elementwise
    def sf(self, x: Array) -> Array:
        return self._mass(x, 1, self.frozen.sf)

    def _inverted(self, below: Array, above: Array) -> Array:
        if not self._has("_cdf"):
            return self._table.quantile(below, above)
        far = np.zeros(below.shape, dtype=bool)
        for u, end in zip((below, above), self._body, strict=True):
            far |= (u < _BODY) & math.isfinite(end)
        x, right = np.full(below.shape, np.nan), below > 0.5
        if far.any():
            x[far] = self._table.quantile(below[far], above[far])
        if self._has("_ppf"):
            with warnings.catch_warnings(action="ignore"):
                x[~far & right] = self.frozen.isf(probabilities(above[~far & right]))
                x[~far & ~right] = self.frozen.ppf(below[~far & ~right])
        # Near an end of the support, some of Boost's quantiles run off to the other side.
        lost = np.isnan(x) | ((np.minimum(below, above) < _BODY) & ((x > self._bulk[0]) != right))
        x[lost] = LineLaw._inverted(self, below[lost], above[lost])
        return x

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        if type(self.frozen.dist)._rvs is stats.rv_continuous._rvs and not self._has("_ppf"):
            return self.ppf(rng.uniform(size=n))  # SciPy would solve for each point in turn.
        return np.asarray(self.frozen.rvs(size=n, random_state=rng), dtype=float)
