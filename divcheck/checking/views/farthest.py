"""The farthest row against a law. No deal can show that one row is impossible, but the law can."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from divcheck.checking.resolution import Resolution
from divcheck.checking.views.evidence import Clue, Look, look
from divcheck.core.samples import Array
from divcheck.laws import LineLaw


def chance_of_reaching(law: LineLaw, value: float, is_right: bool, resolution: Resolution) -> float:
    """The chance that one draw, once rounded, lies at `value` or farther out."""
    slack = float(resolution.steps(np.array(value))) + 1e-6 * abs(value) + 1e-300
    return float(law.sf(value - slack) if is_right else law.cdf(value + slack))


def farthest_looks(
    law: LineLaw,
    values: Array,
    resolution: Resolution,
    edges: tuple[bool, bool],
    deals: int,
    rng: np.random.Generator,
) -> Iterator[Look]:
    """The chances are exact, and so uniform under the law. `edges` are left out.

    Their null draws ignore the other views, with which they agree, and that can only raise p.
    """
    for is_right, value in enumerate((values.min(), values.max())):
        each = chance_of_reaching(law, float(value), bool(is_right), resolution)
        if not edges[is_right] and each < 1:
            chances = np.r_[-np.expm1(len(values) * np.log1p(-each)), rng.random(deals)]
            z = -ndtri(chances.clip(1e-300, 0.5))
            yield look(Clue("farthest", "tail", (0,), "right" if is_right else "left"), z[None])
