"""Each kind of SciPy law as the divcheck law that knows most about it."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from divcheck.core.samples import Array
from divcheck.laws.affine import Affine
from divcheck.laws.base import Law
from divcheck.laws.isotropic import Isotropic, Normal, PointMass, StudentT
from divcheck.laws.limits import Truncated
from divcheck.laws.line import Uniform
from divcheck.laws.maps import Exp
from divcheck.laws.mixing import Mixture
from divcheck.laws.scipy_laws.continuous import ScipyLaw
from divcheck.laws.scipy_laws.discrete import Counts
from divcheck.laws.stable import Stable


class _Elliptical(Affine):
    """A standard law under the Cholesky factor of `shape`, printed as it was given."""

    def __init__(self, standard: Law, loc: Array, shape: Array) -> None:
        super().__init__(standard, np.linalg.cholesky(shape), loc)
        self._record("Elliptical", standard, self.shift.tolist(), shape.tolist())


def _elliptical(nu: float, loc: Array, shape: Array) -> Law:
    d, shape = len(shape), np.asarray(shape, dtype=float)
    family: Any = Normal if nu == math.inf else partial(StudentT, nu=nu)
    if not shape.any():
        return PointMass(d=d, loc=tuple(loc))
    if np.array_equal(shape, shape[0, 0] * np.eye(d)):
        isotropic: Law = family(d=d, loc=loc, scale=math.sqrt(shape[0, 0]))
        return isotropic
    units = np.sqrt(np.where(np.diag(shape) > 0, np.diag(shape), 1))
    values, vectors = np.linalg.eigh(shape / np.outer(units, units))
    if (kept := values > 1e-13 * d).all():
        return _Elliptical(family(d=d), loc, shape)
    root = units[:, None] * vectors[:, kept] * np.sqrt(values[kept])
    return Affine(family(d=int(kept.sum())), root, loc)


def _stable(frozen: Any, alpha: float, beta: float, loc: float, scale: float) -> Law:
    if frozen.parameterization == "S0":
        skew = 2 / math.pi * math.log(scale) if alpha == 1 else math.tan(math.pi * alpha / 2)
        loc -= beta * scale * skew * (alpha < 2)
    return Stable(alpha, beta, loc=loc, scale=scale)


def _native(law: ScipyLaw) -> Law:
    """The same law from this package, if that is isotropic, quicker or more accurate."""
    *shapes, loc, scale = law.parameters.values()
    named: tuple[Any, ...] = (law.family, *shapes)
    match named:
        case ("norm",) | ("t", math.inf) | ("pearson3", 0):
            return Normal(loc=loc, scale=scale)
        case ("cauchy",) | ("t", _):
            return StudentT(nu=(*shapes, 1)[0], loc=loc, scale=scale)
        case ("laplace",):
            return Isotropic(loc=loc, distance=ScipyLaw(stats.expon(scale=scale)))
        case ("landau",):
            return Affine(Stable(1, 1), scale, loc)
        case "levy_stable", alpha, beta:
            return _stable(law.frozen, alpha, beta, loc, scale)
        case "pearson3", skew:  # SciPy gives it the whole line as its support.
            return Affine(stats.gamma(4 / skew**2), scale * skew / 2, loc - 2 * scale / skew)
        case "vonmises", kappa if (loc, scale) == (0, 1):
            return ScipyLaw(stats.vonmises_line(kappa))
        case "vonmises", _:
            raise ValueError(
                "A shifted or scaled vonmises law wraps on the circle; use vonmises_line."
            )
    return law


class RandomVariable(stats.rv_continuous):  # type: ignore[misc]
    """One of SciPy's random variables behind the older interface."""

    variable: Any

    def _logpdf(self, x: Array) -> Any:
        return self.variable.logpdf(x)

    def _cdf(self, x: Array) -> Any:
        return self.variable.cdf(x)

    def _sf(self, x: Array) -> Any:
        return self.variable.ccdf(x)

    def _ppf(self, u: Array) -> Any:
        return self.variable.icdf(u)

    def _isf(self, u: Array) -> Any:
        return self.variable.iccdf(u)

    def _rvs(self, size: Any = None, random_state: Any = None) -> Any:
        return self.variable.sample(size, rng=random_state)


def _from_variable(variable: Any, tail: Any) -> Law:
    """SciPy keeps the operand of a transformation, and a wrapped family, in private fields."""
    if np.ndim(variable.support()[0]) or np.isnan(variable.support()).any():
        raise ValueError(f"Expected one law with valid parameters, got {variable!r}.")
    formulas = (getattr(variable, name, None) for name in ("_pdf_formula", "_logpdf_formula"))
    owners = (getattr(formula, "__self__", None) for formula in formulas)
    family = next((owner for owner in owners if isinstance(owner, stats.rv_continuous)), None)
    own = type(variable).__module__.startswith("scipy.") and tail is None
    match type(variable).__name__ if own else None:
        case "Normal" | "StandardNormal":
            return Normal(loc=float(variable.mean()), scale=float(variable.standard_deviation()))
        case "Uniform":
            return Uniform(*variable.support())
        case "Logistic":
            return ScipyLaw(stats.logistic())
        case "Binomial":
            return Counts(stats.binom(int(variable.n), variable.p))
        case "Mixture":
            return Mixture(variable.components, variable.weights)
        case "TruncatedDistribution":
            return Truncated(variable._dist, float(variable.lb), float(variable.ub))
        case "ShiftedScaledDistribution":
            return Affine(variable._dist, variable.scale, variable.loc)
        case "MonotonicTransformedDistribution" if variable._g is np.exp:
            return Exp(variable._dist)
        case "CustomDistribution" if family:
            return converted(family(**variable._original_parameters), None)
    if any(kind.__name__ == "DiscreteDistribution" for kind in type(variable).__mro__):
        raise ValueError(f"Give {variable!r} as a frozen law, such as scipy.stats.poisson(3).")
    low, high = variable.support()
    frozen = RandomVariable(a=low, b=high, name="variable")()
    frozen.dist.variable = variable
    return ScipyLaw(frozen, tail)


def converted(law: Any, tail: Any) -> Law:
    """`law` as a divcheck law, with the declared `tail` if there is one."""
    if isinstance(law, stats.rv_continuous | stats.rv_discrete) and not law.shapes:
        law = law()  # A histogram, say, which has no parameters to freeze.
    family = getattr(law, "dist", None)
    if isinstance(family, stats.rv_continuous):
        return _native(ScipyLaw(law, tail))
    if hasattr(law, "iccdf"):
        return _from_variable(law, tail)
    if tail is not None:
        raise ValueError("tail is for continuous SciPy laws of your own; see laws.Custom.")
    if isinstance(family, stats.rv_discrete):
        return Counts(law)
    if isinstance(law, type(stats.multivariate_normal())):
        return _elliptical(math.inf, law.mean, law.cov)
    if isinstance(law, type(stats.multivariate_t())):
        return _elliptical(law.df, law.loc, law.shape)
    raise ValueError(
        "Expected a law from divcheck.laws or a frozen scipy.stats law such as scipy.stats.t(3), "
        f"got {type(law).__name__}. Wrap any other sampler in laws.Custom."
    )
