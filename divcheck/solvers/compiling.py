"""How kernels are compiled, and the notice that says so while it happens."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counts, which cost more than the
# work in a small function that takes a dozen arrays.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# Casts for use in kernels, where they give plain integers. A 64-bit index also keeps numba from
# compiling a callee again for a literal or a narrower type.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint32)  # As an index, it needs no test for wrap-around.


def kernel(function: Function) -> Function:
    """Compile for calls from Python: cached on disk, and run without the GIL.

    The cache watches one file, so whatever a kernel calls must be in the kernel's own file.
    """
    return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))


def inner(function: Function) -> Function:
    """Compile for calls from kernels only; calling the result from Python is an error."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, njit(**options)(function))


class _Notice(event.Listener):
    """numba reports a compilation only after a cache miss."""

    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and event.data["dispatcher"].py_func.__module__.startswith("divcheck."):
            self.given = True
            print("divcheck: compiling the solver; later runs will skip this.", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Notice())
