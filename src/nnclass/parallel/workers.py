"""Choosing where fits run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

lazy from joblib import cpu_count

from nnclass.errors import NNClassError
lazy from nnclass.parallel.cluster import connect
lazy from nnclass.parallel.local import on_processes, on_threads

if TYPE_CHECKING:
    from nnclass.parallel.cluster import Cluster


@dataclass(frozen=True)
class Workers:
    """The cores that a piece of work may use, or a Dask cluster."""

    count: int = 1
    cluster: Cluster | None = None

    @classmethod
    def local(cls, jobs: int | None) -> Workers:
        """Take `jobs` cores of this machine. None and -1 take all, -2 all but one, and so on."""
        if jobs is None:
            return cls(_cores())
        if isinstance(jobs, bool) or not isinstance(jobs, Integral) or jobs == 0:
            remedy = "Give a whole number of cores, or -1 for all, -2 for all but one, and so on."
            raise NNClassError(f"the number of jobs cannot be {jobs!r}.", remedy)
        wanted = jobs if jobs > 0 else _cores() + 1 + jobs
        return cls(int(max(1, min(wanted, _cores()))))

    def map[Argument, Returned](
        self,
        function: Callable[[Argument, Workers], Returned],
        tasks: Sequence[Argument],
        *,
        whole_runs: bool = False,
    ) -> Iterator[Returned]:
        """Yield `function(task, its workers)` for each task. Closing the iterator stops the rest.

        Fits inside a run share memory on threads, since the engine releases the interpreter's
        lock, and come back in order. Whole runs spend much of their time in Python, so they get
        processes, and come back as they finish. A lone task runs here, to spread its own parts.
        """
        if len(tasks) <= 1 or (self.count == 1 and not self.cluster):
            return (function(task, self) for task in tasks)
        cores_per_task = 1 if self.cluster else max(1, self.count // len(tasks))
        task_workers = Workers(cores_per_task)
        calls = (partial(function, task, task_workers) for task in tasks)
        if self.cluster:
            return self.cluster.run(calls, in_order=not whole_runs)
        at_once = min(self.count, len(tasks))
        if whole_runs:
            return on_processes(calls, at_once)
        return on_threads(calls, at_once)

    def overlap(self, calls: Iterator[Callable[[], None]]) -> None:
        """Make each call in turn, on another thread while the next is being prepared."""
        if self.count > 1:
            for _ in on_threads(calls, 1):
                pass
        else:
            for call in calls:
                call()

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self.count,)  # A connection cannot travel with a task.


ALONE = Workers()


@cache
def _cores() -> int:
    return cpu_count()


@contextmanager
def workers_for(jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    """Give this machine's cores, or with a `scheduler` address a Dask cluster, for the block."""
    if scheduler is None:
        yield Workers.local(jobs)
        return
    try:
        connection = connect(scheduler)
    except ImportError:
        raise NNClassError(
            "--scheduler needs Dask.", 'Install it with: pip install "dask[distributed]"'
        ) from None
    with connection as cluster:
        yield Workers(Workers.local(jobs).count, cluster)
