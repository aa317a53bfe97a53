"""Fitted rates, from a study's errors or from a table that was made elsewhere."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from divcheck.convergence.fitting import STATISTICS, Fit, SampleSize, fit_errors
from divcheck.convergence.yardstick import Bound
from divcheck.core.arguments import real, whole
from divcheck.core.samples import Array, as_points
from divcheck.divergences import W1Proximal


@dataclass(frozen=True, kw_only=True, eq=False)
class Rates:
    """The fitted slope of each estimator.

    `slope`, `low`, `high`, `conclusion` and `bound` are those of the first; `fits` has them all.
    """

    fits: dict[str, Fit]
    statistic: str
    shrink: int | None = None  # If set, the fits are of changes from size / shrink to size.
    vary: str = "both"
    conditions_hold: bool = False  # Whether the bound is proved for the plug-in here.

    @property
    def measure(self) -> str:
        """The column of the table whose absolute value is fitted: "error" or "change"."""
        return "change" if self.shrink else "error"

    @property
    def _first(self) -> Fit:
        return next(iter(self.fits.values()))

    @property
    def sizes(self) -> Array:
        return np.unique(np.concatenate([fit.sizes for fit in self.fits.values()]))

    @property
    def bound(self) -> Bound:
        return self._first.bound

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

    @property
    def summary(self) -> pd.DataFrame:
        """One row for each estimator."""
        rows = {
            name: {
                **{key: getattr(fit, key) for key in ("slope", "low", "high")},
                "yardstick": fit.bound.formula,
                "largest_size": int(fit.sizes[-1]),
                self.measure: fit.errors[-1],
                "conclusion": fit.conclusion,
            }
            for name, fit in self.fits.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("estimator")

    def size_for(self, error: float, estimator: str | None = None) -> SampleSize:
        """The size at which the fitted line of an `estimator` reaches this `error`.

        When one size is fixed, that is the part of the error that is due to the other.
        """
        if estimator is not None and estimator not in self.fits:
            raise ValueError(f"estimator must be one of {tuple(self.fits)}, got {estimator!r}.")
        fit = self._first if estimator is None else self.fits[estimator]
        return fit.size_for(real(error, "error", above=0), self.shrink)

    def to_dict(self) -> dict[str, Any]:
        first = self._first.to_dict()
        return {
            **{name: first[name] for name in ("slope", "low", "high", "conclusion")},
            "estimators": {name: fit.to_dict() for name, fit in self.fits.items()},
            "statistic": self.statistic,
            "measure": self.measure,
            "bound": {"formula": self.bound.formula, "slope": self.bound.slope(self.sizes)},
        }

    @property
    def _width(self) -> int:
        return max(12, *(len(name) + 2 for name in self.fits))

    def __str__(self) -> str:
        return "\n".join(
            f"{name:<{self._width}}slope {fit.slope:.3f}, "
            f"95% interval [{fit.low:.3f}, {fit.high:.3f}], against {fit.bound.formula}\n"
            f"{'':<{self._width}}{fit.conclusion}: {fit.reason}"
            for name, fit in self.fits.items()
        )


def fit_rates(
    table: Any, *, d: int | None = None, yardstick: Any = None, statistic: str = "median"
) -> Rates:
    """Fit errors that were measured elsewhere, for `summary` and `plots.rates.plot_rates`.

    `table` is a frame, or a dict of columns, with a row for each replicate: its `size`, its `error`
    (or `value` and `truth`), and optionally its `estimator`. The `statistic`, "median" or "mean",
    sums up each size. The slope is compared with `yardstick` (the e of n^-e, or a function of n),
    or else with the W1 rate in `d` dimensions, or else with n^(-1/2).

    >>> round(fit_rates({"size": [10, 100, 1000], "error": [0.1, -0.01, 0.001]}).slope, 9)
    -1.0
    """
    if statistic not in STATISTICS:
        raise ValueError(f"statistic must be one of {tuple(STATISTICS)}, got {statistic!r}.")
    bound = Bound() if d is None else Bound.of(W1Proximal(), whole(d, "d"))
    bound = bound if yardstick is None else Bound.given(yardstick)
    frame = pd.DataFrame(table.to_dict() if hasattr(table, "lazy") else table)  # As polars gives.
    if "error" not in frame and {"value", "truth"} <= set(frame):
        value, truth = (as_points(frame[key], f"table[{key!r}]") for key in ("value", "truth"))
        frame["error"] = (value - truth).ravel()
    if not {"size", "error"} <= set(frame):
        raise ValueError(f"table needs the columns size and error, and has {list(frame)}.")
    sizes, errors = (as_points(frame[key], f"table[{key!r}]")[:, 0] for key in ("size", "error"))
    if sizes.min() <= 1:
        raise ValueError(f"Each size must be above 1, got {sizes.min():g}.")
    names = np.array([str(name) for name in frame.get("estimator", ["estimate"] * len(frame))])
    fits = {}
    for name in dict.fromkeys(names.tolist()):
        levels = np.unique(sizes[names == name])
        if len(levels) < 2:
            raise ValueError(f"A slope needs two different sizes, and {name!r} has one.")
        groups = [np.abs(errors[(names == name) & (sizes == size)]) for size in levels]
        fits[name] = fit_errors(levels, groups, [0 * group for group in groups], statistic, bound)
    return Rates(fits=fits, statistic=statistic)
