"""How fast the value on samples approaches the value on the laws."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import sympy as sp

from divcheck.divergences import Divergence
from divcheck.symbolic import scopes, wording
from divcheck.symbolic.deciding import decide, resolve
from divcheck.symbolic.problem import Problem, intrinsic, pose
from divcheck.symbolic.rules import DERIVED, PAPER, Rule, truth
from divcheck.symbolic.symbols import ABOVE_KL, CONJUGATE, Expr, a, b, d
from divcheck.symbolic.theorems import EXTRAPOLATES
from divcheck.symbolic.verdict import UNKNOWN, Verdict

RATE = "proved"
_N = sp.Symbol("n", positive=True)
_LINE, _PLANE, _SPACE = sp.Eq(d, 1), sp.Eq(d, 2), d >= 3
_ORDER = d / (d - 1)  # The moment that the empirical W1 distance needs for its rate, for d >= 3.


def _rule(name: str, dimension: Expr, least_a: Expr, least_b: Expr, source: str) -> Rule:
    return Rule(
        name,
        RATE,
        dimension & ABOVE_KL & (a > least_a) & (b > least_b),
        scopes.polynomial if source == PAPER else scopes.anything,
        gist="the mean error falls at least this fast, with constants that are not known",
        page="rates" if source == PAPER else "weaker-rates",
        source=source,
        assumes=EXTRAPOLATES,
    )


RULES = (
    _rule("Proposition 3", _LINE, 2 * CONJUGATE + 4, 6 * CONJUGATE + 6, PAPER),
    _rule("Proposition 2", _PLANE, 4 * CONJUGATE + 4, 8 * CONJUGATE + 8, PAPER),
    _rule("Theorem 3", _SPACE, 2 * d * CONJUGATE, 2 * d * (CONJUGATE + 1), PAPER),
    _rule("Weaker rate condition", _LINE | _PLANE, 2, 2 * CONJUGATE, DERIVED),
    _rule("Weaker rate condition", _SPACE, _ORDER, _ORDER * CONJUGATE, DERIVED),
)
EMBEDDED = tuple(
    replace(rule, name=f"{rule.name}, embedded") for rule in RULES if rule.source == DERIVED
)


@dataclass(frozen=True, kw_only=True)
class Rate(Verdict):
    """E|error| <= C1 r(m) + C2 r(n), with r(n) = n^-exponent, times ln n if `log_factor`.

    The status is "proved" or "unknown"; then `exponent` is None, which does not mean no rate.
    `expression` is r(n) in SymPy. It is also there if the rate depends on a free d, or holds only
    under `condition`.
    """

    exponent: Fraction | None = None
    log_factor: bool = False
    expression: Expr | None = field(default=None, repr=False)

    @property
    def formula(self) -> str | None:
        """The rate as text, such as "n^(-1/2) ln n"."""
        if self.exponent is None:
            return _in_words(self.expression) if self.status == RATE else None
        return f"n^(-{self.exponent})" + " ln n" * self.log_factor

    def to_dict(self) -> dict[str, Any]:
        exponent = None if self.exponent is None else float(self.exponent)
        rate = {"exponent": exponent, "log_factor": self.log_factor, "formula": self.formula}
        return super().to_dict() | rate

    @property
    def headline(self) -> str:
        if self.status == RATE or self.expression is None:
            return self.formula or super().headline
        return f"{super().headline} (the rate is {_in_words(self.expression)})"

    def _latex_headline(self) -> str:
        if self.expression is None:
            return super()._latex_headline()
        if self.exponent is None:
            return rf"\textbf{{rate }} {sp.latex(self.expression, ln_notation=True)}"
        return rf"\textbf{{rate }} n^{{-{self.exponent}}}" + r" \ln n" * self.log_factor


def _rate(dimension: Expr) -> Expr:
    root = 1 / sp.sqrt(_N)
    cases = (root, sp.Eq(dimension, 1)), (root * sp.log(_N), sp.Eq(dimension, 2))
    return sp.Piecewise(*cases, (_N ** (-1 / dimension), True))


def _in_words(rate: Expr) -> str:
    if isinstance(rate, sp.Piecewise):
        cases = (f"{_in_words(r)} if {wording.formula(when)}" for r, when in rate.args[:-1])
        return f"{_in_words(rate.args[-1].expr)} ({', '.join(cases)})"
    power = rate.xreplace({sp.log(_N): 1}).as_base_exp()[1]
    return f"n^({power})" + " ln n" * bool(rate.has(sp.log))


def judge(problem: Problem, *, embedded: bool = False) -> Verdict:
    """The verdict on a posed problem, with any free symbols still unsolved."""
    if problem.d is None:
        raise ValueError("A rate depends on the dimension; pass d.")
    w1 = bool(problem.divergence.parts) and problem.divergence.cost_power == 1
    rules = EMBEDDED if embedded else RULES
    if len(problem.free_symbols) > 1 and not problem.paper_only:  # The paper's ask for more.
        rules = tuple(rule for rule in rules if rule.source == DERIVED)
    verdict = decide(rules if w1 else (), problem, (RATE,))
    if w1 and truth(ABOVE_KL, problem.spans) is not sp.false:
        return verdict
    return replace(verdict, reason="A rate is proved only for W1Proximal with α above 1.")


def sample_complexity(
    divergence: Divergence, p: Any = None, q: Any = None, *, intrinsic_dim: Any = None, **given: Any
) -> Rate:
    """The proved rate at which the plug-in value converges, if there is one.

    `divergence`, `p`, `q` and the `given` arguments (`d`, `beta1`, `beta2`, `paper_only`, `names`)
    are those of `finiteness`. With `intrinsic_dim`, the laws are described before a Lipschitz
    embedding in R^d, and the rate is that of the smaller space.

    >>> from divcheck import W1Proximal
    >>> rate = sample_complexity(W1Proximal(alpha=2), d=3, beta1=16, beta2=22)
    >>> rate.exponent, rate.rule
    (Fraction(1, 3), 'Theorem 3')
    """
    given["d"] = intrinsic(given.get("d"), intrinsic_dim)
    problem = pose(divergence, p, q, **given)
    verdict = resolve(judge(problem, embedded=intrinsic_dim is not None), problem)
    dimension = problem.spans[d].low
    expression = None if verdict.condition is sp.false else _rate(dimension)
    rate = Rate(**vars(verdict), expression=expression)
    if verdict.status == UNKNOWN or not dimension.is_Integer:
        return rate
    return replace(rate, exponent=Fraction(1, max(int(dimension), 2)), log_factor=dimension == 2)
