"""A value between bounds, and the error for bounds that are too far apart."""

from dataclasses import dataclass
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


class ConvergenceError(RuntimeError):
    """The tolerance was missed. `result` holds a wider bracket that is still valid."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
