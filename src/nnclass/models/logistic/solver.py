"""Newton's method on a logistic likelihood: safeguarded, or step for step as R's glm takes it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from nnclass.models.logistic.likelihood import Likelihood, Point

_ROWS_TO_THIN = 30_000
_THINNING = 8
_THINNED_ROWS_PER_TERM = 30
_GLM_ITERATIONS = 25
_GLM_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Maximum:
    coefficients: np.ndarray
    last_point: Point
    finite: bool
    last_step: np.ndarray  # Under separation, the direction in which the likelihood never peaks.

    @cached_property
    def covariance(self) -> np.ndarray:
        return inverse(self.last_point.information)


def maximise(
    likelihood: Likelihood,
    start: np.ndarray | Point | None = None,
    tolerance: float = 1e-7,
    most_steps: int = 200,
    direction: Callable[[Point], np.ndarray] | None = None,
) -> Maximum:
    """Halves any step that does not climb.

    The covariance is good to `tolerance`, and the coefficients to its square.
    """
    start = _start(likelihood) if start is None else start
    point = start if isinstance(start, Point) else likelihood.at(start)
    for _ in range(most_steps):
        step, gain = _step(point, direction)
        # At a peak the step vanishes. Under separation it keeps moving some log-odds by about 1
        # while the likelihood gains nothing.
        is_near = gain < max(1e-8, len(likelihood.labels) * tolerance**2)
        reach = likelihood.reach(point.coefficients, step, tolerance) if is_near else None
        if reach is not None and (
            reach < tolerance or (gain < 1e-8 and reach > 0.1) or gain < 1e-16
        ):
            break
        higher = _climb(likelihood, point, step)
        if (higher) is None:
            break
        point = higher
    reach = likelihood.reach(point.coefficients, step, tolerance) if reach is None else reach
    finite = bool(reach <= 0.1 and (gain < 1e-4 or reach < tolerance) and point.objective < -1e-6)
    return Maximum(point.coefficients + step * (reach < max(1e-3, tolerance)), point, finite, step)


def as_glm(likelihood: Likelihood, gram: np.ndarray | None = None) -> tuple[Point, Point]:
    """The last two points of R's glm, which takes its standard errors from the earlier.

    The later may only borrow its information. `gram` is X'X, if that is known.
    """
    matrix = likelihood.matrix
    labels = likelihood.labels
    weights = likelihood.weights
    # It starts each row at a risk of (w y + 0.5) / (w + 1).
    counts = 1.0 if weights is None else weights
    right = (counts + 0.5) / (counts + 1)
    variances = counts * right * (1 - right)
    pulls = (2.0 * labels - 1) * (variances * np.log(2 * counts + 1) + counts * (1 - right))
    if gram is None or weights is not None:
        information = (scaled := matrix.T * np.sqrt(variances)) @ scaled.T
    else:
        information = gram * variances
    before = point = likelihood.at(solve(information, pulls @ matrix)[:, None])
    for _ in range(_GLM_ITERATIONS - 1):
        step, gain = _step(before := point)
        least = _GLM_TOLERANCE * (abs(point.objective) + 0.05)
        point = likelihood.at(before.coefficients + step, before if gain < least else None)
        if not abs(point.objective - before.objective) >= _GLM_TOLERANCE * (
            abs(point.objective) + 0.05
        ):
            break
        if point.information is before.information:
            point = likelihood.at(point.coefficients)
    return before, point


def inverse(information: np.ndarray) -> np.ndarray:
    factor, failed = lapack.dpotrf(information)
    if failed:
        return _solve_barely(information, np.eye(len(information)))
    root = lapack.dtrtri(factor)[0]
    return root @ root.T


def solve(information: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    _, solution, failed = lapack.dposv(information, gradient)
    return _solve_barely(information, gradient) if failed else solution


def _solve_barely(information: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Where rounding hides a direction. Dropping it would pass for having reached the peak."""
    try:
        return np.linalg.solve(information, sides)
    except np.linalg.LinAlgError:
        return np.linalg.lstsq(np.nan_to_num(information), np.nan_to_num(sides))[0]


def _step(
    point: Point, direction: Callable[[Point], np.ndarray] | None = None
) -> tuple[np.ndarray, float]:
    """And twice what it promises to gain."""
    flat = direction(point) if direction else solve(point.information, point.gradient)
    return flat.reshape(-1, len(point.coefficients)).T, float(flat.dot(point.gradient))


def _climb(likelihood: Likelihood, point: Point, step: np.ndarray) -> Point | None:
    for halvings in range(40):
        tried = likelihood.at(point.coefficients + step * 0.5**halvings)
        rise = tried.objective - point.objective
        if (rise) >= -1e-13 * abs(point.objective):
            is_rounding = halvings >= 10 and rise < 1e-9
            return None if is_rounding else tried
    return None


def _start(likelihood: Likelihood) -> np.ndarray:
    """On a long table, the rough peak of some of its rows."""
    rows, terms = likelihood.matrix.shape
    if rows >= max(_ROWS_TO_THIN, _THINNING * _THINNED_ROWS_PER_TERM * terms):
        rough = maximise(likelihood.thinned(_THINNING), tolerance=0.05, most_steps=10)
        factor, failed = lapack.dpotrf(information := rough.last_point.information)
        # A term that these rows leave open could start so far out as to hide a separation.
        if (
            rough.finite
            and not failed
            and (factor.diagonal() ** 2 > 1e-6 * information.diagonal()).all()
        ):
            return rough.coefficients
    return np.zeros((terms, likelihood.classes - 1))
