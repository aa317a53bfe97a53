"""divcheck integrate: a divergence between two laws."""

import textwrap
from typing import Any

import click

from divcheck.cli.divergence import divergence_options
from divcheck.cli.output import echo_json, json_option, output_option, seed_option


def _unregularised(divergence: Any, part: str) -> Any:
    if not divergence.parts:
        raise click.UsageError("--plain belongs to --divergence w1 or w2, not mmd.")
    return divergence.parts[part != "alpha"]


def _show(result: Any, curve: Any, as_json: bool) -> None:
    if as_json:
        echo_json(result.to_dict() | ({"growth": curve.to_dict()} if curve else {}))
        return
    for line in str(result).splitlines():
        click.echo(textwrap.fill(line, 100, subsequent_indent=" " * 9))
    if curve:
        click.echo(f"\n{curve}")


@click.command()
@click.argument("p")
@click.argument("q")
@divergence_options
@click.option(
    "--plain",
    type=click.Choice(["alpha", "wasserstein"]),
    help="Compute D_alpha, or W_1 or W_2, instead of the proximal divergence.",
)
@click.option("--rtol", default=1e-4, show_default=True, help="Quadrature: width of the bracket.")
@click.option("--samples", type=int, metavar="N", help="Monte Carlo: points a side.")
@seed_option
@click.option("--growth", is_flag=True, help="Also list the values for clipped laws.")
@output_option("--plot", kind="figure", help="Draw those values against the radius.")
@json_option
def command(
    p: str,
    q: str,
    divergence: Any,
    plain: str | None,
    rtol: float,
    samples: int | None,
    seed: int,
    growth: bool,
    plot: str | None,
    as_json: bool,
) -> None:
    """Compute the divergence of the law P from the law Q.

    Laws on the line, and isotropic laws about one centre, get a bracket by quadrature. Others
    get a statistical interval by Monte Carlo.

    \b
    divcheck integrate student-t:d=2,nu=1 student-t:d=2,nu=1.5
    divcheck integrate example-1-p example-1-q --plain wasserstein
    divcheck integrate student-t:nu=0.5 normal --plot growth.png
    divcheck integrate "0.9 normal + 0.1 stable:alpha=3/2" "cauchy | cap:high=100"
    """
    from divcheck.laws import parse_law
    from divcheck.population.growth import growth_curve
    from divcheck.population.integrate import integrate

    laws = parse_law(p), parse_law(q)
    divergence = _unregularised(divergence, plain) if plain else divergence
    curve = growth_curve(divergence, *laws) if growth or plot else None
    result = integrate(divergence, *laws, rtol, rng=seed, samples=samples)
    if plot and curve:
        from divcheck.plots import growth as plots
        from divcheck.plots.style import save

        save(plots.growth_figure(curve, limit=result.value), plot)
    _show(result, curve, as_json)
