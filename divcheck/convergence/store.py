"""A study's replicates on disk: a JSON header line, then one line for each as it finishes."""

import json
import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from divcheck.convergence.design import Design, Readings, Task
from divcheck.convergence.estimators import Reading
from divcheck.convergence.sources import Rows
from divcheck.core.arguments import real, whole
from divcheck.core.saving import replacing

FORMAT, VERSION = "divcheck rate study", 1
_EXTENSIBLE = ("sizes", "replicates", "estimators")  # No replicate depends on these.
_LONGEST_LINE = 10**7
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, allow_nan=False).encode() + b"\n"


def stored_width(path: Path) -> float | None:
    """The kernel width that a store's replicates used, if `path` is such a store."""
    if not path.is_file():
        return None
    with path.open("rb") as file, suppress(*_DAMAGE):
        divergence = json.loads(file.readline(_LONGEST_LINE))["settings"]["divergence"]
        return real(re.findall(r"width=([-+.\de]+)", divergence)[0], "width", above=0)
    return None


def _differences(path: Path, line: bytes, design: Design) -> tuple[dict[str, str], bool]:
    """How the header differs from `design`, by setting, and whether it knows laws by name alone."""
    try:
        header = json.loads(line)
        known = header["format"] == FORMAT and line.endswith(b"\n")
        version, stored = header["version"], dict(header.get("settings", {}))
        draws = np.array(header.get("draws", []), dtype=float)
    except _DAMAGE:
        known = False
    if not known:
        raise ValueError(f"{path} exists and is not the store of a rate study. Use another name.")
    if version != VERSION:
        raise ValueError(f"{path} has format version {version}; this divcheck reads {VERSION}.")
    differences = {
        name: f"{name} was {stored.get(name)} and is now {value}"
        for name, value in design.settings().items()
        if stored.get(name) != value and name not in _EXTENSIBLE
    }
    if not differences and draws.size:
        now = np.array(design.first_draws())
        if now.shape != draws.shape or not np.allclose(now, draws, rtol=1e-5, atol=0):
            differences = {"draws": "p or q has the same name, but now draws other points"}
    return differences, "draws" not in header


def _only_renamed(design: Design, changed: set[str], done: dict[Task, Readings]) -> bool:
    """Some laws print otherwise than in the first stores. They still give the stored values."""
    laws = {k for k, side in zip("pq", design.sources, strict=True) if not isinstance(side, Rows)}
    stored = [(task, name) for task in done for name in design.estimators if name in done[task]]
    if not (changed <= laws and stored):
        return False
    task, name = max(stored, key=lambda pair: pair[0])  # The largest sample sees most of the tail.
    before, now = done[task][name].upper, design.run(task, [name])[name].upper
    return before != 0 and math.isclose(before, now, rel_tol=2 * design.rtol)


def _parse(line: bytes, changes: bool) -> tuple[Task, Readings]:
    record = json.loads(line)
    task = Task(whole(record["size"], "size"), whole(record["replicate"], "replicate", least=0))
    readings = {name: Reading(**fields) for name, fields in record["readings"].items()}
    for reading in readings.values():
        numbers = [x for x in reading[:4] if x is not None]
        if None in reading[: 2 + changes] or not all(map(math.isfinite, numbers)):
            raise ValueError
        if reading.lower > reading.upper or not isinstance(reading.code, str | None):
            raise ValueError
    return task, readings


def _read(path: Path, design: Design) -> tuple[dict[Task, Readings], int]:
    """The finished replicates, and the number of bytes in whole lines."""
    with path.open("rb") as file:
        differences, by_name = _differences(path, file.readline(_LONGEST_LINE), design)
        other = ValueError(
            f"{path} holds a study with other settings: {'; '.join(differences.values())}. "
            "Restore them to resume it, or use another file."
        )
        if differences and not (by_name and differences.keys() <= {"p", "q"}):
            raise other
        done: dict[Task, Readings] = {}
        length = file.tell()
        for number, line in enumerate(file, start=2):
            if not line.endswith(b"\n"):  # The writer was killed part-way through this line.
                break
            try:
                task, readings = _parse(line, design.changes)
            except _DAMAGE:
                raise ValueError(
                    f"{path}, line {number} is damaged. Delete it, and it will be computed again."
                ) from None
            done.setdefault(task, {}).update(readings)
            length += len(line)
    if differences and not _only_renamed(design, set(differences), done):
        raise other
    return done, length


def _require_same_estimators(path: Path, design: Design, done: dict[Task, Readings]) -> None:
    """A function that was edited may go on, if it still gives a stored replicate's value."""
    for estimator in design.estimators.values():
        name, tasks = estimator.name, sorted(set(design.tasks) & done.keys(), reverse=True)
        versions = {done[task][name].code: task for task in tasks if name in done[task]}
        for code, task in versions.items():
            if code == estimator.code:
                continue
            before, now = done[task][name].upper, design.run(task, [name])[name].upper
            if not math.isclose(before, now, rel_tol=1e-6):
                raise ValueError(
                    f"{path} holds another estimator named {name!r}: it gave {before:.7g} where "
                    f"this one gives {now:.7g}. Give this one a new name, and both are kept."
                )


def resume(path: Path, design: Design) -> dict[Task, Readings]:
    """Start a store, or return the replicates in one that has these settings."""
    if not path.exists() or path.stat().st_size == 0:
        header = {"format": FORMAT, "version": VERSION, "settings": design.settings()}
        with replacing(path) as file:
            file.write(_line(header | {"draws": design.first_draws()}))
    done, length = _read(path, design)
    _require_same_estimators(path, design, done)
    if length < path.stat().st_size:
        os.truncate(path, length)
    return done


def append(path: Path, task: Task, readings: Readings) -> None:
    named = {name: reading._asdict() for name, reading in readings.items()}
    with path.open("ab") as file:
        file.write(_line({**task._asdict(), "readings": named}))
