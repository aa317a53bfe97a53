"""From bytes to the lines that may hold a table, each with its line number."""

from dataclasses import dataclass

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from divcheck.io.options import ReadOptions
from divcheck.table.cells import MISSING, Strings, matches

_ENCODINGS = ["ascii", "utf_8", "utf_32", "utf_16", "cp1252"]  # The first that fits is taken.
# A line of only "" is not blank: it is how a missing value is written in a single column.
_BLANK = '[\\s\u00a0,;|]*|(?:"")?(?:[,;\t](?:"")?)+|```[a-z]*'


@dataclass(frozen=True, eq=False)
class Lines:
    """The lines that are neither blank nor comments."""

    text: Strings
    numbers: NDArray[np.int64]
    comments: dict[int, str]  # By line number, without the "#".
    asides: dict[str, NDArray[np.int64]]  # The numbers of the other lines, by what they are.

    def notes(self, first: int, last: int) -> list[str]:
        """What was passed over between two line numbers."""
        inside = {what: at[(first < at) & (at < last)] for what, at in self.asides.items()}
        return [
            f"passed over {len(at):,} {what} line{'s' * (len(at) > 1)}, from line {at[0]}"
            for what, at in inside.items()
            if len(at)
        ]


def read_lines(content: bytes, source: str, options: ReadOptions) -> Lines:
    whole = pa.array([_decode(content, source, options.encoding)], pa.large_string())
    lines = pc.split_pattern(whole, "\n").flatten()[options.skip_rows :]
    numbers = np.arange(len(lines)) + options.skip_rows + 1
    blank, comment = matches(lines, _BLANK), _comments(lines)
    lines, continued = _join_quoted(lines, comment, numbers, source)
    blank, comment = blank & ~continued, comment & ~continued
    kept = ~(blank | comment | continued)
    if not kept.any():
        raise ValueError(f"{source} is empty." if blank.all() else f"{source} has only comments.")
    text = lines.filter(kept)
    if b"#" in content:
        text = pc.replace_substring_regex(text, r'[ \t]+# [^",;\t]*$', "")
    remarks = [line.lstrip("# \t") for line in lines.filter(comment).to_pylist()]
    asides = {"blank": numbers[blank], "comment": numbers[comment], "quoted": numbers[continued]}
    return Lines(text, numbers[kept], dict(zip(asides["comment"], remarks, strict=True)), asides)


def _decode(content: bytes, source: str, encoding: str | None) -> str:
    if encoding:
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"{source} cannot be read with this --encoding: {error}.") from None
    else:
        fits = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=np.inf)
        text = str(min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding), default="\0"))
    if "\0" in text:
        raise ValueError(
            f"{source} is not plain text, .npy, Parquet or .xlsx; if it is text, give --encoding."
        )
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _comments(lines: Strings) -> NDArray[np.bool_]:
    """Lines that start with "#", unless that begins a cell such as #N/A or each row's label."""
    comment = matches(lines, r"\s*#.*")
    if comment.any():
        comment &= ~matches(lines, f"\\s*{MISSING}\\s*(?:[,;\t].*)?") | matches(lines, r"\s*#+\s*")
        labelled = matches(lines, r"#\w+[,;\t].*[0-9].*")
        if 2 * labelled.sum() > matches(lines, ".*[0-9].*").sum():
            comment &= ~labelled
    return comment


def _join_quoted(
    lines: Strings, comment: NDArray[np.bool_], numbers: NDArray[np.int64], source: str
) -> tuple[Strings, NDArray[np.bool_]]:
    """Put each row whose quoted cell spans lines on its first line; mark the lines that follow."""
    continued = np.zeros(len(lines), bool)
    odd = np.flatnonzero(np.asarray(pc.count_substring(lines, '"')) % 2)
    opens = matches(lines.take(odd), '(?:.*[,;\t| ])?"(?:[^"]|"")*') & ~comment[odd]
    if not opens.any():
        return lines, continued
    text = lines.to_pylist()
    for at in np.flatnonzero(opens):
        if continued[first := odd[at]]:
            continue
        if at + 1 == len(odd):
            raise ValueError(f"{source}, line {numbers[first]}: a quotation mark is never closed.")
        stop = odd[at + 1] + 1
        text[first] = " ".join(text[first:stop])
        continued[first + 1 : stop] = True
    return pa.array(text, pa.large_string()), continued
