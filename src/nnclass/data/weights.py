"""Sampling weights. Only their ratios matter, and None means that all are equal."""

import numpy as np

type Weights = np.ndarray | None


def relative(weights: Weights) -> Weights:
    """With a mean of 1, rounded so that their original scale leaves no trace."""
    if weights is None:
        return None
    return _rounded(weights / weights.mean())


def as_repeats(weights: np.ndarray) -> np.ndarray:
    """In units of the smallest, so that a weight of 2 among ones is a repeated row."""
    return _rounded(weights / weights.min())


def among(weights: Weights, chosen: np.ndarray) -> Weights:
    return None if weights is None else weights[chosen]


def mean(values: np.ndarray, weights: Weights) -> float:
    return float(np.average(values, weights=weights))


def quantiles(values: np.ndarray, levels: np.ndarray | list[float], weights: Weights) -> np.ndarray:
    """numpy's default quantiles, of the values repeated by weight."""
    if weights is None:
        return ranked(np.sort(values), None, np.multiply(levels, len(values) - 1))
    order = np.argsort(values)
    ends = as_repeats(weights)[order].cumsum()
    return ranked(values[order], ends, np.multiply(levels, ends[-1] - 1))


def ranked(ordered: np.ndarray, ends: np.ndarray | None, ranks: np.ndarray) -> np.ndarray:
    """The values at these ranks from 0, if each is repeated until its end."""
    below, fraction = np.divmod(ranks, 1)
    places = np.array([below, below + 1])
    places = places.astype(int) if ends is None else np.searchsorted(ends, places, side="right")
    low, high = ordered[places.clip(max=len(ordered) - 1)]
    return low + fraction * (high - low)


def _rounded(values: np.ndarray) -> np.ndarray:
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(fractions * 2.0**36), exponents - 36)
