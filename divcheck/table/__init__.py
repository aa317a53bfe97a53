"""Tables with named columns, from files and data frames alike."""

from divcheck.table.frames import as_tables
from divcheck.table.sheet import Table

__all__ = ["Table", "as_tables"]
