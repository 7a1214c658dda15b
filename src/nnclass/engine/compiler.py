"""How engine functions are compiled and cached."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event

from nnclass.engine.code_cache import CodeCache
from nnclass.progress import announce

# Python allocates every buffer, so compiled code needs no reference counting.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_loading = threading.Lock()


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that only other compiled functions call."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def entry_point(*argument_types: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Mark a function that Python calls. It is compiled, or read from the cache, on first use."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @cache
        def machine_code() -> Callable[..., Any]:
            return _load(function, argument_types)

        def call(*arguments: Any) -> Any:
            with _loading:
                code = machine_code()
            return code(*arguments)

        return call

    return decorate


def _load(function: Callable[..., Any], argument_types: tuple[Any, ...]) -> Callable[..., Any]:
    # numba watches only the entry point's own file, so the cache name covers the others.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += "_" + hashlib.sha256(sources).hexdigest()[:12]
    dispatcher = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No cache folder is writable.
        dispatcher._cache = CodeCache(function)  # As `cache=True` does with numba's own class.
    with event.install_listener("numba:compile", _Announcer()):
        return dispatcher.compile(argument_types)


class _Announcer(event.Listener):
    """Explains the pause of a first run, once."""

    announced = False

    def on_start(self, event: event.Event) -> None:
        if not _Announcer.announced:
            _Announcer.announced = True
            announce("Compiling the engine; later runs skip this.")

    def on_end(self, event: event.Event) -> None:
        pass
