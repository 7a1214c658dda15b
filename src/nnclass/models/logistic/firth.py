"""Firth's penalty for two classes: half the log-determinant of the information."""

from collections import deque
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.linalg import blas, lapack

from nnclass.models.logistic.likelihood import Likelihood, Point
from nnclass.models.logistic.solver import Maximum, maximise, solve

_CAUTIOUS_STEPS = 40
_MOST_TERMS_FOR_CAUTION = 100
_REMEMBERED_STEPS = 20


def maximise_firth(plain: Likelihood) -> Maximum:
    """There can be several peaks. Cautious steps come first, which keep to the nearest."""
    penalised = _Penalised(
        plain.matrix, plain.labels, 2, weights=plain.weights, workers=plain.workers
    )
    terms = plain.matrix.shape[1]
    steps = count()
    learned = _LearnedCurvature()

    def direction(point: Point) -> np.ndarray:
        if next(steps) >= _CAUTIOUS_STEPS or terms > _MOST_TERMS_FOR_CAUTION:
            return learned.direction(point)
        weights = _leverages(plain, point)[0] + (1.0 if plain.weights is None else plain.weights)
        return solve(
            replace(plain, weights=weights).at(point.coefficients).information, point.gradient
        )

    return maximise(penalised, np.zeros((terms, 1)), most_steps=1000, direction=direction)


def _leverages(likelihood: Likelihood, point: Point) -> tuple[np.ndarray, np.ndarray, float]:
    """With the risks, and the penalty."""
    root, failed = lapack.dpotrf(point.information)
    whitened = blas.dtrsm(1.0, root, likelihood.matrix, side=1)
    others, risks = np.exp(likelihood.log_probabilities(point.coefficients))
    variances = risks * others * (1.0 if likelihood.weights is None else likelihood.weights)
    penalty = -np.inf if failed else np.log(root.diagonal()).sum()
    return np.einsum("ij,ij->i", whitened, whitened) * variances, risks, penalty


class _Penalised(Likelihood):
    def at(self, coefficients: np.ndarray, nearby: Point | None = None) -> Point:
        leverages, risks, penalty = _leverages(self, point := super().at(coefficients))
        gradient = point.gradient + leverages * (0.5 - risks) @ self.matrix
        return point._replace(objective=point.objective + penalty, gradient=gradient)


class _LearnedCurvature:
    """L-BFGS on top of the information, which lacks the penalty's own curvature.

    Without it, a fit of nearly as many terms as rows takes hundreds of steps.
    """

    def __init__(self) -> None:
        self._last: Point | None = None
        self._changes: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_REMEMBERED_STEPS)

    def direction(self, point: Point) -> np.ndarray:
        last = self._last
        if last:
            move = (point.coefficients - last.coefficients)[:, 0]
            fall = last.gradient - point.gradient
            if move @ fall > 0:
                self._changes.append((move, fall))
        self._last = point
        step = point.gradient
        shares = []
        for move, fall in reversed(self._changes):
            shares.append(move @ step / (move @ fall))
            step = step - shares[-1] * fall
        step = solve(point.information, step)
        for (move, fall), share in zip(self._changes, reversed(shares), strict=True):
            step = step + move * (share - fall @ step / (move @ fall))
        return step
