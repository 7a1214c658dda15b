"""Running calls on this machine's threads or processes."""

from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextvars import copy_context
from multiprocessing import Pipe
from threading import Event
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from nnclass.errors import WorkersLost
from nnclass.host import isolated_from_host
from nnclass.parallel.own_process import become_worker
from nnclass.parallel.pending import Call, results_of
from nnclass.progress import cancelled_when

# Results wait their turn, so one slow sweep point would leave the other threads idle on fewer.
_PENDING_PER_THREAD = 8
_PENDING_PER_PROCESS = 2
# Or each process would start a thread for every core, and never use them.
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def on_threads(calls: Iterator[Call], count: int) -> Iterator[Any]:
    """Results in order."""
    pool, abandoned = ThreadPoolExecutor(count), Event()
    futures = (pool.submit(copy_context().run, _run, call, abandoned.is_set) for call in calls)
    interrupted = False
    try:
        yield from results_of(futures, lambda: _PENDING_PER_THREAD * count, in_order=True)
    except (KeyboardInterrupt, SystemExit, GeneratorExit):
        interrupted = True
        raise
    finally:
        abandoned.set()
        pool.shutdown(wait=not interrupted, cancel_futures=True)


def _run(call: Call, is_abandoned: Callable[[], bool]) -> Any:
    with isolated_from_host(), cancelled_when(is_abandoned):
        return call()


def on_processes(calls: Iterator[Call], count: int) -> Iterator[Any]:
    """Results as they finish. Unlike the standard pool, loky's does not run the host's script."""
    lifeline, parents_end = Pipe(duplex=False)
    pool = ProcessPoolExecutor(
        count, initializer=become_worker, initargs=[lifeline], env=_ONE_BLAS_THREAD
    )
    futures = map(pool.submit, calls)
    with lifeline, parents_end:
        try:
            yield from results_of(futures, lambda: _PENDING_PER_PROCESS * count, in_order=False)
        except BrokenExecutor:
            raise WorkersLost(
                "a worker died, perhaps for lack of memory.",
                "Run again with --jobs 1: finished runs are kept.",
            ) from None
        finally:
            pool.shutdown(kill_workers=True)
