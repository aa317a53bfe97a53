"""One self-contained web page for a check or a ranking."""

from divcheck.report.page import render, write_report

__all__ = ["render", "write_report"]
