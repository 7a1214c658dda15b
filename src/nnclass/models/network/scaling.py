"""The centre and spread that each scaling takes from training rows."""

import numpy as np
lazy from scipy.special import ndtri

from nnclass.data.weights import Weights, mean, quantiles


def centre_and_spread(values: np.ndarray, scaling: str, weights: Weights) -> tuple[float, float]:
    """Scaled values are (value - centre) / spread. The values must not all be equal."""
    if scaling == "none":
        return 0.0, 1.0
    if scaling == "standard":
        centre = mean(values, weights)
        return centre, np.sqrt(mean(np.square(values - centre), weights))
    span = np.ptp(values)
    if scaling == "minmax":
        return values.min(), span
    low, high = quantiles(values, [0.05, 0.95], weights)
    return (low + high) / 2, high - low if high - low > 1e-6 * span else span


# These take a column as its sorted distinct values and how often each occurs.


def quantile_places(counts: np.ndarray, levels: np.ndarray) -> np.ndarray:
    running = counts.cumsum()
    return np.searchsorted(running, levels * running[-1])


def squashing(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The mean, and a spread that is the standard deviation of normal data but ignores outliers."""
    mean = values @ counts / counts.sum()
    if len(values) == 2:
        return mean, (values[1] - values[0]) / 1.5
    low, high = values[quantile_places(counts, np.array([0.05, 0.95]))]
    if high == low:
        return mean, np.sqrt(np.square(values - mean) @ counts / counts.sum())
    return min(max(mean, low), high), (high - low) / 3.3


def normal_scores(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(2, up to 65): values, and the centred normal quantiles of their mid-ranks."""
    scores = ndtri((counts.cumsum() - counts / 2) / counts.sum())
    scores -= scores @ counts / counts.sum()
    kept = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], 65)))
    return np.array([values[kept], scores[kept]])
