"""Tails that the user declares, checked against the density where there is one."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws.base import Interval
from divcheck.laws.numerics.table import LogDensity


def declared_tail(tail: Any, d: int) -> tails.Tail:
    """`tail`, a description or its text, if it suits the dimension `d`. None is `Unknown()`."""
    described = (
        tails.parse_tail(tail)
        if isinstance(tail, str)
        else tails.Unknown()
        if tail is None
        else tail
    )
    if not isinstance(described, tails.Tail):
        raise ValueError(
            f'tail must be a description such as tails.Power(1.5) or "3/2", got {tail!r}.'
        )
    match described:
        case tails.Sides() if d != 1:
            raise ValueError(f"A tail with two sides needs d = 1, got d = {d}.")
        case tails.Cone(_, entries) | tails.Product(entries) if len(entries) != d or d == 1:
            raise ValueError(f"A {described} does not suit d = {d}; on the line use tails.Sides.")
        case tails.Survival(high=high, dense=False) | tails.Estimated(high=high) if d == 1:
            if high < math.inf:  # An index of the radius does not say which side is heavy.
                return replace(described, high=math.inf)
    return described


def _contradicts(tail: tails.Radial, logs: Array) -> str | None:
    """What a log-density at radii that rise tenfold shows, if that rules out the tail."""
    sound = logs[np.isfinite(logs) & ((logs > -700) | (logs < -750))]
    slopes = (-np.diff(sound) / math.log(10) - 1)[len(sound) // 2 :]
    if not isinstance(tail, tails.Power):
        steady = len(slopes) > 3 and np.ptp(slopes) < 0.01 * abs(slopes[-1])
        return (
            f"has an index of {slopes[-1]:.3g}"
            if steady and isinstance(tail, tails.Exact)
            else None
        )
    if not len(slopes):
        return "falls faster than that" if tail.index < 20 and (logs == -np.inf).any() else None
    wrong = abs(slopes.mean() - float(tail.index)) > 0.05 + abs(float(tail.log_power)) / 10
    return f"has an index of {slopes.mean():.3g}" if wrong else None


def fitted_tail(
    tail: Any, logpdf: LogDensity, support: Interval, centre: float, scale: float
) -> tails.Radial | tails.Sides:
    """The declared `tail` on each side where `support` is open, unless `logpdf` contradicts it.

    `centre` and `scale` place the bulk.
    """
    found = []
    for sign, end, side in zip((-1, 1), support, tails.sides(declared_tail(tail, 1)), strict=True):
        found.append(side if math.isinf(end) else tails.Bounded())
        with np.errstate(all="ignore"):
            logs = logpdf(centre + sign * scale * 10.0 ** np.arange(1, 61))
        if math.isinf(end) and (seen := _contradicts(side, logs)):
            where = "left" if sign < 0 else "right"
            raise ValueError(f"tail declares a {side}, but on the {where} the density {seen}.")
    return tails.joined(*found)
