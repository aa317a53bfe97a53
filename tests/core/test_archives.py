"""Whatever is done to a stored file, reading it gives a result or a ValueError."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from divcheck.generators.flow import load_flow
from divcheck.generators.generator import load_generator

FOLDER = Path(__file__).parents[1] / "generators"
FLOW, MODEL = FOLDER / "flow" / "version-1.npz", FOLDER / "version_1.npz"
READERS = {
    FLOW: lambda path: load_flow(path).to_dict(),
    MODEL: lambda path: load_generator(path).to_dict(),
    FOLDER / "stored" / "auto.npz": lambda path: str(load_generator(path)),
}
VALUES = st.sampled_from([None, True, -1, 0, 3, 10**30, 1e300, np.nan, "", "auto", [], [[1]], {}])
ARRAYS = st.sampled_from(
    [np.empty(0), np.ones((2, 2)), np.array("x"), np.array([np.nan]), np.array([{}], object)]
)
fuzzed = settings(max_examples=60, deadline=None, derandomize=True)
every_file = pytest.mark.parametrize("source", READERS, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("archives") / "damaged.npz"


def read(source, path):
    with suppress(ValueError):
        assert READERS[source](path)


@every_file
@fuzzed
@given(data=st.data())
def test_changed_bytes(source, path, data):
    content = source.read_bytes()
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.sampled_from([0, 1, 4, len(content)]))
    path.write_bytes(content[:start] + data.draw(st.binary(max_size=4)) + content[end:])
    read(source, path)


@every_file
@fuzzed
@given(data=st.data())
def test_changed_entries(source, path, data):
    with np.load(source) as stored:
        arrays = dict(stored)
    node = header = json.loads(arrays["header"].item())
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.booleans())):
            break
        node = node[key]
    if data.draw(st.integers(0, 3)):
        node[key] = data.draw(VALUES)
        arrays["header"] = json.dumps(header)
    else:
        arrays[data.draw(st.sampled_from(list(arrays)))] = data.draw(ARRAYS)
    np.savez(path, **arrays)
    read(source, path)


def test_the_other_kind_of_file_is_named():
    with pytest.raises(ValueError, match="as a saved flow: it is a saved generator"):
        load_flow(MODEL)
    with pytest.raises(ValueError, match="as a saved generator: it is a saved flow"):
        load_generator(FLOW)
