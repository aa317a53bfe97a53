"""Stored flows and generators: NumPy archives with a JSON header, and never a pickle."""

import json
import os
import zipfile
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np

from divcheck.core.saving import FilePath, guarding, replacing

Header = dict[str, Any]
Arrays = dict[str, Any]
Built = TypeVar("Built")

LARGEST = 2**32  # Bytes in an archive, once unpacked.
_PREFIX = "divcheck-"


class Format(NamedTuple):
    noun: str  # The header's `format` is this after "divcheck-".
    kind: str  # Of output, as `guarding` knows it.
    version: int  # The one that is written. Every earlier one is read too.


class UnreadableError(ValueError):
    """Its message says why an archive cannot be used. Any other error is put down to damage."""


def write_archive(path: FilePath, form: Format, header: Header, arrays: Mapping[str, Any]) -> None:
    """Write `header` and `arrays` to `path` in the format `form`, completely or not at all."""
    text = json.dumps({"format": _PREFIX + form.noun, "version": form.version, **header})
    if sum(np.asarray(array).nbytes for array in arrays.values()) > 0.99 * LARGEST:
        raise ValueError(f"A saved {form.noun} may hold at most {LARGEST >> 30} GB.")
    with guarding(path, form.kind), replacing(path) as file:
        np.savez(file, header=text, **arrays)


def read_archive(path: FilePath, form: Format, build: Callable[[Header, Arrays], Built]) -> Built:
    """What `build` makes of the file at `path`, or a ValueError if that is no sound `form`."""
    with open(path, "rb") as file, np.errstate(all="ignore"):
        try:
            return build(*_unpack(file, form))
        except UnreadableError as error:
            reason = str(error).rstrip(".")
        except Exception:  # Damage can raise anything, from zipfile, NumPy, JSON or `build`.
            reason = f"it is damaged, or is not a {form.noun}"
    raise ValueError(f"{os.fspath(path)} cannot be read as a saved {form.noun}: {reason}.")


def _unpack(file: BinaryIO, form: Format) -> tuple[Header, Arrays]:
    with zipfile.ZipFile(file) as zipped:
        if sum(entry.file_size for entry in zipped.infolist()) > LARGEST:
            raise UnreadableError(f"it unpacks to more than {LARGEST >> 30} GB")
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        header = json.loads(archive["header"].item())
        prefix, noun = header["format"][: len(_PREFIX)], header["format"][len(_PREFIX) :]
        if prefix != _PREFIX or not noun.isalpha() or header["version"] < 1:
            raise ValueError
        if noun != form.noun:
            raise UnreadableError(f"it is a saved {noun}")
        if header["version"] not in range(form.version + 1):
            raise UnreadableError(
                f"it has format version {header['version']}, and this divcheck reads up to "
                f"version {form.version}"
            )
        return header, dict(archive)
