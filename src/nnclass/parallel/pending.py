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
    """Yield the results of `futures`, in order or as they finish, and keep none of them.

    Taking a future from `futures` starts its work, and at most `most_pending()` are started ahead.
    That is asked again while waiting, and may raise to end the wait. Out of order, one failure does
    not cost the other results: it is raised after them.
    """
    pending: list[Future[Any]] = []
    failure: BaseException | None = None
    watched = slice(0, 1) if in_order else slice(None)
    while True:
        # Futures go by their index, since a variable would keep a yielded result alive.
        ready = _index_of_first_done(pending[watched])
        if ready is None:
            room = max(0, most_pending() - len(pending))
            pending.extend(islice(futures, room))
            if not pending:
                break
            wait(pending[watched], _SECONDS_BETWEEN_CHECKS, FIRST_COMPLETED)
        elif in_order or pending[ready].exception() is None:
            yield pending.pop(ready).result()
        else:
            failure = pending.pop(ready).exception()
    if failure:
        raise failure


def _index_of_first_done(futures: list[Future[Any]]) -> int | None:
    for index, future in enumerate(futures):
        if future.done():
            return index
    return None
