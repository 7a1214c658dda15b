"""Places in one column where the mix of classes changes, so that a curve can turn sharply there."""

import heapq
from functools import lru_cache

import numpy as np

_FEWEST_ROWS = 3
_MOST_CANDIDATES = 1024


def best_cuts(counts: np.ndarray, most: int) -> dict[int, float]:
    """From (distinct values, classes) counts: up to `most` places i that part value i - 1 from i.

    Each cut is the one that most raises the log-likelihood of the classes, while that beats
    chance, and maps to that gain.
    """
    running = np.zeros((counts.shape[1] + 1, len(counts) + 1), np.intp)  # Each class, then all.
    np.cumsum(counts.T, axis=1, out=running[:-1, 1:])
    running[-1] = running[:-1].sum(axis=0)
    n_log_n = _n_log_n(int(running[-1, -1]).bit_length())
    signs = np.append(-np.ones(counts.shape[1]), 1)
    least_gain = 2 + counts.shape[1] / 2
    queue: list[tuple[float, int, int, int]] = []

    def consider(start: int, end: int) -> None:
        if end - start < 2:
            return
        stride = 1 + (end - start) // _MOST_CANDIDATES
        candidates = running[:, start:end:stride]
        left = candidates - running[:, start, None]
        right = running[:, end, None] - candidates
        entropies = signs @ (n_log_n.take(left) + n_log_n.take(right))  # The first is of no cut.
        first = left[-1].searchsorted(_FEWEST_ROWS)
        last = left[-1].searchsorted(right.item(-1, 0) - _FEWEST_ROWS, "right")
        if first < last:
            best = int(first + entropies[first:last].argmin())
            gain = entropies.item(0) - entropies.item(best)
            if (gain) >= least_gain:
                heapq.heappush(queue, (-gain, start + best * stride, start, end))

    cuts: dict[int, float] = {}
    consider(0, len(counts))
    while queue and len(cuts) < most:
        loss, cut, start, end = heapq.heappop(queue)
        cuts[cut] = -loss
        consider(start, cut)
        consider(cut, end)
    return cuts


@lru_cache(maxsize=2)
def _n_log_n(bits: int) -> np.ndarray:
    counts = np.arange(2.0**bits)
    return counts * np.log(counts + 1e-9)
