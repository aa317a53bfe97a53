"""Put statistics of all kinds on one scale, and refer the largest to its own law over the deals.

Every step treats the observed deal like the others, so a rough calibration can cost power but
never the level. The adjusted p-values are Westfall and Young's, in a single step.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from divcheck.core.samples import Array

View = Literal["body", "tail", "dependence", "whole"]
End = Literal["left", "right"]

# How the level is shared. Only the ratios among the families that are present matter.
SHARES = {
    "centre": 3.0,
    "centres": 1.5,
    "tail": 4.0,
    "tails": 1.0,
    "farthest": 0.5,
    "interval": 0.7,
    "waves": 1.2,
    "correlation": 1.5,
    "corner": 2.5,
    "all pairs": 0.7,
    "pair waves": 0.5,
    "envelope": 3.5,
    "gross": 0.7,
}
_TIE = 1e-3  # Sums in float32 that differ by less are equal, which can only raise p.


class Clue(NamedTuple):
    """The strongest of some statistics that look at one place. `z` is signed: data minus model.

    For a pair, `corners` says how plainly each of its corners is wrong.
    """

    family: str
    view: View
    columns: tuple[int, ...]
    side: End | None = None
    kind: str = ""
    z: float = 0.0
    corners: tuple[float, ...] = ()


Look = tuple[Clue, Array]  # A clue, and the largest |z| of its statistics in every deal.


def look(clue: Clue, z: Array, kinds: list[str] | None = None) -> Look:
    """Reduce (statistics, deals) normal deviates to a look."""
    sizes = np.abs(z)
    best = int(sizes[:, 0].argmax())
    found = clue._replace(z=float(z[best, 0]), kind=kinds[best] if kinds else clue.kind)
    return found, sizes.max(axis=0)


def unskewed(z: Array, skews: Array, share: float) -> Array:
    """Normal deviates for standardised sums of scores that few rows carry.

    A sum whose centred scores c have `skews` = sum(c^3) / sum(c^2)^1.5 is taken for a binomial
    count of 1 / skews^2 rows, and replaced by the signed root of its likelihood ratio.
    """
    rows, deals = np.nonzero((np.abs(z) > 1) & (np.abs(skews) > 0.01)[:, None])
    skew, deviation = skews[rows], np.sqrt(share * (1 - share))
    wanted = share + z[rows, deals] * skew * deviation
    held = wanted.clip(1e-9, 1 - 1e-9)
    ratio = held * np.log(held / share) + (1 - held) * np.log((1 - held) / (1 - share))
    roots = (np.sqrt(2 * ratio.clip(min=0)) + np.abs(wanted - held) / (2 * deviation)) / abs(skew)
    result = z.copy()
    result[rows, deals] = np.copysign(roots, z[rows, deals])
    return result


def from_squares(z: Array, weights: Array) -> Array:
    """Normal deviates, or 0, for sums of weighted z^2, by Wilson and Hilferty's cube root."""
    mean = weights.sum(axis=1, keepdims=True)
    variance = 2 / 9 * (weights**2).sum(axis=1, keepdims=True) / mean**2
    return np.asarray((np.cbrt(weights @ z**2 / mean) - 1 + variance) / np.sqrt(variance)).clip(0)


def _surprise(z: Any) -> Any:
    return -log_ndtr(-np.abs(np.asarray(z, dtype=float)))


@dataclass(frozen=True, kw_only=True, eq=False)
class PermutationTest:
    """`statistics` holds the strongest evidence of any view: as observed, and then in each deal.

    `sizes` are the rows used. `block_length` is above 1 for a series.
    """

    statistics: Array = field(repr=False)
    clues: tuple[Clue, ...] = field(repr=False)
    offsets: dict[str, float] = field(repr=False)
    sizes: tuple[int, int]
    block_length: int = 1

    @property
    def statistic(self) -> float:
        return float(self.statistics[0])

    @property
    def permutations(self) -> int:
        return len(self.statistics) - 1

    @property
    def exceeded(self) -> int:
        return int(np.count_nonzero(self.statistics[1:] >= self.statistic - _TIE))

    @property
    def p_value(self) -> float:
        return (1 + self.exceeded) / len(self.statistics)

    def strength(self, clue: Clue) -> float:
        """Roughly minus the logarithm of the clue's adjusted p-value, with no floor."""
        return float(_surprise(clue.z)) + self.offsets[clue.family]

    def adjusted_p(self, clue: Clue) -> float:
        reached = np.count_nonzero(self.statistics[1:] >= self.strength(clue) - _TIE)
        return (1 + int(reached)) / len(self.statistics)

    def null_values(self, count: int, *, jobs: int | None = None, progress: bool = True) -> Array:
        """The statistic in up to `count` deals. They are known, so `jobs` and `progress` idle."""
        return self.statistics[1 : count + 1].copy()

    def to_dict(self) -> dict[str, Any]:
        return {
            "statistic": self.statistic,
            "permutations": self.permutations,
            "exceeded": self.exceeded,
            "rows": list(self.sizes),
            "block_length": self.block_length,
        }


def weigh(
    looks: Iterable[Look], deals: int, sizes: tuple[int, int], block_length: int = 1
) -> PermutationTest:
    """Give each family its share of the level, however many statistics it has."""
    clues, largest = [], dict[str, Array]()
    for clue, values in looks:
        clues.append(clue)
        largest[clue.family] = np.maximum(largest.get(clue.family, 0), values)
    # A high quantile that the observed deal cannot set by itself.
    beyond = min(max(0.05, 5 / deals), 0.5)
    total = sum(SHARES[family] for family in largest)
    offsets = {
        family: float(np.log(SHARES[family] / total / beyond))
        - float(_surprise(max(np.quantile(values, 1 - beyond), 0.5)))
        for family, values in largest.items()
    }
    statistics = np.full(deals + 1, -np.inf if largest else 0.0)
    for family, values in largest.items():
        statistics = np.maximum(statistics, _surprise(values) + offsets[family])
    return PermutationTest(
        statistics=statistics,
        clues=tuple(clues),
        offsets=offsets,
        sizes=sizes,
        block_length=block_length,
    )
