"""Checks of dc.integrate on any law on the line whose mean is known. Each returns
(lower, upper, truth)."""

import math
import warnings

from scipy import integrate

import divcheck as dc
from divcheck.laws import Capped, PointMass, Uniform

gamma = math.gamma

# Tail indices from 1.1 to 1.4, where much of the mean lies beyond SciPy's own quantiles.
BARELY_A_MEAN = [
    ("betaprime", (2, 1.2), 10),
    ("f", (3, 2.4), 6),
    ("ncf", (3, 2.4, 1.5), 9),
    ("burr", (1.2, 2), 2 * gamma(2 + 1 / 1.2) * gamma(1 - 1 / 1.2) / gamma(3)),
    ("burr12", (2, 0.6), 0.6 * gamma(0.1) * gamma(1.5) / gamma(1.6)),
    ("burr12", (0.1, 12), 12 * gamma(2) * gamma(11) / gamma(13)),
    ("fisk", (1.1,), math.pi / 1.1 / math.sin(math.pi / 1.1)),
    ("mielke", (2.4, 1.2), 2 * gamma(2 + 1 / 1.2) * gamma(1 - 1 / 1.2) / gamma(3)),
    ("invgamma", (1.1,), 10),
    ("invweibull", (1.2,), gamma(1 - 1 / 1.2)),
    ("gengamma", (1.1, -1), 10),
    ("genextreme", (-0.9,), (gamma(0.1) - 1) / 0.9),
    ("genpareto", (0.9,), 10),
    ("lomax", (1.1,), 10),
    ("pareto", (1.1,), 11),
    ("loglaplace", (1.1,), 1.21 / 0.21),
    ("dpareto_lognorm", (0, 1, 1.2, 2), 1.2 * 2 / (0.2 * 3) * math.exp(0.5)),
    (
        "kappa3",
        (1.2,),
        1.2 ** (1 / 1.2 - 1) * gamma(2 / 1.2) * gamma(1 - 1 / 1.2) / gamma(1 + 1 / 1.2),
    ),
    ("kappa4", (1, -0.8), 5),
    ("jf_skew_t", (0.7, 0.9), -0.1 * 1.6**0.5 * gamma(0.2) * gamma(0.4) / gamma(0.7) / gamma(0.9)),
    ("nct", (1.2, 1), 0.6**0.5 * gamma(0.1) / gamma(0.6)),
    ("tukeylambda", (-0.8,), 0),
    ("levy_stable", (1.2, 0.7), 0),
    ("genhyperbolic", (-1.2, 1, 1), 2.5),
]


def exact_mean(frozen):
    """SciPy's formula, or where it has none, QUADPACK on its density."""
    with warnings.catch_warnings(action="ignore"):
        if frozen.dist.name in ("alpha", "kappa3"):  # Index 1 here, which SciPy overlooks.
            return math.inf
        if frozen.dist.name == "kappa4" and frozen.args[0] < 0 != frozen.args[1]:  # SciPy has NaN.
            h, k = frozen.args
            return (1 - gamma(1 + k) * gamma(-k - 1 / h) / (-h) ** (1 + k) / gamma(1 - 1 / h)) / k
        if frozen.dist.name in ("ksone", "kstwo"):
            low, high = frozen.support()
            return low + integrate.quad(frozen.sf, low, high, epsabs=1e-11, limit=500)[0]
        return float(frozen.mean())


def _side(divergence, law, target):
    result = dc.integrate(divergence, law, target)
    return result.lower, result.upper


def _mean_from_sides(divergence, law, mean, target, slack=0.0):
    """E X = m + E(X - m)+ - E(m - X)+, and each is the cost of carrying one side to m."""
    middle = float(law.ppf(0.5))
    right = _side(divergence, Capped(law, low=middle), target(middle))
    left = _side(divergence, Capped(law, high=middle), target(middle))
    if not math.isfinite(mean):
        return right[0] + left[0], right[1] + left[1], math.inf
    return middle + right[0] - left[1] - slack, middle + right[1] - left[0] + slack, mean


def mean_by_quantiles(law, mean):
    return _mean_from_sides(dc.Wasserstein(1), law, mean, lambda x: PointMass(loc=x))


def mean_by_density(law, mean):
    """All the mass must end on the target, whose width bounds the rest of the cost."""
    width = 1e-6 * max(law.spread(), abs(float(law.ppf(0.5))))
    return _mean_from_sides(dc.W1Proximal(), law, mean, lambda x: Uniform(x, x + width), 2 * width)


def conditioning(law, mean):
    """KL from the upper 30% of a law to the whole is -ln 0.3."""
    upper = dc.laws.Truncated(law, low=float(law.isf(0.3)))
    return *_side(dc.AlphaDivergence(1), upper, law), -math.log(0.3)


CHECKS = {
    "Mean, from W₁ to a point": mean_by_quantiles,
    "Mean, from `W1Proximal` to a narrow uniform law": mean_by_density,
    "KL of the top 30% from the whole": conditioning,
}
