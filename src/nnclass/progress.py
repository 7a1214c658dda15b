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
    """Tell the user something that should not wait for the end of a fit."""
    _LOGGER.info(message)


def announcing() -> bool:
    """Return whether announcements are being shown."""
    return _LOGGER.isEnabledFor(logging.INFO)


def announce_on_stderr(wanted: bool = True) -> None:
    """Start or stop printing announcements on standard error."""
    _LOGGER.setLevel(logging.INFO if wanted else logging.NOTSET)
    _LOGGER.handlers = [_Printer()] if wanted else []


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


def raise_if_cancelled() -> None:
    """Raise `Cancelled` if the condition of any enclosing `cancelled_when` holds."""
    if any(condition() for condition in _cancel_conditions.get()):
        raise Cancelled


@dataclass
class _Job:
    """What all the shares of one job have in common."""

    listener: Listener | None
    lock: Lock = field(default_factory=Lock)


@dataclass
class Progress:
    """A share of a job. Parts report to one listener: the fraction done, and the latest loss."""

    _job: _Job
    _share: float = 1.0
    _done: float = 0.0  # The fraction of the job that this share and its parts have done.
    _parent: Progress | None = None

    @classmethod
    def start(cls, listener: Listener | None = None) -> Progress:
        """Return the whole of a new job."""
        return cls(_Job(listener))

    def part(self, fraction: float) -> Progress:
        """Return a share that is `fraction` of this one."""
        return Progress(self._job, self._share * fraction, _parent=self)

    def reach(self, fraction: float, loss: float | None = None) -> None:
        """Report that `fraction` of this share is done. Raises `Cancelled` if it is unwanted."""
        raise_if_cancelled()
        with self._job.lock:
            gain = fraction * self._share - self._done
            done = self._advance(gain)
            if self._job.listener:
                call_as_host(self._job.listener, done, loss)

    def _advance(self, gain: float) -> float:
        """Add to this share and all that it is part of, and return the fraction of the job done."""
        self._done += gain
        if self._parent is None:
            return self._done
        return self._parent._advance(gain)

    def __reduce__(self) -> tuple[Callable[[], Progress], tuple[()]]:
        return Progress.start, ()  # A copy in another process has nobody to tell.
