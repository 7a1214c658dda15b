"""95% intervals, which allow for how the scored rows were sampled."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.special import stdtrit

from nnclass.data.weights import Weights, among, mean
from nnclass.evaluation.score_types import Interval
from nnclass.models.logistic.small_samples import UnitShares, bias_and_degrees

Z = 1.959963984540054  # The normal's 97.5% point, written out so that `predict` needs no SciPy.
_CORRELATION_IN_A_GROUP = 0.05  # That unequal groups are judged under.


@dataclass(frozen=True)
class Sampling:
    """How some scored rows came to be. By default they are independent, equal, and one model's."""

    units: np.ndarray | None = None  # Rows of one unit need not be independent.
    weights: Weights = None
    folds: np.ndarray | None = None  # Codes, from 0, of the model that scored each row.
    inflation: float = 1.0  # Of every variance, since each fold trains the others' models.

    @property
    def is_simple(self) -> bool:
        return self.units is None and self.weights is None

    def among(self, chosen: np.ndarray) -> Self:
        return replace(
            self,
            units=among(self.units, chosen),
            weights=among(self.weights, chosen),
            folds=among(self.folds, chosen),
        )


class StandardError(NamedTuple):
    value: float
    degrees: float  # Of its t. Infinite for the normal distribution.

    def half_width(self, comparisons: int = 1) -> float:
        """Of a 95% interval. NaN where too few units bear on the estimate."""
        if not self.degrees >= 1 - 1e-9:
            return math.nan
        return t_quantile(self.degrees, comparisons) * self.value

    def around(self, estimate: float) -> Interval:
        half = self.half_width()
        return None if math.isnan(half) else [estimate - half, estimate + half]


UNKNOWN_ERROR = StandardError(math.nan, 0)


def t_quantile(degrees: float, comparisons: int = 1) -> float:
    """Two-sided 5%, shared between the comparisons (Bonferroni)."""
    return float(stdtrit(degrees, 1 - 0.025 / comparisons))


def error_of_sum(
    influences: np.ndarray, sampling: Sampling, shares: np.ndarray | None = None
) -> StandardError:
    """Of a sum of zero-mean contributions, one for each row.

    `shares` are the rows' parts in the estimate, where those are not their weights. The more
    unequal the units' parts, the fewer the degrees of freedom.
    """
    units = sampling.units
    sums = _by_unit(influences, units)
    if len(sums) < 2:
        return UNKNOWN_ERROR
    variance = sampling.inflation * np.square(sums).sum() * len(sums) / (len(sums) - 1)
    shares = sampling.weights if shares is None else shares
    if shares is None and units is None:
        return StandardError(math.sqrt(variance), len(sums) - 1)
    shares = (
        np.full(len(influences), 1 / len(influences)) if shares is None else shares / shares.sum()
    )
    parts = _by_unit(shares, units)
    true = _by_unit(np.square(shares), units) + _CORRELATION_IN_A_GROUP * np.square(parts)
    bias, degrees = bias_and_degrees([UnitShares.of(parts, true, parts)])
    return StandardError(math.sqrt(variance / max(bias, 1e-9)), float(degrees))


def _by_unit(values: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    return values if units is None else np.bincount(units, values)[np.bincount(units) > 0]


def error_of_mean(values: np.ndarray, sampling: Sampling) -> StandardError:
    weights = sampling.weights
    shares = 1 / len(values) if weights is None else weights / weights.sum()
    return error_of_sum((values - mean(values, weights)) * shares, sampling)


def loss_interval(losses: np.ndarray, sampling: Sampling, worst: float = math.inf) -> Interval:
    """For a mean of losses. They are skewed to the right, so it is made on the log scale."""
    loss = mean(losses, sampling.weights)
    half = error_of_mean(losses, sampling).half_width()
    if math.isnan(half) or loss <= 0:
        return None
    factor = math.exp(min(half / loss, 100))
    return [loss / factor, float(min(loss * factor, worst))]


def proportion_interval(hits: np.ndarray, sampling: Sampling) -> Interval:
    """Wilson's interval, on the effective number of rows (Korn and Graubard, 1998)."""
    weights = sampling.weights
    rate = mean(hits, sampling.weights)
    count = len(hits) / sampling.inflation
    quantile = Z
    if not sampling.is_simple:
        error = error_of_mean(hits.astype(float), sampling)
        if math.isnan(error.half_width()):
            return None
        if error.value > 1e-12:
            count = min(count, rate * (1 - rate) / error.value**2)
        else:  # All hits or none, which says nothing of how alike a unit's rows are.
            parts = _by_unit(np.ones(len(hits)) if weights is None else weights, sampling.units)
            count = parts.sum() ** 2 / np.square(parts).sum()
        quantile = t_quantile(error.degrees)
    pull = quantile**2 / count
    centre = (rate + pull / 2) / (1 + pull)
    half = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return [max(0.0, centre - half), min(1.0, centre + half)]
