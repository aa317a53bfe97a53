import math
import pickle
import subprocess
import sys
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, stats

from divcheck import laws, tails
from divcheck.laws.scipy_laws.families import TAILS

TWINS = [
    (laws.StudentT(nu=2.5, loc=1, scale=3), stats.t(2.5, 1, 3)),
    (laws.Normal(loc=-2, scale=0.5), stats.norm(-2, 0.5)),
    (laws.Normal(d=3, scale=2).radius, stats.chi(3, scale=2)),
    (laws.Uniform(2, 5), stats.uniform(2, 3)),
    (laws.UniformBall(loc=1, scale=2), stats.uniform(-1, 4)),
    (laws.PowerBall(d=5, scale=2).radius, stats.powerlaw(6, scale=2)),
    (laws.Pareto(0.8, loc=1, scale=2), stats.pareto(0.8, 1, 2)),
    (laws.Lognormal(2, loc=1, scale=3), stats.lognorm(2, 1, 3)),
    (laws.as_law(stats.laplace(1, 2)), stats.laplace(1, 2)),
    (laws.Spliced((laws.Uniform(0, 1), laws.Uniform(1, 4)), (1, 3)), stats.uniform(0, 4)),
    (laws.as_law(stats.dgamma(0.2, -3, 9)), stats.dgamma(0.2, -3, 9)),
    (laws.as_law(stats.vonmises(4)), stats.vonmises_line(4)),
    (laws.as_law(stats.gamma(2, scale=3)), stats.gamma(2, 0, 3)),
]


@pytest.mark.parametrize(("law", "twin"), TWINS, ids=lambda law: type(law).__name__)
def test_distribution_functions_match_scipy(law, twin):
    u = np.array([0, 1e-6, 0.1, 0.45, 0.7, 1 - 1e-6, 1, -0.5, 2])
    x = np.array([*twin.ppf(u[1:6]), -7, 9, -np.inf, np.inf])
    for name, points in {"cdf": x, "sf": x, "logpdf": x[:-2], "ppf": u, "isf": u}.items():
        np.testing.assert_allclose(getattr(law, name)(points), getattr(twin, name)(points), 1e-9)
    assert law.support() == twin.support()
    assert stats.kstest(law.sample(2000, rng=0)[:, 0], twin.cdf).pvalue > 1e-3


@pytest.mark.parametrize("d", [1, 2, 10])
@pytest.mark.parametrize("nu", [0.1, 0.5, 1, 7])
def test_the_student_radius_is_accurate_at_both_extremes(d, nu):
    radius = laws.StudentT(d=d, nu=nu).radius
    for r in [1e-25, 1e-9, 0.3, 5, 1e9, 1e20, 1e40, *([1e200] if nu <= 1 else [])]:
        with mp.workdps(90):
            z, a, b = nu / (nu + mp.mpf(r) ** 2), mp.mpf(nu) / 2, mp.mpf(d) / 2
            sf, cdf = mp.betainc(a, b, 0, z, True), mp.betainc(b, a, 0, 1 - z, True)
            logpdf = mp.log(2 * z**a * (1 - z) ** b / (r * mp.beta(a, b)))
        assert radius.sf(r) == pytest.approx(float(sf), rel=1e-12, abs=0)
        assert radius.cdf(r) == pytest.approx(float(cdf), rel=1e-12, abs=0)
        assert radius.logpdf(r) == pytest.approx(float(logpdf), rel=1e-12)
        inverse = radius.isf(float(sf)) if sf < 0.5 else radius.ppf(float(cdf))
        assert inverse == pytest.approx(r, rel=1e-11, abs=0)


@pytest.mark.parametrize(
    "law",
    [
        laws.StudentT(d=3, nu=0.5, loc=(1, 2, 3), scale=2),
        laws.Normal(d=2, loc=5),
        laws.UniformBall(d=4),
        laws.Isotropic(d=2, distance=laws.Pareto(1)),
    ],
    ids=repr,
)
def test_isotropic_samples_have_the_right_radius_and_direction(law):
    offsets = law.sample(3000, rng=1) - law.centre
    radii = np.linalg.norm(offsets, axis=1)
    assert stats.kstest(radii, law.radius.cdf).pvalue > 1e-3
    coordinate = stats.beta((law.d - 1) / 2, (law.d - 1) / 2, -1, 2)
    assert stats.kstest(offsets[:, -1] / radii, coordinate.cdf).pvalue > 1e-3
    with pytest.raises(ValueError, match="not a law on the line"):
        law.cdf(0)


def test_example_1_has_the_papers_densities():
    p, q = laws.example_1(0.5)
    x = np.array([-1, 0.5, 1.5, 3, 1e30])
    np.testing.assert_allclose(np.exp(p.logpdf(x)), (x >= 1) * 1.5 * abs(x) ** -2.5)
    np.testing.assert_allclose(np.exp(q.logpdf(x)), [0, 0.5, 0, 1 / 9, 1e-60])
    assert q.sf(3) == pytest.approx(integrate.quad(lambda y: y**-2, 3, np.inf)[0])
    np.testing.assert_allclose(q.isf([1e-30, 0.25, 0.75]), [1e30, 4, 0.5])
    assert q.intervals() == ((0, 1), (2, math.inf))


def test_a_point_mass():
    law = laws.PointMass(loc=2)
    assert (law.cdf([1, 2]).tolist(), law.sf([1, 2]).tolist()) == ([0, 1], [1, 0])
    assert law.intervals() == ((2, 2),)
    assert laws.PointMass(d=2, loc=(1, 2)).sample(3).tolist() == [[1, 2]] * 3


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("student-t:d=2,nu=1", laws.StudentT(d=np.int64(2), nu=1.0, loc=[0, 0])),
        ("cauchy:scale=1/2", laws.StudentT(nu=1, scale=0.5)),
        ("normal: d=2, loc=1;2", laws.as_law(stats.multivariate_normal([1, 2]))),
        ("student-t:d=2,nu=3,scale=2", laws.as_law(stats.multivariate_t([0, 0], 4, df=3))),
        ("student-t:nu=3,loc=1,scale=2", laws.as_law(stats.t(3, 1, scale=2))),
        ("pareto:index=4/5", laws.Pareto(0.8)),
        ("uniform:low=-1", laws.Uniform(-1, 1)),
        ("example-1-q", laws.example_1()[1]),
        ("scipy.gamma:a=2", laws.as_law(stats.gamma(2))),
        ("cauchy*scipy.norm", laws.Product([laws.StudentT(nu=1), stats.norm(loc=0)])),
    ],
)
def test_laws_are_values(text, law):
    parsed, copy = laws.parse_law(text), pickle.loads(pickle.dumps(law))
    assert parsed == law == copy
    assert (repr(parsed), hash(parsed)) == (repr(law), hash(law))
    assert law.sample(4, rng=3).shape == (4, law.d)
    np.testing.assert_array_equal(parsed.sample(4, rng=3), copy.sample(4, rng=3))


def test_an_elliptical_law_keeps_its_covariance_and_tail():
    covariance = [[2, 1], [1, 3]]
    law = laws.as_law(stats.multivariate_normal([1, -1], covariance))
    np.testing.assert_allclose(np.cov(law.sample(40_000, rng=0).T), covariance, atol=0.08)
    assert laws.as_law(stats.multivariate_t([0, 0], covariance, df=1.5)).tail == tails.Power(1.5)


SHAPES = {
    "genextreme": [(-0.5,), (0.5,), (0,)],
    "genpareto": [(0.5,), (0,), (-0.5,)],
    "foldnorm": [(0.5,)],
    "johnsonsu": [(0, 0.1)],
    "skewcauchy": [(0.5,)],
    "norminvgauss": [(2, 1)],
    "dpareto_lognorm": [(0, 1, 1.5, 2)],
    "genexpon": [(1, 2, 3)],
    "gengamma": [(2, 1.5), (2, -0.75)],
    "genhyperbolic": [(0.5, 2, 1), (-1.5, 1, 1)],
    "kappa4": [(-0.5, 1), (-0.5, 0), (0, 0.5), (0, 0), (0.5, -0.5)],
    "ncf": [(3, 4, 1)],
    "studentized_range": [],  # Too slow here; the benchmark has it.
    "truncexpon": [(np.inf,)],
    "truncnorm": [(1, np.inf)],
    "truncpareto": [(1.5, np.inf)],
    "truncweibull_min": [(1.5, 1, np.inf)],
    "tukeylambda": [(-0.5,), (0,)],
}
SCIPY_LAWS = [
    getattr(stats, name)(*shapes)
    for name in TAILS
    for shapes in SHAPES.get(name, [(1.5, 2.5)[: getattr(stats, name).numargs]])
    if name != "erlang"
]


@pytest.mark.parametrize("frozen", SCIPY_LAWS, ids=lambda law: f"{law.dist.name}{law.args}")
def test_each_scipy_tail_matches_the_decay_of_its_density(frozen):
    law = laws.as_law(frozen)
    for sign, tail in zip((-1, 1), tails.sides(law.tail), strict=True):

        def decay(r, sign=sign):
            return -law.logpdf(sign * r)

        match tail:
            case tails.Power(index):
                slope = (decay(1e5) - decay(1e4)) / math.log(10)
                assert slope == pytest.approx(float(index) + 1, rel=0.01)
            case tails.Light(shape):
                r = max(r for r in 2.0 ** np.arange(12) if decay(2 * r) < math.inf)
                rise = (decay(2 * r) - decay(r)) / (decay(r) - decay(r / 2))
                assert math.log2(rise) == pytest.approx(float(shape), abs=0.1)
            case tails.Lognormal():
                bends = np.diff(decay(10.0 ** np.arange(20, 120, 20)), 2)  # A parabola in ln r.
                assert bends[0] > 1
                assert bends == pytest.approx(bends[0], rel=1e-3)
            case tails.Bounded():
                assert decay(1e3) == math.inf
            case _:
                assert tail == tails.Steep()
                assert decay(30.0) > 1e9


def test_a_law_that_is_not_listed_has_an_unknown_tail():
    class Impostor(stats.rv_continuous):
        def _cdf(self, x):
            return 1 - 1 / x

    one_sided = tails.Sides(tails.Bounded(), tails.Unknown())
    assert laws.as_law(Impostor(a=1, name="expon")()).tail == one_sided
    assert laws.as_law(stats.beta(2, 3)).tail == tails.Bounded()
    stable = laws.as_law(stats.levy_stable(1.5, 1))
    assert stable.tail == tails.Sides(tails.Light(3), tails.Power(Fraction(3, 2)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: laws.StudentT(nu=0), "nu must be positive"),
        (lambda: laws.StudentT(nu=math.inf), "nu must be a finite number"),
        (lambda: laws.Normal(d=1.5), "d must be a whole number"),
        (lambda: laws.Normal(scale=-1), "scale must be"),
        (lambda: laws.Normal(d=3, loc=(1, 2)), "loc must be one number or 3"),
        (lambda: laws.Uniform(1, 1), "high must be"),
        (lambda: laws.Normal().sample(-1), "n must be"),
        (lambda: laws.StudentT(nu=0.001).sample(100, rng=0), "overflow"),
        (lambda: laws.Isotropic(distance=laws.Normal()), "distance must be"),
        (lambda: laws.Spliced((laws.Uniform(), laws.Uniform()), (1, 1)), "without overlap"),
        (lambda: laws.Product(laws.Normal(d=2), laws.Normal()), "laws on the line"),
        (lambda: laws.as_law(stats.dirichlet([1, 1])), "laws.Custom"),
        (lambda: laws.as_law(stats.t), "frozen scipy"),
        (lambda: laws.as_law(stats.vonmises(1, loc=2)), "on the circle"),
        (lambda: laws.as_law(stats.t(-1)), "does not accept"),
        (lambda: laws.as_law(stats.t([1, 2])), "does not accept"),
        (lambda: laws.parse_law("student"), "the families are"),
        (lambda: laws.parse_law("student-t"), "takes d, loc, scale, nu"),
        (lambda: laws.parse_law("normal:d"), "NAME=VALUE"),
        (lambda: laws.parse_law("normal:d=1,d=2"), "each parameter once"),
        (lambda: laws.parse_law("normal:scale=1;2"), "scale must be"),
        (lambda: laws.parse_law("scipy.t"), "takes the parameters df"),
        (lambda: laws.parse_law("scipy.kstest"), "no law on the line"),
        (lambda: tails.Estimated(2, 1), "low <= high"),
        (lambda: tails.Estimated(math.nan), "low <= high"),
        (lambda: tails.Cone(1, (2, 0)), "signs must"),
        (lambda: tails.parse_tail("-1"), "positive index"),
        (lambda: tails.parse_tail("1,2,3"), "LEFT,RIGHT"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("text", "tail"),
    [
        ("3/2", tails.Power(1.5)),
        (" Gaussian", tails.Light(2)),
        ("1.25..2", tails.Estimated(1.25, 2)),
        ("3..", tails.Estimated(3, math.inf)),
        ("bounded,lognormal", tails.Sides(tails.Bounded(), tails.Lognormal())),
    ],
)
def test_tails_from_text(text, tail):
    assert tails.parse_tail(text) == tail


def test_laws_load_without_sympy_or_scipy_stats():
    code = "import sys, divcheck.laws; assert not {'sympy', 'scipy.stats'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
