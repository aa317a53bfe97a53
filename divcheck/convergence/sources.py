"""Where a study's points come from: a law, or the rows of a data set."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from divcheck import tails
from divcheck.core.robust import radii, spread
from divcheck.core.samples import Array, as_weights
from divcheck.laws import Affine, Law, Mapped, Mixture, as_law, is_law
from divcheck.table import Table, as_tables
from divcheck.tail_estimation.index import tail_index

_RANK_ROWS = 1000


class Draw(NamedTuple):
    points: Array
    weights: Array | None = None

    def part(self, start: int, stop: int) -> "Draw":
        weights = None if self.weights is None else self.weights[start:stop]
        return Draw(self.points[start:stop], weights)


@dataclass(frozen=True, eq=False)
class Rows:
    """Data to subsample without replacement. A row keeps its weight."""

    points: Array
    weights: Array | None
    name: str
    digest: str

    @classmethod
    def of(cls, table: Table) -> "Rows":
        points, weights = table.points, table.weights
        if weights is not None:
            weights = as_weights(weights, len(points), "weights")
            points, weights = points[weights > 0], weights[weights > 0]
        content = points if weights is None else np.c_[points, weights]
        digest = hashlib.sha256(content.astype("<f8").tobytes()).hexdigest()
        return cls(points, weights, table.source, digest)

    @property
    def d(self) -> int:
        return int(self.points.shape[1])

    @property
    def tail(self) -> tails.Tail:
        try:
            return tail_index(self.points, self.weights, missing=()).tail
        except ValueError:  # Too few distinct rows to say.
            return tails.Unknown()


LawOrRows = Law | Rows


def as_sources(p: Any, q: Any) -> tuple[LawOrRows, LawOrRows]:
    """Each of p and q is a law or data. Two frames are matched by column name."""
    given = {"p": p, "q": q}
    data = {name: value for name, value in given.items() if not is_law(value)}
    tables = dict(zip(data, as_tables(data) if data else (), strict=True))
    first, second = (Rows.of(tables[k]) if k in tables else as_law(v) for k, v in given.items())
    if first.d != second.d:
        raise ValueError(f"p and q must have the same dimension, got {first.d} and {second.d}.")
    return first, second


def same_rows(p: LawOrRows, q: LawOrRows) -> bool:
    return isinstance(p, Rows) and isinstance(q, Rows) and p.digest == q.digest


def identity(source: LawOrRows) -> str:
    """Text that tells sources apart, in any process."""
    if isinstance(source, Rows):
        return f"{len(source.points)} rows of {source.d} columns, sha256 {source.digest}"
    return name(source)


def name(source: LawOrRows) -> str:
    # The address of a user's function would differ in the next process.
    return source.name if isinstance(source, Rows) else re.sub(r" at 0x\w+", "", repr(source))


def spanned_dimension(p: LawOrRows, q: LawOrRows) -> int:
    """The larger intrinsic dimension: the rank of the points, or less if a law's parts say so."""

    def rank(source: LawOrRows) -> int:
        if isinstance(source, Rows):
            points = source.points[:: len(source.points) // (_RANK_ROWS + 4 * source.d) + 1]
        else:
            points = source.sample(_RANK_ROWS + 2 * source.d, np.random.default_rng(0))
        offsets = points / 2 - points[np.argsort(radii(points))[len(points) // 2]] / 2
        offsets /= [spread(column) for column in offsets.T]
        directions = offsets / np.maximum(radii(offsets), 1)[:, None]  # Far points must not rule.
        return int(np.linalg.matrix_rank(directions, tol=1e-9))

    return 1 if p.d == 1 else max(1, *(min(rank(side), _freedom(side)) for side in (p, q)))


def _freedom(source: LawOrRows) -> int:
    """A Lipschitz image has no more dimensions than its input."""
    if isinstance(source, Mixture):
        return max(map(_freedom, source.parts))
    if isinstance(source, Affine) or (isinstance(source, Mapped) and source.lipschitz):
        return min(source.d, _freedom(source.parts[0]))
    return source.d


def draw(source: LawOrRows, size: int, rng: np.random.Generator) -> Draw:
    if not isinstance(source, Rows):
        return Draw(source.sample(size, rng))
    chosen = rng.choice(len(source.points), size, replace=False)
    return Draw(source.points[chosen], None if source.weights is None else source.weights[chosen])


def draw_pair(
    p: LawOrRows, q: LawOrRows, m: int, n: int, rng: np.random.Generator
) -> tuple[Draw, Draw]:
    """Independent samples. One data set against itself is split, so that no row meets itself."""
    if same_rows(p, q):
        both = draw(p, m + n, rng)
        return both.part(0, m), both.part(m, m + n)
    return draw(p, m, rng), draw(q, n, rng)
