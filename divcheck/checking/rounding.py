"""Rounding is no fault of a model, so both samples are read at the coarser resolution."""

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from divcheck.checking.resolution import Resolution
from divcheck.checking.views.deals import Integers
from divcheck.core.robust import fit_scaling
from divcheck.core.samples import Array

_SAME_ATOM = 1e-5  # Relatively. A limit of 10/3 differs by this much in float32 or as text.
_FINE = 0.2  # A model's own grid is forgiven below this many robust scales, and is a fault above.
_PLAINLY_BETTER = 0.5  # In Kolmogorov's statistic, for rounding down or up to be believed.


class Rounded(NamedTuple):
    """`x` and `y` are what the test reads, and `shown` the model as the data would record it."""

    x: Array
    y: Array
    shown: Array
    resolution: Resolution


def _with_shared_atoms(x: Array, atoms: Array, scale: float) -> Array:
    if not len(atoms):
        return x
    nearest = atoms[np.searchsorted(atoms[1:] / 2 + atoms[:-1] / 2, x)]
    slack = np.minimum(_SAME_ATOM * np.abs(nearest), 1e-3 * scale)
    return np.where(np.abs(x / 2 - nearest / 2) <= slack / 2, nearest, x)


def _spread_out(values: Array, own: Resolution, common: Resolution, seed: int) -> Array:
    """Undo a finer rounding at random, or 0.05 would always go to 0. Equal columns stay equal."""
    steps = own.steps(values) * (own.marks is None)
    steps = np.where(steps < 0.99 * common.steps(values), steps, 0)
    if not steps.any():
        return values
    rng = np.random.default_rng([seed, zlib.crc32(values.tobytes())])
    return np.asarray(values + steps * (rng.random(len(values)) - 0.5))


def _leaning(resolution: Resolution, x: Array, values: Array, counts: Integers) -> Resolution:
    """Whole days are often counted down or up. Nearest is assumed unless that is plainly wrong."""
    ordered, below = np.sort(x), np.cumsum(counts) / counts.sum()
    gaps = {}
    for lean in (0, -1, 1):
        ends = values + (0.4999 - lean / 2) * resolution.steps(values)
        gaps[lean] = np.abs(np.searchsorted(ordered, ends) / len(x) - below).max()
    best, noise = min(gaps, key=gaps.__getitem__), np.sqrt(1 / len(x) + 1 / counts.sum())
    is_plain = gaps[0] - gaps[best] > _PLAINLY_BETTER * noise and gaps[best] < 1.5 * noise
    return replace(resolution, lean=best) if is_plain else resolution


def at_common_resolution(x: Array, y: Array, seed: int) -> Rounded:
    """A column `x` of the model and `y` of the data."""
    x_values, x_counts = np.unique(x, return_counts=True)
    values, counts = np.unique(y, return_counts=True)
    if len(values) == len(y) and len(x_values) == len(x):
        return Rounded(x, y, x, Resolution())
    body = fit_scaling(y[:: len(y) // 20_000 + 1, None] / 2)
    scale, typical = 2 * float(body.scale[0]), np.abs(body.centre) + body.scale
    if x_counts.max() > 1:
        x = _with_shared_atoms(x, values[counts > 1], scale)
    ours, theirs = Resolution.of(x_values, x_counts), Resolution.of(values, counts)
    own, other = (float(each.steps(typical.clip(max=1e300) * 2)[0]) for each in (ours, theirs))
    common, heaps = theirs, Resolution.of_heaps(values, counts)
    is_heaped = 1.01 * max(own, other) < heaps.step <= 2 * scale
    if is_heaped and not Resolution.of_heaps(x_values, x_counts):
        common = heaps
    elif 1.01 * other < own <= _FINE * scale and ours.marks is None:
        common = ours
    if not common or (common.holds(x_values).all() and np.isin(x_values, values).mean() > 0.5):
        return Rounded(x, y, x, Resolution())
    first = _spread_out(x, ours, common, seed)
    if common is theirs and common.marks is None:
        common = _leaning(common, first, values, counts)
    first, second = common.apply(first), common.nearest(_spread_out(y, theirs, common, seed))
    if common is ours or common.is_heaped:
        return Rounded(first, second, x, common)
    return Rounded(first, second, _with_shared_atoms(first, values, scale), common)
