"""What a sample says about its tail."""

import math
from dataclasses import dataclass, field
from typing import Any

from divcheck.core.strict_json import strict
from divcheck.tails import Estimated


@dataclass(frozen=True, kw_only=True)
class TailIndex:
    """The index a in P(distance from the median > r) ~ r^-a, with a 95% interval.

    Where the data show no power tail, `index` and `high` are inf, and `low` still bounds the
    index of any power tail that could have given them. `high` alone is inf where a lighter kind
    of tail fits about as well. The density exponent is a + d.

    On the line, `index`, `low` and `high` are each the lesser of those of `left` and `right`.
    With 2 to 12 columns, `columns` has the result of each, or None for a constant one.
    """

    index: float
    low: float
    high: float
    may_be_lognormal: bool = False
    threshold: float = 0.0  # A distance from the median; in robust units if d > 1.
    points: int = 0  # How many lie beyond the threshold.
    capped: int = 0  # How many of those sit at a limit and count as "at least this far",
    outliers: int = 0  # and how many stand so far apart that they count likewise.
    limits: tuple[float, ...] = ()  # Where the capped points sit, in the units of the data.
    left: "TailIndex | None" = None
    right: "TailIndex | None" = None
    columns: "tuple[TailIndex | None, ...]" = field(default=(), repr=False)

    @property
    def tail(self) -> Estimated:
        """The description that `finiteness` takes."""
        return Estimated(self.low, self.high)

    def __str__(self) -> str:
        if self.low == math.inf:
            return "no tail"
        if self.low == 0 and self.index == math.inf:
            return "too few distinct values to tell"
        if self.index == math.inf:
            text = f"no power tail found (any index is above {_rounded_down(self.low)})"
        else:
            upper = f"to {self.high:.2f}" if self.high < math.inf else "and up"
            text = f"index {self.index:.2f} (95% interval {self.low:.2f} {upper})"
        return text + ("; may be lognormal, not a power law" if self.may_be_lognormal else "")

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with None for inf."""
        plain = {**vars(self), "columns": [part and part.to_dict() for part in self.columns]}
        plain |= {"left": self.left and self.left.to_dict()}
        plain |= {"right": self.right and self.right.to_dict()}
        optional = ("left", "right", "columns")
        return dict(strict({k: value for k, value in plain.items() if value or k not in optional}))


def _rounded_down(value: float) -> str:
    return f"{math.floor(10 * min(value, 100)) / 10:g}"


NO_TAIL = TailIndex(index=math.inf, low=math.inf, high=math.inf)
UNKNOWN = TailIndex(index=math.inf, low=0.0, high=math.inf)
