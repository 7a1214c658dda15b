"""How well scores rank one class above the rest: ROC curves, AUC and net benefit."""

import math

import numpy as np

from nnclass.evaluation.intervals import Interval, Z, error_of_sum


def _tallies(scores: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's rank among the distinct scores, and the positives and negatives at each."""
    _, ranks = np.unique(scores, return_inverse=True)
    return ranks, np.bincount(ranks, positive), np.bincount(ranks, ~positive)


def auc(
    scores: np.ndarray, positive: np.ndarray, units: np.ndarray | None
) -> tuple[float, Interval]:
    """The area under the ROC curve with DeLong's interval, or for units Obuchowski's."""
    area, influences = auc_influences(scores, positive)
    if units is None:
        error = math.hypot(
            *(error_of_sum(influences[side], None)[0] for side in (positive, ~positive))
        )
    else:
        error = error_of_sum(influences, units)[0]
    if math.isnan(error):
        return area, None
    return area, [max(0.0, area - Z * error), min(1.0, area + Z * error)]


def auc_influences(scores: np.ndarray, positive: np.ndarray) -> tuple[float, np.ndarray]:
    """The area, and each row's contribution to its error."""
    ranks, positives, negatives = _tallies(scores, positive)
    beaten = (negatives.cumsum() - negatives / 2) / negatives.sum()
    beaten_by = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    placements = np.where(positive, beaten[ranks], beaten_by[ranks])
    area = float(placements[positive].mean())
    return area, (placements - area) / np.where(positive, positives.sum(), negatives.sum())


def roc_curve(scores: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from the strictest threshold down."""
    _, positives, negatives = _tallies(scores, positive)
    rates = [np.append(0, side[::-1].cumsum() / side.sum()) for side in (negatives, positives)]
    return rates[0], rates[1]


def net_benefit(
    probabilities: np.ndarray, positive: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """True positives per row, less false ones weighted by each threshold's odds."""
    true, false = (
        side.sum() - np.searchsorted(np.sort(probabilities[side]), thresholds)
        for side in (positive, ~positive)
    )
    return (true - false * thresholds / (1 - thresholds)) / len(positive)
