"""A study's replicates on disk: a JSON header line, then one line for each as it finishes."""

import json
import math
import os
from pathlib import Path
from typing import Any

from divcheck.convergence.design import Design, Reading, Readings, Task
from divcheck.core.saving import replacing

FORMAT, VERSION = "divcheck rate study", 1


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, allow_nan=False).encode() + b"\n"


def _require_header(path: Path, line: bytes, design: Design) -> None:
    try:
        header = json.loads(line)
        known = header["format"] == FORMAT and line.endswith(b"\n")
        version, stored = header["version"], dict(header.get("settings", {}))
    except (ValueError, KeyError, TypeError):
        known = False
    if not known:
        raise ValueError(f"{path} exists and is not the store of a rate study. Use another name.")
    if version != VERSION:
        raise ValueError(f"{path} has format version {version}; this divcheck reads {VERSION}.")
    differences = [
        f"{name} was {stored.get(name)} and is now {value}"
        for name, value in design.settings().items()
        if stored.get(name) != value
    ]
    if differences:
        raise ValueError(
            f"{path} holds a study with other settings: {'; '.join(differences)}. "
            "Restore them to resume it, or use another file."
        )


def _parse(line: bytes, design: Design) -> tuple[Task, Readings]:
    record = json.loads(line)
    task = Task(record["size"], record["replicate"])
    readings = {name: Reading(**record["readings"][name]) for name in design.estimators}
    numbers = (x for reading in readings.values() for x in reading[: 2 + design.changes])
    planned = task.size in design.sizes and task.replicate in range(design.replicates)
    if not (planned and all(x is not None and math.isfinite(x) for x in numbers)):
        raise ValueError
    return task, readings


def _read(path: Path, design: Design) -> tuple[dict[Task, Readings], int]:
    """The finished replicates, and the number of bytes in whole lines."""
    with path.open("rb") as file:
        _require_header(path, file.readline(10**7), design)
        done, length = {}, file.tell()
        for number, line in enumerate(file, start=2):
            if not line.endswith(b"\n"):  # The writer was killed part-way through this line.
                break
            try:
                task, readings = _parse(line, design)
            except (ValueError, KeyError, TypeError):
                raise ValueError(
                    f"{path}, line {number} is damaged. Delete it, and it will be computed again."
                ) from None
            done[task] = readings
            length += len(line)
    return done, length


def resume(path: Path, design: Design) -> dict[Task, Readings]:
    """Start a store, or return the replicates in one that has these settings."""
    if not path.exists() or path.stat().st_size == 0:
        with replacing(path) as file:
            file.write(_line({"format": FORMAT, "version": VERSION, "settings": design.settings()}))
    done, length = _read(path, design)
    if length < path.stat().st_size:
        os.truncate(path, length)
    return done


def append(path: Path, task: Task, readings: Readings) -> None:
    named = {name: reading._asdict() for name, reading in readings.items()}
    with path.open("ab") as file:
        file.write(_line({**task._asdict(), "readings": named}))
