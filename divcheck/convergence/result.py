"""What a rate study found."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from divcheck.convergence import sources
from divcheck.convergence.design import Design, Readings, Task
from divcheck.convergence.fitting import Fit, fit_errors
from divcheck.convergence.tables import Rates
from divcheck.convergence.yardstick import Bound
from divcheck.core.samples import Array
from divcheck.symbolic.rates import RATE, Rate


class Truth(NamedTuple):
    """The population value if it is known, the width of its bracket, and where it is from."""

    value: float | None
    gap: float
    origin: str


def tabulate(
    design: Design, readings: dict[Task, Readings], truths: dict[str, Truth]
) -> pd.DataFrame:
    """One row for each estimator, size and replicate."""
    names = ["estimator", "size", "m", "n", "replicate"]
    numbers = ["lower", "upper", "quarter", "radius", "truth"]
    rows = [
        (name, task.size, *design.counts(task.size), task.replicate, *found[name][:4], truth.value)
        for name, truth in truths.items()
        for task, found in sorted(readings.items())
    ]
    table = pd.DataFrame(rows, columns=names + numbers).astype(dict.fromkeys(numbers, float))
    table["value"] = table["lower"] / 2 + table["upper"] / 2
    table["error"] = table["value"] - table["truth"]
    table["change"] = table["quarter"] - table["value"]
    return table[[*names, "value", "lower", "upper", "truth", "error", "change", "radius"]]


def _grid(table: pd.DataFrame, estimator: str, column: str) -> Array:
    values = table.loc[table["estimator"] == estimator, column]
    return np.asarray(values).reshape(table["size"].nunique(), -1)


def fit_table(
    design: Design, table: pd.DataFrame, name: str, truth: Truth, statistic: str, bound: Bound
) -> Fit:
    blur = _grid(table, name, "upper") - _grid(table, name, "lower")
    blur += 0 if design.changes else truth.gap
    errors = abs(_grid(table, name, "change" if design.changes else "error"))
    return fit_errors(np.array(design.sizes, dtype=float), errors, blur, statistic, bound)


@dataclass(frozen=True, kw_only=True, eq=False)
class RateStudy(Rates):
    """Errors over sizes, and the fitted slope of each estimator.

    `table` has a row for each estimator, size and replicate. `rate` is the best proved rate for
    these laws, and `paper_rate` the one that the paper proves.
    """

    design: Design
    truths: dict[str, Truth]
    dimension: int  # The intrinsic one, which the yardstick follows.
    rate: Rate = field(repr=False)
    paper_rate: Rate = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    readings: dict[Task, Readings] = field(repr=False)
    table: pd.DataFrame = field(repr=False)

    @property
    def truth(self) -> Truth:
        """That of the first estimator."""
        return next(iter(self.truths.values()))

    def grid(self, estimator: str, column: str) -> Array:
        """One `estimator`'s `column` of the table, as a (sizes, replicates) array."""
        return _grid(self.table, estimator, column)

    def to_dict(self) -> dict[str, Any]:
        plain = super().to_dict()
        plain["bound"] |= {
            "dimension": self.dimension,
            "conditions_hold": self.conditions_hold,
            "paper": self.paper_rate.to_dict(),
            "best": self.rate.to_dict(),
        }
        return plain | {
            "truth": self.truth._asdict(),
            "notes": list(self.notes),
            "settings": self.design.settings(),
            "table": self.table.astype(object).where(self.table.notna(), None).to_dict("records"),
        }

    def _conditions(self) -> str:
        if self.rate.status == RATE and not self.conditions_hold:
            return f"the bound is only a yardstick; {self.rate.formula} is proved for the plug-in"
        if self.paper_rate.status == RATE:
            return f"hold: {self.paper_rate.rule} of the paper"
        if self.conditions_hold:
            return "the paper's are not met, but the weaker ones are (model-derived proof)"
        return f"not met, so the bound is only a yardstick. {self.rate.reason}"

    def _error_lines(self) -> list[str]:
        lines = [f"{self.statistic} |{self.measure}| over {self.design.replicates} replicates"]
        lines.append(f"{'m':>9}{'n':>9}" + "".join(f"{name:>{self._width}}" for name in self.fits))
        for at, size in enumerate(self.design.sizes):
            cells = [f"{count:>9,}" for count in self.design.counts(size)]
            lines.append(
                "".join(cells + [f"{f.errors[at]:>{self._width}.4g}" for f in self.fits.values()])
            )
        return lines

    def __str__(self) -> str:
        design = self.design
        values = {
            name: f"{'not known' if truth.value is None else f'{truth.value:.6g}'} ({truth.origin})"
            for name, truth in self.truths.items()
        }
        first = next(iter(values.values()))
        others = [f"for {name} {text}" for name, text in values.items() if text != first]
        rows = {
            "divergence": repr(design.divergence),
            "P": sources.name(design.p),
            "Q": sources.name(design.q),
            "true value": "; ".join([first, *others]),
            "bound": f"{self.bound.formula}, a slope of {self.bound.slope(self.sizes):.3f} here",
            "conditions": self._conditions(),
        }
        head = [f"{label:<12}{text}" for label, text in rows.items()]
        blocks = (head, self._error_lines(), [super().__str__()], self.notes)
        return "\n\n".join("\n".join(block) for block in blocks if block)
