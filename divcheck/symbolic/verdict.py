"""The answer to a question put to the theory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import sympy as sp

from divcheck import tails
from divcheck.core.strict_json import strict
from divcheck.symbolic.rules import DERIVED
from divcheck.symbolic.symbols import Expr

UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """A status, and the rule that proves it.

    `margin` is the least slack of the rule's inequalities in the tails, over the whole of any
    intervals: 0 on a boundary, inf for a tail lighter than any power, None if it has none.
    With free symbols, `conditions` maps each status to the SymPy condition that proves it, and
    with exactly one, `regions` maps each status to the set of its values. The status is then
    "unknown" unless it is the same for all values.
    """

    status: str
    rule: str
    reason: str
    source: str | None = None
    inequality: str | None = None
    margin: Fraction | float | None = None
    assumes: str | None = None
    page: str | None = None
    conditions: Mapping[str, Expr] = field(default_factory=dict, repr=False, hash=False)
    regions: Mapping[str, Expr] = field(default_factory=dict, repr=False, hash=False)
    latex: str = field(default="", repr=False)

    @property
    def derived(self) -> bool:
        """Does it rest on a result that is not in the papers?"""
        return self.source == DERIVED

    @property
    def condition(self) -> Expr:
        """When the answer is yes: finite, estimable, or with a rate."""
        return next(iter(self.conditions.values()))

    @property
    def region(self) -> Expr:
        """The values of the one free symbol for which the answer is yes."""
        if not self.regions:
            raise ValueError("A region needs exactly one free symbol; see .condition instead.")
        return next(iter(self.regions.values()))

    def to_dict(self) -> dict[str, Any]:
        """Plain data. An infinite margin is None, as strict JSON has no infinity."""
        names = ("status", "rule", "reason", "source", "derived", "inequality", "assumes", "page")
        margin = None if self.margin is None else strict(float(sp.N(self.margin)))
        regions = {"regions": {k: str(v) for k, v in self.regions.items()}} if self.regions else {}
        return {name: getattr(self, name) for name in names} | {"margin": margin} | regions

    @property
    def headline(self) -> str:
        open_ended = any(condition.free_symbols for condition in self.conditions.values())
        return "it depends" if open_ended and self.status == UNKNOWN else self.status

    def __str__(self) -> str:
        details = {
            "rule": self.source and f"{self.rule}; {self.source}",
            "holds": self.inequality,
            "margin": None if self.margin is None else _margin_text(self.margin),
            "assumes": self.assumes,
        }
        lines = [f"  {label + ':':<9}{text}" for label, text in details.items() if text]
        return "\n".join([f"{self.headline}: {self.reason}", *lines])

    def _latex_headline(self) -> str:
        return rf"\textbf{{{self.headline}}}"

    def _repr_latex_(self) -> str:
        return f"$${self._latex()}$$"

    def _latex(self, printer: Any = None) -> str:
        """What `sympy.latex` gives for it."""
        rule = self.rule.replace("α", r"}\alpha\text{")
        credit = rf"\text{{{rule}; {self.source}}}" if self.source else ""
        rows = r" \\ ".join(row for row in (self._latex_headline(), self.latex, credit) if row)
        return rf"\begin{{array}}{{l}} {rows} \end{{array}}"


def _margin_text(margin: Fraction | float) -> str:
    return f"{margin:.3g}" if isinstance(margin, float) else tails.shown(margin)
