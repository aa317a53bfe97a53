"""divcheck tails"""

from typing import TYPE_CHECKING

import click

from divcheck.cli.files import TABLE, load, reading_options
from divcheck.cli.output import echo_json, json_option

if TYPE_CHECKING:
    from divcheck.io import ReadOptions, Table
    from divcheck.tail_estimation.index import TailIndex

_MOST_COLUMNS = 12


@click.command()
@click.argument("file", type=TABLE)
@click.option("--plot", type=click.Path(dir_okay=False), help="Save Hill and survival plots here.")
@json_option
@reading_options
def command(file: str, plot: str | None, as_json: bool, reading: "ReadOptions") -> None:
    """Estimate the tail index of the points in FILE, with a 95% interval.

    The index a is that of P(distance from the median > r) ~ r^-a: the smaller, the heavier the
    tail. Moments of order a and above are infinite.
    """
    from divcheck.tail_estimation.index import tail_index

    (table,) = load([file], reading)
    try:
        result = tail_index(table.points, table.weights)
    except ValueError as error:
        raise ValueError(f"{table.source}: {error}") from None
    columns = _by_column(table)
    if plot:
        _plot(table, result, plot)
    if as_json:
        n, d = table.points.shape
        parts = [{"name": name, **part.to_dict()} for name, part in columns]
        echo_json({**result.to_dict(), "n": n, "d": d, "columns": parts, "notes": table.notes})
    else:
        click.echo("\n".join(_lines(table, result, columns)))


def _by_column(table: "Table") -> list[tuple[str, "TailIndex"]]:
    """Each varying column's own tail, if there are a few columns."""
    from divcheck.tail_estimation.index import tail_index

    if not 1 < len(table.columns) <= _MOST_COLUMNS:
        return []
    present = table.points if table.weights is None else table.points[table.weights > 0]
    return [
        (name, tail_index(table.points[:, at], table.weights))
        for at, name in enumerate(table.columns)
        if present[:, at].min() < present[:, at].max()
    ]


def _lines(
    table: "Table", result: "TailIndex", columns: list[tuple[str, "TailIndex"]]
) -> list[str]:
    n, d = table.points.shape
    parts = [("left side", result.left), ("right side", result.right)] if d == 1 else columns
    width = max((len(name) for name, _ in parts), default=0)
    lines = [f"Tail: {result}.", *(f"  {name:{width}}  {part}" for name, part in parts), ""]
    if result.points:
        beyond = f", more than {result.threshold:.3g} from the median" if d == 1 else ""
        lines.append(f"Fitted to the farthest {result.points:,} of {n:,} points{beyond}.")
    if result.capped:
        lines.append(
            f"{result.capped:,} sit at a cap; the index is that of the values before capping."
        )
    if result.outliers:
        lines.append(f"Outliers too far out for any such tail, and not fitted: {result.outliers}.")
    return lines + _meaning(result, d)


def _meaning(result: "TailIndex", d: int) -> list[str]:
    def state(order: int) -> str:
        if result.low > order:
            return "finite"
        if result.high > order:
            return "undecided"
        return "infinite, unless the tail is lognormal" if result.may_be_lognormal else "infinite"

    lines = [f"Mean: {state(1)}. Variance: {state(2)}."]
    if result.index < float("inf"):
        lines.append(f"Density exponent (index + {d}): {result.index + d:.2f}.")
    return lines


def _plot(table: "Table", result: "TailIndex", path: str) -> None:
    from matplotlib.figure import Figure

    from divcheck.plots import hill, style

    figure = Figure(figsize=(10, 4), layout="constrained")
    for ax, draw in zip(figure.subplots(1, 2), (hill.plot_hill, hill.plot_survival), strict=True):
        draw(table.points, table.weights, estimate=result, ax=ax)
    figure.suptitle(style.literal(f"{click.format_filename(table.source, shorten=True)}: {result}"))
    style.save(figure, path)
