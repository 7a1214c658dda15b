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

ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_TERMINATED = 128 + signal.SIGTERM
_SECONDS_TO_TIDY_UP = 3


def take_over_process() -> None:
    """Tune the interpreter and the libraries for fitting. Call it before importing them."""
    # Imports make many lasting objects, and searching them for garbage slows a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0005)  # Fits on threads then seldom wait for one that draws.
    # Or BLAS would start a thread for every core, and never use them.
    os.environ.update(ONE_BLAS_THREAD)
    # LightGBM would spend half a second importing it, for classes that no command uses.
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """Make SIGTERM unwind the block, which stops workers and removes half-written files."""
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
    """Set up a worker process, to exit when `lifeline` closes.

    Only the parent holds the other end of that pipe, so it closes however the parent ends.
    """
    take_over_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on.
    Thread(target=_exit_when_closed, args=[lifeline], daemon=True).start()


def _exit_when_closed(lifeline: Any) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)
