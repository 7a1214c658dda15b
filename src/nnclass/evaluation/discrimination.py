"""How well scores rank one class above the rest: ROC curves, AUC and net benefit."""

import math

import numpy as np

from nnclass.data.weights import Weights
from nnclass.evaluation.intervals import Interval, Z, error_of_sum


def _tallies(
    scores: np.ndarray, positive: np.ndarray, weights: Weights
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores, each row's place among them, and the positives and negatives at each."""
    distinct, ranks = np.unique(scores, return_inverse=True)
    counts = 1 if weights is None else weights
    return (
        distinct,
        ranks,
        np.bincount(ranks, positive * counts),
        np.bincount(ranks, ~positive * counts),
    )


def auc(
    scores: np.ndarray, positive: np.ndarray, units: np.ndarray | None, weights: Weights = None
) -> tuple[float, Interval]:
    area, error = auc_and_error(scores, positive, units, weights)
    if math.isnan(error):
        return area, None
    return area, [max(0.0, area - Z * error), min(1.0, area + Z * error)]


def auc_and_error(
    scores: np.ndarray, positive: np.ndarray, units: np.ndarray | None, weights: Weights
) -> tuple[float, float]:
    """The area under the ROC curve with DeLong's standard error, or for units Obuchowski's."""
    area, influences = auc_influences(scores, positive, weights)
    if units is not None:
        return area, error_of_sum(influences, units)[0]
    return area, math.hypot(
        *(error_of_sum(influences[side], None)[0] for side in (positive, ~positive))
    )


def auc_influences(
    scores: np.ndarray, positive: np.ndarray, weights: Weights
) -> tuple[float, np.ndarray]:
    """The area, and each row's contribution to its error."""
    _, ranks, positives, negatives = _tallies(scores, positive, weights)
    beaten = (negatives.cumsum() - negatives / 2) / negatives.sum()
    beaten_by = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    placements = np.where(positive, beaten[ranks], beaten_by[ranks])
    area = float(beaten @ positives / positives.sum())
    shares = (1 if weights is None else weights) / np.where(
        positive, positives.sum(), negatives.sum()
    )
    return area, (placements - area) * shares


def roc_curve(
    scores: np.ndarray, positive: np.ndarray, weights: Weights = None
) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from the strictest threshold down."""
    _, _, positives, negatives = _tallies(scores, positive, weights)
    rates = [np.append(0, side[::-1].cumsum() / side.sum()) for side in (negatives, positives)]
    return rates[0], rates[1]


def net_benefit(
    probabilities: np.ndarray, positive: np.ndarray, thresholds: np.ndarray, weights: Weights = None
) -> np.ndarray:
    """True positives per row, less false ones weighted by each threshold's odds."""
    distinct, _, positives, negatives = _tallies(probabilities, positive, weights)
    below = np.searchsorted(distinct, thresholds)
    true, false = (
        side.sum() - np.append(0, side.cumsum())[below] for side in (positives, negatives)
    )
    return (true - false * thresholds / (1 - thresholds)) / (positives.sum() + negatives.sum())
