"""Running calls on this machine's threads or processes."""

from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from multiprocessing import Pipe
from threading import Event
from typing import Any

lazy from joblib.externals.loky import ProcessPoolExecutor

from nnclass.errors import WorkersLost
from nnclass.host import isolated_from_host
from nnclass.parallel.own_process import ONE_BLAS_THREAD, become_worker
from nnclass.parallel.pending import Call, results_of
from nnclass.progress import cancelled_when

# Results wait their turn, so one slow sweep point would leave the other threads idle on fewer.
_PENDING_PER_THREAD = 8
_PENDING_PER_PROCESS = 2


def on_threads(calls: Iterator[Call], count: int) -> Iterator[Any]:
    """Run the calls on `count` threads, and yield their results in order."""
    with _threads(count) as start:
        yield from results_of(map(start, calls), lambda: _PENDING_PER_THREAD * count, in_order=True)


@contextmanager
def _threads(count: int) -> Iterator[Callable[[Call], Future[Any]]]:
    """Give a function that starts a call on a thread. Leaving the block cancels the calls."""
    pool = ThreadPoolExecutor(count)
    abandoned = Event()
    interrupted = False

    def start(call: Call) -> Future[Any]:
        return pool.submit(copy_context().run, _run, call, abandoned.is_set)

    try:
        yield start
    except KeyboardInterrupt, SystemExit, GeneratorExit:
        interrupted = True
        raise
    finally:
        abandoned.set()
        pool.shutdown(wait=not interrupted, cancel_futures=True)


def _run(call: Call, is_abandoned: Callable[[], bool]) -> Any:
    with isolated_from_host(), cancelled_when(is_abandoned):
        return call()


def on_processes(calls: Iterator[Call], count: int) -> Iterator[Any]:
    """Run the calls on `count` processes, and yield their results as they finish.

    This process is one of the `count`, since it has started already.
    """
    lifeline, parents_end = Pipe(duplex=False)
    # Unlike the standard pool, loky's does not run the host's script.
    pool = ProcessPoolExecutor(
        count - 1, initializer=become_worker, initargs=[lifeline], env=ONE_BLAS_THREAD
    )

    def futures(start_here: Callable[[Call], Future[Any]]) -> Iterator[Future[Any]]:
        running_here: Future[Any] | None = None
        for call in calls:
            if running_here is None or running_here.done():
                running_here = start_here(call)
                yield running_here
            else:
                yield pool.submit(call)

    with lifeline, parents_end, _threads(1) as start:
        try:
            most_pending = 1 + _PENDING_PER_PROCESS * (count - 1)
            yield from results_of(futures(start), lambda: most_pending, in_order=False)
        except BrokenExecutor:
            raise WorkersLost(
                "a worker died, perhaps for lack of memory.",
                "Run again with --jobs 1: finished runs are kept.",
            ) from None
        finally:
            pool.shutdown(kill_workers=True)
