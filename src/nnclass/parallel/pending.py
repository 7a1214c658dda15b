"""Keeping workers busy, but only a little ahead of whoever takes their results."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any

type Call = Callable[[], Any]
_SECONDS_BETWEEN_CHECKS = 1.0


def results_of(
    futures: Iterator[Future[Any]], most_pending: Callable[[], int], in_order: bool
) -> Iterator[Any]:
    """Taking a future from `futures` starts its work. No result is held once it is yielded.

    `most_pending` is asked again while waiting, and may raise to end the wait. Out of order, one
    failure does not cost the other results: it is raised after them.
    """
    pending: list[Future[Any]] = []
    failure: BaseException | None = None
    watched = slice(1 if in_order else None)
    while True:
        ready = next((at for at, each in enumerate(pending[watched]) if each.done()), None)
        if ready is None:
            pending += islice(futures, max(0, most_pending() - len(pending)))
            if not pending:
                break
            wait(pending[watched], _SECONDS_BETWEEN_CHECKS, FIRST_COMPLETED)
        elif in_order or pending[ready].exception() is None:
            yield pending.pop(ready).result()
        else:
            failure = pending.pop(ready).exception()
    if failure:
        raise failure
