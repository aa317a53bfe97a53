"""What a user can say about their files."""

from collections.abc import Sequence
from dataclasses import dataclass

from divcheck.core.arguments import whole
from divcheck.core.codes import as_codes
from divcheck.core.spelling import option
from divcheck.io.limits import MOST_ROWS


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read files. Each field is also a command-line option; None means: find it out.

    `columns` and `weights` hold names, or positions from 1. `by_position` pairs columns whose names
    differ. `drop_bad_rows` drops rows with an empty or bad cell. `missing` lists the numbers that
    stand for a missing value, whose rows are dropped; an empty list says that there are none.

    The layout is `sep`, `decimal`, `header`, `skip_rows`, `skip_footer`, `sheet` and `encoding`. It
    holds for every file, or only for the one that `layout_of` names.
    """

    columns: Sequence[str] | None = None
    weights: str | None = None
    by_position: bool = False
    drop_bad_rows: bool = False
    missing: Sequence[float] | None = None
    layout_of: str | None = None
    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    skip_footer: int | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n' or self.sep > "~"):
            raise ValueError(f"sep must be one ASCII character, tab or space, got {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', got {self.decimal!r}.")
        for name in ("skip_rows", "skip_footer"):
            whole(getattr(self, name) or 0, option(name).rstrip("="), least=0, most=MOST_ROWS)
        if isinstance(self.columns, str):
            object.__setattr__(self, "columns", [self.columns])
        object.__setattr__(self, "missing", as_codes(self.missing))
