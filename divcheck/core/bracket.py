"""A value between bounds, and the error for bounds that are too far apart."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any


@dataclass(frozen=True, kw_only=True, eq=False)
class Bracket:
    """`value` is the best guess, and `lower` and `upper` hold the exact one."""

    value: float
    lower: float
    upper: float

    @property
    def gap(self) -> float:
        return 0.0 if self.lower == self.upper else self.upper - self.lower

    def to_dict(self) -> dict[str, Any]:
        return {"value": self.value, "lower": self.lower, "upper": self.upper}


def bracket_text(lower: float, upper: float, digits: int = 7) -> str:
    """`lower` and `upper` rounded outwards to `digits` digits, so that they are still a bracket.

    >>> bracket_text(2 / 3, 2 / 3), bracket_text(0.1, float("inf"), digits=3)
    ('[0.6666666, 0.6666667]', '[0.1, inf]')
    """
    # Through the shortest decimal that reads back as the float, or 0.1 would round up to 0.101.
    ends = ((repr(float(lower)), ROUND_FLOOR), (repr(float(upper)), ROUND_CEILING))
    low, high = (float(Context(digits, way).create_decimal(end)) for end, way in ends)
    return f"[{low:.{digits}g}, {high:.{digits}g}]"


class ConvergenceError(RuntimeError):
    """The tolerance was missed. `result` holds a wider bracket that is still valid, or None.

    Flows and fits certify nothing: their `FlowError` and `FitError` hold the flow or the generator.
    """

    def __init__(self, message: str, result: Bracket | None = None) -> None:
        super().__init__(message)
        self.result = result
