"""Random compositions of laws on the line."""

from fractions import Fraction as F

from scipy import stats

from divcheck import laws as L

LEAVES = [
    L.StudentT(nu=F(3, 2), loc=1),
    L.StudentT(nu=4),
    L.Pareto(F(4, 5)),
    L.Pareto(F(3, 2), loc=-2),
    L.Normal(loc=0.5),
    L.Lognormal(),
    L.Uniform(-1, 2),
    L.Stable(F(6, 5), 0.5),
    L.as_law(stats.laplace(scale=0.5)),
    L.as_law(stats.gamma(3, scale=0.5)),
    L.as_law(stats.gumbel_r()),
    L.as_law(stats.weibull_min(0.5)),
    L.as_law(stats.binom(3, 0.4)),
]


def composition(rng, depth):
    if depth == 0:
        return LEAVES[rng.integers(len(LEAVES))]
    law, other = composition(rng, depth - 1), composition(rng, 0)
    low, high = (float(x) for x in law.ppf([0.2, 0.9]))
    limit = {"low": low} if rng.random() < 0.5 else {"high": high}
    # The exponential of a heavier tail would leave the floats.
    tame = law.isf(1e-100) < 500 and law.ppf(1e-9) > -500
    operations = [
        lambda: L.Mixture([law, other], [0.8, 0.2]),
        lambda: L.Maximum(law, other),
        lambda: L.Sum(law, other),
        lambda: L.Times(law, other),
        lambda: L.Truncated(law, **limit),
        lambda: L.Capped(law, **limit),
        lambda: L.Affine(law, rng.choice([-2, 0.5]), 1),
        lambda: L.SignedPower(law, rng.choice([0.5, 2])),
        *[lambda: L.Exp(law)] * (2 * int(tame)),
    ]
    return operations[rng.integers(len(operations))]()
