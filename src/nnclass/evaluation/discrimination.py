"""How well scores rank one class above the rest: ROC curves, AUC and net benefit.

Two rows are ranked against each other only if one model scored both. A model that was trained
without a fold of many events gives lower risks, so ranks across folds run against the truth.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from nnclass.data.weights import Weights
from nnclass.evaluation.intervals import Sampling, StandardError, Z, error_of_sum
from nnclass.evaluation.score_types import Interval

_CURVE_POINTS = 1001
# DeLong's normal interval holds while the rarer side has this many rows, and this many rows' worth
# of them are out of order.
_FEWEST_ROWS = 25
_FEWEST_OUT_OF_ORDER = 3.5


@dataclass(frozen=True)
class Auc:
    """The area under the ROC curve, with each row's part in it and contribution to its error."""

    area: float
    shares: np.ndarray
    influences: np.ndarray

    def error(self, positive: np.ndarray, sampling: Sampling) -> StandardError:
        """DeLong's, or for units Obuchowski's."""
        if not sampling.is_simple:
            return error_of_sum(self.influences, sampling, self.shares)
        sides = [
            error_of_sum(self.influences[side], sampling).value for side in (positive, ~positive)
        ]
        return StandardError(math.hypot(*sides), min(positive.sum(), (~positive).sum()) - 1)

    def error_of_logit(self, error: StandardError) -> StandardError:
        """From the area's own `error`, by the delta method."""
        return error._replace(value=error.value / (self.area * (1 - self.area)))

    def interval(self, positive: np.ndarray, sampling: Sampling) -> Interval:
        """pROC's where that holds its level, and otherwise by t on the logit scale."""
        area = self.area
        error = self.error(positive, sampling)
        if not 0 < area < 1:
            return None
        rows = error.degrees + 1
        has_enough = rows >= _FEWEST_ROWS and rows * min(area, 1 - area) >= _FEWEST_OUT_OF_ORDER
        if sampling.is_simple and has_enough:
            return np.clip([area - Z * error.value, area + Z * error.value], 0, 1).tolist()
        ends = self.error_of_logit(error).around(logit(area))
        return None if ends is None else expit(ends).tolist()


def auc(scores: np.ndarray, positive: np.ndarray, sampling: Sampling) -> Auc | None:
    """The mean of the folds' areas. None if most rows of both sides are in folds of one side."""
    placements = np.zeros(len(scores))
    shares = np.zeros(len(scores))
    weights = np.ones(len(scores)) if sampling.weights is None else sampling.weights
    for rows, fold_share in _folds(positive, sampling):
        is_event = positive[rows]
        _, ranks, positives, negatives = _tallies(scores[rows], is_event, weights[rows])
        beaten = (negatives.cumsum() - negatives / 2) / negatives.sum()
        beaten_by = 1 - (positives.cumsum() - positives / 2) / positives.sum()
        placements[rows] = np.where(is_event, beaten[ranks], beaten_by[ranks])
        sides = np.where(is_event, positives.sum(), negatives.sum())
        shares[rows] = fold_share * weights[rows] / sides
    are_few = [2 * np.count_nonzero(shares[side]) < side.sum() for side in (positive, ~positive)]
    if all(are_few) or not shares.any():
        return None
    area = float(np.average(placements[positive], weights=shares[positive]))
    return Auc(area, shares, (placements - area) * shares)


def roc_curve(
    scores: np.ndarray, positive: np.ndarray, sampling: Sampling
) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates. The mean of the folds' curves, so that its area is the AUC."""
    grid = np.linspace(0, 1, _CURVE_POINTS)
    true_rates = np.zeros(_CURVE_POINTS)
    for rows, fold_share in _folds(positive, sampling):
        weights = sampling.among(rows).weights
        _, _, positives, negatives = _tallies(scores[rows], positive[rows], weights)
        rates = [np.append(0, side[::-1].cumsum() / side.sum()) for side in (negatives, positives)]
        true_rates += fold_share * np.interp(grid, rates[0], rates[1])
    return np.append(0, grid), np.append(0, true_rates)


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


def _folds(positive: np.ndarray, sampling: Sampling) -> list[tuple[np.ndarray, float]]:
    """The rows of each fold that has both sides, and its share by van Elteren's rule."""
    codes = np.zeros(len(positive), int) if sampling.folds is None else sampling.folds
    weights = 1.0 if sampling.weights is None else sampling.weights
    events, others = (np.bincount(codes, side * weights) for side in (positive, ~positive))
    sizes = events * others / np.maximum(events + others, 1e-300)
    members = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())
    return [(members[fold], sizes[fold] / sizes.sum()) for fold in np.flatnonzero(sizes)]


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
