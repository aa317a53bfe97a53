"""OT-Flow's potential (Onken et al., AAAI 2021), with the derivatives that training needs.

Phi(s) = w . (u + sigma(u K1 + b1)) + |s A|^2 / 2 + c . s, with u = sigma(s K0 + b0), at the
space-time point s. sigma is the antiderivative of tanh.
"""

import math
from typing import NamedTuple

import numpy as np

from divcheck.generators.models.network import Floats


class Parts(NamedTuple):
    K0: Floats
    b0: Floats
    K1: Floats
    b1: Floats
    w: Floats
    A: Floats
    c: Floats


def _shapes(d: int, width: int) -> list[tuple[int, ...]]:
    vector = (width,)
    return [(d + 1, width), vector, (width, width), vector, vector, (d + 1, d + 1), (d + 1,)]


def weight_count(d: int, width: int) -> int:
    return sum(map(math.prod, _shapes(d, width)))


def split(flat: Floats, d: int, width: int) -> Parts:
    """Views of a flat vector."""
    shapes = _shapes(d, width)
    pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes[:-1]]))
    return Parts(*(piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)))


def initial(d: int, width: int, rng: np.random.Generator) -> Floats:
    flat = np.zeros(weight_count(d, width), np.float32)
    K0, b0, K1, b1, w, A, _ = split(flat, d, width)
    for part, inputs in ((K0, d + 1), (b0, d + 1), (K1, width), (b1, width), (A, (d + 1) / 3)):
        part[...] = rng.uniform(-1, 1, part.shape) / math.sqrt(inputs)
    w[:] = 1
    return flat


class Evaluation:
    """`gradient` is Phi's, in space and time, at each row of `s`."""

    def __init__(self, parts: Parts, s: Floats) -> None:
        K0, b0, K1, b1, w, A, c = parts
        self._parts, self._s = parts, s
        sums = s @ K0 + b0
        self._t0 = np.tanh(sums)
        self._u = np.abs(sums) - np.log(0.5 + 0.5 * np.abs(self._t0))
        self._t1 = np.tanh(self._u @ K1 + b1)
        self._z = self._t1 @ (K1 * w).T + w  # The derivative of Phi in u.
        self.gradient: Floats = (self._t0 * self._z) @ K0.T + s @ (A @ A.T) + c

    def backward(self, cotangent: Floats, weight: float, into: Parts) -> tuple[float, Floats]:
        """Differentiate sum(cotangent * gradient) + weight * sum(Laplacian in space).

        The derivative in the weights is added to `into`. Returns the summed Laplacian, and the
        derivative in s.
        """
        K0, _, K1, _, w, A, _ = self._parts
        s, t0, t1, z = self._s, self._t0, self._t1, self._z
        dK0, db0, dK1, db1, dw, dA, dc = into
        ones, bend0, bend1 = np.ones(len(s), s.dtype), 1 - t0 * t0, 1 - t1 * t1
        lengths, t0z = (K0[:-1] ** 2).sum(axis=0), t0 * z
        along = cotangent @ K0
        dz = along * t0 + bend0 * (weight * lengths)
        dt0 = along * z - t0z * (2 * weight * lengths)
        first_bends = ones @ (bend0 * z)
        dK0 += cotangent.T @ t0z
        dK0[:-1] += 2 * weight * first_bends * K0[:-1]

        squares = np.zeros_like(t1)  # Of the second layer's sums' derivatives in space.
        for i, row in enumerate(K0[:-1]):
            chain = row[:, None] * K1
            slope = t0 @ chain
            squares += slope * slope
            slope *= bend1
            dchain = (t0.T @ slope) * (2 * weight * w)
            dt0 += slope @ (chain * (2 * weight * w)).T
            dK1 += row[:, None] * dchain
            dK0[i] += (dchain * K1).sum(axis=1)
        second_bends = ones @ (bend1 * squares)

        pairs = dz.T @ t1
        dw += ones @ dz + weight * second_bends + (pairs * K1).sum(axis=0)
        second = (dz @ (K1 * w) - t1 * squares * (2 * weight * w)) * bend1
        first = dt0 * bend0 + (second @ K1.T) * t0
        dK1 += pairs * w + self._u.T @ second
        db1 += ones @ second
        dK0 += s.T @ first
        db0 += ones @ first
        outer = s.T @ cotangent
        dA += (outer + outer.T) @ A
        dA[:-1] += 2 * weight * len(s) * A[:-1]
        dc += ones @ cotangent
        laplacian = first_bends @ lengths + second_bends @ w + len(s) * (A[:-1] ** 2).sum()
        return float(laplacian), first @ K0.T + cotangent @ (A @ A.T)
