"""From bytes to the lines that may hold a table, each with its line number."""

from dataclasses import dataclass

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from divcheck.core.spelling import option
from divcheck.io.limits import require_within
from divcheck.io.options import ReadOptions
from divcheck.table.arrow import Strings, matches, take, to_numpy
from divcheck.table.cells import MISSING

# A line of only "" is not blank: it is how a missing value is written in a single column.
_BLANK = '[\\s\u00a0,;|]*|(?:"")?(?:[,;\t](?:"")?)+|```[a-z]*'
_OPENERS = np.frombuffer(b' \t\n\f,;|"`#\xc2', np.uint8)  # How a blank line or a comment starts.


@dataclass(frozen=True, eq=False)
class Lines:
    """The lines that are neither blank nor comments. Each ends in a newline."""

    text: Strings
    numbers: NDArray[np.int64]
    comments: dict[int, str]  # By line number, without the "#".
    asides: dict[str, NDArray[np.int64]]  # The numbers of the other lines, by what they are.
    content: bytes  # All of them, in which a search is far quicker than line by line.


def read_lines(content: bytes, source: str, options: ReadOptions) -> Lines:
    """Split the `content` of `source`, after the lines that `options` skip."""
    content = _decode(content, source, options.encoding)
    characters = np.frombuffer(content, np.uint8)
    ends = characters == ord("\n")
    require_within(source, rows=int(np.count_nonzero(ends)))
    offsets = np.append(0, np.flatnonzero(ends) + 1)
    if options.skip_rows >= len(offsets) - 1:
        raise ValueError(
            f"{source} has no line left after {option('skip_rows', options.skip_rows)}."
        )
    offsets = offsets[options.skip_rows :]
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    lines = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
    numbers = np.arange(len(lines)) + options.skip_rows + 1
    blank, comment, continued = np.zeros((3, len(lines)), bool)
    odd = np.isin(characters[offsets[:-1]], _OPENERS)
    blank[odd] = matches(take(lines, odd), _BLANK)
    if b"#" in content:
        comment[odd] = _comments(take(lines, odd), len(lines) - blank.sum())
    if b'"' in content:
        lines, continued = _join_quoted(lines, comment, numbers, source)
    blank, comment = blank & ~continued, comment & ~continued
    kept = ~(blank | comment | continued)
    if not kept.any():
        raise ValueError(f"{source} is empty." if blank.all() else f"{source} has only comments.")
    text = lines if kept.all() else take(lines, kept)
    if b"#" in content:
        text = pc.replace_substring_regex(text, r'[ \t]+# [^",;\t]*$', "\n")
    remarks = [line.lstrip("# \t").rstrip() for line in take(lines, comment).to_pylist()]
    asides = {"blank": numbers[blank], "comment": numbers[comment], "quoted": numbers[continued]}
    comments = dict(zip(asides["comment"], remarks, strict=True))
    return Lines(text, numbers[kept], comments, asides, content)


def _decode(content: bytes, source: str, encoding: str | None) -> bytes:
    """The text in UTF-8, with plain newlines and one at the end."""
    try:
        text = content.decode(encoding) if encoding else _detect(content)
        content = b"\0" if text is None else str(text).lstrip("\ufeff").encode()
    except (LookupError, UnicodeError) as error:
        raise ValueError(
            f"{source} cannot be read with {option('encoding', encoding)}: {error}."
        ) from None
    if b"\0" in content:
        raise ValueError(
            f"{source} is not plain text, .npy, Parquet or .xlsx; if it is text, give "
            f"{option('encoding')}."
        )
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    content = content.rstrip(b"\x1a")
    return content if content.endswith(b"\n") else content + b"\n"


def _detect(content: bytes) -> charset_normalizer.CharsetMatch | None:
    # A table has too little prose to judge by, so the sample is one byte and decoding decides.
    return charset_normalizer.from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=np.inf,
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        preemptive_behaviour=False,
    ).best()


def _comments(lines: Strings, rows: int) -> NDArray[np.bool_]:
    """Lines that start with "#", unless that begins a cell such as #N/A or most rows' label."""
    comment = matches(lines, r"\s*#.*")
    comment &= ~matches(lines, f"\\s*{MISSING}\\s*(?:[,;\t].*)?") | matches(lines, r"\s*#+\s*")
    labelled = matches(lines, r"#\w+[,;\t].*[0-9].*")
    return (
        comment & ~labelled if 2 * labelled.sum() > rows - (comment & ~labelled).sum() else comment
    )


def _join_quoted(
    lines: Strings, comment: NDArray[np.bool_], numbers: NDArray[np.int64], source: str
) -> tuple[Strings, NDArray[np.bool_]]:
    """Put each row whose quoted cell spans lines on its first line; mark the lines that follow."""
    continued = np.zeros(len(lines), bool)
    odd = np.flatnonzero(to_numpy(pc.count_substring(lines, '"'), np.int64) % 2)
    opens = matches(take(lines, odd), '(?:.*[,;\t| ])?"(?:[^"]|"")*') & ~comment[odd]
    if not opens.any():
        return lines, continued
    text = lines.to_pylist()
    for at in np.flatnonzero(opens):
        if continued[first := odd[at]]:
            continue
        if at + 1 == len(odd):
            raise ValueError(f"{source}, line {numbers[first]}: a quotation mark is never closed.")
        stop = odd[at + 1] + 1
        text[first] = " ".join(line[:-1] for line in text[first:stop]) + "\n"
        continued[first + 1 : stop] = True
    return pa.array(text, pa.large_string()), continued
