"""Maps to fewer dimensions: those that keep a transport divergence, and those that bound it."""

import math
from collections.abc import Callable

import numpy as np

from divcheck.core.robust import distances
from divcheck.core.samples import Array
from divcheck.laws import IsotropicLaw, Law
from divcheck.population.gaussians import elliptical

Fold = Callable[[Array], Array]


def _shared_axes(p: Law, q: Law) -> tuple[Array, Array, list[Array]] | None:
    """Both centres, and bases of subspaces within each of which both laws are isotropic."""
    first, second = elliptical(p), elliptical(q)
    if not (first and second):
        return None
    shapes = [
        root @ root.T
        for root in (first[2] / np.abs(first[2]).max(), second[2] / np.abs(second[2]).max())
    ]
    axes = np.linalg.eigh(shapes[0] + math.pi * shapes[1])[1]
    turned = [axes.T @ shape @ axes for shape in shapes]
    widths = np.array([np.diag(shape).clip(0) for shape in turned])
    for shape, squares in zip(turned, widths, strict=True):
        if (
            np.abs(shape - np.diag(squares)) > 1e-8 * np.sqrt(np.outer(squares, squares)) + 1e-15
        ).any():
            return None
    steps = (np.abs(np.diff(widths)) > 1e-8 * widths[:, 1:] + 1e-15).any(axis=0)
    return first[1], second[1], np.split(axes, np.flatnonzero(steps) + 1, axis=1)


def _about_axis(offsets: Array, shift: Array) -> list[Array]:
    """The position along `shift`, and the distance from that line."""
    if not shift.any():
        return [distances(offsets, 0 * shift)]
    axis = shift / math.hypot(*shift)
    along = offsets @ axis
    return [along, distances(offsets, np.outer(along, axis))][: len(shift)]


def symmetry(p: Law, q: Law) -> Fold | None:
    """The quotient by rotations and reflections that keep both laws, if any are known.

    It keeps a transport divergence, by the argument that reduces concentric laws to their radii,
    and it leaves the sample value less bias.
    """
    if isinstance(p, IsotropicLaw) and isinstance(q, IsotropicLaw):
        return lambda x: np.column_stack(_about_axis(x - q.centre, p.centre - q.centre))
    if not (found := _shared_axes(p, q)):
        return None
    start, centre, bases = found
    shifts = [(start - centre) @ basis for basis in bases]
    shifts = [s * (np.abs(s).max() > 1e-13 * np.abs(start - centre).max()) for s in shifts]

    def folded(x: Array) -> Array:
        pairs = zip(bases, shifts, strict=True)
        return np.column_stack(
            [c for basis, s in pairs for c in _about_axis((x - centre) @ basis, s)]
        )

    return folded


def projections(x: Array, y: Array) -> list[Fold]:
    """1-Lipschitz maps to the line that may tell the laws of the samples `x` and `y` apart."""
    middle = np.median(y, axis=0)
    reach = np.quantile(distances(np.vstack([x, y]), middle), 0.9) or 1.0
    tamed = [(z - middle) / np.maximum(distances(z, middle), reach)[:, None] for z in (x, y)]
    gains, axes = np.linalg.eigh(tamed[0].T @ tamed[0] / len(x) - tamed[1].T @ tamed[1] / len(y))
    shift = tamed[0].mean(axis=0) - tamed[1].mean(axis=0)
    lines = [axes[:, 0], axes[:, -1], shift / (np.linalg.norm(shift) or 1)]
    # Across a direction in which one law is flat, the other shows however little it spreads.
    flats = [np.linalg.eigh(np.atleast_2d(np.cov(z.T))) for z in tamed]
    planes = [np.eye(len(middle)), axes[:, gains > 0], axes[:, gains < 0]]
    planes += [vectors[:, values < 1e-12] for values, vectors in flats]

    def along(line: Array) -> Fold:
        return lambda z: (z @ line)[:, None]

    def radius(plane: Array) -> Fold:
        return lambda z: distances(z @ plane, middle @ plane)[:, None]

    return [*map(along, lines), *(radius(plane) for plane in planes if plane.size)]
