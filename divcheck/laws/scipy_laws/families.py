"""The tails of SciPy's named laws, as functions of their exact shape parameters."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from divcheck.tails import EXPONENTIAL, GAUSSIAN, Light, Lognormal, Power, Radial, Steep, Survival


def _kappa(h: Any, k: Any) -> tuple[Radial, Radial]:
    right = Power(-1 / Fraction(k)) if k < 0 else EXPONENTIAL
    if h < 0:
        return Power(-1 / Fraction(h * k)) if k > 0 else EXPONENTIAL, right
    return Light(1 / Fraction(k)) if k > 0 else Steep(), right


def _hyperbolic(p: Any, a: Any, b: Any) -> tuple[Radial, Radial]:
    return Power(-p) if b == -a else EXPONENTIAL, Power(-p) if b == a else EXPONENTIAL


# The tail on each unbounded side. A side on which the support ends is found from the support.
TAILS: dict[str, Callable[..., Radial | tuple[Radial, Radial]]] = {
    "alpha": lambda a: Power(1),
    "betaprime": lambda a, b: Power(b),
    "burr": lambda c, d: Power(c),
    "burr12": lambda c, d: Power(c * d),
    "cauchy": lambda: Power(1),
    "chi": lambda df: GAUSSIAN,
    "chi2": lambda df: EXPONENTIAL,
    "crystalball": lambda beta, m: (Power(m - 1), GAUSSIAN),
    "dgamma": lambda a: EXPONENTIAL,
    "dpareto_lognorm": lambda u, s, a, b: Power(a),
    "dweibull": lambda c: Light(c),
    "erlang": lambda a: EXPONENTIAL,
    "expon": lambda: EXPONENTIAL,
    "exponnorm": lambda k: (GAUSSIAN, EXPONENTIAL),
    "exponpow": lambda b: Steep(),
    "exponweib": lambda a, c: Light(c),
    "f": lambda dfn, dfd: Power(Fraction(dfd) / 2),
    "fatiguelife": lambda c: EXPONENTIAL,
    "fisk": lambda c: Power(c),
    "foldcauchy": lambda c: Power(1),
    "foldnorm": lambda c: GAUSSIAN,
    "gamma": lambda a: EXPONENTIAL,
    "genexpon": lambda a, b, c: EXPONENTIAL,
    "genextreme": lambda c: _kappa(0, c),
    "gengamma": lambda a, c: Light(c) if c > 0 else Power(-a * c),
    "genhyperbolic": _hyperbolic,
    "geninvgauss": lambda p, b: EXPONENTIAL,
    "genlogistic": lambda c: EXPONENTIAL,
    "gennorm": lambda beta: Light(beta),
    "genpareto": lambda c: Power(1 / Fraction(c)) if c > 0 else EXPONENTIAL,
    "gibrat": lambda: Lognormal(),
    "gompertz": lambda c: Steep(),
    "gumbel_l": lambda: (EXPONENTIAL, Steep()),
    "gumbel_r": lambda: (Steep(), EXPONENTIAL),
    "halfcauchy": lambda: Power(1),
    "halfgennorm": lambda beta: Light(beta),
    "halflogistic": lambda: EXPONENTIAL,
    "halfnorm": lambda: GAUSSIAN,
    "hypsecant": lambda: EXPONENTIAL,
    "invgamma": lambda a: Power(a),
    "invgauss": lambda mu: EXPONENTIAL,
    "invweibull": lambda c: Power(c),
    "jf_skew_t": lambda a, b: (Power(2 * a), Power(2 * b)),
    "johnsonsu": lambda a, b: Lognormal(),
    "kappa3": lambda a: Power(a),
    "kappa4": _kappa,
    "kstwobign": lambda: GAUSSIAN,
    "laplace": lambda: EXPONENTIAL,
    "laplace_asymmetric": lambda kappa: EXPONENTIAL,
    "levy": lambda: Power(Fraction(1, 2)),
    "levy_l": lambda: Power(Fraction(1, 2)),
    "loggamma": lambda c: (EXPONENTIAL, Steep()),
    "logistic": lambda: EXPONENTIAL,
    "loglaplace": lambda c: Power(c),
    "lognorm": lambda s: Lognormal(),
    "lomax": lambda c: Power(c),
    "maxwell": lambda: GAUSSIAN,
    "mielke": lambda k, s: Power(s),
    "moyal": lambda: (Steep(), EXPONENTIAL),
    "nakagami": lambda nu: GAUSSIAN,
    "ncf": lambda dfn, dfd, nc: Power(Fraction(dfd) / 2),
    "nct": lambda df, nc: Power(df),
    "ncx2": lambda df, nc: EXPONENTIAL,
    "norm": lambda: GAUSSIAN,
    "norminvgauss": lambda a, b: EXPONENTIAL,
    "pareto": lambda b: Power(b),
    "powerlognorm": lambda c, s: Lognormal(),
    "powernorm": lambda c: GAUSSIAN,
    "rayleigh": lambda: GAUSSIAN,
    "recipinvgauss": lambda mu: EXPONENTIAL,
    "rel_breitwigner": lambda rho: Power(3),
    "rice": lambda b: GAUSSIAN,
    "skewcauchy": lambda a: Power(1),
    "skewnorm": lambda a: GAUSSIAN,
    "studentized_range": lambda k, df: Power(df),
    "t": lambda df: Power(df),
    "truncexpon": lambda b: EXPONENTIAL,
    "truncnorm": lambda a, b: GAUSSIAN,
    "truncpareto": lambda b, c: Power(b),
    "truncweibull_min": lambda c, a, b: Light(c),
    "tukeylambda": lambda lam: Power(-1 / Fraction(lam)) if lam < 0 else EXPONENTIAL,
    "wald": lambda: EXPONENTIAL,
    "weibull_max": lambda c: Light(c),
    "weibull_min": lambda c: Light(c),
}

# Densities that are continuous and positive on the whole of the closed support.
REGULAR = frozenset(
    {"cauchy", "expon", "gennorm", "halfcauchy", "halfnorm", "hypsecant", "jf_skew_t", "johnsonsu"}
    | {"laplace", "logistic", "lomax", "nct", "norm", "pareto", "skewnorm", "t", "uniform"}
    | {"crystalball", "exponnorm", "foldcauchy", "foldnorm", "genhyperbolic", "genlogistic"}
    | {"gumbel_l", "gumbel_r", "halflogistic", "laplace_asymmetric", "loggamma", "moyal"}
    | {"norminvgauss", "skewcauchy", "truncexpon", "truncnorm"}
)

# (rate, k) for a density like r^k exp(-rate r), if the side -1 or 1 has an exponential tail.
DECAYS: dict[str, Callable[..., tuple[Any, Any]]] = {
    **dict.fromkeys(
        ("expon", "genextreme", "gennorm", "genpareto", "gumbel_l", "gumbel_r", "halflogistic"),
        lambda side, *shapes: (1, 0),
    ),
    **dict.fromkeys(
        ("dweibull", "hypsecant", "logistic", "weibull_max", "weibull_min"),
        lambda side, *shapes: (1, 0),
    ),
    **dict.fromkeys(("dgamma", "erlang", "gamma"), lambda side, a: (1, a - 1)),
    "chi2": lambda side, df: (Fraction(1, 2), Fraction(df) / 2 - 1),
    "exponnorm": lambda side, k: (1 / Fraction(k), 0),
    "genhyperbolic": lambda side, p, a, b: (a - side * b, p - 1),
    "geninvgauss": lambda side, p, b: (Fraction(b) / 2, p - 1),
    "genlogistic": lambda side, c: (1 if side > 0 else c, 0),
    "invgauss": lambda side, mu: (1 / Fraction(2 * mu**2), Fraction(-3, 2)),
    "laplace_asymmetric": lambda side, kappa: (Fraction(kappa) ** side, 0),
    "loggamma": lambda side, c: (c, 0),
    "moyal": lambda side: (Fraction(1, 2), 0),
    "norminvgauss": lambda side, a, b: (a - side * b, Fraction(-3, 2)),
    "wald": lambda side: (Fraction(1, 2), Fraction(-3, 2)),
}

# The unbounded discrete families.
COUNTS: dict[str, Callable[..., Radial]] = {
    **dict.fromkeys(
        ("dlaplace", "geom", "logser", "nbinom", "planck", "poisson", "skellam"),
        lambda *shapes: Survival(math.inf, shape=1),
    ),
    "betanbinom": lambda n, a, b: Survival(a, a),
    "yulesimon": lambda alpha: Survival(alpha, alpha),
    "zipf": lambda a: Survival(a - 1, a - 1),
}
