"""Find repeated values that stand for "missing", such as -999, before they pass for a tail.

A cap or a policy limit is a repeated value too, but others come close to it. A resampled outlier
stands alone, but its neighbours repeat as often. Neither is a code, and zero never is.
"""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from divcheck.core.arguments import real
from divcheck.core.samples import Array
from divcheck.core.spelling import option

# Runs of nines and their neighbours, and the ends of the integer types.
_CUSTOMARY = re.compile(
    r"-?(99+[5-8]?|9[78]|777+|888+|1111+)(\.(9+|8+|7+|25))?|-?3276[78]|65535|-?214748364[78]"
    r"|4294967295|-?9\.2233720\d*e\+18|-?9\.9+e\+\d+|-?[.\d]+e\+([2-9]\d|\d{3})"
)
_MOST_CODES = 4  # On each side.
_NEIGHBOURS = 50


class Code(NamedTuple):
    value: float
    times: int
    row: int  # The first that holds it.


def _short(value: float) -> float:
    """-99.99, also where it was stored in single precision."""
    single = 1e-30 < abs(value) < 3.4028235e38 and value % 1 and float(np.float32(value)) == value
    return float(str(np.float32(value))) if single else float(value)


def _written(value: float) -> str:
    return repr(_short(value)).removesuffix(".0")


def _chance_of_gap(distinct: Array, times: Array, at: int) -> float:
    """How often a power tail like that of the next values leaves such a gap below `distinct[at]`.

    Log-spacings times their ranks are independent and exponential (Rényi), so the ratio of one to
    the mean of m others has an F law.
    """
    radii = distinct[at:] - np.median(distinct[at + 1 :])
    radii = radii[: _NEIGHBOURS + 2]
    radii = radii[radii > 0]
    spacings = -np.diff(np.log(radii)) * np.cumsum(times)[at : at + len(radii) - 1]
    if len(spacings) < 2:
        return 1.0
    return float((1 + spacings[0] / spacings[1:].sum()) ** (1 - len(spacings)))


def _chance_of_repeats(count: float, neighbours: Array) -> float:
    """Roughly how often resampling repeats a row `count` times, if it repeats others like this."""
    rate = min(neighbours.mean(), 2 * ((neighbours - 1).sum() + 1) / len(neighbours))
    if count <= rate + 1:
        return 1.0
    mass = math.exp(count * math.log(rate) - rate - math.lgamma(count + 1))
    return float(mass / (1 - rate / (count + 1)) / -math.expm1(-rate))


def _is_code(distinct: Array, rows: Array, times: Array, at: int, customary: bool) -> bool:
    """Judge `distinct[at]` against the values after it, which descend."""
    value, rest = distinct[at], distinct[at + 1 :]
    gap = value - rest[0]
    if customary:
        if gap > 5 * np.abs(rest[[0, -1]]).max():
            return True
        return bool(gap > rest[0] - rest[:10][-1] and _chance_of_gap(distinct, times, at) < 1e-2)
    return bool(
        value != 0
        and len(rest) >= 20
        and gap > 4 * (rest[0] - np.median(rest))
        and _chance_of_repeats(rows[at], rows[at + 1 :][:_NEIGHBOURS]) < 3e-4
        and _chance_of_gap(distinct, rows, at) < 1e-6
    )


def _is_customary(value: float) -> bool:
    return _CUSTOMARY.fullmatch(_written(value)) is not None


def _codes_at_top(distinct: Array, rows: Array, times: Array, sign: int) -> list[int]:
    """Positions of codes among descending values, which are the data's times `sign`."""
    found: list[int] = []
    for at in range(min(_MOST_CODES, len(distinct) - 2)):
        customary = _is_customary(sign * distinct[at])
        if times[at] < 2 and not customary:
            break
        lone_negative = customary and sign < 0 and distinct[at] > 0 >= distinct[at + 1]
        if times[: at + 1].max() >= 2 and (
            lone_negative or _is_code(distinct, rows, times, at, customary)
        ):
            found = [k for k in range(at + 1) if distinct[k]]
    return found


def find_codes(values: Array, counts: Array | None = None) -> list[Code]:
    """The repeated values that lie far from all others in one column of finite `values`.

    A customary code such as -999 needs less distance than another value. `counts` says how often
    each row occurs.

    >>> find_codes(np.array([0.3, -999, 1.5, -0.7, -999, 2.1]))
    [Code(value=-999.0, times=2, row=1)]
    """
    present = values if counts is None else values[counts > 0]
    if len(present) == 0 or not any(
        _is_customary(end) or np.count_nonzero(present == end) > 1
        for end in (present.min(), present.max())
    ):
        return []
    distinct, rows = np.unique(present, return_counts=True)
    times = rows.astype(float)
    if counts is not None:
        times = np.bincount(np.searchsorted(distinct, present), counts[counts > 0])
    codes = []
    with np.errstate(all="ignore"):  # A gap may overflow, and is then wide enough.
        for sign in (-1, 1):
            side, often = sign * distinct[::-sign], times[::-sign]
            for at in _codes_at_top(side, rows[::-sign].astype(float), often, sign):
                value = float(sign * side[at])
                codes.append(Code(value, round(often[at]), int(np.argmax(values == value))))
    return codes


def as_codes(missing: ArrayLike | None) -> tuple[float, ...] | None:
    """Validate `missing`: None, or one or more numbers, or none."""
    if missing is None:
        return None
    return tuple(real(value, "missing") for value in np.array(missing, object).ravel())


def is_coded(values: Array, missing: Iterable[float]) -> NDArray[np.bool_]:
    """Which `values` are among `missing`, in double precision or in the single that they had."""
    with np.errstate(over="ignore"):
        codes = np.array(list(missing), float)
        if len(codes) and ((values.astype(np.float32) == values) | np.isnan(values)).all():
            codes = np.append(codes, codes.astype(np.float32))
    return np.isin(values, codes)


def describe(code: Code) -> str:
    """The `code` and its number, for a message."""
    return f"{_written(code.value)} ({code.times:,} time{'s' * (code.times > 1)})"


def question(where: str, codes: Sequence[Code]) -> ValueError:
    """The error that asks whether `codes`, the first of which is at `where`, are data."""
    values = [_short(value) for value in dict.fromkeys(code.value for code in codes)]
    listed = [int(value) if value % 1 == 0 and abs(value) < 1e16 else value for value in values]
    others = f", as does {', '.join(map(_written, values[1:]))}" if len(values) > 1 else ""
    return ValueError(
        f"{where}: {describe(codes[0])} lies far from all other values{others}, like a code for a "
        f"missing one; give {option('missing', listed)} to leave out those rows, or "
        f"{option('missing', [])} if all values are data."
    )


def refuse_codes(values: Array, where: str, counts: Array | None = None) -> None:
    """Raise the question if `find_codes(values, counts)` finds any in the column at `where`."""
    if codes := find_codes(values, counts):
        raise question(where, codes)
