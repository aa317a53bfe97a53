"""Where the critic is highest, over the whole space.

With a finite recession constant the critic must stay under it everywhere, not only at the points.
Climbing finds places where it does not; branch and bound proves that there are none.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from divcheck.core.samples import Array
from divcheck.kernels import FAR
from divcheck.solvers.envelope.boxes import Boxes
from divcheck.solvers.envelope.sums import EPS, KernelSums

_BATCH = 8000
_MAX_BOXES = 1_800_000  # Over d^2, beyond three dimensions, where more would only delay failure.
_MAX_CLIMBS = 4000
_MAX_PAIRS = 2e9
_REMOTE = 2.0**32  # In widths from 0.


@dataclass(frozen=True, eq=False)
class Field:
    """The function sum_j c_j K(z, point_j), with a bound on its norm in the kernel's space."""

    sums: KernelSums
    points: Array
    c: Array
    norm: float

    def at(self, places: Array) -> Array:
        return self.sums.field(places, self.points, self.c)

    def climb(
        self, starts: Array, lengths: Array | float, level: float, steps: int = 12
    ) -> tuple[Array, Array]:
        """Ascend from each start, with Barzilai-Borwein steps. Gives places and heights.

        The first steps have these `lengths`. A climb ends once its steps gain little beside its
        distance from `level`; the more `steps` are allowed, the less that is.
        """
        places = starts.copy()
        heights, slopes = self.sums.field_and_gradient(places, self.points, self.c)
        rates = lengths / (np.linalg.norm(slopes, axis=1) + 1e-100)
        for _ in range(steps):
            enough = 1e-12 * abs(heights) + 100 / steps**5 * abs(heights - level)
            live = np.flatnonzero(rates * (slopes**2).sum(axis=1) > enough)
            if not len(live):
                break
            moves = rates[live, None] * slopes[live]
            tried, turned = self.sums.field_and_gradient(places[live] + moves, self.points, self.c)
            bend, square = (moves * (slopes[live] - turned)).sum(axis=1), (moves**2).sum(axis=1)
            better = tried > heights[live]
            secant = square / np.maximum(bend, square / (4 * rates[live]) + 1e-300)
            rates[live] = np.where(better, secant, np.minimum(secant, rates[live] / 2))
            won = live[better]
            places[won] += moves[better]
            heights[won], slopes[won] = tried[better], turned[better]
        return places, heights

    def ceiling(self, level: float) -> tuple[float, Array]:
        """A proved bound on the function, and any places found where it is above `level`.

        The bound is `level` unless there are such places or the work runs out.
        """
        if abs(self.points).max() >= _REMOTE and (found := self._ceiling_by_parts(level)):
            return found
        root = self._root(level)
        if root is None:
            return self.norm, self.points[:0]
        waiting = [(Boxes(self.sums, self.points, self.c, self.norm, *root), self.norm)]
        work, searched, above = 0.0, 1e6, self.points[:0]
        while waiting:
            boxes, _ = waiting.pop()
            boxes.work = work
            (heights, bounds), centres, half = boxes.bounds(level), boxes.centres, boxes.half
            open_, work = np.flatnonzero(~(bounds <= level)), boxes.work
            if not len(open_):
                continue
            open_ = open_[np.argsort(-heights[open_])]
            if work > searched or heights.max() > level:
                # Climbing finds a narrow peak long before a centre falls on it.
                best = open_[: min(len(open_) // 4 + 1, _MAX_CLIMBS)]
                places, tops = self.climb(centres[best], min(half.max(), 0.1), level)
                above, searched = places[tops > level], 2 * work
            # The grid is binary, so its centres are exact until the floats themselves run out.
            can_split = half.max() > 4 * EPS * abs(centres[open_, half.argmax()]).max(initial=1)
            has_room = self.sums.d <= 3 or len(open_) <= _MAX_BOXES / self.sums.d**2
            if len(above) or not (can_split and has_room and work < _MAX_PAIRS):
                highest = np.max([bounds.max(), *(bound for _, bound in waiting)])
                return float(np.fmin(highest, self.norm)), above
            # In batches, the highest first, so that memory stays small however many there are.
            batches = len(open_) // _BATCH + 1 if self.sums.d <= 3 else 1
            for batch in np.array_split(open_, batches)[::-1]:
                waiting.append((boxes.halves(batch), bounds[batch].max()))
        return min(level, self.norm), above

    def _ceiling_by_parts(self, level: float) -> tuple[float, Array] | None:
        """Far from 0 the floats are too coarse for boxes, so remote points are brought back.

        A narrow set of them is shifted, which is exact. Any other is cut at a gap so wide that,
        on each side of its middle, the other side adds at most `leak`.
        """
        if np.ptp(self.points, axis=0).max() < _REMOTE / 4:
            origin = np.where(abs(self.points[0]) > _REMOTE / 2, self.points[0], 0)
            bound, above = replace(self, points=self.points - origin).ceiling(level)
            return bound, above + origin
        ranked, total = np.sort(self.points, axis=0), float(abs(self.c).sum())
        leaks = 2 * total * self._profile(np.diff(ranked, axis=0) / 2)
        cuts = np.argwhere(leaks < 1e-10 * level)
        if not len(cuts):
            return None
        row, axis = cuts[abs(cuts[:, 0] - len(leaks) / 2).argmin()]
        leak, is_low = float(leaks[row, axis]), self.points[:, axis] <= ranked[row, axis]
        norm, found = math.sqrt(self.norm**2 + total * leak), []
        for side in (is_low, ~is_low):
            own = min(norm, 1.001 * float(abs(self.c[side]).sum()))
            part = Field(self.sums, self.points[side], self.c[side], own)
            found.append(part.ceiling(level - leak) if own > level else (own, self.points[:0]))
        bounds, places = zip(*found, strict=True)
        return min(max(bounds) + leak, self.norm), np.concatenate(places)

    def _root(self, level: float) -> tuple[Array, Array] | None:
        """A box outside which the function is under `level`.

        Far from a slowly decaying kernel, the negative terms cancel the positive ones: by
        convexity, the profile falls by at most v / u between u and u + v.
        """
        margins = np.ldexp(1.0, np.arange(-8, 100))
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        positive, negative = self.c[self.c > 0].sum(), -self.c[self.c < 0].sum()
        ratios, profile = (
            math.hypot(*(high - low)) * (1 + 8 * EPS) / margins,
            self._profile(margins),
        )
        cancelled = max(positive - negative, 0) * profile + negative * ratios * (2 + ratios)
        outside = np.fmin(positive * profile, cancelled) + self._error() <= level
        if not outside.any():
            return None
        half = 2 ** np.ceil(np.log2((high - low + 2 * margins[outside][0]) * 1.01))
        centre = np.round((low / 2 + high / 2) / half) * half
        half[self.sums.d :] = 0
        return centre[None], half

    def _profile(self, distances: Array) -> Array:
        squares = np.minimum(distances**2 * self.sums.stretch, FAR)
        return np.asarray(self.sums.kernel.profile(squares))

    def _error(self) -> float:
        return 2 * (self.sums.error(0) + EPS * len(self.c)) * float(abs(self.c).sum())
