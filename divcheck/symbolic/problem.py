"""The arguments of a question to the theory, checked and made exact."""

import numbers
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import sympy as sp

from divcheck import laws, tails
from divcheck.divergences import Divergence
from divcheck.laws.affine import in_common_subspace
from divcheck.laws.base import listed
from divcheck.symbolic import profiles, symbols
from divcheck.symbolic.profiles import Span, number, point
from divcheck.symbolic.symbols import Expr
from divcheck.tails import Tail


class Overlap(Enum):
    """How P and Q relate on bounded sets. Tails alone say nothing of it; two laws may."""

    UNKNOWN = "unknown"
    EQUAL = "P = Q"
    BOUNDED_RATIO = "dP/dQ exists and is locally bounded"
    SINGULAR = "P has mass where Q has none"
    EXAMPLE_1 = "the pair of Example 1, which is singular too"


@dataclass(frozen=True, kw_only=True)
class Problem:
    divergence: Divergence
    alpha: Expr | None
    d: Expr | None
    first: Tail
    second: Tail
    overlap: Overlap = Overlap.UNKNOWN
    names: tuple[str, str] = ("P", "Q")
    paper_only: bool = False

    @cached_property
    def spans(self) -> dict[Expr, Span]:
        """What is known of each symbol."""
        known = {
            symbols.alpha: self.alpha,
            symbols.d: self.d,
            symbols.p: getattr(self.divergence, "p", None),
        }
        return {symbol: point(value) for symbol, value in known.items() if value is not None} | {
            symbols.a: profiles.index(self.first),
            symbols.b: profiles.index(self.second),
            symbols.k1: profiles.log_power(self.first),
            symbols.k2: profiles.log_power(self.second),
            symbols.s: profiles.shape(self.second),
            symbols.sigma: profiles.index_sum(self.second),
        }

    @property
    def estimated(self) -> bool:
        return profiles.is_estimated(self.first) or profiles.is_estimated(self.second)

    @cached_property
    def free_symbols(self) -> set[Expr]:
        values = [end for span in self.spans.values() for end in span] + self._positives
        return {symbol for value in values for symbol in value.free_symbols}

    def domain(self, x: Expr) -> Expr:
        """The condition on a free symbol under which there is a divergence and two laws."""
        return sp.And(*(value > 0 for value in self._positives if value.free_symbols == {x}))

    @property
    def _positives(self) -> list[Expr]:
        pieces = profiles.parts(self.first) + profiles.parts(self.second)
        pieces = [piece for piece in pieces if not isinstance(piece, tails.Survival)]
        values = [getattr(piece, name, None) for piece in pieces for name in ("index", "shape")]
        return [number(value) for value in (self.alpha, self.d, *values) if value is not None]


def _dimension(d: Any, name: str = "d") -> Expr:
    value = number(tails.exact(d, name))
    if not value.free_symbols and not (value.is_Integer and value >= 1):
        raise ValueError(f"{name} must be a whole number, at least 1, got {d}.")
    return value


def _from_exponent(beta: Any, d: Expr | None, name: str) -> tails.Power:
    if d is None:
        raise ValueError(f"{name} is a density exponent, so it needs the dimension d.")
    index = number(tails.exact(beta, name)) - d
    if index.is_nonpositive:
        raise ValueError(
            f"{name} = {beta} must exceed the dimension {d}, or the density has infinite mass. "
            f"It is the density exponent, in density ~ |x|^-{name}. A tail index a, in "
            f"P(|X| > r) ~ r^-a (nu for Student-t), gives {name} = a + {d}."
        )
    return tails.Power(index)


def _law_or_tail(given: Any, beta: Any, position: int) -> laws.Law | Tail | None:
    name, exponent = "pq"[position], f"beta{position + 1}"
    if (given is None) == (beta is None):
        raise ValueError(f"Give either {name}, a law or a tail, or the exponent {exponent}.")
    if isinstance(given, numbers.Number | sp.Expr):
        raise ValueError(
            f"A bare number for {name} is ambiguous: pass tails.Power({given}) for a tail index, "
            f"or {exponent}={given} for a density exponent."
        )
    if given is None or isinstance(given, Tail):
        return given
    return tails.parse_tail(given) if isinstance(given, str) else laws.as_law(given)


def _own_dimension(given: laws.Law | Tail | None) -> int | None:
    match given:
        case laws.Law():
            return given.d
        case tails.Sides():
            return 1
        case tails.Cone():
            return len(given.signs)
        case tails.Product():
            return len(given.factors)
    return None


def _common_dimension(d: Any, *given: laws.Law | Tail | None) -> Expr | None:
    found = [_dimension(value) for value in (d, *map(_own_dimension, given)) if value is not None]
    if len(set(found)) > 1:
        raise ValueError(f"The dimensions of d, p and q must agree, got {found}.")
    return found[0] if found else None


def _simplest(tail: Tail) -> Tail:
    """One spelling for descriptions that say the same."""
    match tail:
        case tails.Product(factors=(only,)):
            return _simplest(only)
        case tails.Cone(signs=signs) if not any(signs):
            return tails.Power(tail.index)
        case tails.Cone(signs=(sign,)):
            power, none = tails.Power(tail.index), tails.Bounded()
            return tails.Sides(none, power) if sign > 0 else tails.Sides(power, none)
        case tails.Sides() if not profiles.is_estimated(tail):
            return tails.joined(tail.left, tail.right)
    return tail


def _covers(second: laws.Law, first: laws.Law) -> bool | None:
    """Does the second support contain the first? None where that is not known."""
    if laws.on_line(first) and laws.on_line(second):
        pieces = sp.Union(*(sp.Interval(*piece) for piece in second.intervals()))
        return all(sp.Interval(*piece).is_subset(pieces) for piece in first.intervals())
    tail = second.tail
    unbounded = isinstance(tail, tails.Exact) and tail != tails.Bounded()
    everywhere = tail.regular if isinstance(tail, tails.Product) else unbounded
    return True if everywhere else None


def _overlap(first: object, second: object) -> Overlap:
    if not (isinstance(first, laws.Law) and isinstance(second, laws.Law)):
        return Overlap.UNKNOWN
    if first == second:
        return Overlap.EQUAL
    standard_pareto = isinstance(first, laws.Pareto) and first == laws.Pareto(first.index)
    if standard_pareto and second == laws.example_1()[1]:
        return Overlap.EXAMPLE_1
    if isinstance(first, laws.PointMass) and (second.regular or type(second) is type(first)):
        return Overlap.SINGULAR
    if listed(first) and listed(second) and set(first.atoms() or ()) - set(second.atoms() or ()):
        return Overlap.SINGULAR
    covered = _covers(second, first) if first.regular else None
    if covered is None or (covered and not second.regular):
        return Overlap.UNKNOWN
    return Overlap.BOUNDED_RATIO if covered else Overlap.SINGULAR


def pose(
    divergence: Divergence,
    p: Any = None,
    q: Any = None,
    *,
    d: Any = None,
    beta1: Any = None,
    beta2: Any = None,
    paper_only: bool = False,
    names: tuple[str, str] = ("P", "Q"),
) -> Problem:
    """Check the arguments that `finiteness` and its siblings share."""
    Divergence.checked(divergence)
    given = _law_or_tail(p, beta1, 0), _law_or_tail(q, beta2, 1)
    d = _common_dimension(d, *given)
    if isinstance(given[0], laws.Law) and isinstance(given[1], laws.Law):
        given = flat = in_common_subspace(given[0], given[1])  # Corollary 1, for an isometry.
        d = _dimension(flat[0].d)
    first, second = (
        _from_exponent(beta, d, name)
        if item is None
        else _simplest(item.tail if isinstance(item, laws.Law) else item)
        for item, beta, name in zip(given, (beta1, beta2), ("beta1", "beta2"), strict=True)
    )
    return Problem(
        divergence=divergence,
        alpha=None if divergence.entropy_order is None else number(divergence.entropy_order),
        d=d,
        first=first,
        second=second,
        overlap=_overlap(*given),
        names=(str(names[0]), str(names[1])),
        paper_only=paper_only,
    )


def intrinsic(d: Any, intrinsic_dim: Any) -> Any:
    """The dimension that the exponents refer to, for laws that are embedded in R^d."""
    if intrinsic_dim is None:
        return d
    inner = _dimension(intrinsic_dim, "intrinsic_dim")
    if d is not None and (inner - _dimension(d)).is_positive:
        raise ValueError(f"intrinsic_dim = {intrinsic_dim} cannot exceed d = {d}.")
    return inner
