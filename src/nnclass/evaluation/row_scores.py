"""Scores as means over rows, so that any two can be paired like cross-entropies.

A score that is no such mean gets pseudo-values: itself plus each row's influence on it.
"""

import numpy as np

from nnclass.evaluation.calibration import calibration_intercept, calibration_line
from nnclass.evaluation.discrimination import auc
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.scores import squared_errors


def row_scores(predictions: Predictions) -> dict[str, np.ndarray]:
    """With more than two classes, the mean over classes. An undefined score is absent."""
    sampling = predictions.sampling
    count = len(predictions)
    scale = count if sampling.weights is None else count / sampling.weights
    present = np.unique(predictions.actual)
    labels = present[1:] if len(predictions.classes) == 2 or len(present) == 1 else present
    by_class: dict[str, list[np.ndarray]] = {
        "auc": [],
        "calibration_slope": [],
        "calibration_intercept": [],
    }
    for label in labels:
        logits = predictions.logits(label).clip(-700, 700)
        positive = predictions.actual == label
        ranking = auc(logits, positive, sampling)
        if ranking:
            by_class["auc"].append(ranking.area + scale * ranking.influences)
        line = calibration_line(logits, positive, sampling)
        coefficients = {
            "calibration_slope": None if isinstance(line, str) else line[1],
            "calibration_intercept": calibration_intercept(logits, positive, sampling),
        }
        for name, coefficient in coefficients.items():
            if coefficient:
                by_class[name].append(coefficient.estimate + scale * coefficient.influences)
    means = {
        name: np.mean(values, axis=0)
        for name, values in by_class.items()
        if values and len(values) == len(labels)
    }
    return {"brier": squared_errors(predictions)} | means
