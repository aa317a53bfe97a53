"""Several models against one data set, on one scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from divcheck.checking import standings
from divcheck.checking.check import check_sides, matched, sides_of
from divcheck.checking.options import CheckOptions
from divcheck.checking.ranking_score import Scorer, Yardstick
from divcheck.checking.result import Check
from divcheck.checking.serial import WAVES, groups, half
from divcheck.checking.sides import Side
from divcheck.checking.standings import Entry
from divcheck.core.arguments import Seed, seed_from
from divcheck.core.samples import Array
from divcheck.divergences import Regularised, W1Proximal

_HALVES = 30


@dataclass(frozen=True, kw_only=True, eq=False)
class Ranking:
    """The result of `rank`, best first. `rows` are the fewest of any model, and the data's."""

    entries: tuple[Entry, ...]
    rows: tuple[int, int]

    @property
    def conclusion(self) -> str:
        return standings.conclusion(self.entries)

    def __str__(self) -> str:
        return "\n".join(standings.summary(self.entries))

    def details(self) -> str:
        """The ranking with all columns, and then each model's check in full."""
        return "\n".join(standings.summary(self.entries, in_full=True))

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


def _scores(check: Check) -> tuple[float, Array]:
    """A model's score, and the same on random halves. All models meet the same halves of the data.

    A half strays from the whole sample about as far as the whole strays from the truth.
    """
    pair, seed = check.pair, check.options.seed
    ours, theirs = (np.random.default_rng([seed, 3, k]) for k in (0, 1))
    x, y = pair.x.unweighted(ours), pair.y.unweighted(theirs)
    yardstick = Yardstick.of(y.points, pair.d, theirs)
    x_labels = groups(len(x.points), x.dependent, ours)
    y_labels = groups(len(y.points), y.dependent, theirs)
    model, data = yardstick.prepared(x.points, x_labels), yardstick.prepared(y.points, y_labels)
    on_all, penalties, rescored = Scorer(data.part(), yardstick), [], []
    whole = model.part()
    for _ in range(_HALVES):
        chosen = half(x_labels, ours)
        first, second = model.part(chosen), model.part(~chosen)
        penalties.append((on_all.of_margins(first) + on_all.of_margins(second)) / 2)
        scorer = Scorer(data.part(half(y_labels, theirs)), yardstick)
        rescored.append(scorer(whole if x.law else first))
    noise = 0 if x.line_law else float(np.mean(penalties)) - on_all.of_margins(whole)
    noise += yardstick.joint_noise(x.points, x_labels, ours)
    return on_all(whole) - noise, np.array(rescored)


def _within_noise(scores: Array, rescored: Array, freedom: int, level: float) -> Any:
    """Tukey's rule on all pairs."""
    from scipy.stats import studentized_range

    errors = (rescored[:, None] - rescored).std(axis=2, ddof=1)
    critical = studentized_range.isf(level, len(scores), freedom) / np.sqrt(2)
    return np.abs(scores[:, None] - scores) <= critical * errors


def rank_sides(models: Sequence[Side], data: Side, options: CheckOptions) -> Ranking:
    checks = [check_sides(model, data, options) for model in models]
    scores, rescored = (np.array(each) for each in zip(*map(_scores, checks), strict=True))
    freedom = (WAVES if data.dependent else _HALVES) - 1
    rejected = np.array([check.rejected for check in checks])
    tied = _within_noise(scores, rescored, freedom, options.level) & (rejected[:, None] == rejected)
    order = np.lexsort((scores, rejected))
    entries = tuple(
        Entry(
            name=models[k].name,
            score=float(scores[k]),
            error=float(rescored[k].std(ddof=1)),
            ties=tuple(models[other].name for other in order if other != k and tied[k, other]),
            check=checks[k],
        )
        for k in order
    )
    rows = min(check.test.sizes[0] for check in checks), checks[0].test.sizes[1]
    return Ranking(entries=entries, rows=rows)


def require_rivals(names: Sequence[str]) -> None:
    if len(set(names)) < max(len(names), 2):
        raise ValueError(f"A ranking needs two or more different models, got {list(names)}.")


def _by_model(value: Any, names: list[str], argument: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(names, value)
    given = {str(name): each for name, each in value.items()}
    if unknown := given.keys() - set(names):
        raise ValueError(f"{argument} names no model: {sorted(unknown)}; the models are {names}.")
    return given


def rank(
    models: Mapping[str, Any],
    y: Any,
    divergence: Regularised | None = None,
    *,
    x_weights: Any = None,
    y_weights: ArrayLike | None = None,
    x_tail: Any = None,
    y_tail: Any = None,
    columns: Sequence[str] | None = None,
    missing: Sequence[float] | None = None,
    rng: Seed = 0,
    **options: Any,
) -> Ranking:
    """Rank models by their distance from the data, with those that are not rejected first.

    Args:
        models: Samples or laws, by name.
        y: The data.
        divergence: As for `check`.
        x_weights: The weights of every model's rows, or a dictionary of them by model.
        y_weights: As for `check`.
        x_tail: The tail of every model, or a dictionary of tails by model.
        y_tail: As for `check`.
        columns: As for `check`.
        missing: As for `check`.
        rng: The seed.
        **options: The other options of `check`, which each entry holds for its model.
    """
    if not isinstance(models, Mapping):
        raise ValueError(f"models must be a dictionary by name, got {type(models).__name__}.")
    if unknown := options.keys() - ({field.name for field in fields(CheckOptions)} - {"seed"}):
        raise TypeError(f"rank() got an unexpected keyword argument {min(unknown)!r}")
    divergence = W1Proximal() if divergence is None else divergence
    settings = CheckOptions(divergence=divergence, seed=seed_from(rng), **options)
    names = [str(name) for name in models]
    require_rivals(names)
    labelled = {f"model {name}": model for name, model in models.items()}
    found, data = matched(labelled, y, columns, missing)
    weights = _by_model(x_weights, names, "x_weights"), y_weights
    tails = _by_model(x_tail, names, "x_tail"), y_tail
    xs, second = sides_of(dict(zip(names, found, strict=True)), data, settings, weights, tails)
    return rank_sides(xs, second, settings)
