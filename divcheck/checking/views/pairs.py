"""The view of dependence: each pair of columns and each of its corners, on normal scores.

What the margins can explain is regressed out of every score, and so is the correlation out of the
corners. A model fitted to the data has those right, and they would only add noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from divcheck.checking.views.deals import Deals, Sampled
from divcheck.checking.views.evidence import Clue, Look, from_squares, look, unskewed
from divcheck.core.samples import Array

MOST_PAIRS = 1_000
_WAVY_PAIRS = 66  # Up to this many pairs are also searched for patterns of any shape.
_WAVE_ORDERS = 4
_FITTED_ROWS = 20_000
_FITTED_IN_CORNER = 100  # The regression uses enough rows for this many in the deepest level.
CORNERS = {"upper": (1, 1), "lower": (-1, -1), "upper-lower": (1, -1), "lower-upper": (-1, 1)}


class PairLooks(NamedTuple):
    looks: list[Look]
    shared: Array  # (units, 4): correlation, joint spread, upper and lower corner.


def choose_pairs(scores: Array) -> list[tuple[int, int]]:
    """All pairs, or the most dependent in the pooled rows: dependence in one sample shows there."""
    first, second = np.triu_indices(scores.shape[1], 1)
    if len(first) > MOST_PAIRS:
        some = scores[:: len(scores) // _FITTED_ROWS + 1]
        ties = np.zeros(len(first))
        for values in (some, np.abs(some)):
            centred = values - values.mean(axis=0)
            centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
            ties = np.maximum(ties, np.abs(centred.T @ centred)[first, second])
        kept = np.sort(np.argpartition(-ties, MOST_PAIRS)[:MOST_PAIRS])
        first, second = first[kept], second[kept]
    return list(zip(first.tolist(), second.tolist(), strict=True))


def corner_levels(rows: int) -> list[float]:
    """Shares of each column that bound a corner, as far out as `rows` rows of a sample can fill."""
    return [0.2, *(level for level in (0.05, 0.01, 0.002) if level * rows >= 15)]


def _margin_terms(z: Array, cuts: Array) -> list[Array]:
    return [z, z * z, *((way * z - cut).clip(0) for cut in cuts for way in (1, -1))]


def _pair_scores(a: Array, b: Array, cuts: Array) -> tuple[list[Array], list[str]]:
    total, gap = a + b, a - b
    scores = [a * b, (a * a - 1) * (b * b - 1), total * gap * gap, gap * total * total]
    kinds = ["correlation", "spread", "", ""]
    for corner, (across, up) in CORNERS.items():
        depth = np.minimum(across * a, up * b)
        scores += [(depth - cut).clip(0, 0.5) for cut in cuts]
        kinds += [corner] * len(cuts)
    return scores, kinds


def _terms(a: Array, b: Array, levels: list[float]) -> tuple[Array, list[str]]:
    """(terms, rows): the margins' regressors and then the scores, whose kinds are listed."""
    cuts = -ndtri(levels).astype(np.float32) - np.float32(0.25)
    scores, kinds = _pair_scores(a, b, cuts)
    return np.array(_margin_terms(a, cuts) + _margin_terms(b, cuts) + scores), kinds


def _residuals(terms: Array, kinds: int) -> tuple[Array, Array]:
    """The centred scores less what the regressors explain, and the matrix that gives them."""
    centred, count = terms - terms.mean(axis=1, keepdims=True), len(terms) - kinds
    gram, mixing = (centred @ centred.T).astype(float), np.eye(len(terms), dtype=np.float32)[count:]
    for scores, used in ((slice(0, 1), count), (slice(1, None), count + 1)):
        ridge = 1e-4 * np.diag(np.diag(gram)[:used] + 1e-3)
        fitted = np.linalg.solve(gram[:used, :used] + ridge, gram[:used, count:][:, scores])
        mixing[scores, :used] = -fitted.T
    return mixing @ centred, np.asarray(mixing)


def _wave_look(a: Array, b: Array, pair: tuple[int, int], sampled: Sampled, deals: Deals) -> Look:
    turns = np.pi * np.arange(1, _WAVE_ORDERS + 1, dtype=np.float32)[:, None]

    def products(rows: slice) -> Array:
        across, up = (np.cos(turns * ndtr(z[rows])) for z in (a, b))
        return np.asarray((across[:, None] * up).reshape(_WAVE_ORDERS**2, -1).T)

    z = deals.standardised(sampled.sums(products))
    return look(Clue("pair waves", "whole", pair), from_squares(z, np.ones((1, len(z)))))


def residual_scores(a: Array, b: Array, levels: list[float]) -> tuple[Array, list[str]]:
    """(kinds, rows) centred scores of two columns of normal scores, and the name of each kind."""
    terms, kinds = _terms(a, b, levels)
    return _residuals(terms, len(kinds))[0], kinds


def looks_of(pair: tuple[int, int], z: Array, kinds: list[str]) -> list[Look]:
    # Too many rows in a corner are the risk, and too few in another mostly mirror them.
    wrong = np.maximum(z[:, 0], -0.7 * z[:, 0])
    corners = tuple(float(wrong[np.array(kinds) == corner].max()) for corner in CORNERS)
    return [
        look(Clue("correlation", "dependence", pair), z[:1], kinds[:1]),
        look(Clue("corner", "dependence", pair, corners=corners), z[1:], kinds[1:]),
    ]


def pair_looks(
    scores: Array, pair: tuple[int, int], sampled: Sampled, deals: Deals, wavy: bool
) -> PairLooks:
    """`scores` are normal scores of the `sampled` rows."""
    a, b = (scores[:, k] for k in pair)
    fewer = min(deals.share, 1 - deals.share) * len(a)
    levels = corner_levels(int(fewer))
    stride = max(int(len(a) * levels[-1] / _FITTED_IN_CORNER), 1)
    terms, kinds = _terms(a[::stride], b[::stride], levels)
    residuals, mixing = _residuals(terms, len(kinds))
    squares = residuals * residuals
    cubes = np.einsum("sr,sr->s", squares, residuals)
    skews = cubes / np.maximum(squares.sum(axis=1), 1e-6) ** 1.5 / np.sqrt(stride)
    units = sampled.sums(
        lambda rows: (
            (residuals[:, rows] if stride == 1 else mixing @ _terms(a[rows], b[rows], levels)[0]).T
        )
    )
    looks = looks_of(pair, unskewed(deals.standardised(units), skews, deals.share), kinds)
    if wavy:
        looks.append(_wave_look(a, b, pair, sampled, deals))
    shared = units[:, [0, 1, kinds.index("upper"), kinds.index("lower")]]
    shared[:, 0] *= np.sign(a @ b) if abs(a @ b) > 3 * np.sqrt(len(a)) else 1
    return PairLooks(looks, shared)


def has_waves(pairs: int) -> bool:
    """A single pair is left to the envelope."""
    return 1 < pairs <= _WAVY_PAIRS


def shared_look(shared: Array, columns: tuple[int, ...], deals: Deals) -> Look:
    """Dependence that is slightly wrong in every pair."""
    kinds = ["correlation", "spread", "upper", "lower"]
    return look(Clue("all pairs", "dependence", columns), deals.standardised(shared), kinds)
