"""divcheck check: the main job."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from divcheck.cli.divergence import divergence_options
from divcheck.cli.files import TABLE, reading_options
from divcheck.cli.output import echo_json, json_option, seed_option

if TYPE_CHECKING:
    from divcheck.checking.ranking import Ranking
    from divcheck.checking.result import Check
    from divcheck.io import ReadOptions, Table

_TAIL_HELP = "Declare the {}'s tail: an index such as 3/2, lognormal, gaussian or bounded."


def _example() -> list["Table"]:
    """A lognormal law fitted to losses that have a power tail."""
    import numpy as np

    from divcheck.table import Table

    rng = np.random.default_rng(0)
    losses = 1 + rng.pareto(1.5, (4000, 1))
    model = rng.lognormal(np.log(losses).mean(), np.log(losses).std(), losses.shape)
    return [
        Table(model, ("loss",), source="example: a fitted lognormal"),
        Table(losses, ("loss",), source="example: Pareto losses with index 1.5"),
    ]


def _refuse_bad_report(report: Path, files: tuple[str, ...]) -> None:
    """Found out now, not after minutes of work."""
    if not report.parent.is_dir():
        raise ValueError(f"--report: there is no folder {report.parent}.")
    if report.suffix.lower() not in (".html", ".htm") or report.resolve() in (
        Path(file).resolve() for file in files
    ):
        raise ValueError(f"--report needs a file of its own that ends in .html, got {report}.")


def _tables(files: tuple[str, ...], reading: "ReadOptions") -> list["Table"]:
    from divcheck.io import read_tables

    if len(files) == 1:
        raise ValueError("check needs two files, MODEL and DATA, or none for the example.")
    return read_tables(files, reading) if files else _example()


@click.command("check")
@click.argument("files", nargs=-1, type=TABLE, metavar="[MODEL... DATA]")
@click.option("--report", type=click.Path(dir_okay=False, path_type=Path), help="Write a web page.")
@click.option(
    "--fail-on",
    type=click.Choice(["reject", "infinite", "any"]),
    multiple=True,
    help="Exit with status 1 on a rejection, an infinite verdict, or either.",
)
@click.option("--level", default=0.05, show_default=True, help="Reject at or below this p-value.")
@click.option("--model-tail", metavar="TAIL", help=_TAIL_HELP.format("model"))
@click.option("--data-tail", metavar="TAIL", help=_TAIL_HELP.format("data"))
@click.option("--rescale/--no-rescale", default=True, help="Divide columns by a robust scale.")
@click.option(
    "--time-series/--independent",
    default=None,
    help="Permute blocks, or single rows.  [default: blocks if dated and dependent]",
)
@click.option("--counts", is_flag=True, help="The weights count repeated rows.")
@click.option("--permutations", type=int, help="The most to run.  [default: 999 or 199, by size]")
@click.option("--max-rows", type=int, help="Subsample above this.  [default: by dimension]")
@click.option("--jobs", type=int, help="Threads.  [default: all cores]")
@seed_option
@json_option
@divergence_options
@reading_options
def command(
    files: tuple[str, ...],
    report: Path | None,
    fail_on: tuple[str, ...],
    model_tail: str | None,
    data_tail: str | None,
    as_json: bool,
    reading: "ReadOptions",
    **options: Any,
) -> int:
    """Compare samples from a MODEL with DATA.

    With several models, rank them; the data come last. With no files, run a built-in example.
    """
    if report is not None:
        _refuse_bad_report(report, files)
    *tables, last = _tables(files, reading)

    from divcheck.checking.check import check_sources
    from divcheck.checking.ranking import rank_sources
    from divcheck.checking.settings import CheckOptions
    from divcheck.checking.sources import prepare

    settings = CheckOptions(**options)
    if settings.counts and reading.weights is None:
        raise ValueError("--counts needs --weights NAME, the column that holds the counts.")
    models = [prepare(table, settings, tail=model_tail) for table in tables]
    data = prepare(last, settings, tail=data_tail)
    result: Check | Ranking
    if len(models) == 1:
        result = check_sources(models[0], data, settings)
        checks = [result]
    else:
        result = rank_sources(models, data, settings)
        checks = [entry.check for entry in result.entries]
    if as_json:
        echo_json(result.to_dict())
    else:
        click.echo(str(result))
    if report is not None:
        from divcheck.report import write_report

        write_report(result, report)
        click.echo(f"Wrote {report}.", err=True)
    rejected = any(check.rejected for check in checks) and {"reject", "any"} & set(fail_on)
    infinite = any(check.infinite for check in checks) and {"infinite", "any"} & set(fail_on)
    return 1 if rejected or infinite else 0
