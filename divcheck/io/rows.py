"""Rows of cells as text, by which the layout of a file is judged."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from divcheck.table.cells import is_date, is_missing, is_number

SAMPLE_ROWS = 200  # At each end of a file. They settle its layout; every row is still checked.
RULE = re.compile(r"[-=_:+ ]{3,}")
Row = list[str]


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest length of the `rows` with a number; the earlier length in a tie."""
    lengths = [len(row) for row in rows if any(map(is_number, row))] or list(map(len, rows))
    return Counter(lengths).most_common(1)[0][0]


def cell_kind(cell: str) -> str:
    """Whether a `cell` is a number, missing, a date or text."""
    if is_number(cell):
        return "number"
    return "missing" if is_missing(cell) else "date" if is_date(cell) else "text"


def column_kinds(rows: Sequence[Row]) -> list[str]:
    """What each column holds in most of the later `rows` with a number."""
    width = usual_width(rows)
    full = [row for row in rows if len(row) == width and any(map(is_number, row))][-25:]
    kinds = []
    for column in zip(*full, strict=True):
        counts = Counter(kind for kind in map(cell_kind, reversed(column)) if kind != "missing")
        kinds.append(counts.most_common(1)[0][0] if counts else "missing")
    return kinds


@dataclass(frozen=True)
class Head:
    """The first rows of a file, and what is needed to speak of them."""

    head: Sequence[Row]
    kinds: list[str]
    numbers: NDArray[np.int64]
    source: str
    unit: str

    def error(self, at: int, problem: str) -> ValueError:
        return ValueError(f"{self.source}, {self.unit} {self.numbers[at]}: {problem}.")

    def quote(self, at: int) -> str:
        return repr(" ".join(self.head[at]).strip()[:40])

    def span(self, rows: Sequence[int]) -> str:
        first = f"{self.unit} {self.numbers[rows[0]]}"
        return first if len(rows) == 1 else f"{len(rows)} {self.unit}s from {first}"
