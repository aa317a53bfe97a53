"""How kernels are compiled, and the notice that says so while it happens."""

# mypy: disable-error-code="no-untyped-call"

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])


class _Index(caching.IndexDataCacheFile):
    """numba gives code the next free number, which two processes can take for different code."""

    def _load_index(self) -> Any:
        with suppress(Exception):  # A damaged pickle can raise anything.
            return super()._load_index()
        return {}

    def save(self, key: Any, data: Any) -> None:
        name = self._data_name(int(hashlib.sha256(repr(key).encode()).hexdigest()[:15], 16))
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})


class _Cache(caching.FunctionCache):
    """A cache only saves time, so one that is damaged or full is passed over."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _Index(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def cached(**options: Any) -> Callable[[Function], Function]:
    """`njit(**options)`, with NumPy's error model, and cached on disk where that is possible."""

    def decorate(function: Function) -> Function:
        dispatcher: Any = njit(**{"error_model": "numpy", **options})(function)
        with suppress(RuntimeError):  # No folder can be written to.
            dispatcher._cache = _Cache(function)
        return cast(Function, dispatcher)

    return decorate


class _Notice(event.Listener):
    """numba reports a compilation only after a cache miss."""

    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and event.data["dispatcher"].py_func.__module__.startswith("divcheck."):
            self.given = True
            kept = isinstance(event.data["dispatcher"]._cache, _Cache)
            later = "later runs will skip this" if kept else "set NUMBA_CACHE_DIR to keep it"
            print(f"divcheck: compiling the solver; {later}.", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Notice())
