"""Upper bounds on a sum of kernels within boxes of one size.

The terms are large and cancel, so they are added up as polynomials before anything is bounded.
A term is replaced by its Taylor polynomial of degree 4, with a bound on the remainder. Where that
is poor (close to a rough kernel's centre, across a spline's edge, on a large box) it is replaced by
a line in the squared distance: the profile is convex, so a positive term is under its chord and a
negative one under its tangent.
"""

import copy
import math
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from divcheck.core.samples import Array
from divcheck.kernels import FAR
from divcheck.solvers.envelope import quartics
from divcheck.solvers.envelope.derivatives import EDGES, shells_of
from divcheck.solvers.envelope.sums import EPS, KernelSums, blocks

_MOST_DIMENSIONS = 6  # Beyond this, a quartic has too many terms.
_LINE_SIZE = 10  # A bound on the sum of a line's terms in absolute value, for its rounding.
_FEW = 1e6  # Pairs of boxes and terms before a compiled loop is worth loading.
_FIT = 0.05  # A roof fits if it takes up less than this share of the room under the level.
# Work is counted in lines of one term. A kernel's value and a compiled term cost less, a box more.
_CHEAP, _COMPILED, _UPKEEP = 0.05, 0.2, 100


class Boxes:
    """Boxes |z - centre| <= half, in which to bound sum_j c_j K(z, point_j) of the given norm."""

    def __init__(
        self, sums: KernelSums, points: Array, c: Array, norm: float, centres: Array, half: Array
    ) -> None:
        self._sums, self._points, self._c, self._norm = sums, points, c, norm
        self._coordinates = np.ascontiguousarray(points.T[: sums.d])
        self._rounding, self._total = 2 * sums.error(0) + EPS * len(c), float(abs(c).sum())
        self.centres, self.half, self.work = centres, half, 0.0
        self.roofs: Array | None = None  # For each box, a quartic that lies above the function.

    @property
    def _radius(self) -> float:
        return math.hypot(*self.half) * (1 + 8 * EPS)

    @property
    def _reach(self) -> float:
        """The radius in widths."""
        return self._radius * math.sqrt(self._sums.stretch)

    def halves(self, kept: np.ndarray) -> Self:
        """These boxes only, cut across their longest side."""
        axis, centres, cut = int(self.half.argmax()), self.centres[kept], copy.copy(self)
        offset = np.where(np.arange(len(self.half)) == axis, self.half / 2, 0)
        cut.centres = np.concatenate([centres - offset, centres + offset])
        cut.half = self.half - offset
        if self.roofs is not None:
            cut.roofs = quartics.halved(self.roofs[kept], self._sums.d, axis)
        return cut

    def bounds(self, level: float) -> tuple[Array, Array]:
        """The function at the centres of boxes not proved under `level`, and a bound in each."""
        sums, reach = self._sums, self._reach
        can_expand = sums.is_built_in and sums.d <= _MOST_DIMENSIONS and reach < EDGES[-1]
        is_due = self.work + len(self.centres) * len(self._c) > _FEW
        return self.by_quartics(level) if can_expand and is_due else self.by_lines(level)

    def by_lines(self, level: float) -> tuple[Array, Array]:
        sums, c = self._sums, self._c
        heights, slopes = sums.field_and_gradient(self.centres, self._points, c)
        bounds = heights + abs(slopes) @ self.half + self._tangent_remainder()
        open_ = np.flatnonzero(~(bounds <= level) & (self._reach < 1e135))
        self.work += len(c) * (_CHEAP * len(heights) + len(open_))
        for block in blocks(len(open_), len(c) * len(self.half)):
            boxes = open_[block]
            values, slopes = self._lines(self._squares(self.centres[boxes]), c > 0)
            pulls = np.einsum("ij,ijk->ik", slopes * c, self.centres[boxes, None] - self._points)
            rise = abs(pulls) @ self.half + np.maximum(slopes @ c, 0) * self._radius**2 / 2
            rounding = _LINE_SIZE * self._rounding * self._total
            bounds[boxes] = np.fmin(bounds[boxes], values @ c + rise * sums.stretch + rounding)
        return heights, bounds + self._rounding * self._total

    def by_quartics(self, level: float) -> tuple[Array, Array]:
        """A box keeps the roof of the one it was cut from, unless that is open and fits badly."""
        half, count = self.half[: self._sums.d], len(self.centres)
        if self.roofs is None:
            self.roofs = np.full((count, len(quartics.powers(len(half)))), math.inf)
        bounds, heights = quartics.highest(self.roofs, half, level), np.full(count, -math.inf)
        open_ = np.flatnonzero(~(bounds <= level))
        heights[open_] = found = self._sums.field(self.centres[open_], self._points, self._c)
        stale = open_[~(self.roofs[open_, 0] - found < _FIT * (level - found))]
        self.work += _UPKEEP * count + len(self._c) * (_CHEAP * len(open_) + _COMPILED * len(stale))
        if len(stale):
            remainders, size = self._taylor_remainders()
            for block in blocks(len(stale), len(self._c), 2**24):
                boxes = stale[block]
                self.roofs[boxes] = self._roofs(self.centres[boxes], remainders, size)
            bounds[stale] = quartics.highest(self.roofs[stale], half, level)
        return heights, bounds

    def _roofs(self, centres: Array, remainders: Array, size: float) -> Array:
        from divcheck.solvers.envelope.moments import expansions

        sums, terms = self._sums, (self._coordinates, self._c)
        roofs, errors, lined = expansions(sums, centres, *terms, self._reach, remainders)
        roofs *= (self.half[: sums.d] ** quartics.powers(sums.d)).prod(axis=1)
        # Leaving terms out of the sum adds no more to its norm than their weight.
        by_norm = (self._norm + lined) * shells_of(sums.kernel).norm * self._reach**5 / 120
        roofs[:, 0] += np.fmin(errors, by_norm)
        roofs[:, 0] += self._rounding * (size * self._total + _LINE_SIZE * lined)
        return roofs

    def _squares(self, centres: Array) -> Array:
        squares = cdist(centres, self._points, "sqeuclidean")
        squares *= self._sums.stretch
        return np.asarray(np.minimum(squares, 1e280, out=squares))

    def _lines(self, u: Array, above: np.ndarray) -> Array:
        """f_0 and f_1 of lines that lie above the profile throughout the box, or else below it."""
        kernel, r = self._sums.kernel, np.sqrt(u)
        near = np.maximum(r * (1 - 8 * EPS) - self._reach, 0) ** 2
        far = (r * (1 + 8 * EPS) + self._reach) ** 2
        base = np.where(above, near, np.maximum(u, self._reach**2 / 4))
        values = kernel.profile(base)
        slopes = np.where(above, (kernel.profile(far) - values) / (far - near), kernel.slope(base))
        return np.array([values + slopes * (u - base), 2 * slopes])

    def _taylor_remainders(self) -> tuple[Array, float]:
        """A term's remainder by the shell of the box's centre, or infinity if a line is better.

        Also a bound on the sum of the polynomial's terms in absolute value, for its rounding.
        """
        kernel, reach = self._sums.kernel, self._reach
        shells = shells_of(kernel)
        near, far = np.maximum(EDGES[:-1] * (1 - 1e-9) - reach, 0), EDGES[1:] * (1 + 1e-9) + reach
        first, last = (np.searchsorted(EDGES, ends, side="right") - 1 for ends in (near, far))
        fifth = np.append(shells.fifth, [math.inf, math.inf])
        # Windows that start at 0 are long, so they are read from the running maximum.
        windows = np.column_stack([np.where(first > 0, first, last), last + 1]).ravel()
        worst = np.maximum.reduceat(fifth, windows)[::2]
        worst = np.where(first > 0, worst, np.maximum.accumulate(fifth)[last])
        remainders, t = worst * (reach**5 / 120), reach * (EDGES[1:] + reach / 2)
        size = shells.sizes[4]
        for k in range(3, -1, -1):
            size = shells.sizes[k] + size * t / (k + 1)
        is_good = size <= _LINE_SIZE
        if not shells.norm * reach**5 < 1:  # Otherwise the norm serves, and lines would add to it.
            ends = kernel.profile(np.array([near**2, far**2, (near**2 + far**2) / 2]))
            is_good &= remainders <= np.maximum((ends[0] + ends[1]) / 4 - ends[2] / 2, 1e-14)
        is_good &= remainders < math.inf
        remainders = np.append(np.where(is_good, remainders, math.inf), math.inf)
        return remainders, float(size[is_good].max(initial=1))

    def _tangent_remainder(self) -> float:
        """How far the function can be from its tangent: infinite at a cusp.

        With u = |v|^2 and D(u) = slope(u) - slope(0) >= 0, the squared norm of K(z + v, .) -
        K(z, .) - v . grad K(z, .) is 4 u D(u) less twice the integral of D, and it grows with u.
        Term by term, a positive definite kernel bends nowhere more than at its peak.
        """
        u = min(self._reach * self._reach, FAR)
        at_zero, at_u = self._sums.kernel.slope(np.array([0, u]))
        bend = at_u - at_zero + 64 * EPS * abs(at_zero)
        if not 0 <= bend < math.inf:
            return math.inf
        return float(min(2 * self._norm * math.sqrt(u * bend), -at_zero * u * self._total))
