"""Harrell's bootstrap correction: how much better a model scores on its own rows."""

import math

import numpy as np

from nnclass.data.weights import mean
from nnclass.evaluation.discrimination import auc_influences
from nnclass.evaluation.predictions import Predictions, scored_labels
from nnclass.evaluation.scores import squared_errors
from nnclass.models.fitted import Records
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.newton import maximise

type Scores = dict[tuple[str, str], float]  # By score and class. NaN where undefined.
_CALIBRATED = np.array([[0.0], [1.0]])


def point_scores(predictions: Predictions) -> Scores:
    classes, weights = predictions.classes, predictions.weights
    areas: Scores = {}
    slopes: Scores = {}
    for label in scored_labels(classes):
        logits, positive = predictions.logits(label), predictions.actual == label
        areas["auc", classes[label]] = auc_influences(logits, positive, weights)[0]
        line = np.array([np.ones(len(logits)), logits]).T
        fit = maximise(
            Likelihood(line, positive.astype(int), 2, weights=weights), _CALIBRATED, 1e-4
        )
        slopes["calibration_slope", classes[label]] = (
            fit.coefficients[1, 0] if fit.finite else math.nan
        )
    whole = classes[1] if len(classes) == 2 else ""
    return (
        areas
        | slopes
        | {
            ("cross_entropy", whole): mean(predictions.losses, weights),
            ("brier", whole): mean(squared_errors(predictions), weights),
        }
    )


def optimism_records(apparent: Scores, optimisms: list[Scores]) -> Records:
    records = []
    for (score, name), value in apparent.items():
        defined = [each[score, name] for each in optimisms if not math.isnan(each[score, name])]
        optimism = float(np.mean(defined)) if defined else math.nan
        ends = {
            "apparent": float(value),
            "optimism": optimism,
            "corrected": float(value) - optimism,
        }
        records.append({"score": score, "class": name, **ends})
    return records
