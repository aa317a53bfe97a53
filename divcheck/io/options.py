"""What a user can say about their files."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each field is the command-line option of the same name. None means: find it from the file.

    The fields from `sep` on describe a file's layout. They hold for every file, or only for the
    one that `layout_of` names.
    """

    columns: Sequence[str] | None = None
    weights: str | None = None
    by_position: bool = False
    drop_bad_rows: bool = False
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
        if min(self.skip_rows, self.skip_footer or 0) < 0:
            raise ValueError("skip_rows and skip_footer cannot be negative.")
