"""The tails of SciPy's named laws, as functions of their exact shape parameters."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from divcheck.tails import EXPONENTIAL, GAUSSIAN, Light, Lognormal, Power, Radial, Unknown

# The tail on each unbounded side. A side on which the support ends is found from the support.
TAILS: dict[str, Callable[..., Radial | tuple[Radial, Radial]]] = {
    "betaprime": lambda a, b: Power(b),
    "burr": lambda c, d: Power(c),
    "burr12": lambda c, d: Power(c * d),
    "cauchy": lambda: Power(1),
    "chi": lambda df: GAUSSIAN,
    "chi2": lambda df: EXPONENTIAL,
    "dgamma": lambda a: EXPONENTIAL,
    "dweibull": lambda c: Light(c),
    "erlang": lambda a: EXPONENTIAL,
    "expon": lambda: EXPONENTIAL,
    "f": lambda dfn, dfd: Power(Fraction(dfd) / 2),
    "fisk": lambda c: Power(c),
    "foldcauchy": lambda c: Power(1),
    "foldnorm": lambda c: GAUSSIAN,
    "gamma": lambda a: EXPONENTIAL,
    "genextreme": lambda c: (
        Power(-1 / Fraction(c))
        if c < 0
        else Light(1 / Fraction(c))
        if c
        else (Unknown(), EXPONENTIAL)
    ),
    "gennorm": lambda beta: Light(beta),
    "genpareto": lambda c: Power(1 / Fraction(c)) if c > 0 else EXPONENTIAL,
    "gibrat": lambda: Lognormal(),
    "gumbel_l": lambda: (EXPONENTIAL, Unknown()),
    "gumbel_r": lambda: (Unknown(), EXPONENTIAL),
    "halfcauchy": lambda: Power(1),
    "halflogistic": lambda: EXPONENTIAL,
    "halfnorm": lambda: GAUSSIAN,
    "hypsecant": lambda: EXPONENTIAL,
    "invgamma": lambda a: Power(a),
    "invgauss": lambda mu: EXPONENTIAL,
    "invweibull": lambda c: Power(c),
    "jf_skew_t": lambda a, b: (Power(2 * a), Power(2 * b)),
    "johnsonsu": lambda a, b: Lognormal(),
    "laplace": lambda: EXPONENTIAL,
    "laplace_asymmetric": lambda kappa: EXPONENTIAL,
    "levy": lambda: Power(Fraction(1, 2)),
    "levy_l": lambda: Power(Fraction(1, 2)),
    "levy_stable": lambda alpha, beta: _stable(alpha, beta),
    "logistic": lambda: EXPONENTIAL,
    "loglaplace": lambda c: Power(c),
    "lognorm": lambda s: Lognormal(),
    "lomax": lambda c: Power(c),
    "maxwell": lambda: GAUSSIAN,
    "nct": lambda df, nc: Power(df),
    "norm": lambda: GAUSSIAN,
    "norminvgauss": lambda a, b: EXPONENTIAL,
    "pareto": lambda b: Power(b),
    "rayleigh": lambda: GAUSSIAN,
    "skewcauchy": lambda a: Power(1),
    "skewnorm": lambda a: GAUSSIAN,
    "t": lambda df: Power(df),
    "wald": lambda: EXPONENTIAL,
    "weibull_max": lambda c: Light(c),
    "weibull_min": lambda c: Light(c),
}

# Densities that are continuous and positive on the whole of the closed support.
REGULAR = frozenset(
    {"cauchy", "expon", "gennorm", "halfcauchy", "halfnorm", "hypsecant", "jf_skew_t", "johnsonsu"}
    | {"laplace", "logistic", "lomax", "nct", "norm", "pareto", "skewnorm", "t", "uniform"}
)


def _stable(alpha: Any, beta: Any) -> Radial | tuple[Radial, Radial]:
    """A fully skewed stable law has its power tail on one side only."""
    if alpha == 2:
        return GAUSSIAN
    return Unknown() if beta == 1 else Power(alpha), Unknown() if beta == -1 else Power(alpha)
