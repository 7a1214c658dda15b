"""How a running fit says where it is, and learns that it should stop."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Lock

from nnclass.host import call_as_host

type Listener = Callable[[float, float | None], None]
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
    lock: Lock = field(default_factory=Lock)


@dataclass
class Progress:
    """A share of a job. Parts report to one listener: the fraction done, and the latest loss."""

    _whole: _Whole
    _share: float = 1.0
    _done: float = 0.0  # Of the whole, by this share and its parts.
    _within: Progress | None = None

    @classmethod
    def start(cls, listener: Listener | None = None) -> Progress:
        return cls(_Whole(listener))

    def part(self, fraction: float) -> Progress:
        return Progress(self._whole, self._share * fraction, _within=self)

    def reach(self, fraction: float, loss: float | None = None) -> None:
        if any(condition() for condition in _cancel_conditions.get()):
            raise Cancelled
        with self._whole.lock:
            gain = fraction * self._share - self._done
            part = self
            while part._within:
                part._done = part._done + gain
                part = part._within
            part._done += gain
            if self._whole.listener:
                call_as_host(self._whole.listener, part._done, loss)

    def __reduce__(self) -> tuple[Callable[[], Progress], tuple[()]]:
        return Progress.start, ()  # A copy in another process has nobody to tell.
