"""The value of a divergence between two laws."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from divcheck.core.bracket import Bracket, bracket_text
from divcheck.core.strict_json import strict
from divcheck.divergences import Divergence
from divcheck.laws import Law
from divcheck.symbolic.verdict import Verdict

Method = Literal["exact", "quadrature", "monte carlo"]


@dataclass(frozen=True, kw_only=True)
class PopulationValue(Bracket):
    """`divergence`(P || Q), and how far to trust it.

    With the method "quadrature", `lower` and `upper` bracket the value. With "monte carlo" they
    are a statistical interval, and `note` says what bias remains.
    """

    divergence: Divergence
    p: Law
    q: Law
    method: Method
    verdict: Verdict
    note: str
    standard_error: float | None = None

    @property
    def statistical(self) -> bool:
        return self.method == "monte carlo"

    def to_dict(self) -> dict[str, Any]:
        """Plain data. Strict JSON has no infinity: such numbers are None, and `infinite` is set."""
        numbers = {
            name: getattr(self, name) for name in ("value", "lower", "upper", "standard_error")
        }
        return {
            **strict(numbers),
            "infinite": self.value == math.inf,
            "method": self.method,
            "statistical": self.statistical,
            "note": self.note,
            "verdict": self.verdict.to_dict(),
            **{name: repr(getattr(self, name)) for name in ("divergence", "p", "q")},
        }

    def __str__(self) -> str:
        digits = 3 if self.statistical else 7
        interval = bracket_text(self.lower, self.upper, digits + 1)
        rows = {"value": f"{self.value:.{digits}g}"}
        if self.statistical:
            rows["interval"] = f"{interval}, statistical"
            if self.standard_error is not None:
                rows["interval"] += f"; standard error {self.standard_error:.2g}"
        elif self.gap > 0:
            rows["bracket"] = interval
        rows["method"] = f"{self.method}. {self.note}"
        rows["verdict"] = f"{self.verdict.status}: {self.verdict.reason}"
        return "\n".join(f"{label:<9}{text}" for label, text in rows.items())
