"""Several models against one data set, on one scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import studentized_range

from divcheck.checking import summary
from divcheck.checking.check import check_sources
from divcheck.checking.dependence import halves
from divcheck.checking.permutation import both_directions
from divcheck.checking.result import Check
from divcheck.checking.settings import CheckOptions
from divcheck.checking.sources import Side, exchangeable, pooled_scaling, prepare
from divcheck.core.arguments import Seed, seed_from
from divcheck.core.robust import distances
from divcheck.core.samples import Array
from divcheck.core.threads import in_threads
from divcheck.divergences import Regularised, W1Proximal
from divcheck.estimation.clipping import clip, project
from divcheck.table import as_tables

_HALVES = 40


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """One model. `ties` names the others whose scores differ from its own only within noise."""

    name: str
    score: float
    error: float
    ties: tuple[str, ...]
    check: Check


@dataclass(frozen=True, kw_only=True, eq=False)
class Ranking:
    """The result of `rank`, best model first. `rows` were used from each model and the data."""

    entries: tuple[Entry, ...]
    rows: tuple[int, int]

    @property
    def conclusion(self) -> str:
        return summary.ranking_conclusion(self)

    def __str__(self) -> str:
        return summary.summarise_ranking(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def to_dict(self) -> dict[str, Any]:
        models = [
            {
                "name": entry.name,
                "score": entry.score,
                "standard_error": entry.error,
                "within_noise_of": list(entry.ties),
                "check": entry.check.to_dict(),
            }
            for entry in self.entries
        ]
        return {"conclusion": self.conclusion, "rows": list(self.rows), "ranking": models}


def _clipped_pair(x: Array, y: Array) -> tuple[Array, Array]:
    """Clip to the data's ball, which no rival can move.

    It grows for a model that reaches over twice as far: on the ball's surface a miss by 10 and a
    miss by 1,000 would look the same.
    """
    data, model = clip(y, y), clip(x, x)
    reach = float(distances(model.centre[None], data.centre)[0]) + model.radius
    radius = max(data.radius, reach / 2) if data.radius else np.inf
    return project(x, data.centre, radius), project(y, data.centre, radius)


def _common_rows(
    models: Sequence[Side], data: Side, settings: CheckOptions, rng: np.random.Generator
) -> tuple[list[tuple[Array, Array]], int]:
    """Each model with the data, clipped, in the data's scale, and with equally many rows.

    The sample value is biased upwards at small sizes, so a model would gain by drawing more.
    """
    scaling = pooled_scaling([data], settings.rescale)
    (*xs, y), block_length = exchangeable(
        [*models, data], settings.test_rows(len(scaling.scale)), rng
    )
    size = min(len(x) for x in xs)
    xs = [x[np.sort(rng.choice(len(x), size, replace=False))] for x in xs]
    return [_clipped_pair(scaling.apply(x), scaling.apply(y)) for x in xs], block_length


def _within_noise(scores: Array, rescored: Array, freedom: int, level: float) -> Any:
    """Tukey's rule on all pairs. All models meet the same halves of the data, as in the scores."""
    # Noise grows with the score, so differences are taken between logarithms.
    scores, rescored = (np.log(np.maximum(values, 1e-12)) for values in (scores, rescored))
    errors = (rescored[:, :, None] - rescored[:, None, :]).std(axis=0, ddof=1)
    critical = studentized_range.isf(level, len(scores), freedom) / np.sqrt(2)
    return np.abs(scores[:, None] - scores) <= critical * errors


def rank_sources(models: Sequence[Side], data: Side, settings: CheckOptions) -> Ranking:
    names = [model.name for model in models]
    if len(set(names)) < max(len(names), 2):
        raise ValueError(f"A ranking needs two or more different models, got {names}.")
    pairs, length = _common_rows(models, data, settings, np.random.default_rng(settings.seed))
    xs, ys = zip(*pairs, strict=True)
    rows = len(xs[0]), len(ys[0])
    divergence = settings.fitted(clip(ys[0], ys[0]).y).divergence

    def on_halves(draw: int) -> list[float]:
        # A random half strays from the whole sample as far as the whole strays from the truth.
        rng = np.random.default_rng([settings.seed, draw, 3])
        *parts, half = (halves(points, length, rng)[0] for points in (*xs, np.stack(ys, axis=1)))
        return [max(both_directions(divergence, x, half[:, k], 1e-3)) for k, x in enumerate(parts)]

    scores = np.array([max(both_directions(divergence, x, y, 1e-6)) for x, y in pairs])
    draws = in_threads(on_halves, _HALVES, settings.jobs, "ranking", settings.progress)
    rescored = np.array(list(draws))
    freedom = min(_HALVES, min(rows) // length) - 1
    tied = _within_noise(scores, rescored, freedom, settings.level)
    order = np.argsort(scores, kind="stable")
    entries = tuple(
        Entry(
            name=names[k],
            score=float(scores[k]),
            error=float(rescored[:, k].std(ddof=1)),
            ties=tuple(names[other] for other in order if other != k and tied[k, other]),
            check=check_sources(models[k], data, settings),
        )
        for k in order
    )
    return Ranking(entries=entries, rows=rows)


def rank(
    models: Mapping[str, Any],
    y: Any,
    divergence: Regularised | None = None,
    *,
    y_weights: ArrayLike | None = None,
    y_tail: Any = None,
    columns: Sequence[str] | None = None,
    rng: Seed = 0,
    **options: Any,
) -> Ranking:
    """Rank named models by the larger direction of their clipped divergence from the data `y`.

    Each entry also holds that model's own `check`, whose other options apply here too.
    """
    divergence = W1Proximal() if divergence is None else divergence
    settings = CheckOptions(divergence=divergence, seed=seed_from(rng), **options)
    labelled = {f"model {name}": points for name, points in models.items()}
    *tables, data = as_tables(labelled | {"y": y}, columns)
    sources = [
        prepare(replace(table, source=str(name)), settings)
        for name, table in zip(models, tables, strict=True)
    ]
    return rank_sources(sources, prepare(data, settings, y_weights, y_tail), settings)
