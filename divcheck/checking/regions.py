"""Where the model has too much or too little mass, in regions that can be put into words."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy.special import chdtrc, xlogy

from divcheck.core.robust import Scaling
from divcheck.core.samples import Array

_FINE = np.array([0.001, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4])
_COLUMN_CUTS = np.r_[_FINE, 0.5, 1 - _FINE[::-1]]
_PAIR_CUTS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_BAND_CUTS = np.array([0.5, 0.9, 0.99])
_PAIRED_COLUMNS = 12  # Boxes in two columns are searched among this many.


@dataclass(frozen=True)
class Region:
    """Two shares of mass, and a p-value corrected for the number of regions searched."""

    where: str
    model_share: float
    data_share: float
    p_value: float
    columns: tuple[int, ...] = ()  # Those that bound it; none for a ring about the centre.

    @property
    def too_much(self) -> bool:
        return self.model_share > self.data_share

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"columns": list(self.columns)}


def _round_up(value: float, digits: int) -> float:
    """Upwards, so that rows tied at a cut stay below it and apart from the next value.

    >>> _round_up(1 / 3, 2), _round_up(0.1, 2)
    (0.34, 0.1)
    """
    nearest = round(value, digits)
    return nearest if nearest >= value else round(nearest + 10.0**-digits, digits)


@dataclass(frozen=True, eq=False)
class Masses:
    """The pooled points in the user's units, with each row's weight in the model and the data."""

    points: Array
    model: Array
    data: Array

    @classmethod
    def pool(cls, x: Array, v: Array, y: Array, w: Array) -> "Masses":
        return cls(np.vstack([x, y]), np.r_[v, np.zeros(len(w))], np.r_[np.zeros(len(v)), w])

    def cuts(self, values: Array, levels: Array) -> Array:
        """Quantiles of the pooled values, as round numbers that can be printed exactly."""
        raw = np.unique(np.quantile(values, levels, method="inverted_cdf"))
        if len(raw) == 1:
            return raw
        gaps = np.diff(raw, prepend=-np.inf, append=np.inf)
        digits = 1 - np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:])))
        return np.array([_round_up(float(cut), int(k)) for cut, k in zip(raw, digits, strict=True)])

    def shares(self, cells: Any, count: int) -> Array:
        """The model's and the data's mass in each cell, as two rows."""
        return np.array([np.bincount(cells, side, count) for side in (self.model, self.data)])

    def surprise(self, shares: Array) -> Array:
        return surprise(shares, self._sizes)

    @cached_property
    def _sizes(self) -> Array:
        return np.array([1 / (side @ side) for side in (self.model, self.data)])


def surprise(shares: Array, sizes: Array) -> Array:
    """The likelihood-ratio statistic for equal shares in two samples of these effective sizes."""
    shares = np.moveaxis(shares.clip(0, 1), 0, -1)
    common = np.asarray(shares @ sizes / sizes.sum()).clip(1e-300, 1 - 1e-16)[..., None]
    terms = xlogy(shares, shares / common) + xlogy(1 - shares, (1 - shares) / (1 - common))
    return np.asarray(2 * terms @ sizes).clip(min=0)


def _region(where: str, shares: Array, surprise: float, searched: int) -> Region:
    model, data = shares.clip(0, 1).round(12)
    return Region(where, float(model), float(data), min(1, searched * float(chdtrc(1, surprise))))


def _interval(name: str, low: float, high: float) -> str:
    if low == -np.inf:
        return f"{name} <= {high:.15g}"
    return f"{name} > {low:.15g}" if high == np.inf else f"{low:.15g} < {name} <= {high:.15g}"


def _edges(cuts: Array) -> Array:
    return np.concatenate([[-np.inf], cuts, [np.inf]])


def _box_shares(masses: Masses, columns: Sequence[int], cuts: list[Array]) -> tuple[Array, Any]:
    """The shares in every box whose sides run between cuts, and those sides for each axis."""
    shape = [len(axis) + 1 for axis in cuts]
    index = [np.searchsorted(c, masses.points[:, k]) for k, c in zip(columns, cuts, strict=True)]
    shares = masses.shares(np.ravel_multi_index(index, shape), int(np.prod(shape)))
    shares, sides = shares.reshape(2, *shape), []
    for axis, count in enumerate(shape, start=1):
        start, stop = np.triu_indices(count + 1, 1)
        part = stop - start < count  # The whole axis is no restriction.
        start, stop = start[part], stop[part]
        total = np.insert(shares.cumsum(axis), 0, 0, axis)
        shares = total.take(stop, axis) - total.take(start, axis)
        edges = _edges(cuts[axis - 1])
        sides.append(np.c_[edges[start], edges[stop]])
    return shares, sides


@dataclass(frozen=True)
class _Box:
    where: str
    shares: Array
    surprise: float
    columns: tuple[int, ...]


def _search(
    masses: Masses, names: Sequence[str], columns: Sequence[int], cuts: list[Array]
) -> tuple[list[_Box], int]:
    """The most surprising box of each sign in these columns, and how many were tried."""
    shares, sides = _box_shares(masses, columns, cuts)
    surprise, found = masses.surprise(shares), []
    # The complement of a small miss is as surprising as the miss, and says less.
    small = shares.min(axis=0) <= 0.5
    for sign in (1, -1):
        score = np.where(small & (sign * (shares[0] - shares[1]) > 0), surprise, 0)
        at = np.unravel_index(score.argmax(), score.shape)
        words = [_interval(names[k], *s[i]) for k, s, i in zip(columns, sides, at, strict=True)]
        if score[at] > 0:
            where, used = " and ".join(words), tuple(map(int, columns))
            found.append(
                _Box(where, np.array([side[at] for side in shares]), float(score[at]), used)
            )
    return found, surprise.size


def worst_regions(masses: Masses, scaling: Scaling, names: Sequence[str]) -> list[Region]:
    """The clearest excess and shortfall among intervals, two-column boxes and rings."""
    fine = [masses.cuts(column, _COLUMN_CUTS) for column in masses.points.T]
    singles = [_search(masses, names, [k], [cuts]) for k, cuts in enumerate(fine)]
    strength = [max((box.surprise for box in boxes), default=0) for boxes, _ in singles]
    paired = sorted(np.argsort(strength)[::-1][:_PAIRED_COLUMNS])
    coarse = {k: masses.cuts(masses.points[:, k], _PAIR_CUTS) for k in paired}
    pairs = [
        _search(masses, names, pair, [coarse[k] for k in pair]) for pair in combinations(paired, 2)
    ]
    rings = []
    if pairs:  # On the line a ring is just two intervals.
        radial = replace(masses, points=scaling.radii(masses.points)[:, None])
        boxes, count = _search(radial, ["radius"], [0], [radial.cuts(radial.points, _COLUMN_CUTS)])
        rings = [([replace(box, columns=()) for box in boxes], count)]
    candidates = []
    # The discount and the penalty prefer one column unless a second adds real evidence.
    for family, discount in ((singles, 1), (rings, 0.8), (pairs, 0.8)):
        searched = sum(count for _, count in family) * (3 if pairs else 1)
        for box in (box for boxes, _ in family for box in boxes):
            merit = discount * box.surprise - 2 * np.log(searched)
            region = _region(box.where, box.shares, box.surprise, searched)
            candidates.append((merit, replace(region, columns=box.columns)))
    ranked = [region for _, region in sorted(candidates, key=lambda item: -item[0])]
    best = {region.too_much: region for region in reversed(ranked)}
    return sorted(best.values(), key=ranked.index)


def radius_bands(masses: Masses, scaling: Scaling) -> list[Region]:
    """Both shares in rings about the centre, cut at the pooled 50%, 90% and 99% radii."""
    radii = scaling.radii(masses.points)
    cuts = masses.cuts(radii, _BAND_CUTS)
    shares = masses.shares(np.searchsorted(cuts, radii), len(cuts) + 1)
    surprise = masses.surprise(shares)
    return [
        _region(_interval("radius", *ends), shares[:, k], surprise[k], len(surprise))
        for k, ends in enumerate(pairwise(_edges(cuts)))
        if shares[:, k].any()
    ]
