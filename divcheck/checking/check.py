"""Check a model against data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from divcheck.checking.findings import findings_of
from divcheck.checking.options import CheckOptions
from divcheck.checking.pair import Pair
from divcheck.checking.result import Check
from divcheck.checking.sides import Side, from_law, from_table
from divcheck.checking.tested import run_test
from divcheck.core.arguments import Seed, seed_from
from divcheck.core.spelling import option
from divcheck.divergences import Regularised, W1Proximal
from divcheck.laws import as_law, is_law
from divcheck.table import Table, as_tables


def sides_of(
    models: Mapping[str, Any],
    data: Table,
    options: CheckOptions,
    weights: tuple[Mapping[str, ArrayLike | None], ArrayLike | None] = ({}, None),
    tails: tuple[Mapping[str, Any], Any] = ({}, None),
) -> tuple[list[Side], Side]:
    """Each model is a law, or a table with the data's columns. The models' options go by name."""
    tables = [data, *(model for model in models.values() if isinstance(model, Table))]
    given = [weights[1], *weights[0].values(), *(table.weights for table in tables)]
    if options.counts and all(each is None for each in given):
        raise ValueError(
            f"{option('counts', True)} needs the counts, given as weights ({option('weights')})."
        )
    y, xs = from_table(data, options, weights[1], tails[1]), []
    for name, model in models.items():
        if isinstance(model, Table):
            table = replace(model, source=name)
            xs.append(from_table(table, options, weights[0].get(name), tails[0].get(name)))
        elif weights[0].get(name) is not None:
            raise ValueError(f"{name} is a law, so it takes no x_weights.")
        else:
            xs.append(from_law(as_law(model), name, y, options, tails[0].get(name)))
    return xs, y


def matched(
    models: Mapping[str, Any], y: Any, columns: Sequence[str] | None, missing: Any
) -> tuple[list[Any], Table]:
    """Tables with the same columns for the data and for each model that is not a law."""
    if is_law(y):
        raise ValueError("y must be data. To compare two laws, use divcheck.integrate.")
    rows = {name: model for name, model in models.items() if not is_law(model)}
    *tables, data = as_tables(rows | {"y": y}, columns, missing=missing)
    return list((dict(models) | dict(zip(rows, tables, strict=True))).values()), data


def check_sides(x: Side, y: Side, options: CheckOptions) -> Check:
    pair = Pair.of(x, y, options)
    tested = run_test(pair, options)
    findings = findings_of(tested, pair, options.level)
    return Check(x=x, y=y, findings=findings, test=tested.test, pair=pair, options=options)


def check(
    x: Any,
    y: Any,
    divergence: Regularised | None = None,
    *,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
    x_tail: Any = None,
    y_tail: Any = None,
    columns: Sequence[str] | None = None,
    combine: Any = None,
    levels: Sequence[float] | None = None,
    missing: Sequence[float] | None = None,
    rescale: bool = True,
    level: float = 0.05,
    permutations: int | None = None,
    max_rows: int | None = None,
    counts: bool = False,
    time_series: bool | None = None,
    jobs: int | None = None,
    progress: bool = True,
    rng: Seed = 0,
) -> Check:
    """Say whether a model is wrong, what is wrong, and by how much.

    Args:
        x: The model: an array, frame or table of its samples, a divcheck law or a SciPy law.
        y: The data: an array, frame or table.
        divergence: The one to report, by default `W1Proximal(alpha=2, L=1)`. The test does not
            depend on it.
        x_weights: Relative weights of the model's rows.
        y_weights: Relative weights of the data's rows.
        x_tail: The model's tail, in place of its estimate: an index, "lognormal", or a
            description from `divcheck.tails`.
        y_tail: The data's tail, likewise.
        columns: The columns to use, by default all numeric ones.
        combine: Weighted sums to check as further columns: "total=a+b", `{"a": 0.6, "b": 0.4}`,
            one weight for each column, or a list or dictionary of several.
        levels: The levels of the quantiles, such as `[0.99, 0.995]`.
        missing: Codes whose rows are left out, such as `[-999]`; empty if every value is data.
        rescale: Divide the columns by their robust scales, for the divergence.
        level: Reject at or below this p-value.
        permutations: How many deals the test uses, by default 999.
        max_rows: The most rows a side that the divergence is solved on. The test uses all.
        counts: The weights are the numbers of times that the rows occurred.
        time_series: Read the rows as a series, or never. By default, dated rows are if they
            depend on their neighbours.
        jobs: The number of threads, which never changes the result.
        progress: Show a bar on a terminal.
        rng: The seed.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> result = check(rng.normal(size=300), rng.standard_cauchy(300))
    >>> result.rejected, result.tail_fault
    (True, 'too light')
    """
    options = CheckOptions(
        divergence=W1Proximal() if divergence is None else divergence,
        seed=seed_from(rng),
        rescale=rescale,
        level=level,
        levels=levels,  # type: ignore[arg-type]
        combine=combine,
        permutations=permutations,
        max_rows=max_rows,
        counts=counts,
        time_series=time_series,
        jobs=jobs,
        progress=progress,
    )
    (model,), data = matched({"x": x}, y, columns, missing)
    name = model.source if isinstance(model, Table) else repr(as_law(model))
    weights, tails = ({name: x_weights}, y_weights), ({name: x_tail}, y_tail)
    (first,), second = sides_of({name: model}, data, options, weights, tails)
    return check_sides(first, second, options)
