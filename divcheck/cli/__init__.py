"""The command line. Commands parse, call the library and print."""

import sys
from importlib import import_module

import click

# Command -> (module, summary). Listing the summaries here keeps --help free of heavy imports.
_COMMANDS = {
    "check": ("check", "Compare a model's samples with data: the main job."),
    "estimate": ("estimate", "Compute a divergence between two samples, with its bracket."),
    "finite": ("finite", "Say whether a divergence is finite, from tail exponents."),
    "tails": ("tails", "Estimate the tail index of a sample."),
    "integrate": ("integrate", "Compute a divergence between two laws."),
    "rates": ("rates", "Measure how fast the sample value converges."),
    "flow": ("flow", "Move particles towards a target."),
    "fit": ("fit", "Train a generator on data."),
    "sample": ("sample", "Draw points from a trained generator."),
    "score": ("score", "Score generated samples on their tails."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{_COMMANDS[cmd_name][0]}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="divcheck")
def cli() -> None:
    """Compare heavy-tailed distributions. Start with: divcheck check MODEL DATA"""


def _fail(message: object, status: int) -> int:
    click.echo(f"divcheck: {' '.join(str(message).split())}", err=True)
    return status


def main(args: list[str] | None = None) -> int:
    """Run a command. Exit status: 2 for bad input, 3 for a computation that failed."""
    try:
        return int(cli.main(args, prog_name="divcheck", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), file=sys.stdout)
        return 0
    except click.ClickException as error:
        return _fail(error.format_message(), 2)
    except click.Abort:
        return _fail("interrupted.", 130)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else error, 2)
    except ValueError as error:
        return _fail(error, 2)
    except RuntimeError as error:
        return _fail(error, 3)
