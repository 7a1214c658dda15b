"""Firth's penalty for two classes: half the log-determinant of the information."""

from collections import deque

import numpy as np
from scipy.linalg import blas, lapack

from nnclass.models.logistic.likelihood import Likelihood, Point
from nnclass.models.logistic.newton import Maximum, maximise, solve

_REMEMBERED_STEPS = 20


def maximise_firth(plain: Likelihood) -> Maximum:
    penalised = _Penalised(
        plain.matrix, plain.labels, 2, weights=plain.weights, workers=plain.workers
    )
    start = np.zeros((plain.matrix.shape[1], 1))
    return maximise(penalised, start, most_steps=1000, direction=_LearnedCurvature().direction)


class _Penalised(Likelihood):
    def at(self, coefficients: np.ndarray, nearby: Point | None = None) -> Point:
        point = super().at(coefficients)
        root, failed = lapack.dpotrf(point.information)
        if failed:
            return point._replace(height=-np.inf)
        whitened = blas.dtrsm(1.0, root, self.matrix, side=1)
        others, risks = np.exp(self.log_probabilities(coefficients))
        leverages = np.einsum("ij,ij->i", whitened, whitened) * risks * others
        leverages *= 1.0 if self.weights is None else self.weights
        return point._replace(
            height=point.height + np.log(root.diagonal()).sum(),
            gradient=point.gradient + leverages * (0.5 - risks) @ self.matrix,
        )


class _LearnedCurvature:
    """L-BFGS on top of the information, which lacks the penalty's own curvature.

    Without it, a fit of nearly as many terms as rows takes hundreds of steps.
    """

    def __init__(self) -> None:
        self._last: Point | None = None
        self._changes: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_REMEMBERED_STEPS)

    def direction(self, point: Point) -> np.ndarray:
        if last := self._last:
            move, fall = (
                (point.coefficients - last.coefficients)[:, 0],
                last.gradient - point.gradient,
            )
            if move @ fall > 0:
                self._changes.append((move, fall))
        self._last, step, shares = point, point.gradient, []
        for move, fall in reversed(self._changes):
            shares.append(move @ step / (move @ fall))
            step = step - shares[-1] * fall
        step = solve(point.information, step)
        for (move, fall), share in zip(self._changes, reversed(shares), strict=True):
            step = step + move * (share - fall @ step / (move @ fall))
        return step
