"""The command line. Commands parse, call the library and print."""

import signal
import sys
import traceback
import warnings
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from threading import current_thread, main_thread
from typing import Any

import click

from divcheck.cli.streams import forgiving_streams
from divcheck.core.spelling import on_command_line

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

    def invoke(self, ctx: click.Context) -> Any:
        """Get in before click, to which any EOFError is Ctrl-C and a broken pipe is status 1."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as stop:
            return _fail(" ".join(["interrupted.", str(stop), *_notes(stop)]), 130)
        except (EOFError, BrokenPipeError) as error:
            raise RuntimeError(f"a file or connection ended early: {error}") from error

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="divcheck")
def cli() -> None:
    """Compare heavy-tailed distributions. Start with: divcheck check MODEL DATA"""


def _notes(error: object) -> list[str]:
    return getattr(error, "__notes__", [])


def _fail(message: object, status: int) -> int:
    message = " ".join([str(message), *_notes(message)])
    click.echo(f"divcheck: {' '.join(str(message).split())}", err=True)
    return status


def _warn(said: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    """One line, once, without the source line that Python would show."""
    text = " ".join(str(message).split())
    if text.startswith(("overflow encountered", "invalid value encountered")):
        text = "a step left the range of floating point; rescale any values near 1e300 or 1e-300."
    if text not in said:
        said.add(text)
        click.echo(f"divcheck: warning: {text}", err=True)


def main(args: list[str] | None = None) -> int:
    """Run the command in `args`, and return its exit status.

    That is 1 for --fail-on alone, 2 for bad input, 3 for a computation that failed, and 130 after
    Ctrl-C or SIGTERM.
    """
    with ExitStack() as stack:
        stack.enter_context(forgiving_streams())
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = partial(_warn, set())
        stack.callback(on_command_line.reset, on_command_line.set(True))
        if current_thread() is main_thread():  # Unwinding removes the drafts and locks.
            previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, previous)
        return _run(args)


def _run(args: list[str] | None) -> int:
    try:
        status = int(cli.main(args, prog_name="divcheck", standalone_mode=False) or 0)
        sys.stdout.flush()
        return status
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
    except MemoryError:
        return _fail("ran out of memory; use fewer rows or columns.", 3)
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{where.filename}, line {where.lineno}"
        return _fail(f"unexpected {type(error).__name__} ({place}): {error}", 3)
