"""What a bracket may claim about two laws, and which laws float64 cannot hold."""

import math

import numpy as np

from divcheck import tails
from divcheck.divergences import Divergence
from divcheck.laws import Law, LineLaw
from divcheck.laws.algebra import survival
from divcheck.symbolic.theorems import FINITE
from divcheck.symbolic.verdict import Verdict

LARGEST = 1e120  # Squared distances, and tails far beyond the bulk, must still fit in a float.
_UNSEEN = 1e-15


def lacks_upper_bound(verdict: Verdict, p: Law, q: Law) -> str | None:
    """Why no computation can bound the value from above, or None if one can."""
    if verdict.status == FINITE:
        return None
    for name, law in (("p", p), ("q", q)):
        parts = tails.parts(law.tail)
        if any(not isinstance(t, tails.Exact) and survival(t).low < math.inf for t in parts):
            return (
                f"Too little is known of the tail of {name} ({law.tail}) for an upper bound: the "
                "divergence may be infinite. Declare it with tail= in laws.as_law or laws.Custom."
            )
    return None


def _check_range(name: str, law: LineLaw) -> None:
    low, middle, high = law.ppf([0.25, 0.5, 0.75])
    if not max(abs(low), abs(high)) < LARGEST:
        raise ValueError(
            f"{name} is too large or too heavy-tailed to integrate in float64: its quartiles lie "
            f"beyond {LARGEST:g}. If they are only large, change the units."
        )
    if law.has_density and not high - low > max(1e-10 * abs(middle), 1 / LARGEST):
        raise ValueError(
            f"{name} is too narrow to integrate in float64: its quartiles are {high - low:.3g} "
            f"apart, at {middle:.3g}. Shift both laws, or change the units."
        )


def check_computable(divergence: Divergence | None, p: LineLaw, q: LineLaw) -> None:
    """Refuse laws for which the numbers would be noise."""
    _check_range("p", p)
    _check_range("q", q)
    order = divergence.entropy_order if divergence else None
    # Away from KL a density below 1e-290 is as good as 0, but near it its logarithm counts.
    if order is not None and abs(float(order) - 1) < 0.05:
        low, high = q.reach()
        if (np.isfinite([low, high]).any()) and (beyond := p.cdf(low) + p.sf(high)) > _UNSEEN:
            raise ValueError(
                f"With alpha near 1 the value depends on the log-density of q where p has a mass "
                f"of {beyond:.2g}, but that of {q} underflows there. Give an exact logpdf to "
                "laws.Custom, or take alpha further from 1."
            )
