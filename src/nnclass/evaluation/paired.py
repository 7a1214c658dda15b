"""The difference in a score between two runs on the same rows, and how sure it is."""

import math
from dataclasses import dataclass

import numpy as np

from nnclass.data.splits import units_of
from nnclass.data.weights import Weights, mean
from nnclass.evaluation.calibration import calibration_intercept, calibration_line
from nnclass.evaluation.discrimination import auc
from nnclass.evaluation.intervals import Sampling, StandardError, error_of_mean
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.score_types import Verdict
from nnclass.evaluation.scores import squared_errors

_LARGEST_LOGIT = 700  # Another tool may give a class exactly 0 or 1.
_ROUNDING = 1e-9  # Below this, two runs differ only in how their numbers were written down.


@dataclass(frozen=True)
class Difference:
    """A run's loss minus the baseline's."""

    estimate: float
    low: float
    high: float
    method: str

    @property
    def verdict(self) -> Verdict:
        if self.high < -_ROUNDING:
            return "better"
        if self.low > _ROUNDING:
            return "worse"
        return "no clear difference"


def over_units(
    differences: np.ndarray,
    units: np.ndarray | None,
    weights: Weights,
    method: str,
    comparisons: int,
    inflation: float = 1.0,
) -> Difference | None:
    """The mean of the rows' differences, with an interval that counts independent units.

    `inflation` multiplies the variance. Returns None where there are too few units.
    """
    error = error_of_mean(differences, Sampling(units, weights, inflation=inflation))
    return _around(mean(differences, weights), error, comparisons, method)


def over_folds(
    differences: np.ndarray, rows: np.ndarray, folds: int, comparisons: int = 1
) -> Difference | None:
    """Pool the folds' mean differences by their sizes. `folds` is the number in one repeat.

    Training parts overlap, so the variance of the mean is s^2 (1/J + test rows / training rows)
    rather than s^2 / J (Nadeau and Bengio, 2003).
    """
    count = len(differences)
    error = math.sqrt(differences.var(ddof=1) * (1 / count + 1 / (folds - 1)))
    estimate = float(np.average(differences, weights=rows))
    method = "Nadeau-Bengio corrected over folds"
    return _around(estimate, StandardError(error, count - 1), comparisons, method)


def between(
    scored: Predictions, differences: np.ndarray, comparisons: int = 1
) -> Difference | None:
    """The mean of the rows' differences, with an interval that suits how they were held out."""
    outcome = scored.outcome
    folds = scored.fold_codes
    units = units_of(scored.rows, folds)
    if folds is None or scored.rows.fold is None:
        codes = scored.units
        name = "test rows" if codes is None else "test groups"
        if units:
            codes = units.codes
            name = units.name
        return over_units(differences, codes, outcome.weights, f"paired over {name}", comparisons)
    fold_count = len(np.unique(scored.rows.fold))
    if fold_count < 2:
        return None
    if units:
        # Nadeau and Bengio's factor, on an error that allows for folds of unequal size.
        method = f"paired over {units.name}, Nadeau-Bengio corrected"
        factor = 1 + fold_count / (fold_count - 1)
        return over_units(differences, units.codes, outcome.weights, method, comparisons, factor)
    sizes = np.bincount(folds, outcome.row_weights)
    means = np.bincount(folds, differences * outcome.row_weights) / sizes
    return over_folds(means, sizes, fold_count, comparisons)


def _around(
    estimate: float, error: StandardError, comparisons: int, method: str
) -> Difference | None:
    half = error.half_width(comparisons)
    if math.isnan(half):
        return None
    if comparisons > 1:
        method += f", widened for {comparisons} comparisons"
    return Difference(estimate, estimate - half, estimate + half, method)


def row_scores(predictions: Predictions) -> dict[str, np.ndarray]:
    """Each score as one value for each row, so that it can be paired as losses are.

    The values' weighted mean is the score. With more than two classes, that is the mean over
    classes. A score that is undefined for some class is absent.
    """
    present = np.unique(predictions.actual)
    labels = present[1:] if len(predictions.classes) == 2 or len(present) == 1 else present
    by_class = [_pseudo_values(predictions, label) for label in labels]
    scores = {"brier": squared_errors(predictions)}
    for name in "auc", "calibration_slope", "calibration_intercept":
        if by_class and all(name in values for values in by_class):
            scores[name] = np.mean([values[name] for values in by_class], axis=0)
    return scores


def _pseudo_values(predictions: Predictions, label: int) -> dict[str, np.ndarray]:
    """One class's scores that are not means over rows: each plus every row's influence on it."""
    sampling = predictions.sampling
    scale = len(predictions) / predictions.outcome.row_weights
    logits = predictions.logits(label).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
    positive = predictions.actual == label
    values = {}
    ranking = auc(logits, positive, sampling)
    if ranking:
        values["auc"] = ranking.area + scale * ranking.influences
    line = calibration_line(logits, positive, sampling)
    if not isinstance(line, str):
        values["calibration_slope"] = line.slope.estimate + scale * line.slope.influences
    intercept = calibration_intercept(logits, positive, sampling)
    if intercept:
        values["calibration_intercept"] = intercept.estimate + scale * intercept.influences
    return values
