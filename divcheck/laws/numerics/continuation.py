"""A log-density whose formula breaks down far out, used only as far as it behaves."""

import math

import numpy as np

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws.numerics.table import FARTHEST, LogDensity

_UNDERFLOW = -700.0  # Below this, the logarithm of a computed density has lost digits.


def _sound(logs: Array) -> int:
    """How many values, on the way out, come before the formula overflows or underflows."""
    finite = np.isfinite(logs)
    if not finite.any():
        return 0
    start = int(np.argmax(np.where(finite, logs, -np.inf)))
    count = start + int(np.argmin(np.append(finite[start:], False)))
    if count < len(logs) and logs[count - 1] > -750:
        count -= int((logs[start:count] < _UNDERFLOW).sum())
    return count


def _handover(rest: Array) -> int:
    """Where density times its power is steadiest: later, rounding outgrows the next term."""
    steps = np.abs(np.diff(rest))
    if len(steps) < 4:
        return len(rest) - 1
    drift = np.lib.stride_tricks.sliding_window_view(steps, 4).max(axis=1)
    drift = np.nan_to_num(drift, nan=np.inf)
    best = int(np.argmin(np.maximum(drift, 1e-12)))
    return len(rest) - 1 if best == len(drift) - 1 or drift[best] > 1e-3 else best + 2


class Continued:
    """`logpdf` up to where it can be trusted. From there a power `tail` goes on as its leading
    term, and any other is cut off at `reach`. `centre` and `scale` place the bulk."""

    def __init__(
        self, logpdf: LogDensity, tail: tails.Radial | tails.Sides, centre: float, scale: float
    ) -> None:
        self._logpdf, self._centre = logpdf, centre
        self._far = [
            self._side(sign, side, scale)
            for sign, side in zip((-1, 1), tails.sides(tail), strict=True)
        ]
        left, right = (radius if level == -math.inf else math.inf for radius, level, _ in self._far)
        self.reach = centre - left, centre + right

    def _side(self, sign: int, tail: tails.Radial, scale: float) -> tuple[float, float, float]:
        """The last trusted radius, and the log-density and its slope in ln r from there on."""
        if isinstance(tail, tails.Bounded):
            return math.inf, -math.inf, 0.0
        steps = np.append(np.arange(-4, 12, 0.125), np.arange(12, 1000))
        radii = np.exp2(steps + math.log2(scale))
        radii = radii[radii < FARTHEST]
        logs = self._logpdf(self._centre + sign * radii)
        count = _sound(logs)
        if isinstance(tail, tails.Power) and tail.log_power == 0 and count:
            slope = -1 - float(tail.index)
            peak = int(np.nanargmax(logs[:count]))
            last = peak + _handover((logs - slope * np.log(radii))[peak:count])
            return float(radii[last]), float(logs[last]), slope
        if count == len(logs) or (count and logs[count - 1] < -1e100):
            return math.inf, -math.inf, 0.0
        if count and logs[count - 1] > _UNDERFLOW / 2 and logs[count] == -math.inf:
            return math.inf, -math.inf, 0.0  # The density ends, or falls off a cliff.
        return float(radii[max(count - 1, 0)]), -math.inf, 0.0

    def __call__(self, x: Array) -> Array:
        offset = x - self._centre
        left, right = -offset > self._far[0][0], offset > self._far[1][0]
        near = ~(left | right | np.isinf(x))
        logs = np.full(x.shape, -np.inf)
        logs[near] = self._logpdf(x[near])
        for beyond, (radius, level, slope) in zip((left, right), self._far, strict=True):
            if level > -math.inf:
                logs[beyond] = level + slope * (np.log(np.abs(offset[beyond])) - math.log(radius))
        return logs
