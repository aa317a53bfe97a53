"""Refute a statement about finiteness or rates, or show that the theorems imply it."""

import inspect
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import sympy as sp

from divcheck.symbolic.cells import Cells
from divcheck.symbolic.symbols import Expr

_MOST_CELLS = 200_000
_MOST_TRIED = 50


def _is_false(claim: Callable[..., Any], values: dict[str, Fraction], others: Any) -> bool:
    """Conditions are simplified within the range of their symbols, and say nothing outside it."""
    try:
        return not sp.S(claim(**{k: sp.Rational(v) for k, v in values.items()})).subs(others)
    except ValueError:
        return False


def refute(claim: Callable[..., Any] | Expr) -> dict[str, Fraction] | None:
    """Values for which the `claim` is false, or None if it holds for all values.

    The claim is a SymPy condition, made from verdicts' `.condition` with &, |, ~ and >> (implies).
    Or it is a function that makes one: it gets a positive symbol for each of its parameters, which
    is an integer if it is called d. The search is exact, so None is a proof.

    >>> from divcheck import W1Proximal, finiteness, tails
    >>> def finite(a, b):
    ...     return finiteness(W1Proximal(alpha=2), tails.Power(a), tails.Power(b)).condition
    >>> refute(lambda a, b: finite(a, b) >> finite(b, a))
    {'a': Fraction(1, 1), 'b': Fraction(1, 2)}
    >>> print(refute(lambda a, b: finite(a, b) | finite(b, a)))
    None
    """
    names: list[str] = []
    function = claim if callable(claim) and not isinstance(claim, sp.Basic) else None
    if function:
        names = list(inspect.signature(function).parameters)
        whole = {"d": {"integer": True}}
        symbols = {name: sp.Symbol(name, positive=True, **whole.get(name, {})) for name in names}
        claim = function(**symbols)
    # A Python bool comes from comparing `.status`, which says nothing about a symbol's values.
    if not isinstance(claim, sp.logic.boolalg.Boolean):
        raise ValueError(
            f"claim must be a SymPy condition, such as a verdict's .condition; got {claim!r}."
        )
    cells = Cells([claim], most=_MOST_CELLS)
    if examples := cells.examples(cells.everywhere & ~cells.where(claim)):
        for example in examples[:_MOST_TRIED]:
            found = {str(symbol): value for symbol, value in example.items()}
            found = {name: found.get(name, Fraction(1)) for name in names or sorted(found)} | found
            if not function or _is_false(function, {name: found[name] for name in names}, example):
                return found
        raise ValueError(
            f"The condition fails at {', '.join(f'{k} = {v}' for k, v in found.items())}, but the "
            "claim does not when it is given numbers. If they are out of range, as for a density "
            "exponent of d or less, put the range into the claim with >>."
        )
    if not cells.complete:
        raise ValueError(
            "No rational values refute the claim, but one of its boundaries is irrational and "
            "was not searched. Fix alpha, and ask again."
        )
    return None
