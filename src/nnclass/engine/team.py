"""Threads that divide each training step among them, for as long as that pays."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

_SHORTEST_MEASUREMENT = 0.004  # Seconds.
_SHORTEST_STAY = 0.1
_LONGEST_STAY = 2.0
_STAY_PER_SECOND_LOST = 100  # So that trying the slower way costs about 1%.


class Team:
    """Runs steps alone or with helpers, whichever has lately been faster.

    The result is the same either way. Helpers lose on tiny networks, and when another process
    holds their core, which can change during a fit: so the slower way is tried again now and then.
    """

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads - 1) if threads > 1 else None
        self._together = threads > 1
        self._seconds_per_step = {True: 0.0, False: 0.0}  # By `_together`; 0 until measured.
        self._seconds = 0.0
        self._steps = 0
        self._until_trial = _SHORTEST_STAY
        self._on_trial = False

    def run(self, work: Callable[[int, int], None], steps: int) -> None:
        """Call `work(thread, threads)` on each thread, and time it as so many steps."""
        if self._pool is None:
            work(0, 1)
            return
        threads = self._threads if self._together else 1
        started = perf_counter()
        helpers = [self._pool.submit(work, thread, threads) for thread in range(1, threads)]
        work(0, threads)
        for helper in helpers:
            helper.result()
        self._seconds += perf_counter() - started
        self._steps += steps
        if self._seconds >= _SHORTEST_MEASUREMENT:
            self._reconsider()

    def _reconsider(self) -> None:
        """After a measurement, start a trial of the other way, or end one with the faster way."""
        self._seconds_per_step[self._together] = self._seconds / self._steps
        other_seconds_per_step = self._seconds_per_step[not self._together]
        seconds_lost = self._seconds - self._steps * other_seconds_per_step
        other_is_faster = other_seconds_per_step > 0 and seconds_lost > 0
        if self._on_trial:
            stay = _STAY_PER_SECOND_LOST * seconds_lost
            self._until_trial = min(max(stay, _SHORTEST_STAY), _LONGEST_STAY)
            if other_is_faster:
                self._together = not self._together
            self._on_trial = False
        else:
            self._until_trial -= self._seconds
            if self._until_trial <= 0 or other_is_faster:
                self._together = not self._together
                self._on_trial = True
        self._seconds = 0.0
        self._steps = 0

    def close(self) -> None:
        """Release the helpers, without waiting for them."""
        if self._pool:
            self._pool.shutdown(wait=False)
