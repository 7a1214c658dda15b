"""Whether events happen as often as their probabilities say."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from nnclass.data.weights import Weights, among, mean, quantiles
from nnclass.evaluation.intervals import UNKNOWN_ERROR, Sampling, StandardError, error_of_sum
from nnclass.evaluation.within_folds import Slopes, fit_slopes
from nnclass.models.logistic import splines
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.newton import maximise
from nnclass.models.logistic.small_samples import bias_and_degrees, unit_shares

_CURVE_ROWS = 50_000
# A slope's bias from small folds may be this share of its standard error.
_TOLERABLE_BIAS = 0.4
# glm's error assumes that the risks are right. It is kept until the residuals exceed it by this.
_TOLERABLE_EXCESS = 1.1
_GROUPS_IN_A_FOLD = 4

NO_SLOPE = "the predictions are constant, or separate this class perfectly"
SMALL_FOLDS = "the folds are too small to estimate a slope within them"


@dataclass(frozen=True)
class Coefficient:
    estimate: float
    error: StandardError
    influences: np.ndarray  # Each row's contribution to the error.


def calibration_intercept(
    logits: np.ndarray, positive: np.ndarray, sampling: Sampling
) -> Coefficient | None:
    """Of `y ~ offset(logit)`, ideally 0. None where it is not finite."""
    intercept = _fit_intercept(logits, positive, sampling.weights)
    if intercept is None:
        return None
    robust = error_of_sum(intercept.influences, sampling)
    error = _model_based(intercept.variance, sampling)
    if not sampling.is_simple or robust.value > _TOLERABLE_EXCESS * error.value:
        error = robust
    return Coefficient(intercept.estimate, error, intercept.influences)


def calibration_line(
    logits: np.ndarray, positive: np.ndarray, sampling: Sampling
) -> tuple[Coefficient, Coefficient] | str:
    """The intercept and slope of `y ~ logit`, ideally 0 and 1; or why there are none.

    The slope is that within folds, and the intercept the one that suits it over all of them.
    """
    overlap = logits[positive].min() < logits[~positive].max()
    overlap &= logits[~positive].min() < logits[positive].max()
    curve = _fit_curve(logits[:, None], positive, sampling) if overlap else None
    if curve is None:
        return NO_SLOPE
    slopes = curve.slopes
    own_error = _model_based(slopes.covariance.item(), sampling)
    if slopes.bias > _TOLERABLE_BIAS * own_error.value:
        return SMALL_FOLDS
    error = own_error if curve.slope_error is None else curve.slope_error
    slope = Coefficient(slopes.estimates.item(), error, slopes.influences[:, 0])
    return curve.at(np.zeros(1)), slope


def smooth_calibration(
    logits: np.ndarray, positive: np.ndarray, sampling: Sampling
) -> tuple[np.ndarray, np.ndarray] | None:
    """From a spline in the log-odds, or else a line, with what differs between folds taken out.

    Returns rows of predicted, observed, low and high; and rows of the predicted and observed
    shares in up to ten equal bins.
    """
    rows = np.random.default_rng(0).permutation(len(logits))[:_CURVE_ROWS]
    logits = logits[rows].clip(-12, 12)
    positive = positive[rows]
    sampling = sampling.among(rows)
    if positive.all() or not positive.any():
        return None
    low, high = quantiles(logits, [0.005, 0.995], sampling.weights)
    grid = np.linspace(low, high, 100)
    events = min(positive.sum(), (~positive).sum())
    knot_counts = [count for count, least in ((4, 60), (3, 20), (0, 0)) if events >= least]
    for count in knot_counts:
        knots = splines.place_knots(logits, count, sampling.weights) if count else []
        terms, points = (np.column_stack([x, *splines.bends(x, knots)]) for x in (logits, grid))
        curve = _fit_curve(terms, positive, sampling)
        if curve:
            fitted = [curve.at(point) for point in points]
            heights = np.array([each.estimate for each in fitted])
            half = np.array([each.error.half_width() for each in fitted])
            band = expit(np.array([grid, heights, heights - half, heights + half]))
            observed = positive + curve.intercept.risks - curve.slopes.risks
            return band, reliability(expit(logits), observed, sampling)
    return None


def reliability(risks: np.ndarray, observed: np.ndarray, sampling: Sampling) -> np.ndarray:
    """Rows of the mean risk and the observed share, in up to ten equal bins."""
    weights = sampling.weights
    rows = len(risks) if sampling.units is None else len(np.unique(sampling.units))
    edges = np.linspace(0, 1, int(np.clip(rows // 25, 3, 10)) + 1)[1:-1]
    bins = np.searchsorted(quantiles(risks, edges, weights), risks)
    insides = [bins == each for each in np.unique(bins)]
    means = [
        [mean(values[inside], among(weights, inside)) for inside in insides]
        for values in (risks, observed)
    ]
    return np.clip(means, 0, 1)


@dataclass(frozen=True)
class _Intercept:
    estimate: float
    variance: float  # The model's own.
    risks: np.ndarray
    influences: np.ndarray


def _fit_intercept(offset: np.ndarray, positive: np.ndarray, weights: Weights) -> _Intercept | None:
    ones = np.ones((len(offset), 1))
    maximum = maximise(Likelihood(ones, positive.astype(int), 2, offset=offset, weights=weights))
    if not maximum.finite:
        return None
    estimate = maximum.coefficients.item()
    variance = maximum.covariance.item()
    risks = expit(offset + estimate)
    residuals = (positive - risks) * (1.0 if weights is None else weights)
    return _Intercept(estimate, variance, risks, residuals * variance)


@dataclass(frozen=True)
class _Curve:
    """Log-odds as slopes within folds, on one intercept for all of them."""

    slopes: Slopes
    intercept: _Intercept
    centre: np.ndarray  # The terms at which the height does not depend on the slopes.
    sampling: Sampling
    slope_error: StandardError | None  # The sandwich one, unless the sampling is simple.

    def at(self, terms: np.ndarray) -> Coefficient:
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
    intercept = _fit_intercept(terms @ slopes.estimates, positive, sampling.weights)
    if intercept is None:
        return None
    centre = _variances(intercept.risks, sampling) @ terms * intercept.variance
    slope_error = None if sampling.is_simple else _error_of_slope(slopes, sampling)
    return _Curve(slopes, intercept, centre, sampling, slope_error)


def _variances(risks: np.ndarray, sampling: Sampling) -> np.ndarray:
    return risks * (1 - risks) * (1.0 if sampling.weights is None else sampling.weights)


def _model_based(variance: float, sampling: Sampling) -> StandardError:
    return StandardError(math.sqrt(max(0, variance) * sampling.inflation), math.inf)


def _error_of_slope(slopes: Slopes, sampling: Sampling) -> StandardError:
    """The first slope's sandwich error, corrected for how few units bear on it."""
    roots = np.sqrt(_variances(slopes.risks, sampling))
    scaled = slopes.centred * roots[:, None]
    # A unit lies in one fold, so one column can stand for all the folds' intercepts.
    folds = np.zeros(len(roots), int) if sampling.folds is None else sampling.folds
    intercepts = roots / np.sqrt(np.bincount(folds, np.square(roots)) + 1e-300)[folds]
    orthonormal = np.column_stack([intercepts, np.linalg.qr(scaled)[0]])
    pulls = scaled @ slopes.covariance[:, :1]
    shares = unit_shares(pulls, orthonormal, roots, sampling.weights, sampling.units)
    bias, degrees = (each.item() for each in bias_and_degrees([shares]))
    influences = slopes.influences[:, 0]
    sums = influences if sampling.units is None else np.bincount(sampling.units, influences)
    count = len(shares.true)
    # A fold's intercept would take up much of the differences between a few groups.
    intercepts = len(np.unique(folds))
    if count < 2 or not bias > 0 or (intercepts > 1 and count < _GROUPS_IN_A_FOLD * intercepts):
        return UNKNOWN_ERROR
    variance = sampling.inflation * np.square(sums).sum() * count / (count - 1) / bias
    return StandardError(math.sqrt(variance), degrees)
