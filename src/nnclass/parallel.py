"""The one way that independent fits are spread: configs, folds, sweep points, ensemble members."""

import atexit
import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from nnclass.errors import NNClassError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def relax_garbage_collection() -> None:
    """For a process of our own: the command's, or a local worker's.

    Imports make many lasting objects, and searching them for garbage slows a short run.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


@dataclass(frozen=True)
class Workers:
    """The cores that a piece of work may use, or a Dask cluster."""

    count: int = 1
    cluster: bool = False

    @classmethod
    def local(cls, jobs: int | None) -> "Workers":
        from joblib import cpu_count

        return cls(min(jobs or cpu_count(), cpu_count()))

    def map(
        self,
        function: Callable[[Task, "Workers"], Outcome],
        tasks: Sequence[Task],
        *,
        whole_runs: bool = False,
    ) -> Iterator[Outcome]:
        """`function(task, its share of the workers)` for each task.

        Fits inside a run share memory on threads, since the engine releases the interpreter's
        lock, and come back in order. Whole runs spend much of their time in Python, so they get
        processes, and come back as they finish.
        """
        if len(tasks) <= 1 or (self.count == 1 and not self.cluster):
            return (function(task, self) for task in tasks)
        from joblib import Parallel, delayed, parallel_config

        share = Workers(1 if self.cluster else max(1, self.count // len(tasks)))
        calls = (delayed(function)(task, share) for task in tasks)
        options: dict[str, Any] = {
            "return_as": "generator_unordered" if whole_runs else "generator",
            "batch_size": 1,
        }
        if self.cluster:
            with parallel_config("dask"):
                return Parallel(n_jobs=-1, **options)(calls)
        if whole_runs:
            options |= {"max_nbytes": None, "initializer": relax_garbage_collection}
        backend = "loky" if whole_runs else "threading"
        return Parallel(min(self.count, len(tasks)), backend, **options)(calls)


@contextmanager
def workers_for(jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    if scheduler is None:
        yield Workers.local(jobs)
        return
    try:
        from distributed import Client
    except ImportError:
        raise NNClassError(
            "--scheduler needs Dask.", 'Install it with: pip install "dask[distributed]"'
        ) from None
    try:
        client = Client(scheduler, timeout=10)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise NNClassError(
            f"no Dask cluster with workers answers here ({error}).",
            "Check the address, or leave out --scheduler to use this machine.",
            scheduler,
        ) from None
    with client:
        yield Workers(Workers.local(jobs).count, cluster=True)
