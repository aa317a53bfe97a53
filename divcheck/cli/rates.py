"""divcheck rates"""

from typing import TYPE_CHECKING, Any

import click

from divcheck.cli.divergence import divergence_options
from divcheck.cli.files import is_file, load, reading_options
from divcheck.cli.output import echo_json, json_option, output_option, seed_option

if TYPE_CHECKING:
    from divcheck.convergence.result import RateStudy
    from divcheck.divergences import Regularised
    from divcheck.io import ReadOptions


def _sizes(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{text!r} is not a list of whole numbers such as 100,200,400.") from None


@click.command()
@click.argument("p")
@click.argument("q")
@divergence_options
@click.option("--sizes", type=_sizes, metavar="A,B,...", help="[default: five, up to 2000]")
@click.option("--replicates", type=int, default=20, show_default=True, help="Draws at each size.")
@click.option(
    "--vary",
    type=click.Choice(["both", "m", "n"]),
    default="both",
    show_default=True,
    help="Which sample grows: m is that of P, and n that of Q.",
)
@click.option("--fixed", type=int, help="Size of the other sample.  [default: twice the largest]")
@click.option(
    "--estimator",
    "estimators",
    type=click.Choice(["plug-in", "clipped", "debiased", "wasserstein"]),
    multiple=True,
    help="[default: plug-in and clipped; mmd: plug-in]",
)
@click.option("--statistic", type=click.Choice(["mean", "median"]), help="[default: by the tails]")
@click.option("--truth", type=float, help="The population value, if you know it.")
@click.option(
    "--intrinsic-dim", type=int, help="For the yardstick.  [default: what the points span]"
)
@click.option("--yardstick", metavar="E", help="Compare with n^-E.  [default: the divergence's]")
@click.option("--error", type=float, help="Also give the size that this error needs.")
@click.option("--rtol", type=float, default=1e-6, show_default=True, help="Solver tolerance.")
@click.option("--jobs", type=int, help="Threads.  [default: one a core]")
@click.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler.")
@output_option(
    "--store", kind="store", help="Save replicates here as they end, and resume from it."
)
@output_option("--table", kind="replicates", help="Write every replicate to this CSV file.")
@output_option("--plot", kind="figure", help="Save the log-log plot here.")
@seed_option
@json_option
@reading_options
def command(
    p: str,
    q: str,
    divergence: "Regularised",
    estimators: tuple[str, ...],
    error: float | None,
    table: str | None,
    plot: str | None,
    seed: int,
    as_json: bool,
    reading: "ReadOptions",
    **options: Any,
) -> None:
    """Measure how fast the divergence between samples of P and Q converges.

    P and Q are laws, such as normal:d=3 or student-t:d=2,nu=1, or files to subsample.
    """
    from divcheck.convergence.study import rate_study
    from divcheck.core.arguments import real

    error = None if error is None else real(error, "--error", above=0)
    laws = _sources(p, q, reading)
    study = rate_study(divergence, *laws, estimators=estimators or None, rng=seed, **options)
    needs = {name: study.size_for(error, name) for name in study.fits if error is not None}
    if as_json:
        echo_json(study.to_dict() | {"size_for": {k: need.to_dict() for k, need in needs.items()}})
    else:
        lines = "".join(f"\n{name:<12}{need}" for name, need in needs.items())
        click.echo(f"{study}\n{lines}".rstrip())
    _save(study, table, plot)


def _sources(p: str, q: str, reading: "ReadOptions") -> list[Any]:
    from divcheck.laws import parse_law

    files = [text for text in dict.fromkeys((p, q)) if is_file(text)]
    found: dict[str, Any] = dict(zip(files, load(files, reading) if files else (), strict=True))
    for text in (p, q):
        try:
            found[text] = found[text] if text in found else parse_law(text)
        except ValueError as error:
            raise ValueError(f"There is no file {text!r}. {error}") from None
    return [found[p], found[q]]


def _save(study: "RateStudy", table: str | None, plot: str | None) -> None:
    from divcheck.core.saving import replacing

    if table:
        with replacing(table) as file:
            study.table.to_csv(file, index=False)
    if plot:
        from divcheck.plots import rates, style

        style.save(rates.rates_figure(study), plot)
