"""divcheck estimate: the divergence between two samples."""

from typing import TYPE_CHECKING

import click

from divcheck.cli.divergence import divergence_options
from divcheck.cli.files import TABLE, load, reading_options
from divcheck.cli.output import echo_json, json_option, seed_option

if TYPE_CHECKING:
    from divcheck.divergences import Regularised
    from divcheck.io import ReadOptions

_DEBIASED_ROWS = 50_000  # It costs several more solves.


@click.command("estimate")
@click.argument("x", type=TABLE)
@click.argument("y", type=TABLE)
@click.option("--rtol", default=1e-6, show_default=True, help="Relative width of the bracket.")
@click.option("--max-iter", type=int, help="Give up after this many rounds of the solver.")
@click.option(
    "--debias/--no-debias",
    default=None,
    help=f"Also correct the sample-size bias.  [default: undated, to {_DEBIASED_ROWS:,} rows]",
)
@seed_option
@json_option
@divergence_options
@reading_options
def command(
    x: str,
    y: str,
    rtol: float,
    max_iter: int | None,
    debias: bool | None,
    seed: int,
    as_json: bool,
    divergence: "Regularised",
    reading: "ReadOptions",
) -> None:
    """Compute D(X || Y) on the points as they are, neither rescaled nor clipped."""
    p, q = load([x, y], reading)

    from divcheck.core.bracket import bracket_text
    from divcheck.estimation.bias import debiasing as bias
    from divcheck.estimation.estimate import estimate

    pair = (p.points, q.points, p.weights, q.weights)
    result = estimate(divergence, *pair, rtol, max_iter=max_iter)
    if debias is None:  # Dated rows may be dependent, which would void the confidence bound.
        undated = p.dates is None and q.dates is None
        debias = undated and max(len(p.points), len(q.points)) <= _DEBIASED_ROWS
    debiased = bias.debias(divergence, *pair, value=result.value, rng=seed) if debias else None
    name = result.divergence.label
    if as_json:
        echo_json(
            result.to_dict() | {"divergence": name, "debiased": debiased and debiased.to_dict()}
        )
        return
    click.echo(f"{result.value:.7g}  ({name})")
    click.echo(f"solver bracket {bracket_text(result.lower, result.upper)}")
    click.echo(
        "This is the value between the samples. With heavy tails it can be far above the one"
    )
    click.echo("between their laws, however many rows there are; divcheck check allows for that.")
    if debiased and str(debiased):
        click.echo(f"Between the laws: {debiased}.")
