"""Points and weights, validated once at the public boundary."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Sample:
    """Private copies of (n, d) points and of n weights that sum to 1; some may be zero."""

    points: Array
    weights: Array
    shape: tuple[int, ...]  # As the caller gave it, so that gradients can match.


class Tabular(Protocol):
    """A `Table`, as far as this layer can know it."""

    @property
    def points(self) -> Array: ...
    @property
    def weights(self) -> Array | None: ...
    @property
    def columns(self) -> tuple[str, ...]: ...
    def place(self, row: int) -> str: ...


Data = ArrayLike | Tabular


def _is_table(values: object) -> TypeGuard[Tabular]:
    """By type, since a pandas frame has an attribute for each of its columns."""
    return hasattr(type(values), "place") and hasattr(values, "points")


def column_name(label: object) -> str:
    """A frame's `label` as text. The levels of a tuple are joined, as a file's header rows are."""
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(str(part) for part in parts if part is not None).strip()


@lru_cache(1 << 16)
def column_key(name: str) -> str:
    """What two column names must share to be the same: all but case, padding and encoding."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return key.removeprefix("'")  # The mark that keeps a cell as text in a spreadsheet.


def are_placeholders(keys: Sequence[str]) -> bool:
    """Whether names only number the columns, as programs do when they are given none.

    >>> are_placeholders(["v1", "v2"]), are_placeholders(["x2", "x1"]), are_placeholders(["a"])
    (True, False, False)
    """
    numbers = [re.sub(r"^(x|v|var|col|column|dim)[ _]?", "", key) for key in keys]
    return not any(keys) or any(
        numbers == [str(start + at) for at in range(len(keys))] for start in (0, 1)
    )


def _frame_to_array(frame: Any, name: str) -> np.ndarray:
    """Convert a column at a time, so that an error can name the one at fault."""
    series = frame.items() if hasattr(frame, "items") else zip(frame.columns, frame, strict=True)
    columns = [_as_floats(values, f"{name}[{label!r}]") for label, values in series]
    return np.column_stack(columns) if columns else np.empty((0, 0))


def _to_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # A tensor, which may require grad or be of a short float type.
        values = values.detach()
        values = values.double() if values.is_floating_point() else values
    raw = np.asarray(values)
    if raw.dtype.kind in "SU" or (
        raw.dtype.kind == "O" and any(isinstance(item, str | bytes) for item in raw.flat)
    ):
        raise TypeError("it holds text")
    if raw.dtype.kind not in "biufO":
        raise TypeError("it holds dates" if raw.dtype.kind == "M" else f"it holds {raw.dtype}")
    return raw


def require_computed(values: object, name: str) -> None:
    """Refuse `values` that are a query and not yet data, such as a polars LazyFrame."""
    if hasattr(type(values), "collect"):
        raise ValueError(f"{name} is a {type(values).__name__}; pass {name}.collect().")


def _as_floats(values: Any, name: str) -> Array:
    require_computed(values, name)
    values = values.points if _is_table(values) else values
    if hasattr(values, "columns") and hasattr(values, "dtypes"):
        return _frame_to_array(values, name)
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; remove or fill them.")
    try:
        floats = np.array(_to_array(values), dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    if not np.isfinite(floats).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(floats)))[0][0]
        raise ValueError(f"{name} has a NaN or infinite value at index {row}.")
    return floats


def as_points(values: Data, name: str) -> Array:
    """Copy `values` to an (n, d) float64 array. A flat list is n points on the line.

    >>> as_points([1, 2, 3], "x").shape
    (3, 1)
    """
    points = _as_floats(values, name)
    if points.ndim > 2:
        raise ValueError(f"{name} must have shape (n,) or (n, d), got {points.shape}.")
    if points.size == 0:
        raise ValueError(f"{name} is empty.")
    return points if points.ndim == 2 else points.reshape(-1, 1)


def as_weights(values: ArrayLike | None, count: int, name: str) -> Array:
    """Normalise `count` non-negative weights; None means equal weights."""
    if values is None:
        return np.full(count, 1 / count)
    weights = _as_floats(values, name)
    if weights.shape not in ((count,), (count, 1)):
        raise ValueError(f"{name} must hold one weight a point ({count}), got {weights.shape}.")
    weights = weights.reshape(count)
    if weights.min() < 0:
        raise ValueError(f"{name} has a negative weight at index {weights.argmin()}.")
    if weights.max() == 0:
        raise ValueError(f"{name} is all zero.")
    weights /= weights.max()  # The plain sum can overflow.
    weights /= weights.sum()
    return weights


def as_sample(points: Data, weights: ArrayLike | None, name: str) -> Sample:
    """Validate `points` and `weights`, called `name`. A Table's weights are the default."""
    array = as_points(points, name)
    given: Any = points
    if _is_table(points):
        given, weights = array, points.weights if weights is None else weights
    shape = array.shape if array.shape[1] > 1 else tuple(np.shape(given))
    return Sample(array, as_weights(weights, len(array), f"{name}_weights"), shape)


def column_order(x: Any, y: Any) -> list[int] | None:
    """Where each column of the frame x is in the frame y; None if they pair by position."""
    labels = [
        list(getattr(frame, "column_names", getattr(frame, "columns", ()))) for frame in (x, y)
    ]
    ours, theirs = ([column_key(column_name(label)) for label in group] for group in labels)
    if ours == theirs or min(len(ours), len(theirs)) < 2:
        return None
    if sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours):
        return [theirs.index(key) for key in ours]
    if not set(ours) & set(theirs) and (are_placeholders(ours) or are_placeholders(theirs)):
        return None
    raise ValueError(
        f"x and y must have the same column names, got {labels[0]} and {labels[1]}. "
        "Rename them, or pass arrays to pair them by position."
    )


def as_pair(
    x: Data,
    y: Data,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> tuple[Sample, Sample]:
    """Validate two samples that are to be compared.

    Two frames or Tables are matched by column name. It is y that is reordered, so that a
    gradient in x lines up with the caller's own columns.
    """
    first, second = as_sample(x, x_weights, "x"), as_sample(y, y_weights, "y")
    dims = first.points.shape[1], second.points.shape[1]
    if dims[0] != dims[1]:
        raise ValueError(f"x and y must have the same dimension, got {dims[0]} and {dims[1]}.")
    if order := column_order(x, y):
        second = replace(second, points=np.ascontiguousarray(second.points[:, order]))
    return first, second
