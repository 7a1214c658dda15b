"""The rows of optimism.csv: how much better a model scores on its own rows than on new ones."""

import math

import numpy as np

from nnclass.evaluation.discrimination import auc
from nnclass.evaluation.intervals import Sampling
from nnclass.evaluation.predictions import Predictions, scored_labels
from nnclass.evaluation.scores import squared_errors
from nnclass.evaluation.within_folds import fit_slopes
from nnclass.models.fitted import Records

type Scores = dict[tuple[str, str], float]  # By score and class. NaN where undefined.
# The bootstrap scores each refit on rows that it has mostly seen, so it misses some of the
# optimism: little while this share of the slope remains, and up to half of it on pure noise.
_LEAST_SHRINKAGE = 0.8


def point_scores(predictions: Predictions) -> Scores:
    """The scores that are corrected for optimism, without intervals."""
    predictions = predictions.uncensored
    classes = predictions.classes
    outcome = predictions.outcome
    sampling = Sampling(weights=outcome.weights, folds=predictions.fold_codes)
    areas: Scores = {}
    slopes: Scores = {}
    for label in scored_labels(classes):
        logits = predictions.logits(label)
        positive = predictions.actual == label
        ranking = auc(logits, positive, sampling)
        areas["auc", classes[label]] = ranking.area if ranking else math.nan
        line = fit_slopes(logits[:, None], positive, sampling)
        slope = line.estimates.item() * (1 - line.bias) if line else math.nan
        slopes["calibration_slope", classes[label]] = slope
    loss_class = classes[1] if len(classes) == 2 else ""
    losses = {
        ("cross_entropy", loss_class): outcome.mean(predictions.losses),
        ("brier", loss_class): outcome.mean(squared_errors(predictions)),
    }
    return areas | slopes | losses


def corrected_by_bootstrap(apparent: Scores, optimisms: list[Scores]) -> Scores | None:
    """Harrell's correction, for a logistic regression. None where it overfits too much for that."""
    corrected = {}
    for key, value in apparent.items():
        defined = [each[key] for each in optimisms if not math.isnan(each[key])]
        corrected[key] = value - float(np.mean(defined)) if defined else math.nan
    slopes = [(score, name) for score, name in apparent if score == "calibration_slope"]
    holds = all(corrected[key] >= _LEAST_SHRINKAGE * apparent[key] > 0 for key in slopes)
    return corrected if holds else None


def optimism_records(apparent: Scores, corrected: Scores, method: str) -> Records:
    """The rows of optimism.csv. `method` names the way in which the scores were corrected."""
    return [
        {
            "score": score,
            "class": name,
            "apparent": value,
            "optimism": value - corrected[score, name],
            "corrected": corrected[score, name],
            "method": method,
        }
        for (score, name), value in apparent.items()
    ]
