"""Train any of the models."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from divcheck.core.arguments import Seed, whole
from divcheck.core.bracket import ConvergenceError
from divcheck.core.progress import progress_bar
from divcheck.core.robust import radii
from divcheck.core.samples import Array, as_weights
from divcheck.generators.auto import fit_auto
from divcheck.generators.catalogue import AUTO, find_model
from divcheck.generators.coordinates import Coordinates
from divcheck.generators.generator import Generator, NetworkGenerator
from divcheck.generators.models.network import Floats
from divcheck.generators.models.training import TrainingOptions, TrainingTask
from divcheck.table import Table, as_tables

MIN_POINTS, MAX_COLUMNS = 20, 100

_FULL_SIZE = 4000  # Fewer points get fewer steps: a long fit would learn them by heart.
_MOST_REPEATS = 200_000


class FitError(ConvergenceError):
    """A fit diverged or collapsed. `result` is its generator, if the weights are still finite."""

    result: Any

    def __init__(self, message: str, generator: Generator | None = None) -> None:
        super().__init__(message)
        self.result = generator


def fit_generator(
    name: str,
    data: ArrayLike | Table,
    *,
    weights: ArrayLike | None = None,
    rng: Seed = None,
    progress: bool = True,
    **options: Any,
) -> Generator:
    """Train the model `name` on the rows of `data`, resampled by their `weights` if given.

    "auto" is chosen and checked on held-out rows; its one option, `steps`, caps each network's
    updates. The others are w1-gan, w1-gpa, ot-flow, ve-sgm, gan, gpa and cnf, and their `options`
    are fields of `TrainingOptions`. `rng` fixes the fit, and `progress` shows a bar on a terminal.
    A fit that diverges, or ends far from the data, raises `FitError`.

    >>> data = np.random.default_rng(0).pareto(2, size=(200, 2))
    >>> points = fit_generator("w1-gan", data, rng=0, steps=20).sample(1000, rng=1)
    >>> points.shape, bool(points.min() > 0)
    ((1000, 2), True)
    """
    random = np.random.default_rng(rng)
    points, sources, columns = _training_points(data, weights, random)
    digest = data.sha256 if isinstance(data, Table) else None
    with threadpool_limits(1), np.errstate(all="ignore"):
        if name == AUTO:
            _require_known(name, options, ("steps",))
            _require_within(points, 1e300)
            most = whole(options["steps"], "steps") if "steps" in options else None
            found = fit_auto(
                points, sources, columns, most_steps=most, rng=random, progress=progress
            )
            return replace(found, trained_on=digest)
        settings = _settings(name, len(points), options)
        coordinates, encoded = _encode(points, settings.raw, random)
        prior = find_model(name, settings.raw).prior(encoded)
        task = TrainingTask(encoded.astype(np.float32), prior, settings, random)
        generator = NetworkGenerator(
            name=name,
            columns=columns,
            n=len(points),
            trained_on=digest,
            settings=settings,
            paper=settings.raw,
            prior=prior,
            coordinates=coordinates,
            weights=_train(name, task, progress),
        )
        _require_near(generator, points, random)
    return generator


def _training_points(
    data: ArrayLike | Table, weights: ArrayLike | None, rng: np.random.Generator
) -> tuple[Array, NDArray[np.intp], tuple[str, ...]]:
    """The rows, the observation that each stands for, and the columns' names."""
    (table,) = as_tables({"data": data})
    points, weights = table.points, table.weights if weights is None else weights
    sources = np.arange(len(points))
    if weights is not None:
        sources = _resample(weights, len(points), rng)
        points = points[sources]
        if not (np.asarray(weights, dtype=float) % 1).any():  # Each count is an observation.
            sources = np.arange(len(points))
    if (n := len(points)) < MIN_POINTS:
        raise ValueError(f"data must have at least {MIN_POINTS} rows, got {n}.")
    if (varying := np.count_nonzero((points != points[0]).any(axis=0))) > MAX_COLUMNS:
        raise ValueError(f"data must have at most {MAX_COLUMNS} columns that vary, got {varying}.")
    if len(np.unique(sources)) < MIN_POINTS // 4:
        raise ValueError("weights put nearly all the mass on a few rows.")
    if not varying:
        raise ValueError("data has the same point in every row, so there is nothing to learn.")
    return points, sources, table.columns


def _resample(weights: ArrayLike, rows: int, rng: np.random.Generator) -> Any:
    """Systematic resampling. Whole weights are counts, which it reproduces exactly."""
    shares, given = as_weights(weights, rows, "weights"), np.asarray(weights, dtype=float)
    size = int(np.count_nonzero(shares))
    if not (given % 1).any():
        size = max(size, int(min(np.minimum(given, _MOST_REPEATS).sum(), _MOST_REPEATS)))
    levels = (np.arange(size) + rng.uniform(0.01, 0.99)) / size
    return np.searchsorted(np.cumsum(shares), levels)


def _require_known(name: str, options: dict[str, Any], known: tuple[str, ...]) -> None:
    for option in options:
        if option not in known:
            raise ValueError(f"{name} has no option {option!r}; it takes {', '.join(known)}.")


def _settings(name: str, n: int, options: dict[str, Any]) -> TrainingOptions:
    paper = options.get("raw") is True
    model = find_model(name, paper)
    _require_known(name, options, model.options)
    usual = TrainingOptions(**model.defaults)
    steps = usual.steps if paper else max(round(usual.steps * min(n / _FULL_SIZE, 1) ** 0.5), 1)
    return replace(usual, **{"steps": steps, **options})


def _require_within(points: Array, largest: float) -> None:
    if np.abs(points).max() > largest:
        raise ValueError(f"data must lie within ±{largest:g}; rescale it.")


def _encode(points: Array, raw: bool, rng: np.random.Generator) -> tuple[Coordinates, Array]:
    _require_within(points, 1e15 if raw else 1e300)  # Squares fit float32; differences, float64.
    coordinates = Coordinates.raw(points.shape[1]) if raw else Coordinates.fit(points, rng)
    return coordinates, coordinates.encode(points, rng)


def _train(name: str, task: TrainingTask, progress: bool) -> Floats:
    done = 0
    try:
        with progress_bar(task.settings.steps, name, progress) as bar:
            for networks in find_model(name, task.settings.raw).train(task):
                if networks and not np.isfinite(networks[-1]).all():
                    raise FloatingPointError
                done += 1
                bar.update()
    except FloatingPointError:
        raise FitError(
            f"{name} diverged at step {done + 1:,} of {task.settings.steps:,}. {_remedy(name)}"
        ) from None
    return np.stack(networks)


def _require_near(generator: Generator, points: Array, rng: np.random.Generator) -> None:
    """Refuse a fit whose numbers are finite but absurd."""
    name = generator.name
    try:
        drawn = generator.sample(2000, rng=rng, progress=False)
    except RuntimeError as error:
        raise FitError(f"{error} {_remedy(name)}", generator) from None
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
    raise FitError(f"{name} {fault}. {_remedy(name)}", generator)


def _remedy(name: str) -> str:
    knobs = "rate or dt" if "dt" in find_model(name).options else "rate"
    return f"Try the default settings, or a smaller {knobs}."
