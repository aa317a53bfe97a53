"""The options and the JSON that all commands share."""

import json
import math
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print strict JSON.")
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed."
)


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def echo_json(payload: dict[str, Any]) -> None:
    """Print plain data as JSON, with null for numbers that are not finite."""
    click.echo(json.dumps(_strict(payload), indent=2, allow_nan=False))
