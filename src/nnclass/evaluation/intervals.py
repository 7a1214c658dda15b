"""95% intervals. Where `units` are given, entries of one unit need not be independent."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from nnclass.data.weights import Weights
from nnclass.evaluation.score_types import Interval

Z = float(ndtri(0.975))


def t_quantile(degrees: int, comparisons: int = 1) -> float:
    """Two-sided 5%, shared between the comparisons (Bonferroni)."""
    return float(stdtrit(degrees, 1 - 0.025 / comparisons))


def error_of_sum(influences: np.ndarray, units: np.ndarray | None) -> tuple[float, int]:
    """The standard error of a sum of zero-mean contributions, and its degrees of freedom."""
    if units is not None:
        influences = np.bincount(units, influences)[np.bincount(units) > 0]
    count = len(influences)
    if count < 2:
        return math.nan, 0
    return math.sqrt(np.square(influences).sum() * count / (count - 1)), count - 1


def error_of_mean(
    values: np.ndarray, units: np.ndarray | None, weights: Weights = None
) -> tuple[float, int]:
    shares = 1 / len(values) if weights is None else weights / weights.sum()
    return error_of_sum((values - np.average(values, weights=weights)) * shares, units)


def loss_interval(
    losses: np.ndarray, units: np.ndarray | None, weights: Weights = None
) -> Interval:
    """For a mean of losses. They are skewed to the right, so it is made on the log scale."""
    error, degrees = error_of_mean(losses, units, weights)
    mean = float(np.average(losses, weights=weights))
    if not degrees or mean <= 0:
        return None
    factor = math.exp(t_quantile(degrees) * error / mean)
    return [mean / factor, mean * factor]


def proportion_interval(
    hits: np.ndarray, units: np.ndarray | None, weights: Weights = None
) -> Interval:
    """Wilson's interval, on the effective number of rows."""
    rate, count = float(np.average(hits, weights=weights)), float(len(hits))
    if units is not None or weights is not None:
        error, degrees = error_of_mean(hits.astype(float), units, weights)
        evenness = 1 if weights is None else weights.mean() ** 2 / np.square(weights).mean()
        count = (
            min(count, rate * (1 - rate) / error**2) if error > 1e-12 else (degrees + 1) * evenness
        )
    centre = (rate + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * math.sqrt(rate * (1 - rate) / count + (Z / (2 * count)) ** 2) / (1 + Z**2 / count)
    return [max(0.0, centre - half), min(1.0, centre + half)]
