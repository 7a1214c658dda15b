"""How engine functions are compiled and cached."""

import gc
import hashlib
import inspect
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit, types
from numba.core import event
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from nnclass.engine.code_cache import CodeCache
from nnclass.engine.pipelines import EntryPipeline, PartPipeline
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

    @cache
    def translated(argument_types: tuple[Any, ...]) -> Any:
        flags = cpu_target.options.parse_as_flags(Flags(), _OPTIONS | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = True
        contexts = cpu_target.typing_context, cpu_target.target_context
        return compile_extra(
            *contexts, function, argument_types, None, flags, {}, pipeline_class=PartPipeline
        )

    def typer(_: Any, *argument_types: Any) -> Any:
        part = translated(tuple(map(_plain, argument_types)))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            context.add_linking_libs([part.library])
            return context.call_internal(builder, part.fndesc, signature, values)

        return part.signature, generate

    # numba reads the number of arguments from the signature, and passes its own context first.
    own = inspect.signature(function)
    context = inspect.Parameter("_", inspect.Parameter.POSITIONAL_ONLY)
    typer.__signature__ = own.replace(parameters=[context, *own.parameters.values()])  # type: ignore[attr-defined]
    typer.__name__ = function.__name__
    return intrinsic(typer)


def _plain(kind: Any) -> Any:
    """A constant would otherwise get a copy of the function to itself."""
    return (
        types.Tuple(list(map(_plain, kind)))
        if isinstance(kind, types.BaseTuple)
        else types.unliteral(kind)
    )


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
    dispatcher = njit(pipeline_class=EntryPipeline, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No cache folder is writable.
        dispatcher._cache = CodeCache(function)  # As `cache=True` does with numba's own class.
    with event.install_listener("numba:compile", _Announcer()), ExitStack() as restoring:
        if gc.isenabled():  # Searching the compiler's many objects would add a third to its time.
            restoring.callback(gc.enable)
            gc.disable()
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
