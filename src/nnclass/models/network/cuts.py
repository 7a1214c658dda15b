"""Places in one column where the mix of classes changes, so that a curve can turn sharply there."""

import heapq

import numpy as np

_FEWEST_ROWS = 3
_MOST_CANDIDATES = 1024


def best_cuts(counts: np.ndarray, most: int) -> dict[int, float]:
    """From (distinct values, classes) counts: up to `most` places i that part value i - 1 from i.

    Each cut is the one that most raises the log-likelihood of the classes, while that beats
    chance, and maps to that gain.
    """
    running = np.zeros((counts.shape[1] + 1, len(counts) + 1))  # Each class, then all of them.
    np.cumsum(counts.T, axis=1, out=running[:-1, 1:])
    running[-1] = running[:-1].sum(axis=0)
    signs = np.append(-np.ones(counts.shape[1]), 1)
    least_gain = 2 + counts.shape[1] / 2
    queue: list[tuple[float, int, int, int]] = []

    def entropy(tallies: np.ndarray) -> np.ndarray:
        return signs @ (tallies * np.log(tallies + 1e-9))

    def consider(start: int, end: int) -> None:
        if end - start < 2:
            return
        stride = 1 + (end - start) // _MOST_CANDIDATES
        whole = running[:, end, None] - running[:, start, None]
        left = running[:, start:end:stride] - running[:, start, None]
        remaining = entropy(left) + entropy(whole - left)  # The first is that of no cut at all.
        gains = remaining[0] - remaining
        gains[(left[-1] < _FEWEST_ROWS) | (whole[-1] - left[-1] < _FEWEST_ROWS)] = 0
        if gains[best := int(gains.argmax())] >= least_gain:
            heapq.heappush(queue, (-gains[best], start + best * stride, start, end))

    cuts: dict[int, float] = {}
    consider(0, len(counts))
    while queue and len(cuts) < most:
        loss, cut, start, end = heapq.heappop(queue)
        cuts[cut] = -loss
        consider(start, cut)
        consider(cut, end)
    return cuts
