"""The file arguments and reading options that all commands share."""

import csv
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from divcheck.io import ReadOptions, Table

TABLE = click.Path(allow_dash=True, readable=False)  # The reader reports what is wrong with it.

_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_COUNT = click.IntRange(min=0)
_OPTIONS = (
    click.option(
        "--columns",
        metavar="A,B",
        help="Columns to use, by name or by position from 1.  [default: all numeric ones]",
    ),
    click.option("--weights", metavar="NAME", help="Column of weights, in the files that have it."),
    click.option("--by-position", is_flag=True, help="Pair columns in order, not by name."),
    click.option("--drop-bad-rows", is_flag=True, help="Drop rows with an empty or bad cell."),
    click.option(
        "--missing",
        metavar="X,Y",
        help="Numbers that stand for a missing value, such as -999; or none, if all are data.",
    ),
    click.option("--sep", metavar="CHAR", help="Field separator: a character, tab or space."),
    click.option("--decimal", type=click.Choice([".", ","]), help="Decimal mark, where in doubt."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option("--skip-rows", type=_COUNT, default=0, metavar="N", help="Skip N leading lines."),
    click.option("--skip-footer", type=_COUNT, metavar="N", help="Skip the last N rows."),
    click.option("--sheet", metavar="NAME", help="Sheet of an Excel workbook."),
    click.option("--encoding", metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252."),
    click.option("--layout-of", metavar="FILE", help="Apply --sep to --encoding to FILE only."),
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the reading options, which reach it as one argument, `reading`."""

    @functools.wraps(command)
    def gather(*args: Any, **kwargs: Any) -> Any:
        from divcheck.io import ReadOptions

        given = {field.name: kwargs.pop(field.name) for field in fields(ReadOptions)}
        given["sep"] = _SEPARATORS.get(given["sep"], given["sep"])
        if given["columns"] is not None:
            names = next(csv.reader([" ".join(given["columns"].splitlines())]))
            given["columns"] = [name.strip() for name in names if name.strip()]
            if not given["columns"]:
                raise ValueError("--columns names no column.")
        if (codes := given["missing"]) is not None:
            given["missing"] = [] if codes.strip().lower() == "none" else codes.split(",")
        return command(*args, reading=ReadOptions(**given), **kwargs)

    for option in reversed(_OPTIONS):
        gather = option(gather)
    return gather


def load(paths: Sequence[str], reading: "ReadOptions") -> list["Table"]:
    """Read files with matching columns, and say on stderr what was read and what was left out."""
    from divcheck.io import read_tables

    tables = read_tables(paths, reading)
    # Held back until the command ends well, so that an error stays the only line.
    context = click.get_current_context()
    context.with_resource(_notes_on_success(tables))
    return tables


@contextmanager
def _notes_on_success(tables: Sequence["Table"]) -> Iterator[None]:
    yield
    for table in tables:
        click.echo(describe(table), err=True)


def is_file(text: str) -> bool:
    """Whether an argument that may spell a law names a file, or standard input."""
    return text == "-" or os.path.exists(text)


def describe(table: "Table") -> str:
    """One line on what was read from a file."""
    count, d = table.points.shape
    columns = ", ".join(table.columns) if d <= 6 else f"{d} columns"
    read = f"read {count:,} row{'s' * (count > 1)} of {columns}"
    return f"{table.source}: {'; '.join((read, *table.notes))}."
