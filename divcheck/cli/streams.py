"""Output that survives a narrow code page and a reader that has gone."""

import codecs
import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

_SPELT = {"≤": "<=", "≥": ">=", "≈": "~", "−": "-", "∞": "inf", "→": "->", "‖": "||", "±": "+/-"}


def _spell(error: UnicodeError) -> tuple[str, int]:
    """Write a character that the encoding lacks in ASCII: α as alpha, and 損 as \\u640d."""
    assert isinstance(error, UnicodeEncodeError)
    char = error.object[error.start]
    words = unicodedata.name(char, "").replace("LAMDA", "LAMBDA").split()
    if words[:1] == ["GREEK"] and len(words) == 4:
        char = words[-1].lower() if char.islower() else words[-1].title()
    return _SPELT.get(char, char).encode("ascii", "backslashreplace").decode(), error.start + 1


class _Forgiving:
    """A stream that drops its text once the pipe is closed, so that the run still ends well."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="divcheck.spell")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _attempt(self, method: str, *args: Any) -> None:
        try:
            getattr(self._stream, method)(*args)
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:  # Or Python's last flush would fail again.
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if not isinstance(error, BrokenPipeError):
                raise

    def write(self, text: str) -> int:
        self._attempt("write", text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self._attempt("writelines", lines)

    def flush(self) -> None:
        self._attempt("flush")


@contextmanager
def forgiving_streams() -> Iterator[None]:
    """Within the block, printing fails neither on a character nor on a closed pipe."""
    codecs.register_error("divcheck.spell", _spell)
    with open(os.devnull, "w", encoding="utf-8") as nowhere:  # For a stream that was closed.
        out, err = (cast(TextIO, _Forgiving(own or nowhere)) for own in (sys.stdout, sys.stderr))
        with redirect_stdout(out), redirect_stderr(err):
            yield
