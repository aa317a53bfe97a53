"""Frozen `scipy.stats` laws as divcheck laws."""

import math
from functools import partial
from typing import Any

import numpy as np

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws.base import Interval, Law, LineLaw, elementwise
from divcheck.laws.isotropic import Isotropic, Normal, StudentT
from divcheck.laws.scipy_tails import REGULAR, TAILS


class _Wrapper(Law):
    """Equality follows the repr, which names the family and all its parameters."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))


class ScipyLaw(_Wrapper, LineLaw):
    """A frozen continuous law on the line. Its far tail is as accurate as SciPy's."""

    def __init__(self, frozen: Any) -> None:
        from scipy import stats

        family = frozen.dist
        names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = {"loc": 0, "scale": 1, **dict(zip(names, frozen.args, strict=False)), **frozen.kwds}
        if any(np.ndim(value) for value in given.values()) or np.isnan(frozen.support()).any():
            raise ValueError(f"scipy.stats.{family.name} does not accept the parameters {given}.")
        self.frozen = frozen
        self.parameters = {name: float(given[name]) for name in names}
        # A subclass of the user's may carry any name, so only SciPy's own are looked up.
        own = type(getattr(stats, family.name, None)) is type(family)
        self.family = family.name if own else None

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self.parameters.items())
        if self.family:
            return f"scipy.stats.{self.family}({listed})"
        # Such a law may hold state beyond its parameters, as a histogram does.
        deciles = ", ".join(f"{value:.12g}" for value in self.ppf(np.arange(1, 10) / 10))
        return f"{type(self.frozen.dist).__name__}({listed}; deciles {deciles})"

    @property
    def tail(self) -> tails.Radial | tails.Sides:
        shapes = list(self.parameters.values())[:-2]
        known: tails.Radial | tuple[tails.Radial, tails.Radial] = tails.Unknown()
        if self.family in TAILS and all(map(math.isfinite, shapes)):
            known = TAILS[self.family](*map(tails.exact, shapes))
        pair = known if isinstance(known, tuple) else (known, known)
        left, right = (
            tails.Bounded() if math.isfinite(end) else side
            for end, side in zip(self.support(), pair, strict=True)
        )
        return left if left == right else tails.Sides(left, right)

    @property
    def regular(self) -> bool:
        return self.family in REGULAR

    def support(self) -> Interval:
        low, high = self.frozen.support()
        return float(low), float(high)

    @elementwise
    def cdf(self, x: Array) -> Any:
        return self.frozen.cdf(x)

    @elementwise
    def sf(self, x: Array) -> Any:
        return self.frozen.sf(x)

    @elementwise
    def logpdf(self, x: Array) -> Any:
        return self.frozen.logpdf(x)

    @elementwise
    def ppf(self, u: Array) -> Any:
        return self.frozen.ppf(u)

    @elementwise
    def isf(self, u: Array) -> Any:
        return self.frozen.isf(u)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return np.asarray(self.frozen.rvs(size=n, random_state=rng), dtype=float)


class Elliptical(_Wrapper):
    """A standard normal or Student-t law under an invertible affine map, which keeps its tail."""

    def __init__(self, standard: Normal | StudentT, loc: Array, matrix: Array) -> None:
        if np.linalg.matrix_rank(matrix, hermitian=True) < standard.d:
            raise ValueError("The covariance or shape matrix is singular; drop a coordinate.")
        self.standard, self.d = standard, standard.d
        self.loc, self.matrix = np.array(loc, dtype=float), np.array(matrix, dtype=float)

    def __repr__(self) -> str:
        return f"Elliptical({self.standard!r}, {self.loc.tolist()}, {self.matrix.tolist()})"

    @property
    def tail(self) -> tails.Radial:
        return self.standard.tail

    @property
    def regular(self) -> bool:
        return True

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        sheared = self.standard.sample(n, rng) @ np.linalg.cholesky(self.matrix).T
        return np.asarray(self.loc + sheared)


def _elliptical(nu: float, loc: Any, matrix: Array) -> Law:
    d = len(matrix)
    family: Any = Normal if nu == math.inf else partial(StudentT, nu=nu)
    if np.array_equal(matrix, matrix[0, 0] * np.eye(d)):
        isotropic: Law = family(d=d, loc=loc, scale=math.sqrt(matrix[0, 0]))
        return isotropic
    return Elliptical(family(d=d), loc, matrix)


def _native(law: ScipyLaw) -> Law:
    """The same law from this package, if that is isotropic or reaches further into the tail."""
    from scipy import stats

    loc, scale = law.parameters["loc"], law.parameters["scale"]
    if law.family == "laplace":  # SciPy's logpdf underflows at 745 scales.
        return Isotropic(loc=loc, distance=ScipyLaw(stats.expon(scale=scale)))
    nu = {"norm": math.inf, "cauchy": 1, "t": law.parameters.get("df")}.get(law.family or "")
    if nu is None:
        return law
    return Normal(loc=loc, scale=scale) if nu == math.inf else StudentT(nu=nu, loc=loc, scale=scale)


def as_law(law: Any) -> Law:
    """Return a divcheck law as it is, and wrap a frozen continuous `scipy.stats` law.

    >>> from scipy import stats
    >>> print(as_law(stats.lomax(1.5)).tail)
    bounded support on the left, power tail with index 3/2 on the right
    """
    if isinstance(law, Law):
        return law
    from scipy import stats

    if isinstance(getattr(law, "dist", None), stats.rv_continuous):
        return _native(ScipyLaw(law))
    if isinstance(law, type(stats.multivariate_normal())):
        return _elliptical(math.inf, law.mean, law.cov)
    if isinstance(law, type(stats.multivariate_t())):
        return _elliptical(law.df, law.loc, law.shape)
    raise ValueError(
        "Expected a law from divcheck.laws or a frozen continuous scipy.stats law such as "
        f"scipy.stats.t(3), got {type(law).__name__}."
    )


def is_law(given: Any) -> bool:
    """Whether an argument that may be a law or data is meant as a law. Frames can `sample` too."""
    return not hasattr(given, "__len__") and any(hasattr(given, name) for name in ("sample", "rvs"))
