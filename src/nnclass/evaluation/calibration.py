"""Whether events happen as often as their probabilities say."""

import numpy as np
from scipy.special import expit

from nnclass.data.weights import Weights, among, mean, quantiles
from nnclass.evaluation.intervals import Interval, Z, proportion_interval
from nnclass.models.logistic import splines
from nnclass.models.logistic.covariance import covariance_of_sum
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.newton import Maximum, maximise

_CURVE_ROWS = 50_000
type Estimate = tuple[float, Interval]


def calibration(
    logits: np.ndarray, positive: np.ndarray, units: np.ndarray | None, weights: Weights = None
) -> dict[str, Estimate | None]:
    """Logistic regressions of the outcome on the predicted log-odds. None where none is finite.

    The intercept is `y ~ offset(logit)`, ideally 0. The slope and the line's own intercept are
    `y ~ logit`, ideally 1 and 0.
    """
    ones = np.ones((len(logits), 1))
    (intercept,) = _regress(ones, logits, positive, units, weights)
    overlap = logits[positive].min() < logits[~positive].max()
    overlap &= logits[~positive].min() < logits[positive].max()
    line: list[Estimate | None] = [None, None]
    if overlap:
        line = _regress(np.column_stack([ones, logits]), None, positive, units, weights)
    return {
        "calibration_intercept": intercept,
        "calibration_slope": line[1],
        "calibration_line_intercept": line[0],
    }


def regression_influences(
    matrix: np.ndarray, offset: np.ndarray | None, positive: np.ndarray, weights: Weights
) -> tuple[Maximum, np.ndarray]:
    """The fit, and each row's contribution to the error of each coefficient."""
    likelihood = Likelihood(
        np.asfortranarray(matrix), positive.astype(int), 2, offset=offset, weights=weights
    )
    maximum = maximise(likelihood)
    residuals = likelihood.residuals(maximum.coefficients)
    return maximum, (matrix * residuals) @ maximum.covariance


def _regress(
    matrix: np.ndarray,
    offset: np.ndarray | None,
    positive: np.ndarray,
    units: np.ndarray | None,
    weights: Weights = None,
) -> list[Estimate | None]:
    maximum, influences = regression_influences(matrix, offset, positive, weights)
    if not maximum.finite:
        return [None] * matrix.shape[1]
    estimates, errors = maximum.coefficients[:, 0], np.sqrt(np.diag(maximum.covariance))
    if units is not None or weights is not None:
        errors = np.sqrt(covariance_of_sum(influences, units)[0].diagonal().clip(0))
    return [
        (float(value), [value - Z * error, value + Z * error] if np.isfinite(error) else None)
        for value, error in zip(estimates, errors, strict=True)
    ]


def reliability(
    probabilities: np.ndarray,
    positive: np.ndarray,
    units: np.ndarray | None,
    weights: Weights = None,
) -> np.ndarray:
    """For up to ten equal bins of rows: mean probability, observed share, and its low and high."""
    rows = len(positive) if units is None else len(np.unique(units))
    edges = np.linspace(0, 1, int(np.clip(rows // 25, 3, 10)) + 1)[1:-1]
    bins = np.searchsorted(quantiles(probabilities, edges, weights), probabilities)
    points = []
    for inside in (bins == each for each in np.unique(bins)):
        own = among(weights, inside)
        interval = proportion_interval(positive[inside], among(units, inside), own)
        points.append(
            [mean(probabilities[inside], own), mean(positive[inside], own), *(interval or [])]
        )
    return np.array(points)


def smooth_calibration(
    logits: np.ndarray, positive: np.ndarray, units: np.ndarray | None, weights: Weights = None
) -> np.ndarray | None:
    """Rows of predicted, observed, low and high, from a spline in the log-odds, or else a line."""
    rows = np.random.default_rng(0).permutation(len(logits))[:_CURVE_ROWS]
    logits, positive = logits[rows].clip(-12, 12), positive[rows]
    units, weights = among(units, rows), among(weights, rows)
    low, high = quantiles(logits, [0.005, 0.995], weights)
    grid = np.linspace(low, high, 100)
    events = min(positive.sum(), (~positive).sum())
    for count in [4] * int(events >= 60) + [3] * int(events >= 20) + [0] * int(np.ptp(grid) > 0):
        knots = splines.place_knots(logits, count, weights) if count else []
        matrix, points = (
            np.column_stack([np.ones(len(x)), x, *splines.bends(x, knots)]) for x in (logits, grid)
        )
        maximum, influences = regression_influences(matrix, None, positive, weights)
        if maximum.finite:
            covariance = maximum.covariance
            if units is not None or weights is not None:
                covariance = covariance_of_sum(influences, units)[0]
            fitted = points @ maximum.coefficients[:, 0]
            half = Z * np.sqrt((points @ covariance * points).sum(axis=1).clip(0))
            return expit(np.array([grid, fitted, fitted - half, fitted + half]))
    return None
