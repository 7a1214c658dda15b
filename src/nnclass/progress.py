"""How a running fit says where it is, and learns that it should stop."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from threading import Lock

from nnclass.host import call_as_host

Listener = Callable[[float, float | None], None]
_LOGGER = logging.getLogger("nnclass")
_cancel_conditions: ContextVar[tuple[Callable[[], bool], ...]] = ContextVar("cancel", default=())


def announce(message: str) -> None:
    """Something that should not wait for the end of a fit."""
    _LOGGER.info(message)


def announcing() -> bool:
    return _LOGGER.isEnabledFor(logging.INFO)


def announce_on_stderr(wanted: bool = True) -> None:
    _LOGGER.setLevel(logging.INFO if wanted else logging.NOTSET)
    _LOGGER.handlers = [_Printer()] * wanted


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Standard error is looked up late, since a progress bar swaps it.
        print(record.getMessage(), file=sys.stderr)


class Cancelled(BaseException):
    """Nobody wants this work any more. It is no failure, so `except Exception` must not see it."""


@contextmanager
def cancelled_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Once `condition()` holds, the next report of progress in this block raises `Cancelled`."""
    token = _cancel_conditions.set((*_cancel_conditions.get(), condition))
    try:
        yield
    finally:
        _cancel_conditions.reset(token)


@dataclass
class _Whole:
    listener: Listener | None
    done: float = 0.0
    lock: Lock = field(default_factory=Lock)


@dataclass
class Progress:
    """A share of a job. Parts report to one listener: the fraction done, and the latest loss."""

    _whole: _Whole
    _share: float = 1.0
    _reported: float = 0.0

    @classmethod
    def start(cls, listener: Listener | None = None) -> "Progress":
        return cls(_Whole(listener))

    def part(self, fraction: float) -> "Progress":
        return replace(self, _share=self._share * fraction, _reported=0.0)

    def reach(self, fraction: float, loss: float | None = None) -> None:
        whole = self._whole
        if any(condition() for condition in _cancel_conditions.get()):
            raise Cancelled
        with whole.lock:
            whole.done += (fraction - self._reported) * self._share
            self._reported = fraction
            if whole.listener:
                call_as_host(whole.listener, whole.done, loss)

    def __reduce__(self) -> tuple[Callable[[], "Progress"], tuple[()]]:
        return Progress.start, ()  # A copy in another process has nobody to tell.
