"""divcheck check: the main job."""

import re
from typing import TYPE_CHECKING, Any

import click

from divcheck.cli.divergence import divergence_options
from divcheck.cli.files import TABLE, is_file, reading_options
from divcheck.cli.output import echo_json, json_option, output_option, seed_option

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


def _inputs(files: tuple[str, ...], reading: "ReadOptions") -> tuple[dict[str, Any], "Table"]:
    """The models by name, and the data. A model that is no file may spell a law."""
    from divcheck.checking.ranking import require_rivals
    from divcheck.io import read_tables
    from divcheck.laws import parse_law

    if not files:
        model, data = _example()
        return {model.source: model}, data
    *names, last = files
    if not names:
        raise ValueError("check needs a MODEL and DATA, or nothing for the example.")
    if len(names) > 1:
        require_rivals(names)
    laws = {name: parse_law(name) for name in names if _spells_a_law(name)}
    *tables, data = read_tables([*(name for name in names if name not in laws), last], reading)
    found = iter(tables)
    models = [laws.get(name) or next(found) for name in names]
    return {getattr(m, "source", name): m for name, m in zip(names, models, strict=True)}, data


def _spells_a_law(text: str) -> bool:
    """What has a suffix or a folder is a file, even a missing one. 3/2 is no folder."""
    is_path = re.search(r"(?<!scipy)\.[a-z]\w*$|[/\\]\D", text, re.IGNORECASE)
    return not (is_path or is_file(text))


def _levels(text: str) -> list[float]:
    parts = [part.strip() for part in text.split(",")]
    return [float(f"{p[:-1]}e-2" if p.endswith("%") else p) for p in parts]


@click.command("check")
@click.argument("files", nargs=-1, type=TABLE, metavar="[MODEL... DATA]")
@output_option("--report", kind="page", help="Write a web page.")
@click.option("--details", is_flag=True, help="Add brackets, rules, bias and what to train with.")
@click.option("--levels", type=_levels, metavar="A,B", help="Quantiles, such as 0.99,99.5%.")
@click.option(
    "--combine",
    multiple=True,
    metavar="[NAME=]SUM",
    help="Also check a weighted sum of columns: total=a+b, 0.6*a+0.4*b, 1,1 or sum.",
)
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
    help="Read the rows as a series, or not.  [default: if dated and dependent]",
)
@click.option("--counts", is_flag=True, help="The weights count repeated rows.")
@click.option("--permutations", type=int, help="Reshuffles of the rows.  [default: 999]")
@click.option("--max-rows", type=int, help="Rows for the divergence.  [default: by dimension]")
@click.option("--jobs", type=int, help="Threads.  [default: all cores]")
@seed_option
@json_option
@divergence_options
@reading_options
def command(
    files: tuple[str, ...],
    report: str | None,
    details: bool,
    combine: tuple[str, ...],
    fail_on: tuple[str, ...],
    model_tail: str | None,
    data_tail: str | None,
    as_json: bool,
    reading: "ReadOptions",
    **options: Any,
) -> int:
    """Say whether a MODEL matches DATA, what is wrong, and by how much.

    A model is a file of its samples, or a law such as scipy.genpareto:c=0.5,scale=2. With several
    models, rank them; the data come last. With no files, run a built-in example.
    """
    from divcheck.checking.check import check_sides, sides_of
    from divcheck.checking.options import CheckOptions
    from divcheck.checking.ranking import rank_sides

    settings = CheckOptions(combine=list(combine) or None, **options)
    given, table = _inputs(files, reading)
    tails = dict.fromkeys(given, model_tail), data_tail
    models, data = sides_of(given, table, settings, tails=tails)
    result: Check | Ranking
    if len(models) == 1:
        result = check_sides(models[0], data, settings)
        checks = [result]
    else:
        result = rank_sides(models, data, settings)
        checks = [entry.check for entry in result.entries]
    if as_json:
        echo_json(result.to_dict())
    else:
        click.echo(result.details() if details else str(result))
    if report is not None:
        from divcheck.report import write_report

        write_report(result, report)
        click.echo(f"Wrote {report}.", err=True)
    rejected = any(check.rejected for check in checks) and {"reject", "any"} & set(fail_on)
    infinite = any(check.infinite for check in checks) and {"infinite", "any"} & set(fail_on)
    return 1 if rejected or infinite else 0
