"""Arrays of about 30 digits, each number the sum of two floats (Dekker's arithmetic).

A small MMD is the difference of large sums. These arrays answer the NumPy functions that the
kernels' formulas use, so the same formulas can be run again at twice the precision.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

ERROR = 1e-28  # A bound on the error in one value of a kernel's profile.


class Doubled(NDArrayOperatorsMixin):
    """The numbers high + low.

    >>> float(((Doubled(1.0) + 1e-20) - 1).high)
    1e-20
    """

    def __init__(self, high: Any, low: Any = 0.0) -> None:
        self.high, self.low = np.broadcast_arrays(np.asarray(high, dtype=np.float64), low)

    def __getitem__(self, index: Any) -> "Doubled":
        return Doubled(self.high[index], self.low[index])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> Any:
        operands = (item if isinstance(item, Doubled) else Doubled(item) for item in inputs)
        return _OPERATIONS[ufunc](*operands)

    def total(self) -> "Doubled":
        """The sum along the first axis, by halves."""
        rest, total = self, Doubled(np.zeros(self.high.shape[1:]))
        while count := len(rest.high):
            if count % 2:
                total = _add(total, rest[-1])
            rest = _add(rest[: count // 2], rest[count // 2 : count // 2 * 2])
        return total


def _exact_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Any) -> tuple[Any, Any]:
    spread = 134217729.0 * a
    high = spread - (spread - a)
    return high, a - high


def _tidy(high: Any, low: Any) -> Doubled:
    total = high + low
    return Doubled(total, low - (total - high))


def _add(a: Doubled, b: Doubled) -> Doubled:
    high, low = _exact_sum(a.high, b.high)
    return _tidy(high, low + (a.low + b.low))


def _negative(a: Doubled) -> Doubled:
    return Doubled(-a.high, -a.low)


def _multiply(a: Doubled, b: Doubled) -> Doubled:
    (a1, a2), (b1, b2), product = _halves(a.high), _halves(b.high), a.high * b.high
    error = ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2
    return _tidy(product, error + (a.high * b.low + a.low * b.high))


def _divide(a: Doubled, b: Doubled) -> Doubled:
    guess = a.high / b.high
    return _tidy(guess, (a - b * guess).high / b.high)


def _sqrt(a: Doubled) -> Doubled:
    guess = np.sqrt(a.high)
    return _tidy(guess, (a - Doubled(guess) * guess).high / np.maximum(2 * guess, 1e-300))


def _maximum(a: Doubled, b: Doubled) -> Doubled:
    first = (a - b).high > 0
    return Doubled(np.where(first, a.high, b.high), np.where(first, a.low, b.low))


def _expm1_parts(a: Doubled) -> tuple[Doubled, Any]:
    """m and k such that exp(a) = (1 + m) 2^k."""
    a = Doubled(np.maximum(a.high, -700), np.where(a.high > -700, a.low, 0))
    power = np.rint(a.high / np.log(2))
    rest = (a - Doubled(0.6931471805599453, 2.3190468138462996e-17) * power) * (1 / 64)
    series = Doubled(1.0)
    for k in range(11, 1, -1):
        series = 1 + series * rest * (1 / Doubled(k))
    excess = series * rest
    for _ in range(6):
        excess = excess * (excess + 2)
    return excess, power.astype(np.int64)


def _exp(a: Doubled) -> Doubled:
    excess, power = _expm1_parts(a)
    return _multiply(excess + 1, Doubled(np.ldexp(1.0, power)))


def _log1p(a: Doubled) -> Doubled:
    """One step of Halley's method on expm1, from the float's logarithm."""
    guess = np.log1p(a.high) + a.low / (1 + a.high)
    excess, power = _expm1_parts(Doubled(guess))
    scale = Doubled(np.ldexp(1.0, power))
    back = excess * scale + (scale - 1)
    return _add(Doubled(guess), 2 * (a - back) / (a + back + 2))


def _power(a: Doubled, b: Doubled) -> Doubled:
    """a^b for 0 <= a <= 1 and b >= 2, where a base under 1e-15 is as good as 0."""
    return _multiply(_exp(b * _log1p(_maximum(a, Doubled(1e-15)) - 1)), Doubled(a.high > 0))


_OPERATIONS: dict[Any, Callable[..., Doubled]] = {
    np.add: _add,
    np.subtract: lambda a, b: _add(a, _negative(b)),
    np.negative: _negative,
    np.multiply: _multiply,
    np.divide: _divide,
    np.sqrt: _sqrt,
    np.maximum: _maximum,
    np.exp: _exp,
    np.log1p: _log1p,
    np.power: _power,
}
