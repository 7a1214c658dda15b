"""How far to widen correlated intervals, so that all hold at once (max-t)."""

import numpy as np
lazy from scipy.special import chdtrc, ndtri

_DIRECTIONS = 8192
_STEPS = 4  # Each leaves under a tenth of the last one's error.


def effective_comparisons(correlations: np.ndarray) -> float:
    """The number to divide 5% by, for normal estimates with this correlation matrix.

    It runs from 1, for copies of one estimate, to nearly their number, for independent ones.
    """
    count = len(correlations)
    values, vectors = np.linalg.eigh(correlations)
    root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
    # A normal vector is a direction times a length. The directions are fixed draws, and along each
    # the chance of a length that leaves some interval is exact.
    directions = np.random.default_rng(0).normal(size=(_DIRECTIONS, count))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    reaches = np.abs(directions @ root).max(axis=1)
    comparisons = float(count)
    for _ in range(_STEPS):
        quantile = ndtri(1 - 0.025 / comparisons)
        comparisons *= chdtrc(count, np.square(quantile / reaches)).mean() / 0.05
    return float(np.clip(comparisons, 1, count))
