"""The values of alpha that are proved finite, or to have a rate, as plain numbers."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sympy as sp

from divcheck.core.strict_json import strict
from divcheck.divergences import Divergence
from divcheck.symbolic import finiteness, rates, regions
from divcheck.symbolic.problem import Problem, intrinsic, pose
from divcheck.symbolic.profiles import number
from divcheck.symbolic.symbols import Expr, alpha


@dataclass(frozen=True)
class AlphaRange:
    """An interval of alpha. `values` is the exact SymPy set; `assumes` is as in a verdict."""

    values: Expr
    assumes: str | None = None

    @property
    def empty(self) -> bool:
        return bool(self.values.is_empty)

    @property
    def low(self) -> float | None:
        return None if self.empty else float(self.values.inf)

    @property
    def high(self) -> float | None:
        return None if self.empty else float(self.values.sup)

    @property
    def includes_low(self) -> bool:
        return not self.empty and self.values.inf in self.values

    @property
    def includes_high(self) -> bool:
        return not self.empty and self.values.sup in self.values

    def __contains__(self, value: float | Fraction) -> bool:
        return number(value) in self.values

    def __str__(self) -> str:
        if self.empty:
            return "no α"
        if self.low == self.high:
            return f"α = {self.values.inf}"
        low, high = _inward(self.values.inf, sp.ceiling), _inward(self.values.sup, sp.floor)
        below, above = "≤" if self.includes_low else "<", "≤" if self.includes_high else "<"
        if self.high == math.inf:
            return "every α" if self.low == 0 else f"α {'≥' if self.includes_low else '>'} {low}"
        return f"α {above} {high}" if self.low == 0 else f"{low} {below} α {above} {high}"

    def _latex(self, printer: Any) -> str:
        """What `sympy.latex` gives for it."""
        return rf"\alpha \in {printer.doprint(self.values)}"

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with None for an end that is absent or infinite."""
        names = ("empty", "low", "includes_low", "includes_high", "assumes")
        ends = {"high": strict(self.high), "text": str(self)}
        return {name: getattr(self, name) for name in names} | ends


def _inward(end: Expr, rounding: Expr) -> str:
    """A short fraction as it is, and otherwise a decimal that stays inside the range."""
    if end.is_infinite or (end.is_Rational and end.q <= 12):
        return str(end)
    places = max(2, 1 - math.floor(sp.log(abs(end - 1), 10).evalf()))  # Ends crowd towards 1.
    return f"{Decimal(f'{rounding(end * 10**places)}e-{places}'):f}"


def _free_alpha(divergence: Divergence, p: Any, q: Any, given: dict[str, Any]) -> Problem:
    if divergence.cost_power and divergence.entropy_order is None:
        raise ValueError("The Wasserstein distance has no alpha.")
    problem = replace(pose(divergence, p, q, **given), alpha=None)
    if problem.free_symbols:
        raise ValueError(f"The tails must be numbers, but {problem.free_symbols} is free.")
    return replace(problem, alpha=alpha)


def _range(condition: Expr, assumes: str | None) -> AlphaRange:
    return AlphaRange(regions.solve(condition & (alpha > 0), alpha), assumes)


def finite_alphas(divergence: Divergence, p: Any = None, q: Any = None, **given: Any) -> AlphaRange:
    """The alpha for which this kind of divergence is proved finite. Its own alpha is ignored.

    `divergence`, `p`, `q` and the `given` arguments are those of `finiteness`.

    >>> from divcheck import W1Proximal
    >>> print(finite_alphas(W1Proximal(), d=2, beta1=3, beta2=5))
    α < 3/2
    """
    rules = finiteness.rules_for(divergence)
    problem = _free_alpha(divergence, p, q, given)
    verdict = finiteness.judge(problem, rules)
    return _range(verdict.condition, verdict.assumes)


def rate_alphas(divergence: Divergence, p: Any = None, q: Any = None, **given: Any) -> AlphaRange:
    """The alpha for which a rate is proved.

    `divergence`, `p`, `q` and the `given` arguments are those of `sample_complexity`.

    >>> from divcheck import W1Proximal
    >>> print(rate_alphas(W1Proximal(), d=1, beta1=4, beta2=4))
    α > 3
    """
    inner = given.pop("intrinsic_dim", None)
    given["d"] = intrinsic(given.get("d"), inner)
    verdict = rates.judge(_free_alpha(divergence, p, q, given), embedded=inner is not None)
    return _range(verdict.condition, verdict.assumes)
