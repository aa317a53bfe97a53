"""divcheck score"""

from typing import TYPE_CHECKING

import click

from divcheck.cli.files import TABLE, load, reading_options
from divcheck.cli.output import echo_json, json_option, output_option, seed_option

if TYPE_CHECKING:
    from divcheck.io import ReadOptions


@click.command()
@click.argument("samples", type=TABLE)
@click.argument("held_out", type=TABLE, required=False)
@click.option("--law", metavar="LAW", help="The true law, such as student-t:d=2,nu=1.")
@click.option("--training", type=TABLE, help="The model's training points, for novelty.")
@click.option("--window", type=float, help="Last radius of the CCDF error.  [default: the 99.9%]")
@click.option(
    "--standardise/--no-standardise",
    default=None,
    help="Divide each column by its robust scale.  [default: with HELD_OUT]",
)
@output_option("--plot", kind="figure", help="Save CCDF and QQ plots here.")
@seed_option
@json_option
@reading_options
def command(
    samples: str,
    held_out: str | None,
    law: str | None,
    training: str | None,
    window: float | None,
    standardise: bool | None,
    plot: str | None,
    seed: int,
    as_json: bool,
    reading: "ReadOptions",
) -> None:
    """Score the tail of SAMPLES against HELD_OUT data or a --law, beside an exact sampler."""
    from divcheck.laws import parse_law
    from divcheck.scores.scoring import score

    if (held_out is None) == (law is None):
        raise ValueError("Give either a file of held-out data or --law.")
    tables = load([path for path in (samples, held_out, training) if path is not None], reading)
    reference = tables[1] if law is None else parse_law(law)
    scores = score(
        tables[0],
        reference,
        training=None if training is None else tables[-1],
        window=window,
        standardise=standardise,
        rng=seed,
    )
    if plot:
        from divcheck.plots import scores as plots
        from divcheck.plots import style

        style.save(plots.overview(tables[0], reference, standardise=standardise), plot)
    if as_json:
        echo_json(scores.to_dict())
    else:
        click.echo(str(scores))
