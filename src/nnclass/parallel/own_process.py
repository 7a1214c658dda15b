"""Settings for a process of our own, the command's or a local worker's. Never for a host's."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread, Timer
from typing import Any

_TERMINATED = 128 + signal.SIGTERM
_SECONDS_TO_TIDY_UP = 3


def relax_garbage_collection() -> None:
    """Imports make many lasting objects, and searching them for garbage slows a short run."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """Unwind, so that workers are stopped and half-written files are removed."""
    previous = signal.signal(signal.SIGTERM, _exit_terminated)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _exit_terminated(*_: object) -> None:
    # Exit waits for threads, and one may be deep in a solver or the compiler.
    deadline = Timer(_SECONDS_TO_TIDY_UP, os._exit, [_TERMINATED])
    deadline.daemon = True
    deadline.start()
    # The signal may have come in the middle of a write to sys.stderr.
    os.write(2, b"Terminated. Earlier results and finished runs are kept.\n")
    sys.exit(_TERMINATED)


def become_worker(lifeline: Any) -> None:
    """Only the parent holds the other end of `lifeline`, so it closes however the parent ends."""
    relax_garbage_collection()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on.
    Thread(target=_exit_when_closed, args=[lifeline], daemon=True).start()


def _exit_when_closed(lifeline: Any) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)
