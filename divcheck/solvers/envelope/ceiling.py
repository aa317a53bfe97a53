"""Where the critic is highest, over the whole space.

With a finite recession constant the critic must stay under it everywhere, not only at the points.
Climbing finds places where it does not; branch and bound proves that there are none.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from divcheck.core.samples import Array
from divcheck.kernels import FAR
from divcheck.solvers.envelope.sums import EPS, KernelSums, blocks

_MAX_BOXES = 200_000
_MAX_PAIRS = 2e9


@dataclass(frozen=True, eq=False)
class Field:
    """The function sum_j c_j K(z, point_j), with a bound on its norm in the kernel's space."""

    sums: KernelSums
    points: Array
    c: Array
    norm: float

    def climb(self, starts: Array, level: float, steps: int = 40) -> tuple[Array, Array]:
        """Ascend from each start, with Barzilai-Borwein steps. Gives places and heights.

        A climb ends once its steps gain little beside its distance from `level`.
        """
        places = starts.copy()
        heights, slopes = self.sums.field_and_gradient(places, self.points, self.c)
        rates = 0.1 / (np.linalg.norm(slopes, axis=1) + 1e-100)
        for _ in range(steps):
            enough = 1e-11 * abs(heights) + 1e-5 * abs(heights - level)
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
        root = self._root(level)
        if root is None:
            return self.norm, self.points[:0]
        (centres, half), work = root, 0.0
        while True:
            heights, bounds, cost = self._bounds(centres, half, level)
            work += cost
            above, open_ = centres[heights > level], centres[~(bounds <= level)]
            offset = np.where(np.arange(len(half)) == half.argmax(), half / 2, 0)
            # The grid is binary, so its centres are exact until the floats themselves run out.
            can_split = half.max() > 4 * EPS * abs(open_[:, half.argmax()]).max(initial=1)
            if len(above) or not (0 < len(open_) <= _MAX_BOXES and work < _MAX_PAIRS and can_split):
                return float(np.fmin(np.max(bounds, initial=level), self.norm)), above
            centres, half = np.concatenate([open_ - offset, open_ + offset]), half - offset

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

    def _bounds(self, centres: Array, half: Array, level: float) -> tuple[Array, Array, int]:
        """The function at the centre of each box, a bound on it within the box, and the work."""
        radius = math.hypot(*half) * (1 + 4 * EPS)
        heights, slopes = self.sums.field_and_gradient(centres, self.points, self.c)
        remainder = self._remainder(radius)
        bounds = heights + abs(slopes) @ half + remainder
        cubic = self._cubic_remainder(radius)
        close = np.flatnonzero((bounds > level) & (heights + cubic < level))
        for block in blocks(len(close), len(self.c) * len(half)):
            boxes = close[block]
            rise = self._quadratic_rise(centres[boxes], slopes[boxes], half, radius)
            bounds[boxes] = np.fmin(bounds[boxes], heights[boxes] + rise + cubic)
        unsettled = np.flatnonzero((bounds > level) & (remainder > level))
        for block in blocks(len(unsettled), len(self.c) * len(half)):
            boxes = unsettled[block]
            bounds[boxes] = np.fmin(bounds[boxes], self._termwise(centres[boxes], half, radius))
        return (
            heights,
            bounds + self._error(),
            (len(centres) + 4 * len(close) + 20 * len(unsettled)) * len(self.c),
        )

    def _quadratic_rise(self, centres: Array, slopes: Array, half: Array, radius: float) -> Array:
        """How far the second-order Taylor polynomial can rise within each box.

        Near a flat peak this settles boxes far larger than the tangent does. The polynomial is
        maximised along each axis of its Hessian, over the box's extent on that axis.
        """
        kernel, stretch = self.sums.kernel, self.sums.stretch
        offsets = np.clip(centres[:, :, None] - self.points.T, -1e140, 1e140)
        squares = np.einsum("ikj,ikj->ij", offsets, offsets) * stretch
        weighted = offsets * (np.where(squares > 0, kernel.bend(squares), 0) * self.c)[:, None]
        diagonal = kernel.slope(squares) @ self.c * (2 * stretch)
        bends, axes = np.linalg.eigh(weighted @ offsets.transpose(0, 2, 1) * (4 * stretch**2))
        bends += diagonal[:, None]
        along = abs(np.einsum("ik,ikj->ij", slopes, axes))
        reach = np.minimum(half @ abs(axes), radius)
        reach = np.where(bends < 0, np.minimum(reach, along / -bends), reach)
        return np.asarray((reach * (along + bends * reach / 2)).sum(axis=1))

    def _cubic_remainder(self, radius: float) -> float:
        """How far the function can be from that polynomial, with the rounding of its terms.

        The third derivative of K(z, .) in one direction has the squared norm 120 * twist. For a
        rougher kernel it is bounded term by term.
        """
        u, kernel = radius * radius * self.sums.stretch, self.sums.kernel
        third = min(self.norm * math.sqrt(120 * kernel.twist), abs(self.c).sum() * kernel.jerk)
        if not (u < 1 and third < math.inf):
            return math.inf
        rounding = 64 * len(self.points.T) * self._error() * (1 + min(kernel.twist, kernel.jerk))
        return float(math.sqrt(u) * (third * u / 6 + rounding))

    def _termwise(self, centres: Array, half: Array, radius: float) -> Array:
        """Slower bounds that hold up on large boxes and at cusps.

        The profile decreases, so each term is largest at the nearest or the farthest point. It is
        also convex, so a positive term is under its chord and a negative one under its tangent;
        and those add up to a quadratic in z.
        """
        kernel, stretch, positive = self.sums.kernel, self.sums.stretch, self.c > 0
        distances = np.minimum(cdist(centres, self.points), 1e140)
        near, far = np.maximum(distances - radius, 0), distances + radius
        highest, lowest = self._profile(near), self._profile(far)
        chords = np.where(far > near, (lowest - highest) / ((far - near) * (far + near)), 0)
        base = np.where(positive, near, np.maximum(distances, radius / 2))
        slopes = np.where(positive, chords, stretch * kernel.slope(base**2 * stretch))
        values = self._profile(base) + slopes * (distances - base) * (distances + base)
        pulls = np.einsum("ij,ijk->ik", slopes * self.c, centres[:, None] - self.points)
        curved = 2 * abs(pulls) @ half + np.maximum(slopes @ self.c, 0) * radius**2
        flat = np.where(positive, highest, lowest) @ self.c
        return np.asarray(np.fmin(values @ self.c + curved, flat))

    def _remainder(self, radius: float) -> float:
        """How far the function can be from its tangent within `radius`: infinite at a cusp.

        With u = |v|^2 and D(u) = slope(u) - slope(0) >= 0, the squared norm of K(z + v, .) -
        K(z, .) - v . grad K(z, .) is 4 u D(u) less twice the integral of D, and it grows with u.
        Term by term, a positive definite kernel bends nowhere more than at its peak.
        """
        u = min(radius * radius * self.sums.stretch, FAR)
        at_zero, at_u = self.sums.kernel.slope(np.array([0, u]))
        bend = at_u - at_zero + 64 * EPS * abs(at_zero)
        if not 0 <= bend < math.inf:
            return math.inf
        return float(min(2 * self.norm * math.sqrt(u * bend), -at_zero * u * abs(self.c).sum()))
