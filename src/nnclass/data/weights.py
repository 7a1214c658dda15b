"""Sampling weights. Only their ratios matter, and None means that all are equal."""

from fractions import Fraction

import numpy as np

type Weights = np.ndarray | None
_LARGEST_LEAST_WEIGHT = 1000  # Of whole numbers that are still recognised as such.
_MOST_REPEATS = 2.0**100  # So that sums stay finite.


def relative(weights: Weights) -> Weights:
    """With a mean of 1, rounded so that their original scale leaves no trace."""
    if weights is None:
        return None
    shares = weights / weights.max()  # Their sum could overflow.
    return _rounded(shares / shares.mean())


def means_by(codes: np.ndarray, matrix: np.ndarray, weights: Weights = None) -> np.ndarray:
    """The means of (rows, columns) among the rows of each code, as (columns, codes)."""
    sums = [np.bincount(codes, each if weights is None else each * weights) for each in matrix.T]
    return np.array(sums) / np.maximum(np.bincount(codes, weights), 1e-300)


def as_repeats(weights: np.ndarray) -> np.ndarray:
    """The smallest whole numbers in these ratios, so that a weight of 2 is a repeated row.

    Weights that are in no such ratios are given in units of the smallest.
    """
    ratios = weights / weights.max() * _MOST_REPEATS
    ratios = ratios / max(ratios.min(), 1)
    unit = 1
    while unit <= _LARGEST_LEAST_WEIGHT:
        repeats = ratios * unit
        is_broken = np.abs(repeats - repeats.round()) > 1e-9 * repeats
        if not is_broken.any():
            return repeats.round()
        fraction = Fraction(repeats[is_broken.argmax()]).limit_denominator(_LARGEST_LEAST_WEIGHT)
        if fraction.denominator == 1:
            break
        unit *= fraction.denominator
    return _rounded(ratios)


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
