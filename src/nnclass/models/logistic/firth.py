"""Firth's penalty for two classes: half the log-determinant of the information."""

from dataclasses import replace

import numpy as np

from nnclass.models.logistic.likelihood import Likelihood, Point
from nnclass.models.logistic.newton import inverse


class FirthLikelihood(Likelihood):
    def at(self, coefficients: np.ndarray, nearby: Point | None = None) -> Point:
        point, matrix = super().at(coefficients), self.matrix
        weights = 1.0 if self.weights is None else self.weights
        others, risks = np.exp(self.log_probabilities(coefficients))
        spreads = np.einsum("ij,ij->i", matrix @ inverse(point.information), matrix).clip(0)
        leverages = spreads * risks * others * weights
        return point._replace(
            height=point.height + np.linalg.slogdet(point.information)[1] / 2,
            gradient=point.gradient + leverages * (0.5 - risks) @ matrix,
            curvature=Likelihood.at(
                replace(self, weights=weights + leverages), coefficients
            ).information,
        )
