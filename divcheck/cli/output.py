"""The options and the JSON that all commands share."""

import json
from typing import Any

import click

from divcheck.core.strict_json import strict

json_option = click.option("--json", "as_json", is_flag=True, help="Print strict JSON.")
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed."
)


def echo_json(payload: dict[str, Any]) -> None:
    """Print plain data as JSON, with null for numbers that are not finite."""
    click.echo(json.dumps(strict(payload), indent=2, allow_nan=False))
