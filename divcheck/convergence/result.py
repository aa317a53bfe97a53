"""What a rate study found."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from divcheck.convergence import sources
from divcheck.convergence.design import SHRINK, Design, Readings, Task
from divcheck.convergence.fitting import Bound, Fit, SampleSize, fit_errors
from divcheck.core.arguments import real
from divcheck.core.samples import Array
from divcheck.symbolic.rates import RATE, Rate


class Truth(NamedTuple):
    """The population value if it is known, the width of its bracket, and where it is from."""

    value: float | None
    gap: float
    origin: str


@dataclass(frozen=True, kw_only=True, eq=False)
class RateStudy:
    """Errors over sizes, and the fitted slope of each estimator.

    `slope`, `low`, `high` and `conclusion` are those of the first estimator; `fits` has them all.
    `rate` is the best proved rate for these laws, and `paper_rate` the one that the paper proves.
    """

    design: Design
    truth: Truth
    statistic: str
    rate: Rate = field(repr=False)
    paper_rate: Rate = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    readings: dict[Task, Readings] = field(repr=False)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each estimator, size and replicate."""
        design, names = self.design, ["estimator", "size", "m", "n", "replicate"]
        rows = [
            (name, task.size, *design.counts(task.size), task.replicate, *readings[name])
            for name in design.estimators
            for task, readings in sorted(self.readings.items())
        ]
        numbers = ["lower", "upper", "quarter", "radius"]
        table = pd.DataFrame(rows, columns=names + numbers).astype(dict.fromkeys(numbers, float))
        table["value"] = (table["lower"] + table["upper"]) / 2
        table["truth"] = np.nan if self.truth.value is None else self.truth.value
        table["error"] = table["value"] - table["truth"]
        table["change"] = table["quarter"] - table["value"]
        return table[[*names, "value", "lower", "upper", "truth", "error", "change", "radius"]]

    @property
    def measure(self) -> str:
        """The column of the table whose absolute value is fitted: "error" or "change"."""
        return "change" if self.design.changes else "error"

    @property
    def bound(self) -> Bound:
        return Bound(self.design.p.d)

    @property
    def sizes(self) -> Array:
        return np.array(self.design.sizes, dtype=float)

    @property
    def conditions_hold(self) -> bool:
        """Whether the bound is proved for the plug-in here, by the paper or by this package."""
        return self.rate.status == RATE

    def grid(self, estimator: str, column: str) -> Array:
        """A column of the table as a (sizes, replicates) array."""
        values = self.table.loc[self.table["estimator"] == estimator, column]
        return np.asarray(values).reshape(len(self.sizes), -1)

    @cached_property
    def fits(self) -> dict[str, Fit]:
        def fit(name: str) -> Fit:
            blur = self.grid(name, "upper") - self.grid(name, "lower")
            blur += 0 if self.design.changes else self.truth.gap
            errors = abs(self.grid(name, self.measure))
            return fit_errors(self.sizes, errors, blur, self.statistic, self.bound)

        return {name: fit(name) for name in self.design.estimators}

    @property
    def _first(self) -> Fit:
        return self.fits[self.design.estimators[0]]

    @property
    def slope(self) -> float:
        return self._first.slope

    @property
    def low(self) -> float:
        return self._first.low

    @property
    def high(self) -> float:
        return self._first.high

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def conclusion(self) -> str:
        return self._first.conclusion

    def size_for(self, error: float, estimator: str | None = None) -> SampleSize:
        """The size at which the fitted line reaches this error.

        When one size is fixed, that is the part of the error that is due to the other.
        """
        if estimator is not None and estimator not in self.fits:
            raise ValueError(f"estimator must be one of {tuple(self.fits)}, got {estimator!r}.")
        fit = self._first if estimator is None else self.fits[estimator]
        return fit.size_for(real(error, "error", above=0), SHRINK if self.design.changes else None)

    def to_dict(self) -> dict[str, Any]:
        fits = {name: fit.to_dict() for name, fit in self.fits.items()}
        first = fits[self.design.estimators[0]]
        return {
            **{name: first[name] for name in ("slope", "low", "high", "conclusion")},
            "estimators": fits,
            "statistic": self.statistic,
            "measure": self.measure,
            "truth": self.truth._asdict(),
            "bound": {
                "formula": self.bound.formula,
                "slope": self.bound.slope(self.sizes),
                "conditions_hold": self.conditions_hold,
                "paper": self.paper_rate.to_dict(),
                "best": self.rate.to_dict(),
            },
            "notes": list(self.notes),
            "settings": self.design.settings(),
            "table": self.table.astype(object).where(self.table.notna(), None).to_dict("records"),
        }

    def _conditions(self) -> str:
        if self.paper_rate.status == RATE:
            return f"hold: {self.paper_rate.rule} of the paper"
        if self.conditions_hold:
            return "the paper's are not met, but the weaker ones are (model-derived proof)"
        return f"not met, so the bound is only a yardstick. {self.rate.reason}"

    def _error_lines(self) -> list[str]:
        lines = [f"{self.statistic} |{self.measure}| over {self.design.replicates} replicates"]
        lines.append(f"{'m':>9}{'n':>9}" + "".join(f"{name:>12}" for name in self.fits))
        for at, size in enumerate(self.design.sizes):
            cells = [f"{count:>9,}" for count in self.design.counts(size)]
            lines.append("".join(cells + [f"{f.errors[at]:>12.4g}" for f in self.fits.values()]))
        return lines

    def __str__(self) -> str:
        design, truth = self.design, self.truth
        value = "not known" if truth.value is None else f"{truth.value:.6g}"
        rows = {
            "divergence": repr(design.divergence),
            "P": sources.name(design.p),
            "Q": sources.name(design.q),
            "true value": f"{value} ({truth.origin})",
            "bound": f"{self.bound.formula}, a slope of {self.bound.slope(self.sizes):.3f} here",
            "conditions": self._conditions(),
        }
        verdicts = [
            f"{name:<12}slope {fit.slope:.3f}, 95% interval [{fit.low:.3f}, {fit.high:.3f}]\n"
            f"{'':<12}{fit.conclusion}: {fit.reason}"
            for name, fit in self.fits.items()
        ]
        head = [f"{label:<12}{text}" for label, text in rows.items()]
        blocks = (head, self._error_lines(), verdicts, self.notes)
        return "\n\n".join("\n".join(block) for block in blocks if block)
