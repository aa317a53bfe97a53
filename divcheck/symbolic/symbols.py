"""The symbols that the theorems are written in, and the inequalities that they share."""

from typing import Any

import sympy as sp

Expr = Any  # SymPy ships no types.

d, alpha, beta1, beta2 = sp.symbols("d alpha beta1 beta2")
p = sp.Symbol("p")  # The transport exponent.
a, b = sp.symbols("a b")  # The tail indices of P and Q.
k1, k2 = sp.symbols("k1 k2")  # Their densities carry the factors (ln r)^-k.
s = sp.Symbol("s")  # Q's density decays like exp(-r^s).
sigma = sp.Symbol("sigma")  # The sum of the indices of Q's independent coordinates.

IN_EXPONENTS = {a: beta1 - d, b: beta2 - d}
CONJUGATE = alpha / (alpha - 1)

BELOW_KL = alpha < 1
KL = sp.Eq(alpha, 1)
ABOVE_KL = alpha > 1
FROM_KL = BELOW_KL.negated

MOMENT = a > p  # E|X|^p is finite.
RATIO = b < CONJUGATE * a  # (dP/dQ)^alpha is Q-integrable far out.


def _refined(strict: Expr, tie_break: Expr) -> tuple[Expr, Expr]:
    """A strict inequality whose equality case `tie_break` decides, and the opposite of that."""
    holds = strict | (strict.weak & tie_break)
    fails = strict.negated.strict | (strict.negated & tie_break.negated)
    return holds, fails


# The same two conditions for densities with logarithmic factors. They agree where k1 = k2 = 0.
LOG_MOMENT, NO_MOMENT = _refined(MOMENT, k1 > 1)
LOG_RATIO, NO_RATIO = _refined(RATIO, alpha * k1 - (alpha - 1) * k2 > 1)
