"""The options, the output files and the JSON that all commands share."""

import functools
import json
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print strict JSON.")
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed."
)


def echo_json(payload: dict[str, Any]) -> None:
    """Print plain data as JSON, with null for numbers that are not finite."""
    from divcheck.core.strict_json import strict

    click.echo(json.dumps(strict(payload), indent=2, allow_nan=False))


def output_option(*names: str, kind: str, **settings: Any) -> Callable[[Command], Command]:
    """A `click.option` that names a file to write, which is guarded before the command starts.

    `names` and `settings` are click's, and `kind` is a key of `core.saving.KINDS`.
    """
    name = click.Option(names).name or ""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            path = kwargs[name]
            if path == "-" and settings.get("default") != "-":
                raise ValueError(f"{max(names, key=lambda n: n.count('-'))} needs a file, not -.")
            if path not in (None, "-"):
                guard(path, kind, name)
            return command(*args, **kwargs)

        file = click.Path(readable=False, allow_dash=True)
        return click.option(*names, type=file, metavar="FILE", **settings)(guarded)

    return decorate


def guard(path: str, kind: str, *own: str) -> None:
    """Guard `path` until the command ends, against the files in all parameters but `own`."""
    import os

    from divcheck.core.saving import guarding

    context, others = click.get_current_context(), []
    for parameter in context.command.params:
        is_path = isinstance(parameter.type, click.Path)
        if parameter.name not in own and (is_path or isinstance(parameter, click.Argument)):
            given = context.params.get(parameter.name or "") or ()
            for other in given if isinstance(given, tuple) else [given]:
                if is_path or os.path.exists(str(other)):  # An argument may also be a law.
                    others.append("/dev/stdin" if other == "-" else other)
    context.with_resource(guarding(path, kind, others=others))
