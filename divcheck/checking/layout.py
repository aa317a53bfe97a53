"""Lines and tables of plain text."""

import textwrap
from collections.abc import Sequence

WIDTH = 100


def printable(text: str) -> str:
    """Names come from users' files, and must not drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def wrapped(text: str | None, label: str = "", indent: int = 0, width: int = WIDTH) -> list[str]:
    return textwrap.wrap(
        printable(text or ""),
        width,
        initial_indent=label.ljust(indent),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def aligned(table: Sequence[Sequence[str]], indent: int = 2) -> list[str]:
    """Columns that are empty below their heading are left out."""
    columns = [
        list(map(printable, column)) for column in zip(*table, strict=True) if any(column[1:])
    ]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    gap = " " * (3 if sum(len(column[0]) + 3 for column in padded) + indent <= WIDTH + 3 else 2)
    return [(" " * indent + gap.join(row)).rstrip() for row in zip(*padded, strict=True)]
