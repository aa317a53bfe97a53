"""Hypothesis strategies for laws whose tails are known exactly, and for laws built from them."""

from fractions import Fraction

from hypothesis import strategies as st

from divcheck import laws as families
from divcheck.core.arguments import whole
from divcheck.laws import Law
from divcheck.testing.strategies import tail_indices

_SCALES = st.sampled_from([1, 2, 0.5])
_SHIFTS = st.sampled_from([0, 1, -2])


def _simple(d: int) -> st.SearchStrategy[Law]:
    place = {"d": st.just(d), "loc": _SHIFTS}
    student = st.builds(families.StudentT, nu=tail_indices(), scale=_SCALES, **place)
    light = [st.builds(families.Normal, scale=_SCALES, **place), st.just(families.UniformBall(d=d))]
    if d > 1:
        return st.one_of(student, *light, st.builds(families.Product, *[_simple(1)] * d))
    pareto = st.builds(families.Pareto, tail_indices())
    return st.one_of(student, *light, pareto, st.just(families.Lognormal()))


def _composed(parts: st.SearchStrategy[Law], d: int) -> list[st.SearchStrategy[Law]]:
    shares = st.sampled_from([(0.5, 0.5), (0.9, 0.1)])
    anywhere: list[st.SearchStrategy[Law]] = [
        st.builds(families.Mixture, st.tuples(parts, parts), shares),
        st.builds(families.Affine, parts, st.sampled_from([2, -1]), _SHIFTS),
        st.builds(families.Sum, parts, parts),
    ]
    if d > 1:
        return anywhere
    return [
        *anywhere,
        st.builds(families.Times, parts, parts),
        st.builds(families.Maximum, parts, parts),
        st.builds(families.SignedPower, parts, st.sampled_from([2, Fraction(1, 2)])),
        st.builds(families.Capped, parts, high=st.sampled_from([10, 100])),
        st.builds(families.Truncated, _simple(1), low=st.sampled_from([0, 0.5])),
        st.builds(families.Exp, st.builds(families.Normal, scale=_SCALES)),
    ]


def laws(d: int = 1, *, depth: int = 2) -> st.SearchStrategy[Law]:
    """Laws in `d` dimensions, composed up to `depth` times. A failure shrinks to the simplest."""
    strategy = simple = _simple(whole(d, "d", most=100))
    for _ in range(whole(depth, "depth", least=0, most=4)):
        strategy = st.one_of(simple, *_composed(strategy, d))
    return strategy
