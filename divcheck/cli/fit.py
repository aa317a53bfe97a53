"""divcheck fit"""

from typing import TYPE_CHECKING, Any

import click

from divcheck.cli.files import TABLE, load, reading_options
from divcheck.cli.output import echo_json, json_option, output_option, seed_option

if TYPE_CHECKING:
    from divcheck.io import ReadOptions

_MODELS = ("auto", "w1-gan", "w1-gpa", "ot-flow", "ve-sgm", "gan", "gpa", "cnf")


@click.command()
@click.argument("file", type=TABLE)
@output_option("-o", "--out", "output", kind="model", required=True, help="Model file.")
@click.option(
    "--model",
    type=click.Choice(_MODELS),
    help="[default: auto; w1-gan if an option below is given]",
)
@click.option("--steps", type=int, help="Updates of the network.")
@click.option("--rate", type=float, help="First learning rate.")
@click.option("--batch", type=int, help="Points in a batch.")
@click.option("--width", type=int, help="Units in each hidden layer.")
@click.option("--alpha", type=float, help="Order of the divergence (GANs and GPAs).")
@click.option("--L", "L", type=float, help="Lipschitz constant (w1-gan, w1-gpa).")
@click.option("--lam", type=float, help="Weight of the kinetic energy (ot-flow).")
@click.option("--moves", type=int, help="Moves of the particles (GPAs).")
@click.option("--dt", type=float, help="Time step of the first move (GPAs).")
@click.option("--time-steps", type=int, help="Runge-Kutta steps (cnf and ot-flow, with --raw).")
@click.option("--raw", is_flag=True, default=None, help="The paper's algorithm, with its settings.")
@seed_option
@json_option
@reading_options
def command(
    file: str,
    output: str,
    model: str | None,
    seed: int,
    as_json: bool,
    reading: "ReadOptions",
    **options: Any,
) -> None:
    """Train a generator on the points in FILE. By default it is checked on held-out rows."""
    from divcheck.generators.fit import fit_generator

    (table,) = load([file], reading)
    given = {name: value for name, value in options.items() if value is not None}
    generator = fit_generator(model or ("w1-gan" if given else "auto"), table, rng=seed, **given)
    generator.save(output)
    if as_json:
        echo_json({**generator.to_dict(), "seed": seed, "output": output})
    else:
        click.echo(f"{generator}\nSaved to {click.format_filename(output)}.")
