"""Coefficients in the predictors' own units, with what is known of their errors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.special import chdtrc, fdtrc, stdtrit

_TERMS_FOR_SPARSE = 500


@dataclass(frozen=True)
class Inference:
    coefficients: np.ndarray  # (columns, classes - 1), with zeros for columns that were left out.
    covariance: np.ndarray  # (classes - 1, columns, classes - 1, columns)
    errors: np.ndarray  # Shaped as `coefficients`. They can be from one step earlier, as R's are.
    degrees: np.ndarray  # Of each coefficient's t. Infinite where intervals are normal.
    is_kept: np.ndarray

    @classmethod
    def pooled(cls, fits: list[Self], residual_degrees: float) -> Self:
        """By Rubin's rules, with Barnard and Rubin's degrees of freedom, as R's mice has them."""
        count, shape = len(fits), fits[0].covariance.shape
        estimates = np.array([fit.coefficients.T.ravel() for fit in fits])
        between = np.cov(estimates.T).reshape(shape) * (1 + 1 / count)
        covariance = between + sum(fit.covariance for fit in fits) / count
        variances = diagonal(covariance)
        lost = (diagonal(between) / np.where(variances > 0, variances, 1)).clip(1e-4, 1 - 1e-4)
        complete = min(residual_degrees, fits[0].degrees.min())
        observed = (complete + 1) / (complete + 3) * complete * (1 - lost)
        return cls(
            np.mean([fit.coefficients for fit in fits], axis=0),
            covariance,
            np.sqrt(variances),
            1 / (lost**2 / (count - 1) + 1 / observed),
            np.any([fit.is_kept for fit in fits], axis=0),
        )

    def contrast(self, rows: np.ndarray, place: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's sum of one class's coefficients, and the ends of its 95% interval."""
        used = np.flatnonzero(rows.any(axis=0))
        rows, covariance = rows[:, used], self.covariance[place, :, place][np.ix_(used, used)]
        sums = rows @ self.coefficients[used, place]
        errors = np.sqrt((rows @ covariance * rows).sum(axis=1).clip(0))
        half = stdtrit(self.degrees[used, place].min(initial=np.inf), 0.975) * errors
        return sums, sums - half, sums + half

    def wald_test(self, columns: list[int]) -> tuple[float, int, float]:
        """That these coefficients are 0 for every class: chi-square, its degrees, and p."""
        values = self.coefficients[columns].T.ravel()
        covariance = self.covariance[:, columns][..., columns].reshape(len(values), -1)
        scales = np.sqrt(np.abs(np.diag(covariance)))
        if not (np.isfinite(covariance).all() and scales.all()):
            return np.nan, len(values), np.nan
        spreads, axes = np.linalg.eigh(covariance / np.outer(scales, scales))
        if spreads[0] < 1e-13:  # As with more coefficients than groups.
            return np.nan, len(values), np.nan
        statistic, count = float(np.sum((values / scales @ axes) ** 2 / spreads)), len(values)
        if np.isinf(degrees := self.degrees[columns].mean()):
            return statistic, count, float(chdtrc(count, statistic))
        return statistic, count, float(fdtrc(count, degrees, statistic / count))


def diagonal(covariance: np.ndarray) -> np.ndarray:
    return np.einsum("kiki->ik", covariance)


def in_own_units(covariance: np.ndarray, back: np.ndarray) -> np.ndarray:
    """`back` takes one class's coefficients to its own units."""
    (own, kept), others = back.shape, len(covariance) // back.shape[1]
    transform: Any = back
    if kept > _TERMS_FOR_SPARSE:
        transform = csr_array(back)
    for _ in range(2):  # Each side in turn.
        covariance = np.concatenate(
            [transform @ each for each in covariance.reshape(others, kept, -1)]
        ).T
    return covariance.reshape(others, own, others, own)
