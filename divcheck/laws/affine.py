"""Affine images of laws, within a space or into another."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws import algebra
from divcheck.laws.base import Law, LineLaw, on_line
from divcheck.laws.composite import Composite
from divcheck.laws.isotropic import Normal, StudentT
from divcheck.laws.maps import Monotone
from divcheck.laws.wrapped import as_law

_MOST_COLUMNS = 4096


def _numbers(value: ArrayLike, name: str) -> Array:
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        array = np.array(np.nan)
    if not (array.size and np.isfinite(array).all()):
        raise ValueError(f"{name} must hold finite numbers, got {value!r}.")
    return array


def _rank(matrix: Array) -> int:
    """Each row at its own scale, so that mixed units do not pass for a flat direction."""
    return int(
        np.linalg.matrix_rank(matrix / np.abs(matrix).max(axis=1, keepdims=True).clip(1e-300))
    )


def _simplest(law: Law, matrix: Array, shift: Array) -> tuple[Law, Array, Array]:
    if isinstance(law, Affine):
        with np.errstate(all="ignore"):
            matrix, shift = matrix @ law.matrix, shift + matrix @ law.shift
        if not (np.isfinite(matrix).all() and np.isfinite(shift).all() and matrix.any()):
            raise ValueError(
                "Together the two affine maps are zero, or beyond the range of float64."
            )
        return _simplest(law.parts[0], matrix, shift)
    rank = _rank(matrix)
    if isinstance(law, Normal | StudentT) and rank < law.d:  # Projections stay in the family.
        basis = np.linalg.svd(matrix, full_matrices=False)[2][:rank]
        return replace(law, d=rank, loc=0.0), matrix @ basis.T, shift + matrix @ law.centre
    return law, matrix, shift


class Affine(Composite):
    """`matrix` @ X + `shift`, for X drawn from `law` in d dimensions.

    `matrix` is one number, d numbers for a diagonal, or m rows of d numbers.
    """

    def __init__(self, law: Any, matrix: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> None:
        inner, linear, offset = as_law(law), _numbers(matrix, "matrix"), _numbers(shift, "shift")
        if inner.d > _MOST_COLUMNS:
            raise ValueError(f"An affine map takes at most {_MOST_COLUMNS:,} dimensions.")
        if linear.shape in ((), (inner.d,)):
            linear = linear * np.eye(inner.d)
        if linear.ndim != 2 or linear.shape[1] != inner.d or not linear.any():
            raise ValueError(f"matrix must be nonzero and have {inner.d} columns, got {matrix!r}.")
        if offset.shape not in ((), (len(linear),)):
            raise ValueError(f"shift must be one number or {len(linear)} numbers, got {shift!r}.")
        inner, self.matrix, self.shift = _simplest(inner, linear, offset + np.zeros(len(linear)))
        self.parts, self.d, self.rank = (inner,), len(linear), _rank(self.matrix)
        self._record("Affine", inner, matrix=self.matrix.tolist(), shift=self.shift.tolist())
        if self.d == 1 and on_line(inner):
            self._narrow(_LineAffine)

    @property
    def _invertible(self) -> bool:
        return self.rank == self.d == self.parts[0].d

    @property
    def tail(self) -> Any:
        tail = self.parts[0].tail
        if isinstance(tail, tails.Exact) and self.rank == self.d:
            return tail
        factors = tail.factors if isinstance(tail, tails.Product) else (tail,)
        if len(factors) == self.parts[0].d and not isinstance(tail, tails.Cone):
            # With independent coordinates, each row is a sum of independent terms.
            rows = [_row_tail(row, factors) for row in self.matrix]
            if self.d == 1:
                return rows[0]
            if (
                self._invertible
                and isinstance(tail, tails.Product)
                and np.count_nonzero(self.matrix) == self.d
            ):
                return tails.Product(tuple(rows), tail.regular)
            return algebra.embedded(tails.Product(tuple(rows)))
        if self.rank == self.parts[0].d or isinstance(tail, tails.Exact):
            return algebra.embedded(tail)
        return algebra.contracted(tail)

    @property
    def regular(self) -> bool:
        return self._invertible and self.parts[0].regular

    @property
    def has_density(self) -> bool:
        return self._invertible and self.parts[0].has_density

    def log_density(self, points: Array) -> Array:
        if not self._invertible:
            return Law.log_density(self, points)
        sources = np.asarray(np.linalg.solve(self.matrix, (points - self.shift).T).T, dtype=float)
        inner = self.parts[0].log_density(sources)
        return np.asarray(inner - np.linalg.slogdet(self.matrix)[1])

    def _combined(self, *points: Array) -> Array:
        return np.asarray(self.shift + points[0] @ self.matrix.T)


def _row_tail(row: Array, factors: tuple[tails.Tail, ...]) -> tails.Radial | tails.Sides:
    terms = [
        tails.sides(tail)[:: int(np.sign(c))] for c, tail in zip(row, factors, strict=True) if c
    ]
    return tails.joined(*(algebra.heaviest(term[k] for term in terms) for k in (0, 1)))


class _LineAffine(Affine, Monotone):
    parts: tuple[LineLaw]

    @cached_property
    def _factor(self) -> float:
        return float(self.matrix[0, 0])

    @property
    def _rising(self) -> bool:
        return self._factor > 0

    def _inverse(self, y: Array) -> Array:
        return np.asarray((y - self.shift[0]) / self._factor)

    def _log_slope(self, y: Array) -> float:
        return -math.log(abs(self._factor))

    def unshifted(self) -> tuple[Any, float]:
        key, loc = self.parts[0].unshifted()
        return key if self._factor == 1 else (key, self._factor), float(self._image(loc))

    def spread(self) -> float:
        return abs(self._factor) * self.parts[0].spread()

    def exponential(self, side: int) -> tuple[Any, Any] | None:
        decay = self.parts[0].exponential(side if self._rising else -side)
        return decay and (Fraction(decay[0]) / tails.exact(abs(self._factor)), decay[1])


def in_common_subspace(p: Law, q: Law) -> tuple[Law, Law]:
    """Two affine images that span one flat subspace, in orthonormal coordinates of it.

    No divergence changes under that isometry. Any other `p` and `q` are returned as they are.
    """
    if not (isinstance(p, Affine) and isinstance(q, Affine) and p.rank == q.rank < p.d == q.d):
        return p, q
    offset = (p.shift - q.shift)[:, None]
    columns = np.hstack([p.matrix, q.matrix, offset])
    if (
        np.linalg.matrix_rank(columns / np.abs(columns).max(axis=0).clip(1e-300), rtol=1e-13)
        > q.rank
    ):
        return p, q
    basis = np.linalg.svd(q.matrix, full_matrices=False)[0][:, : q.rank].T
    return Affine(p.parts[0], basis @ p.matrix, (basis @ offset)[:, 0]), Affine(
        q.parts[0], basis @ q.matrix
    )
