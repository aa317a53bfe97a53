"""divcheck estimate: the divergence between two samples."""

from typing import TYPE_CHECKING

import click

from divcheck.cli.divergence import divergence_options
from divcheck.cli.files import TABLE, load, reading_options
from divcheck.cli.output import echo_json, json_option

if TYPE_CHECKING:
    from divcheck.divergences import Divergence
    from divcheck.io import ReadOptions


@click.command("estimate")
@click.argument("x", type=TABLE)
@click.argument("y", type=TABLE)
@click.option("--rtol", default=1e-6, show_default=True, help="Relative width of the bracket.")
@click.option("--max-iter", type=int, help="Give up after this many rounds of the solver.")
@json_option
@divergence_options
@reading_options
def command(
    x: str,
    y: str,
    rtol: float,
    max_iter: int | None,
    as_json: bool,
    divergence: "Divergence",
    reading: "ReadOptions",
) -> None:
    """Compute D(X || Y) on the points as they are, neither rescaled nor clipped."""
    p, q = load([x, y], reading)

    from divcheck.checking.summary import bracket_text, divergence_name
    from divcheck.estimation.estimate import estimate

    result = estimate(divergence, p.points, q.points, p.weights, q.weights, rtol, max_iter=max_iter)
    name = divergence_name(result.divergence)
    if as_json:
        echo_json(result.to_dict() | {"divergence": name})
        return
    click.echo(f"{result.value:.7g}  ({name})")
    click.echo(f"solver bracket {bracket_text(result.lower, result.upper)}")
