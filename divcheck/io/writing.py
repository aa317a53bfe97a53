"""Write points so that the reader gets every bit back."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.samples import Array, as_points
from divcheck.core.saving import replacing, require_suffix

_ROWS_AT_ONCE = 50_000


def write_points(
    path: str | os.PathLike[str], points: ArrayLike, columns: Sequence[str] | None = None
) -> None:
    """Write `points` under the names in `columns`, completely or not at all.

    The format is .npy, .tsv or (for any other `path`) CSV; "-" is standard output.
    """
    array = as_points(points, "points")
    names = list(columns or (f"x{at + 1}" for at in range(array.shape[1])))
    if len(names) != array.shape[1]:
        raise ValueError(f"columns must hold {array.shape[1]} names, got {len(names)}.")
    suffix = Path(path).suffix.lower()
    require_suffix(path, "points")
    blocks = _blocks(array, names, "\t" if suffix == ".tsv" else ",")
    if os.fspath(path) == "-":
        sys.stdout.writelines(blocks)
        return
    with replacing(path) as file:
        if suffix == ".npy":
            np.save(file, array, allow_pickle=False)
        else:
            file.writelines(block.encode() for block in blocks)


def _blocks(points: Array, names: Sequence[str], sep: str) -> Iterator[str]:
    # Spreadsheets run a cell that starts like a formula, unless an apostrophe leads it.
    safe = [f"'{name}" if name.startswith(("=", "+", "-", "@")) else name for name in names]
    if not all(name.isidentifier() for name in safe):
        safe = ['"' + name.replace('"', '""') + '"' for name in safe]
    yield sep.join(safe) + "\n"
    for start in range(0, len(points), _ROWS_AT_ONCE):
        rows = points[start : start + _ROWS_AT_ONCE].tolist()
        yield "".join(sep.join(map(repr, row)) + "\n" for row in rows)
