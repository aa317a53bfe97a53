"""divcheck tails"""

from typing import TYPE_CHECKING

import click

from divcheck.cli.files import TABLE, load, reading_options
from divcheck.cli.output import echo_json, json_option, output_option

if TYPE_CHECKING:
    from divcheck.io import ReadOptions
    from divcheck.tail_estimation.index import TailIndex


@click.command()
@click.argument("file", type=TABLE)
@click.option("--counts", is_flag=True, help="The weights count repeated rows.")
@output_option("--plot", kind="figure", help="Save Hill and survival plots here.")
@json_option
@reading_options
def command(
    file: str, counts: bool, plot: str | None, as_json: bool, reading: "ReadOptions"
) -> None:
    """Estimate the tail index of the points in FILE, with a 95% interval.

    The index a is that of P(distance from the median > r) ~ r^-a: the smaller, the heavier the
    tail. Moments of order a and above are infinite.
    """
    from divcheck.tail_estimation.index import tail_index

    if counts and reading.weights is None:
        raise ValueError("--counts needs --weights NAME, the column that holds the counts.")
    (table,) = load([file], reading)
    try:
        result = tail_index(table.points, table.weights, counts=counts, missing=())
    except ValueError as error:
        raise ValueError(f"{table.source}: {error}") from None
    n, d = table.points.shape
    n = int(table.weights.sum()) if counts and table.weights is not None else n
    named = zip(table.columns, result.columns, strict=False)  # A wide table has none.
    columns = [(name, part) for name, part in named if part]
    if as_json:
        parts = [{"name": name, **part.to_dict()} for name, part in columns]
        echo_json({**result.to_dict(), "n": n, "d": d, "columns": parts, "notes": table.notes})
    else:
        click.echo("\n".join(_lines(result, columns, n, d)))
    if plot:
        from divcheck.plots import hill, style

        title = f"{click.format_filename(table.source, shorten=True)}: {result}"
        figure = hill.tail_figure(table.points, table.weights, result, counts=counts, title=title)
        style.save(figure, plot)


def _lines(
    result: "TailIndex", columns: list[tuple[str, "TailIndex"]], n: int, d: int
) -> list[str]:
    parts = [("left side", result.left), ("right side", result.right)] if d == 1 else columns
    width = max((len(name) for name, _ in parts), default=0)
    lines = [f"Tail: {result}.", *(f"  {name:{width}}  {part}" for name, part in parts), ""]
    if result.points:
        beyond = f", more than {result.threshold:.3g} from the median" if d == 1 else ""
        lines.append(f"Fitted to the farthest {result.points:,} of {n:,} points{beyond}.")
    for name, part in columns or [("", result)]:
        if part.capped:
            places = "; ".join(f"{limit:,.12g}" for limit in part.limits)
            where = f"at a limit ({places})" if places else "at a limit"
            of = f" of {name}" if name else ""
            lines.append(
                f"{part.capped:,} values{of} sit {where}; the index is that before capping."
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
