"""Ridge logistic regressions from a strong penalty to a weak one, for `auto` to choose between."""

from dataclasses import replace

import numpy as np

from nnclass.models.fitted import FittedModel, PartSize
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.model import LogisticModel, model_matrix
from nnclass.models.logistic.solver import maximise
from nnclass.models.request import FitRequest

_PRECISIONS = 3000, 300, 60, 15, 4, 1, 0.25  # Of a normal prior on each standardised term.


def newton_work(rows: int, terms: int, classes: int) -> float:
    return float(rows) * (min(rows, terms + 1) * (classes - 1)) ** 2


def fit_ridge_path(request: FitRequest) -> list[FittedModel]:
    design = request.train.design
    classes = len(request.classes)
    knots: list[list[float]] = [[] for _ in design.terms]
    matrix = model_matrix(design, knots)[:, 1:]
    # A level's indicator keeps a spread of at least 0.3, so that rare ones are shrunk more.
    least = np.array([1e-300 if term.level is None else 0.3 for term in design.terms])
    centres = matrix.mean(axis=0)
    spreads = np.maximum(matrix.std(axis=0), least)
    spreads[np.ptp(matrix, axis=0) <= 1e-14 * np.abs(centres)] = np.inf
    matrix = np.asfortranarray(
        np.column_stack([np.ones(len(matrix)), (matrix - centres) / spreads])
    )
    plain = Likelihood(matrix, request.train.labels, classes, weights=request.train.weights)
    plain, back = plain.in_span_of_rows()
    fits = []
    found = np.zeros((plain.matrix.shape[1], classes - 1))
    for precision in _PRECISIONS:
        if not request.sizes_only:
            found = maximise(replace(plain, precision=precision), found, 1e-3).coefficients
        slopes = (found if back is None else back @ found)[1:] / spreads[:, None]
        coefficients = np.vstack([found[0] - centres @ slopes, slopes])
        description = f"ridge logistic, prior sd {precision**-0.5:.2g}"
        size = PartSize(description, len(matrix), coefficients.size, None)
        fits.append(FittedModel.single(LogisticModel(knots, coefficients, False), size))
    request.progress.reach(1.0)
    return fits
