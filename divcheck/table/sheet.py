"""A table as it was found (`Sheet`), and the part of it that a computation uses (`Table`)."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from divcheck.core.samples import Array

Dates = NDArray[np.datetime64]
REASONS = {"date": "dates", "text": "text", "index": "row numbers", "empty": "empty"}


@dataclass(frozen=True, eq=False)
class Table:
    """Finite (n, d) points in the order of their source, and what was read along with them.

    `weights` are as written, not normalised. `dates` has one entry a row, NaT where a row has
    none. `notes` says what was left out or assumed. `sha256` is the hash of a file's bytes.
    `numbers` counts, in `unit`s, where each row is in its source. `screened` says that
    codes for missing values were looked for, or that the user has said which there are.
    """

    points: Array = field(repr=False)
    columns: tuple[str, ...]
    weights: Array | None = field(default=None, repr=False)
    dates: Dates | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()
    source: str = ""
    sha256: str | None = None
    numbers: NDArray[np.int64] | None = field(default=None, repr=False)
    unit: str = "index"
    screened: bool = False

    def place(self, row: int) -> str:
        """Where `points[row]` is in the source, such as "line 7", whatever was dropped above it."""
        return f"{self.unit} {row if self.numbers is None else self.numbers[row]}"


@dataclass(frozen=True, eq=False)
class Column:
    """One column. Only those of kind "number" are used unless the user names them."""

    name: str
    kind: Literal["number", "date", "text", "index", "empty"]
    values: Array | None = None  # NaN where a cell is not a number.
    dates: Dates | None = None
    cell: Callable[[int], str] | None = None  # A row's cell as written, for messages.
    doubt: tuple[int, str] | None = None  # A row, and why it stops the column from being used.
    note: str | None = None
    mark: str = ""  # The decimal mark, if the cells were bare numbers that showed one.


@dataclass(frozen=True, eq=False)
class Sheet:
    """All columns of one source.

    `headings` are the rows that may name the columns, the likeliest first. Unless `named` they are
    guesses (such as comments above the first row), which count only if another source agrees.
    """

    source: str
    columns: list[Column]
    named: bool
    numbers: NDArray[np.int64]  # Where each row is in the source.
    unit: str = "row"
    notes: tuple[str, ...] = ()
    is_file: bool = True
    sha256: str | None = None
    headings: Sequence[Sequence[str]] = ()

    def place(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]}"

    def label(self, column: Column) -> str:
        return repr(column.name) if column.name else f"column {self.columns.index(column) + 1}"

    def left_out(self, used: Collection[Column] = ()) -> list[str]:
        return [
            f"{self.label(column)} ({REASONS[column.kind]})"
            for column in self.columns
            if column.kind != "number"
            and column not in used
            and (column.name or column.kind != "empty")
        ]


def listing(columns: Sequence[Column]) -> str:
    shown = ", ".join(repr(column.name) for column in columns[:8])
    return shown + (f" and {len(columns) - 8} more" if len(columns) > 8 else "")
