"""The difference in cross-entropy between two runs on the same rows, and how sure it is."""

import math
from dataclasses import dataclass

import numpy as np

from nnclass.data.splits import units_of
from nnclass.data.weights import Weights, mean
from nnclass.evaluation.intervals import Sampling, StandardError, error_of_mean
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.score_types import Verdict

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
        return "worse" if self.low > _ROUNDING else "no clear difference"


def over_units(
    differences: np.ndarray,
    units: np.ndarray | None,
    weights: Weights,
    name: str,
    comparisons: int,
    inflation: float = 1.0,
) -> Difference | None:
    """`inflation` multiplies the variance."""
    error = error_of_mean(differences, Sampling(units, weights, inflation=inflation))
    return _around(mean(differences, weights), error, comparisons, name)


def over_folds(
    differences: np.ndarray, rows: np.ndarray, folds: int, comparisons: int = 1
) -> Difference | None:
    """From each fold's mean difference and size. `folds` is the number in one repeat.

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
    """From each row's difference in loss, by the method that suits how the rows were held out."""
    rows = scored.rows
    weights = scored.weights
    folds = scored.fold_codes
    units = units_of(rows, folds)
    if folds is None or rows.fold is None:
        codes = scored.units
        name = "test rows" if codes is None else "test groups"
        if units:
            codes, name = units
        return over_units(differences, codes, weights, f"paired over {name}", comparisons)
    count = len(np.unique(rows.fold))
    if count < 2:
        return None
    if units:
        # Nadeau and Bengio's factor, on an error that allows for folds of unequal size.
        method = f"paired over {units.name}, Nadeau-Bengio corrected"
        factor = 1 + count / (count - 1)
        return over_units(differences, units.codes, weights, method, comparisons, factor)
    sizes = np.bincount(folds, weights)
    means = np.bincount(folds, differences * rows.outcome.row_weights) / sizes
    return over_folds(means, sizes, count, comparisons)


def _around(
    estimate: float, error: StandardError, comparisons: int, method: str
) -> Difference | None:
    half = error.half_width(comparisons)
    if math.isnan(half):
        return None
    method += f", widened for {comparisons} comparisons" if comparisons > 1 else ""
    return Difference(estimate, estimate - half, estimate + half, method)
