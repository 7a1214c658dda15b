"""The difference in cross-entropy between two runs on the same rows, and how sure it is."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nnclass.data.weights import Weights, mean
from nnclass.evaluation.intervals import Sampling, StandardError, error_of_mean
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.score_types import Verdict

_ROUNDING = 1e-9  # Below this, two runs differ only in how their numbers were written down.
_PERIODS = 8
_FEWEST_PERIODS = 3
_UNEQUAL_FOLDS = {"sites": "sites", "times": "periods", "own_folds": "the given folds"}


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
    codes = scored.fold_codes
    if codes is None or rows.fold is None:
        units = scored.units
        name = "test rows" if scored.units is None else "test groups"
        if rows.times is not None and len(np.unique(rows.times)) >= _FEWEST_PERIODS:
            # Neighbours in time are alike, so they count as one.
            edges = np.quantile(rows.times, np.arange(1, _PERIODS) / _PERIODS)
            units = np.searchsorted(edges, rows.times)
            name = "periods of the test rows"
        return over_units(differences, units, weights, f"paired over {name}", comparisons)
    folds = len(np.unique(rows.fold))
    if folds < 2:
        return None
    for field, name in _UNEQUAL_FOLDS.items():
        # A recalibration's folds are random, whatever sites its rows have.
        if getattr(rows, field) is not None and (field != "sites" or _follow(codes, rows.sites)):
            # Nadeau and Bengio's factor, on an error that allows for folds of unequal size.
            method = f"paired over {name}, Nadeau-Bengio corrected"
            factor = 1 + folds / (folds - 1)
            return over_units(differences, codes, weights, method, comparisons, factor)
    sizes = np.bincount(codes, weights)
    means = np.bincount(codes, differences if weights is None else differences * weights) / sizes
    return over_folds(means, sizes, folds, comparisons)


def _follow(folds: np.ndarray, sites: pa.DictionaryArray) -> bool:
    codes = sites.indices.to_numpy()
    return len(np.unique(folds * (codes.max() + 1) + codes)) == len(np.unique(codes))


def _around(
    estimate: float, error: StandardError, comparisons: int, method: str
) -> Difference | None:
    half = error.half_width(comparisons)
    if math.isnan(half):
        return None
    method += f", widened for {comparisons} comparisons" if comparisons > 1 else ""
    return Difference(estimate, estimate - half, estimate + half, method)
