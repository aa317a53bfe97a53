"""Fill the page's template with a result and its figures."""

import datetime
import os
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from divcheck.checking import details, numerals, screen, standings
from divcheck.checking.diagnostics import drivers
from divcheck.checking.ranking import Ranking
from divcheck.checking.result import Check
from divcheck.core.saving import guarding, replacing
from divcheck.report import figures

_DRAWN_COLUMNS, _LISTED_COLUMNS = 6, 100


def render(result: Check | Ranking) -> str:
    """The page for a `result`, as text. The appendix of a ranking is that of its first model."""
    entries = result.entries if isinstance(result, Ranking) else ()
    checks = {"model": result} if isinstance(result, Check) else {e.name: e.check for e in entries}
    check = next(iter(checks.values()))
    focus = standings.focus(entries) if entries else check.focus
    environment = Environment(
        loader=PackageLoader("divcheck.report", ""), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template("page.html").render(
        result=result,
        check=check,
        checks=checks,
        entries=entries,
        focus=focus[:_LISTED_COLUMNS],
        drawn=[(k, figures.of_column(checks, k)) for k in focus[:_DRAWN_COLUMNS]],
        corners=figures.of_corners(checks),
        appendix=figures.of_appendix(check),
        drivers=[(way, drivers(way)) for way in check.directions if way.rows.law is None],
        screen=screen,
        details=details,
        numerals=numerals,
        standings=standings,
        date=datetime.date.today().isoformat(),
        version=version("divcheck"),
        zip=zip,
    )
    return page.lstrip()


def write_report(result: Check | Ranking, path: str | os.PathLike[str]) -> None:
    """Write the page for a `result` of `check` or `rank` to `path`."""
    with guarding(path, "page"):
        page = render(result)
        with replacing(path) as file:
            file.write(page.encode(errors="backslashreplace"))
