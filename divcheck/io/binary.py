"""Gzip, NumPy and Parquet files."""

import gzip
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import numpy as np

from divcheck.io import limits
from divcheck.table.frames import array_sheet, frame_sheet
from divcheck.table.sheet import Sheet


@contextmanager
def reading(source: str, kind: str) -> Iterator[None]:
    """Turn whatever the block raises into a ValueError: `source` is no file of this `kind`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and metadata, not cells.
            yield
    except Exception as error:  # A damaged file can raise anything in these libraries.
        raise ValueError(f"{source} cannot be read as {kind}: {error}") from None


def decompressed(content: bytes, source: str) -> bytes:
    """The gzipped `content` of `source`, unpacked no further than the limit."""
    with reading(source, "gzip"), gzip.open(BytesIO(content)) as file:
        size = 0
        while size <= limits.MOST_BYTES and (block := file.read(1 << 22)):  # Keeps nothing yet.
            size += len(block)
        limits.require_within("unpacked, it", size=size)
        file.seek(0)
        return file.read(size)


def read_parquet(content: bytes, source: str, decimal: str | None) -> Sheet:
    """The columns in the `content` of `source`. `decimal` serves those that are text."""
    import pyarrow.parquet

    with reading(source, "Parquet"):
        file = pyarrow.parquet.ParquetFile(BytesIO(content))
        limits.require_within("it", rows=file.metadata.num_rows, columns=file.metadata.num_columns)
        frame = file.read(use_threads=False, use_pandas_metadata=True).to_pandas()
    return frame_sheet(frame, source, decimal)


def read_npy(content: bytes, source: str) -> Sheet:
    """The array or the records in the `content` of `source`."""
    with reading(source, "a NumPy array"):
        array = np.load(BytesIO(content), allow_pickle=False)
        if array.dtype.names:
            import pandas as pd

            frame = pd.DataFrame(array)
    if array.dtype.names:
        return frame_sheet(frame, source)
    if array.size == 0:
        raise ValueError(f"{source} is empty.")
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise ValueError(
            f"{source} must hold real numbers in shape (n,) or (n, d), "
            f"got {array.dtype} in shape {array.shape}."
        )
    points = array.reshape(len(array), -1)
    limits.require_within(source, rows=len(points), columns=points.shape[1])
    return array_sheet(points.astype(np.float64, copy=False), source)
