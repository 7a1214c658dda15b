"""Scores as means over rows, so that any two can be paired like cross-entropies.

A score that is no such mean gets pseudo-values: itself plus each row's influence on it.
"""

import numpy as np

from nnclass.evaluation.calibration import regression_influences
from nnclass.evaluation.discrimination import auc_influences
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.scores import squared_errors


def row_scores(predictions: Predictions) -> dict[str, np.ndarray]:
    """With more than two classes, the mean over classes. An undefined score is absent."""
    count, ones = len(predictions), np.ones((len(predictions), 1))
    weights = predictions.weights
    scale = count if weights is None else count / weights
    present = np.unique(predictions.actual)
    labels = present[1:] if len(predictions.classes) == 2 or len(present) == 1 else present
    found: dict[str, list[np.ndarray]] = {
        "auc": [],
        "calibration_slope": [],
        "calibration_intercept": [],
    }
    for label in labels:
        logits, positive = predictions.logits(label).clip(-700, 700), predictions.actual == label
        area, influences = auc_influences(logits, positive, weights)
        found["auc"].append(area + scale * influences)
        lines = {"calibration_intercept": (ones, logits)}
        if np.ptp(logits) > 1e-9:
            lines["calibration_slope"] = np.column_stack([ones, logits]), np.zeros(count)
        for name, (matrix, offset) in lines.items():
            maximum, influences = regression_influences(matrix, offset, positive, weights)
            if maximum.finite:
                found[name].append(maximum.coefficients[-1, 0] + scale * influences[:, -1])
    whole = {
        name: np.mean(own, axis=0) for name, own in found.items() if own and len(own) == len(labels)
    }
    return {"brier": squared_errors(predictions)} | whole
