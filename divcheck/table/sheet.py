"""A table as it was found (`Sheet`), and the part of it that a computation uses (`Table`)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from divcheck.core.samples import Array

Dates = NDArray[np.datetime64]


@dataclass(frozen=True, eq=False)
class Table:
    """Finite (n, d) points in the order of their source, and what was read along with them.

    `weights` are as written, not normalised. `dates` has one entry a row, NaT where a row has
    none. `notes` says what was left out or assumed. `sha256` is the hash of a file's bytes.
    `numbers` counts, in `unit`s, where each row is in its source.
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


@dataclass(frozen=True, eq=False)
class Sheet:
    """All columns of one source.

    Unless `named`, the names are empty or a guess (such as a comment above the first row), which
    counts only where it agrees with another source.
    """

    source: str
    columns: list[Column]
    named: bool
    numbers: NDArray[np.int64]  # Where each row is in the source.
    unit: str = "row"
    notes: tuple[str, ...] = ()
    is_file: bool = True
    sha256: str | None = None

    def place(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]}"

    def option(self, name: str) -> str:
        """An option as the user of this source would write it."""
        return f"--{name}" if self.is_file else f"{name.replace('-', '_')}="
