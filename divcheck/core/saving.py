"""Guard an output before the work starts, and then write it completely or not at all."""

import errno
import hashlib
import os
import re
import shutil
import sqlite3
import stat
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, NamedTuple

FilePath = str | os.PathLike[str]
_HEAD = 1 << 20  # Bytes that are enough to tell what a file is.
_claimed: ContextVar[frozenset[Path]] = ContextVar("claimed", default=frozenset())


class Kind(NamedTuple):
    """A kind of output, and how to know a file of that kind."""

    noun: str
    holds: Callable[[Path], bool]
    suffixes: tuple[str, ...] = ()  # Empty if any name will do.


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


def _starts(pattern: bytes) -> Callable[[Path], bool]:
    return lambda path: re.match(pattern, _head(path), re.DOTALL) is not None


def _archive_of(format_name: str) -> Callable[[Path], bool]:
    def holds(path: Path) -> bool:
        with suppress(Exception), zipfile.ZipFile(path) as archive:  # Damage can raise anything.
            header = archive.open("header.npy").read(_HEAD).replace(b"\0", b"")
            return f'"format": "{format_name}"'.encode() in header
        return False

    return holds


_POINTS = rb"\x93NUMPY|[^\n]*\n(?:-?\d[.\d]*+(?:e[-+]?\d*)?(?:[,\s]+|\Z))++-?\Z"
_IMAGE = rb"\x89PNG|%PDF|%!PS|\xff\xd8\xff|II\*\0|MM\0\*|RIFF....WEBP|\s*(<\?xml.{,500})?<svg"
_IMAGE_SUFFIXES = (".png", ".pdf", ".svg", ".eps", ".ps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
KINDS = {
    "points": Kind("a table of points", _starts(_POINTS)),
    "replicates": Kind("a table of replicates", _starts(rb"estimator,[^\n]*replicate")),
    "store": Kind("the store of a rate study", _starts(rb'{"format": ?"divcheck rate study"')),
    "flow": Kind("a flow", _archive_of("divcheck-flow")),
    "model": Kind("a model", _archive_of("divcheck-generator")),
    "figure": Kind("a figure", _starts(_IMAGE), (*_IMAGE_SUFFIXES, "")),
    "animation": Kind("a GIF", _starts(b"GIF8")),
    "page": Kind("a web page", _starts(rb"(?i)\s*<(!doctype )?html"), (".html", ".htm")),
}
_TABLE_SUFFIXES = (".parquet", ".xlsx", ".xls", ".npz", ".gz")


def require_suffix(path: FilePath, kind: str) -> None:
    """Refuse a `path` whose ending promises a format that this `kind` is not written in."""
    suffix, allowed = Path(path).suffix.lower(), KINDS[kind].suffixes
    if allowed and suffix not in allowed:
        raise ValueError(f"{path} must end in one of {', '.join(filter(None, allowed))}.")
    if kind == "points" and suffix in _TABLE_SUFFIXES + _IMAGE_SUFFIXES:
        raise ValueError(f"{path}: points are written as .csv, .tsv or .npy.")


def _require_unprotected(path: FilePath) -> None:
    """Renaming over a file ignores its permissions, and so does root."""
    if os.path.exists(path) and not (
        os.access(path, os.W_OK) and os.stat(path).st_mode & stat.S_IWUSR
    ):
        raise PermissionError(errno.EACCES, "it is read-only", os.fspath(path))


def same_file(first: FilePath, second: FilePath) -> bool:
    """Whether `first` and `second` lead to one file, which need not exist yet."""
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def _is_stream(path: Path) -> bool:
    """A pipe or a device holds nothing to lose, and cannot be replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def guarding(path: FilePath, kind: str, *, others: Iterable[FilePath] = ()) -> Iterator[None]:
    """Keep `path` for this run while the block works towards it, or refuse at once.

    It must not be one of `others` (the run's inputs and other outputs), read-only, kept by another
    run, or a file with content that is not of this `kind`, a key of `KINDS`.
    """
    target = Path(os.path.realpath(path))
    if _is_stream(Path(path)) or target in _claimed.get():
        yield
        return
    if any(same_file(path, other) for other in others):
        raise ValueError(f"{path} is named twice, so this run would overwrite its own file.")
    if target.is_dir():
        raise ValueError(f"{path} is a folder; name a file.")
    require_suffix(path, kind)
    if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        raise ValueError(f"{path}: its folder is missing or cannot be written to.")
    _require_unprotected(path)
    if os.path.lexists(target) and target.stat().st_size and not KINDS[kind].holds(target):
        raise ValueError(
            f"{path} exists and is not {KINDS[kind].noun}; remove it, or choose another name."
        )
    with _lock(target, path):
        yield


@contextmanager
def _lock(target: Path, given: FilePath) -> Iterator[None]:
    """SQLite has the standard library's one portable file lock. It ends with its process."""
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]
    lock = target.with_name(f".divcheck-{digest}.lock")
    token, mine = _claimed.set(_claimed.get() | {target}), True
    try:
        with closing(sqlite3.connect(lock, timeout=0)) as holder:
            holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            yield
    except sqlite3.OperationalError as error:
        mine = error.sqlite_errorcode != sqlite3.SQLITE_BUSY
        problem = f"cannot be written ({error})" if mine else "is being written by another run"
        raise ValueError(f"{given} {problem}; choose another name.") from None
    finally:
        _claimed.reset(token)
        if mine:
            with suppress(OSError):
                lock.unlink()


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` if the block ends without an error."""
    target = Path(path)
    if _is_stream(target):
        with target.open("wb") as file:
            yield file
        return
    _require_unprotected(path)
    target = target.resolve()  # A link stays a link.
    draft = target.with_name(f".divcheck-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as file:
            yield file
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()
