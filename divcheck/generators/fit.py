"""Train any of the seven models."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from divcheck.core.arguments import Seed
from divcheck.core.bracket import ConvergenceError
from divcheck.core.progress import progress_bar
from divcheck.core.robust import radii
from divcheck.core.samples import Array, as_weights
from divcheck.generators.coordinates import Coordinates
from divcheck.generators.generator import Generator
from divcheck.generators.models.catalogue import find_model
from divcheck.generators.models.network import Floats
from divcheck.generators.models.training import TrainingOptions, TrainingTask
from divcheck.table import Table, as_tables

MIN_POINTS, MAX_COLUMNS = 20, 100

_FULL_SIZE = 4000  # Fewer points get fewer steps: a long fit would learn them by heart.
_MOST_REPEATS = 200_000


def fit_generator(
    name: str,
    data: ArrayLike | Table,
    *,
    weights: ArrayLike | None = None,
    rng: Seed = None,
    progress: bool = True,
    **options: Any,
) -> Generator:
    """Train w1-gan, w1-gpa, ot-flow, ve-sgm, gan, gpa or cnf on the rows of `data`.

    `options` are fields of `Settings`. A fit that diverges, or ends far from the data, raises
    `ConvergenceError`; its `.result` is the generator if the weights are still finite.

    >>> data = np.random.default_rng(0).pareto(2, size=(200, 2))
    >>> points = fit_generator("w1-gan", data, rng=0, steps=20).sample(1000, rng=1)
    >>> points.shape, bool(points.min() > 0)
    ((1000, 2), True)
    """
    model, random = find_model(name), np.random.default_rng(rng)
    points, columns = _training_points(data, weights, random)
    settings = _settings(name, len(points), options)
    with threadpool_limits(1), np.errstate(all="ignore"):
        coordinates, encoded = _encode(points, settings.raw, random)
        prior = model.prior(encoded, settings.raw)
        task = TrainingTask(encoded.astype(np.float32), prior, settings, random)
        generator = Generator(
            name=name,
            columns=columns,
            n=len(points),
            settings=settings,
            prior=prior,
            coordinates=coordinates,
            weights=_train(name, task, progress),
        )
        _require_near(generator, points, random)
    return generator


def _training_points(
    data: ArrayLike | Table, weights: ArrayLike | None, rng: np.random.Generator
) -> tuple[Array, tuple[str, ...]]:
    (table,) = as_tables({"data": data})
    points, weights = table.points, table.weights if weights is None else weights
    if weights is not None:
        points = points[_resample(weights, len(points), rng)]
    n, d = points.shape
    if n < MIN_POINTS:
        raise ValueError(f"data must have at least {MIN_POINTS} rows, got {n}.")
    if d > MAX_COLUMNS:
        raise ValueError(f"data must have at most {MAX_COLUMNS} columns, got {d}.")
    if (points == points[0]).all():
        raise ValueError("data has the same point in every row, so there is nothing to learn.")
    return points, table.columns


def _resample(weights: ArrayLike, rows: int, rng: np.random.Generator) -> Any:
    """Systematic resampling. Whole weights are counts, which it reproduces exactly."""
    shares, given = as_weights(weights, rows, "weights"), np.asarray(weights, dtype=float)
    size = int(np.count_nonzero(shares))
    if not (given % 1).any():
        size = max(size, int(min(np.minimum(given, _MOST_REPEATS).sum(), _MOST_REPEATS)))
    levels = (np.arange(size) + rng.uniform(0.01, 0.99)) / size
    return np.searchsorted(np.cumsum(shares), levels)


def _settings(name: str, n: int, options: dict[str, Any]) -> TrainingOptions:
    model = find_model(name)
    for option in options:
        if option not in model.options:
            raise ValueError(
                f"{name} has no option {option!r}; it takes {', '.join(model.options)}."
            )
    usual = TrainingOptions(**model.defaults)
    steps = max(round(usual.steps * min(n / _FULL_SIZE, 1) ** 0.5), 1)
    papers = {"L": 1.0} if options.get("raw") else {}
    return replace(usual, **{"steps": steps, **papers, **options})


def _encode(points: Array, raw: bool, rng: np.random.Generator) -> tuple[Coordinates, Array]:
    largest = 1e15 if raw else 1e300  # Squares must fit float32; differences, float64.
    if np.abs(points).max() > largest:
        raise ValueError(f"data must lie within ±{largest:g}; rescale it.")
    coordinates = Coordinates.raw(points.shape[1]) if raw else Coordinates.fit(points, rng)
    return coordinates, coordinates.encode(points, rng)


def _train(name: str, task: TrainingTask, progress: bool) -> Floats:
    done = 0
    try:
        with progress_bar(task.settings.steps, name, progress) as bar:
            for networks in find_model(name).train(task):
                if networks and not np.isfinite(networks[-1].weights).all():
                    raise FloatingPointError
                done += 1
                bar.update()
    except FloatingPointError:
        raise ConvergenceError(
            f"{name} diverged at step {done + 1:,} of {task.settings.steps:,}. {_remedy(name)}"
        ) from None
    return np.stack([network.weights for network in networks])


def _require_near(generator: Generator, points: Array, rng: np.random.Generator) -> None:
    """Refuse a fit whose numbers are finite but absurd."""
    name = generator.name
    try:
        drawn = generator.sample(2000, rng=rng, progress=False)
    except RuntimeError as error:
        raise ConvergenceError(f"{error} {_remedy(name)}", generator) from None
    centre = np.median(points, axis=0)
    ours, theirs = radii(drawn - centre), radii(points - centre)
    if np.median(ours) > 10 * np.quantile(theirs, 0.9) > 0 or (
        np.quantile(ours, 0.99) > 1000 * theirs.max()
    ):
        fault = "diverged: its points lie far outside the data"
    elif np.quantile(radii(drawn - np.median(drawn, axis=0)), 0.9) < np.median(theirs) / 10:
        fault = "collapsed: its points are far less spread than the data"
    else:
        return
    raise ConvergenceError(f"{name} {fault}. {_remedy(name)}", generator)


def _remedy(name: str) -> str:
    knobs = "rate or dt" if "dt" in find_model(name).options else "rate"
    return f"Try the default settings, or a smaller {knobs}."
