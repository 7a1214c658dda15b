"""Keeping a fit apart from the settings of the program that calls it, in both directions."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import Context, ContextVar, copy_context
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any

lazy import numpy as np
lazy from threadpoolctl import ThreadpoolController

# Set exactly while warnings are muted.
_host_context: ContextVar[Context | None] = ContextVar("host_context", default=None)
_importing_matplotlib = Lock()


@contextmanager
def isolated_from_host() -> Iterator[None]:
    """Mute warnings and hold BLAS to one thread. Every thread that fits must be within this.

    Uses may nest, and may overlap on any threads.

    One BLAS thread keeps sums in one order whatever `jobs` is, and leaves the cores to us. Some
    builds of BLAS have one limit for the process, and others one for each thread.
    """
    with muted_warnings(), _process_blas_limit.held(), _blas().limit(limits=1):
        yield


@contextmanager
def muted_warnings() -> Iterator[None]:
    """Silence warnings and floating-point errors on this thread only. Users get notices instead."""
    with _saved_warning_filters.held(), ExitStack() as stack:
        if _host_context.get() is None:
            token = _host_context.set(copy_context())
            stack.callback(_host_context.reset, token)
        # Moving the filter lifts it for a moment, so it moves only if another has come before it.
        if not _muting_filter_is_first():
            warnings.simplefilter("ignore", _WarningOnMutedThread)
        with np.errstate(all="ignore"):
            yield


def _muting_filter_is_first() -> bool:
    if not warnings.filters:
        return False
    _action, _message, category, _module, _line = warnings.filters[0]
    return category is _WarningOnMutedThread


@contextmanager
def muted_log(name: str) -> Iterator[None]:
    """Drop every record of the named logger during the block."""
    logger = logging.getLogger(name)

    def silence(record: logging.LogRecord) -> bool:
        return False

    logger.addFilter(silence)
    try:
        yield
    finally:
        logger.removeFilter(silence)


def call_as_host(callback: Callable[..., None], *arguments: Any) -> None:
    """Run the host's own code under the host's own warnings, even from within a fit."""
    host_context = _host_context.get()
    context = copy_context() if host_context is None else host_context.copy()
    context.run(callback, *arguments)


def import_matplotlib() -> None:
    """Import matplotlib, even under an unknown MPLBACKEND. Call it before importing what draws."""
    with _importing_matplotlib, muted_warnings():
        if "matplotlib" in sys.modules:
            return
        backend = os.environ.pop("MPLBACKEND", None)
        try:
            matplotlib = import_module("matplotlib")
        finally:
            if backend is not None:
                os.environ["MPLBACKEND"] = backend
        if backend:
            with suppress(ValueError):
                matplotlib.rcParams["backend"] = backend  # For the host's own figures.


class _SharedContext:
    """Process-wide state, which the first holder enters and the last leaves."""

    def __init__(self, context: Callable[[], AbstractContextManager[Any]]) -> None:
        self._context = context
        self._holders = 0
        self._entered = ExitStack()
        self._lock = Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._entered.enter_context(self._context())
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._entered.close()


class _MatchesWhileMuted(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _host_context.get() is not None


class _WarningOnMutedThread(Warning, metaclass=_MatchesWhileMuted):
    """Filters are process-wide, but one for this category passes over the host's threads."""


@cache
def _blas() -> Any:
    """The controller of the threads of every BLAS library that is loaded."""
    import_module("scipy.linalg")  # Loads its own BLAS, so that the limit reaches it.
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _limit_blas_from_own_thread() -> Iterator[None]:
    """Hold BLAS to one thread, from a thread that lasts as long as the block.

    Only the thread that set a limit can lift it, and the first fit to start may not end last.
    """
    with ThreadPoolExecutor(1) as keeper:
        limit = ExitStack()
        keeper.submit(lambda: limit.enter_context(_blas().limit(limits=1))).result()
        try:
            yield
        finally:
            keeper.submit(limit.close).result()


# Also undoes the races between libraries' own uses of catch_warnings on our threads.
_saved_warning_filters = _SharedContext(warnings.catch_warnings)
_process_blas_limit = _SharedContext(_limit_blas_from_own_thread)
