"""The largest input that is read. A file is held whole in memory, several times over."""

MOST_BYTES = 1 << 30  # After unpacking.
MOST_ROWS = 25_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 100_000_000


def require_within(source: str, *, size: int = 0, rows: int = 0, columns: int = 0) -> None:
    """Refuse a `source` of too many bytes (`size`), `rows`, `columns` or cells."""
    for count, most, what in (
        (size, MOST_BYTES, "bytes"),
        (rows, MOST_ROWS, "rows"),
        (columns, MOST_COLUMNS, "columns"),
        (rows * columns, MOST_CELLS, "cells"),
    ):
        if count > most:
            raise ValueError(
                f"{source} has more than the {most:,} {what} that are read; use a part."
            )
