"""Whether events happen as often as their probabilities say."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nnclass.data.weights import among, mean, quantiles
from nnclass.evaluation.intervals import (
    UNKNOWN_ERROR,
    Sampling,
    StandardError,
    error_of_mean,
    error_of_sum,
)
from nnclass.evaluation.within_folds import Slopes, fit_slopes
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.small_samples import bias_and_degrees, unit_shares
from nnclass.models.logistic.solver import maximise
from nnclass.models.logistic.terms import place_knots, spline_basis

_CURVE_ROWS = 50_000
# A slope's bias from small folds may be this share of its standard error.
_TOLERABLE_BIAS = 0.4
# glm's error assumes that the risks are right. It is kept until the residuals exceed it by this.
_TOLERABLE_EXCESS = 1.1
_GROUPS_IN_A_FOLD = 4
_CURVE_POINTS = 100
_LARGEST_CURVE_LOGIT = 12
# The rarer side's rows that a curve needs for each number of knots. With none, it is a line.
_ROWS_FOR_KNOTS = {4: 60, 3: 20, 0: 0}
_ROWS_IN_A_BIN = 25

NO_SLOPE = "the predictions are constant, or separate this class perfectly"
SMALL_FOLDS = "the folds are too small to estimate a slope within them"


@dataclass(frozen=True)
class Coefficient:
    """One coefficient of the regression of an outcome on its predictions."""

    estimate: float
    error: StandardError
    influences: np.ndarray  # Each row's contribution to the error.


def calibration_intercept(
    logits: np.ndarray, positive: np.ndarray, sampling: Sampling
) -> Coefficient | None:
    """The intercept of `y ~ offset(logit)`, which is ideally 0. None where it is not finite."""
    intercept = _fit_intercept(logits, positive, sampling)
    if intercept is None:
        return None
    robust = error_of_sum(intercept.influences, sampling)
    error = _model_based(intercept.variance, sampling)
    if not sampling.is_simple or robust.value > _TOLERABLE_EXCESS * error.value:
        error = robust
    return Coefficient(intercept.estimate, error, intercept.influences)


def log_observed_expected(
    risks: np.ndarray, positive: np.ndarray, sampling: Sampling
) -> tuple[float, StandardError]:
    """The log of a class's rate over its mean risk, which is ideally 0, and its error."""
    observed = mean(positive, sampling.weights)
    error = error_of_mean(positive.astype(float), sampling)
    if positive.all() or not positive.any():
        # A site of one class may be the worst of all, so it is not left out.
        observed = (positive.sum() + 0.5) / (len(positive) + 1)
        error = StandardError(math.sqrt(observed * (1 - observed) / len(positive)), math.inf)
    expected = max(mean(risks, sampling.weights), 1e-300)
    return math.log(observed / expected), error._replace(value=error.value / observed)


class CalibrationLine(NamedTuple):
    """The regression `y ~ logit`, whose intercept is ideally 0 and whose slope is ideally 1."""

    intercept: Coefficient
    slope: Coefficient


def calibration_line(
    logits: np.ndarray, positive: np.ndarray, sampling: Sampling
) -> CalibrationLine | str:
    """Fit the calibration line, or return the reason that there is none.

    The slope is that within folds, and the intercept the one that suits it over all of them.
    """
    of_events = logits[positive]
    of_others = logits[~positive]
    if not (of_events.min() < of_others.max() and of_others.min() < of_events.max()):
        return NO_SLOPE
    curve = _fit_curve(logits[:, None], positive, sampling)
    if curve is None:
        return NO_SLOPE
    slopes = curve.slopes
    model_error = _model_based(slopes.covariance.item(), sampling)
    if slopes.bias > _TOLERABLE_BIAS * model_error.value:
        return SMALL_FOLDS
    error = model_error if curve.slope_error is None else curve.slope_error
    slope = Coefficient(slopes.estimates.item(), error, slopes.influences[:, 0])
    return CalibrationLine(curve.at(np.zeros(1)), slope)


def smooth_calibration(
    logits: np.ndarray, positive: np.ndarray, sampling: Sampling
) -> tuple[np.ndarray, np.ndarray] | None:
    """Fit a spline in the log-odds, or else a line, with what differs between folds taken out.

    Returns the band (4, points), whose rows are predicted, observed, low and high, and the bins
    of `reliability`. Returns None if not even a line can be fitted.
    """
    rows = np.random.default_rng(0).permutation(len(logits))[:_CURVE_ROWS]
    logits = logits[rows].clip(-_LARGEST_CURVE_LOGIT, _LARGEST_CURVE_LOGIT)
    positive = positive[rows]
    sampling = sampling.among(rows)
    if positive.all() or not positive.any():
        return None
    low, high = quantiles(logits, [0.005, 0.995], sampling.weights)
    grid = np.linspace(low, high, _CURVE_POINTS)
    rarer_rows = min(positive.sum(), (~positive).sum())
    for knot_count, rows_needed in _ROWS_FOR_KNOTS.items():
        if rarer_rows < rows_needed:
            continue
        knots = place_knots(logits, knot_count, sampling.weights) if knot_count else []
        curve = _fit_curve(_spline_terms(logits, knots), positive, sampling)
        if curve:
            fitted = [curve.at(point) for point in _spline_terms(grid, knots)]
            log_odds = np.array([each.estimate for each in fitted])
            half = np.array([each.error.half_width() for each in fitted])
            band = expit(np.array([grid, log_odds, log_odds - half, log_odds + half]))
            observed = positive + curve.intercept.risks - curve.slopes.risks
            return band, reliability(expit(logits), observed, sampling)
    return None


def _spline_terms(logits: np.ndarray, knots: list[float]) -> np.ndarray:
    return np.column_stack([logits, *spline_basis(logits, knots)])


def reliability(risks: np.ndarray, observed: np.ndarray, sampling: Sampling) -> np.ndarray:
    """The mean risk and the observed share in up to ten bins of equal size, as (2, bins)."""
    weights = sampling.weights
    unit_count = len(risks) if sampling.units is None else len(np.unique(sampling.units))
    bin_count = int(np.clip(unit_count // _ROWS_IN_A_BIN, 3, 10))
    levels = np.linspace(0, 1, bin_count + 1)[1:-1]
    bins = np.searchsorted(quantiles(risks, levels, weights), risks)
    masks = [bins == code for code in np.unique(bins)]
    mean_risks = [mean(risks[mask], among(weights, mask)) for mask in masks]
    observed_shares = [mean(observed[mask], among(weights, mask)) for mask in masks]
    return np.clip([mean_risks, observed_shares], 0, 1)


@dataclass(frozen=True)
class _Intercept:
    estimate: float
    variance: float  # Model-based, as glm gives it.
    risks: np.ndarray
    influences: np.ndarray


def _fit_intercept(
    offset: np.ndarray, positive: np.ndarray, sampling: Sampling
) -> _Intercept | None:
    weights = sampling.weights
    ones = np.ones((len(offset), 1))
    maximum = maximise(Likelihood(ones, positive.astype(int), 2, offset=offset, weights=weights))
    if not maximum.finite:
        return None
    estimate = maximum.coefficients.item()
    variance = maximum.covariance.item()
    risks = expit(offset + estimate)
    residuals = (positive - risks) * sampling.row_weights(len(risks))
    return _Intercept(estimate, variance, risks, residuals * variance)


@dataclass(frozen=True)
class _Curve:
    """Log-odds as slopes within folds, on one intercept for all of them."""

    slopes: Slopes
    intercept: _Intercept
    centre: np.ndarray  # The terms at which the log-odds do not depend on the slopes.
    sampling: Sampling
    slope_error: StandardError | None  # The sandwich one, unless the sampling is simple.

    def at(self, terms: np.ndarray) -> Coefficient:
        """The curve's log-odds at one point, which is given by its terms."""
        slopes = self.slopes
        intercept = self.intercept
        distance = terms - self.centre
        estimate = intercept.estimate + float(terms @ slopes.estimates)
        influences = intercept.influences + slopes.influences @ distance
        from_slopes = float(distance @ slopes.covariance @ distance)
        error = _model_based(intercept.variance + from_slopes, self.sampling)
        if self.slope_error is not None:
            robust = error_of_sum(influences, self.sampling)
            degrees = min(robust.degrees, self.slope_error.degrees)
            error = robust._replace(degrees=degrees)
        return Coefficient(estimate, error, influences)


def _fit_curve(terms: np.ndarray, positive: np.ndarray, sampling: Sampling) -> _Curve | None:
    slopes = fit_slopes(terms, positive, sampling)
    if slopes is None:
        return None
    intercept = _fit_intercept(terms @ slopes.estimates, positive, sampling)
    if intercept is None:
        return None
    centre = _variances(intercept.risks, sampling) @ terms * intercept.variance
    slope_error = None if sampling.is_simple else _error_of_slope(slopes, sampling)
    return _Curve(slopes, intercept, centre, sampling, slope_error)


def _variances(risks: np.ndarray, sampling: Sampling) -> np.ndarray:
    return risks * (1 - risks) * sampling.row_weights(len(risks))


def _model_based(variance: float, sampling: Sampling) -> StandardError:
    return StandardError(math.sqrt(max(0, variance) * sampling.inflation), math.inf)


def _error_of_slope(slopes: Slopes, sampling: Sampling) -> StandardError:
    """The first slope's sandwich error, corrected for how few units bear on it."""
    roots = np.sqrt(_variances(slopes.risks, sampling))
    scaled = slopes.centred * roots[:, None]
    # A unit lies in one fold, so one column can stand for all the folds' intercepts.
    folds = sampling.row_folds(len(roots))
    intercepts = roots / np.sqrt(np.bincount(folds, np.square(roots)) + 1e-300)[folds]
    orthonormal = np.column_stack([intercepts, np.linalg.qr(scaled)[0]])
    pulls = scaled @ slopes.covariance[:, :1]
    shares = unit_shares(pulls, orthonormal, roots, sampling.weights, sampling.units)
    biases, degrees = bias_and_degrees([shares])
    bias = biases.item()
    influences = slopes.influences[:, 0]
    sums = influences if sampling.units is None else np.bincount(sampling.units, influences)
    unit_count = len(shares.true)
    # A fold's intercept would take up much of the differences between a few groups.
    fold_count = len(np.unique(folds))
    has_thin_folds = fold_count > 1 and unit_count < _GROUPS_IN_A_FOLD * fold_count
    if unit_count < 2 or not bias > 0 or has_thin_folds:
        return UNKNOWN_ERROR
    variance = sampling.inflation * np.square(sums).sum() * unit_count / (unit_count - 1) / bias
    return StandardError(math.sqrt(variance), degrees.item())
