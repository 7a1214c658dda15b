"""The difference in cross-entropy between two runs on the same rows, and how sure it is."""

import math
from dataclasses import dataclass

import numpy as np

from nnclass.evaluation.intervals import error_of_mean, t_quantile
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


def over_rows(
    differences: np.ndarray, groups: np.ndarray | None, comparisons: int = 1
) -> Difference | None:
    error, degrees = error_of_mean(differences, groups)
    method = "paired over test rows" if groups is None else "paired over test groups"
    return _around(float(differences.mean()), error, degrees, comparisons, method)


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
    return _around(estimate, error, count - 1, comparisons, "Nadeau-Bengio corrected over folds")


def between(
    scored: Predictions, differences: np.ndarray, comparisons: int = 1
) -> Difference | None:
    """From each row's difference in loss, by the method that suits how the rows were held out."""
    if scored.rows.fold is None or scored.fold_codes is None:
        return over_rows(differences, scored.units, comparisons)
    sizes = np.bincount(scored.fold_codes)
    means = np.bincount(scored.fold_codes, differences) / sizes
    return over_folds(means, sizes, len(np.unique(scored.rows.fold)), comparisons)


def _around(
    estimate: float, error: float, degrees: int, comparisons: int, method: str
) -> Difference | None:
    if not degrees:
        return None
    half = t_quantile(degrees, comparisons) * error
    method += f", widened for {comparisons} comparisons" if comparisons > 1 else ""
    return Difference(estimate, estimate - half, estimate + half, method)
