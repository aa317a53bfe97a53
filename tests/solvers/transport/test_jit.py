"""Callees have no machine code of their own, yet serve every kernel that calls them."""

import gc

import pytest
from numba.core import config, errors

from divcheck.solvers.transport.jit import inner, kernel, outlined


@inner
def square(x):
    return x * x


@outlined
def fourth(x):
    return square(square(x))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))


def test_two_kernels_share_a_chain_of_callees():
    def total(x):
        return fourth(x) + square(x)

    def difference(x):
        return fourth(x) - square(x)

    assert (kernel(total)(3), kernel(difference)(3)) == (90, 72)
    assert gc.isenabled()


def test_a_failed_compilation_leaves_the_collector_on():
    def wrong(x):
        return x.missing

    with pytest.raises(errors.TypingError):
        kernel(wrong)(1)
    assert gc.isenabled()
