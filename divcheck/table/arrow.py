"""Cross between NumPy and Arrow by their buffers. Arrow's own conversions import pandas."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Strings = Any  # A pyarrow array of strings without nulls.


def to_numpy(array: Any, dtype: type = np.float64) -> NDArray[Any]:
    """A read-only view of an Arrow `array` without nulls, whose items are as wide as `dtype`'s."""
    if len(array) == 0:
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def take(cells: Strings, rows: NDArray[Any]) -> Strings:
    """The `cells` at `rows`, which is a mask or a list of positions."""
    at = np.ascontiguousarray(np.flatnonzero(rows) if rows.dtype == bool else rows, np.int64)
    return cells.take(pa.Array.from_buffers(pa.int64(), len(at), [None, pa.py_buffer(at)]))


def matches(cells: Strings, pattern: str) -> NDArray[np.bool_]:
    """Which `cells` are `pattern` in full, but for a newline at the end."""
    found = pc.match_substring_regex(cells, f"^(?:{pattern})\n?$")
    return to_numpy(pc.cast(found, pa.uint8()), np.bool_).copy()
