"""Small planar targets for trying flows, after those in the literature on MMD flows."""

from collections.abc import Callable

import numpy as np

from divcheck.core.arguments import Seed, whole
from divcheck.core.samples import Array, as_points

_MOST_COORDINATES = 2_000_000


def three_rings(n: int = 900, rng: Seed = None) -> Array:
    """`n` evenly spaced points on circles of radius 0.3 about (0, 0), (0, -0.75) and (0, -1.5).

    This is the target of Neumayer et al. It has no randomness, and ignores `rng`.
    """
    rings = []
    for ring, members in enumerate(np.array_split(np.arange(n), 3)):
        angles = np.linspace(0, 2 * np.pi, len(members), endpoint=False)
        rings.append(np.column_stack([0.3 * np.cos(angles), 0.3 * np.sin(angles) - 0.75 * ring]))
    return np.concatenate(rings)


def neals_cross(n: int = 900, rng: Seed = None) -> Array:
    """`n` draws by `rng` of four of Neal's funnels, with their necks inwards."""
    generator = np.random.default_rng(rng)
    along = generator.normal(7.5, 2, n)
    across = generator.normal(size=n) * np.exp(along / 3 - 3)
    turned = (along + 1j * across) * 1j ** (np.arange(n) % 4)
    return np.column_stack([turned.real, turned.imag])


def bananas(n: int = 900, rng: Seed = None) -> Array:
    """`n` draws by `rng` of two thin parabolic arcs that open outwards."""
    along, across = np.random.default_rng(rng).normal(size=(2, n))
    side = 1 - 2 * (np.arange(n) % 2)
    return np.column_stack([along, side * (1 + 0.4 * along**2 + 0.1 * across)])


def two_gaussians(n: int = 900, rng: Seed = None) -> Array:
    """`n` draws by `rng` of normal clouds of deviation 0.3 about (-1.5, 0) and (1.5, 0)."""
    points = np.random.default_rng(rng).normal(0, 0.3, (n, 2))
    points[:, 0] += 1.5 - 3 * (np.arange(n) % 2)
    return points


def moons(n: int = 900, rng: Seed = None) -> Array:
    """`n` draws by `rng` of two interlocking unit half circles, with noise of 0.05."""
    generator = np.random.default_rng(rng)
    angles, side = generator.uniform(0, np.pi, n), 1 - 2 * (np.arange(n) % 2)
    arcs = np.column_stack([np.cos(angles) - 0.5, np.sin(angles) - 0.25])
    return np.asarray(side[:, None] * arcs + generator.normal(0, 0.05, (n, 2)))


BY_NAME: dict[str, Callable[[int, Seed], Array]] = {
    "three-rings": three_rings,
    "neals-cross": neals_cross,
    "bananas": bananas,
    "two-gaussians": two_gaussians,
    "moons": moons,
}


def cloud(y: Array, n: int, rng: Seed = None) -> Array:
    """`n` particles drawn by `rng`: a normal cloud at the median of `y`, a tenth as wide."""
    points = as_points(y, "y")
    whole(n, "The number of particles", most=_MOST_COORDINATES // points.shape[1])
    centre = np.median(points, axis=0)
    spread = np.quantile(abs(points - centre), 0.75, axis=0)
    return np.asarray(
        centre + np.random.default_rng(rng).normal(size=(n, len(centre))) * spread / 10
    )
