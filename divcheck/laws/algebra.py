"""The tail of a law from the tails of its parts. theory/algebra.md proves each rule.

Exact descriptions give an exact one where the proof keeps the density. Otherwise the rules fall
back on `Survival` bounds, and on `Unknown` when nothing is left of those.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

from divcheck.tails import (
    GAUSSIAN,
    Bounded,
    Cone,
    Estimated,
    Exact,
    Exponent,
    Light,
    Lognormal,
    Power,
    Radial,
    Steep,
    Survival,
    Tail,
    Unknown,
    parts,
)

INF = math.inf
_NOTHING = Survival(0)
_SLACK = Fraction(1, 1000)  # Where a bound holds only for every exponent short of a limit.
_CLASSES = (Power, Lognormal, Light, Steep, Bounded)  # From heavy to light.


def _is_symbolic(tail: Tail) -> bool:
    return any(hasattr(value, "free_symbols") for value in vars(tail).values())


def _lightness(tail: Radial) -> tuple[Exponent, ...]:
    return _CLASSES.index(type(tail)), *vars(tail).values()


def _are_comparable(tails: list[Tail]) -> bool:
    """Are all exact, and can those of one class be ordered?"""
    rivals = (one for one in tails if any(type(t) is type(one) and t != one for t in tails))
    return all(isinstance(tail, Exact) for tail in tails) and not any(map(_is_symbolic, rivals))


def _described(low: Exponent, high: Exponent, shape: Exponent = 0, dense: bool = False) -> Radial:
    bounds = Survival(low, high, shape if low == INF else 0, dense)
    return Unknown() if bounds == _NOTHING else bounds


def survival(tail: Tail) -> Survival:
    """What a description proves about the radius."""
    if len(pieces := parts(tail)) > 1:
        bounds = [survival(piece) for piece in pieces]
        return Survival(*(min(getattr(b, k) for b in bounds) for k in ("low", "high", "shape")))
    match _NOTHING if _is_symbolic(pieces[0]) else pieces[0]:
        case Power(index, logs):
            low, high = index * (1 - _SLACK * (logs < 0)), index * (1 + _SLACK * (logs > 0))
            return Survival(low, high, dense=True)
        case Cone(index):
            return Survival(index, index)
        case Lognormal():
            return Survival(INF)
        case Light(shape):
            return Survival(INF, shape=shape)
        case Steep() | Bounded():
            return Survival(INF, shape=INF)
        case Estimated(low, high):
            return Survival(low, high)
        case Survival() as known:
            return known
    return _NOTHING


def _bounds(tail: Tail) -> Survival:
    """`survival`, for a rule that keeps nothing else. It would turn a symbol into "unknown", and
    so give conditions that differ from the verdicts for numbers."""
    if any(map(_is_symbolic, parts(tail))):
        raise ValueError(f"The symbols of a {tail} cannot be followed here. Give them values.")
    return survival(tail)


def _is_bounded(tail: Tail) -> bool:
    return all(part == Bounded() for part in parts(tail))


def heaviest(tails: Iterable[Tail]) -> Radial:
    """A1: a mixture or an independent sum, and the right side of a maximum."""
    tailed = [tail for tail in tails if not _is_bounded(tail)] or [Bounded()]
    if _are_comparable(tailed):
        return min({t for t in tailed if isinstance(t, Exact)}, key=_lightness)
    powers = [tail for tail in tailed if isinstance(tail, Power)]
    if all(isinstance(t, Exact) for t in tailed) and len({t.log_power for t in powers}) == 1:
        import sympy

        return Power(sympy.Min(*(tail.index for tail in powers)), powers[0].log_power)
    bounds = [_bounds(tail) for tail in tailed]
    low, high, shape = (min(getattr(b, k) for b in bounds) for k in ("low", "high", "shape"))
    return _described(low, high, shape, any(b.dense and b.high == high for b in bounds))


def both_far(first: Radial, second: Radial) -> Radial:
    """A2: the left side of a maximum, which both variables must reach."""
    if Bounded() in (first, second):
        return Bounded()
    if isinstance(first, Power) and isinstance(second, Power):
        return Power(first.index + second.index, first.log_power + second.log_power)
    if _are_comparable([first, second]):
        return max({first, second}, key=_lightness)
    a, b = _bounds(first), _bounds(second)
    return _described(a.low + b.low, a.high + b.high, max(a.shape, b.shape))


def _harmonic(s: Exponent, t: Exponent) -> Exponent:
    if INF in (s, t):
        return min(s, t) * (1 - _SLACK)
    return s * t and Fraction(s * t) / (s + t)


def times(first: Tail, second: Tail) -> Radial:
    """A3: the product of two independent positive variables."""
    if _is_bounded(first) or _is_bounded(second):
        return heaviest([first, second])
    ordered = type(first) is not type(second) or not (_is_symbolic(first) or _is_symbolic(second))
    if _are_comparable([first, second]) and ordered:
        match sorted([t for t in (first, second) if isinstance(t, Exact)], key=_lightness):
            case Power(a, k), Power(b, m) if a == b and m <= 1:
                if m < 1:
                    return Power(a, k + m - 1)
            case Light(s), Light(t):
                return Light(_harmonic(s, t))
            case Light(), Steep():
                pass
            case heavier, _:
                return heavier
    one, other = _bounds(first), _bounds(second)
    low = min(one.low, other.low) * (1 - _SLACK * (one.low == other.low))
    return _described(low, min(one.high, other.high), _harmonic(one.shape, other.shape))


def powered(tail: Radial, k: Exponent) -> Radial:
    """A4: one side of sign(X) |X|^k."""
    unit = 1 / Fraction(k)
    match tail:
        case Power(index, logs):
            return Power(index * unit, logs)
        case Light(shape):
            return Light(shape * unit)
        case Survival(low, high, shape, dense):
            return Survival(low * unit, high * unit, shape * unit, dense)
        case Estimated(low, high):
            return Estimated(low / float(k), high / float(k))
    return tail


def exponentiated(tail: Radial, decay: tuple[Exponent, Exponent] | None) -> Radial:
    """A5: the right side of exp(X). `decay` is (rate, k) for a density like r^k exp(-rate r)."""
    if decay:
        return Power(decay[0], -decay[1])
    if tail in (Bounded(), GAUSSIAN):
        return Lognormal() if tail == GAUSSIAN else tail
    if isinstance(tail, Power | Lognormal):
        return Survival(0, _SLACK, dense=True)
    bounds = _bounds(tail)
    if bounds.shape > 1:
        return Survival(INF)
    slow = isinstance(tail, Light) and bounds.shape < 1
    if slow or bounds.high < INF:  # Heavier than any power.
        return Survival(0, _SLACK, dense=slow or bounds.dense)
    return Unknown()


def embedded(tail: Tail) -> Radial:
    """A6: after a map that changes distances by bounded factors, and perhaps the dimension."""
    return (
        Bounded()
        if _is_bounded(tail)
        else _described(*vars(replace(_bounds(tail), dense=False)).values())
    )


def contracted(tail: Tail) -> Radial:
    """A7: after a Lipschitz map, of which nothing else is known."""
    bounds = _bounds(tail)
    return Bounded() if _is_bounded(tail) else _described(bounds.low, INF, bounds.shape)
