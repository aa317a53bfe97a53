"""Read tables from users' files, and write points."""

from divcheck.io.options import ReadOptions
from divcheck.io.reading import read_table, read_tables
from divcheck.io.writing import write_points
from divcheck.table import Table

__all__ = ["ReadOptions", "Table", "read_table", "read_tables", "write_points"]
