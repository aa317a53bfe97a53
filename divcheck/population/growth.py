"""How a divergence grows as two laws are clipped further and further out."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.progress import progress_bar
from divcheck.core.samples import Array, as_points
from divcheck.core.strict_json import strict
from divcheck.divergences import Plain, Proximal
from divcheck.population.integrate import clippable, truncated
from divcheck.symbolic.growth import growth_exponent


@dataclass(frozen=True, eq=False)
class GrowthCurve:
    """The clipped values D_R. `exponent` is the proved kappa of D_R ~ R^kappa, if there is one."""

    divergence: Proximal | Plain
    radii: Array
    values: Array
    exponent: float | None

    @property
    def slope(self) -> float | None:
        """The measured kappa, from the last two rises of D_R against ln R.

        None if they are lost in the tolerance, as when a finite value has levelled off.
        """
        radii, values = np.log(self.radii[-3:]), self.values[-3:]
        if len(values) < 3 or not np.isfinite(values).all():
            return None
        rises = np.diff(values)
        if not (rises > 3e-3 * values[1:]).all():
            return None
        return float(2 * np.diff(np.log(rises / np.diff(radii)))[0] / (radii[2] - radii[0]))

    def to_dict(self) -> dict[str, Any]:
        return {
            "radii": self.radii.tolist(),
            "values": strict(self.values.tolist()),
            "exponent": self.exponent,
            "slope": self.slope,
        }

    def __str__(self) -> str:
        rows = [f"{r:>10.4g}  {x:.5g}" for r, x in zip(self.radii, self.values, strict=True)]
        orders = {"measured": self.slope, "proved": self.exponent}
        known = ", ".join(f"{name} {x:z.3f}" for name, x in orders.items() if x is not None)
        footer = [f"order in R: {known}"] if known else []
        return "\n".join([f"{'radius R':>10}  clipped value", *rows, *footer])


def growth_curve(
    divergence: Proximal | Plain,
    p: Any,
    q: Any,
    radii: ArrayLike | None = None,
    *,
    progress: bool = True,
) -> GrowthCurve:
    """The `divergence` of `p` from `q` clipped at each of the `radii`, with a `progress` bar.

    By default they run from 1 to 10^8 times the spread of the laws. The curve illustrates a
    verdict and does not prove one.

    >>> from divcheck import W1Proximal, laws
    >>> curve = growth_curve(W1Proximal(), laws.StudentT(nu=0.5), laws.StudentT(nu=3))
    >>> curve.exponent, round(curve.slope, 2)
    (0.5, 0.5)
    """
    if radii is None:
        pair, centre = clippable(divergence, p, q)
        spread = max(float(np.abs(law.ppf([0.25, 0.75]) - centre).max()) for law in pair) or 1.0
        radii = 10.0 ** (math.ceil(math.log10(spread)) + np.arange(9))
    ordered, values = np.unique(as_points(radii, "radii")), []
    with progress_bar(len(ordered), "Clipping", progress) as bar:
        for radius in ordered:
            values.append(truncated(divergence, p, q, radius))
            bar.update()
    order = growth_exponent(divergence, p, q)
    return GrowthCurve(
        divergence, ordered, np.array(values), None if order is None else float(order)
    )
