"""The cache of compiled code never changes a result, and never stops a run."""

import pytest
from numba.core import caching, config

from divcheck.kernels import BY_NAME
from divcheck.solvers.compiling import cached
from divcheck.solvers.envelope.loops import compiled


def double(x):
    return 2 * x


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_empty_file_is_compiled_again_and_mended(tmp_path, suffix):
    cached()(double)(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(b"")
    assert cached()(double)(2) == 4
    again = cached()(double)
    assert (again(3), sum(again.stats.cache_hits.values())) == (6, 1)


def test_no_folder_can_be_written_to(tmp_path, monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert (cached()(double)(2), list(tmp_path.iterdir())) == (4, [])


def test_two_writers_that_both_saw_an_empty_index_keep_apart(tmp_path):
    cached()(double)(1)
    (index,) = tmp_path.rglob("*.nbi")
    first = index.read_bytes()
    index.unlink()
    cached()(double)(0.25)
    index.write_bytes(first)  # The first writer's index lands last.
    assert repr(cached()(double)(3)) == "6"
    assert cached()(double)(0.25) == 0.5


def test_each_envelope_loop_has_its_own_name():
    variants = [(name, g, m) for name in BY_NAME for g in (False, True) for m in (False, True)]
    names = {compiled.__wrapped__(*variant).py_func.__qualname__ for variant in variants}
    assert len(names) == len(variants)
