"""Coefficients in the predictors' own units, with what is known of their errors."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.special import chdtrc, fdtrc, stdtrit

from nnclass.models.logistic.small_samples import VarianceQuality

_TERMS_FOR_SPARSE = 500
_CORRECTED = "Few independent units bear on it, so it has a small-sample correction."
_TOO_FEW_UNITS = "Too few independent units bear on it for any test or interval."


@dataclass(frozen=True)
class Inference:
    coefficients: np.ndarray  # (columns, classes - 1), with zeros for columns that were left out.
    covariance: np.ndarray  # (classes - 1, columns, classes - 1, columns)
    errors: np.ndarray  # Shaped as `coefficients`. They can be from one step earlier, as R's are.
    quality: VarianceQuality  # Shaped as `coefficients`.
    is_kept: np.ndarray
    note: str = ""  # On all of the coefficients.

    @classmethod
    def withheld(cls, coefficients: np.ndarray, is_kept: np.ndarray, reason: str) -> Self:
        """Estimates whose errors are not known."""
        covariance = np.broadcast_to(np.nan, coefficients.T.shape * 2)
        errors = np.full(coefficients.shape, np.nan)
        return cls(
            coefficients, covariance, errors, VarianceQuality.exact(errors.shape), is_kept, reason
        )

    @classmethod
    def pooled(cls, fits: list[Self], residual_degrees: float) -> Self:
        """By Rubin's rules, with Barnard and Rubin's degrees of freedom, as R's mice has them."""
        count = len(fits)
        shape = fits[0].covariance.shape
        estimates = np.array([fit.coefficients.T.ravel() for fit in fits])
        between = np.cov(estimates.T).reshape(shape) * (1 + 1 / count)
        covariance = between + sum(fit.covariance for fit in fits) / count
        variances = diagonal(covariance)
        lost = (diagonal(between) / np.where(variances > 0, variances, 1)).clip(1e-4, 1 - 1e-4)
        complete = np.clip(fits[0].quality.stated_degrees.min(), 1e-9, residual_degrees)
        observed = (complete + 1) / (complete + 3) * complete * (1 - lost)
        bias = np.mean([fit.quality.bias for fit in fits], axis=0)
        degrees = np.mean([fit.quality.degrees for fit in fits], axis=0)
        quality = VarianceQuality(
            stated_degrees=1 / (lost**2 / (count - 1) + 1 / observed),
            bias=1 / (lost + (1 - lost) / bias),
            degrees=1 / (lost**2 / (count - 1) + (1 - lost) ** 2 / degrees),
        )
        return cls(
            np.mean([fit.coefficients for fit in fits], axis=0),
            covariance,
            np.sqrt(variances),
            quality,
            np.any([fit.is_kept for fit in fits], axis=0),
            fits[0].note,
        )

    def note_for(self, factor: float) -> str:
        """On a number whose reference distribution has this factor."""
        own = "" if factor == 1 else _TOO_FEW_UNITS if math.isnan(factor) else _CORRECTED
        return f"{self.note} {own}".strip()

    def contrast(self, rows: np.ndarray, place: int) -> tuple[np.ndarray, str]:
        """Each row's sum of one class's coefficients and the ends of its 95% interval; a note."""
        used = np.flatnonzero(rows.any(axis=0) & self.is_kept)
        if not len(used):
            return np.zeros((3, len(rows))), self.note
        rows = rows[:, used]
        covariance = self.covariance[place, :, place][np.ix_(used, used)]
        sums = rows @ self.coefficients[used, place]
        errors = np.sqrt((rows @ covariance * rows).sum(axis=1).clip(0))
        factor, degrees = self.quality[used, place].combined().reference()
        half = stdtrit(degrees, 0.975) * errors / np.sqrt(factor)
        return np.array([sums, sums - half, sums + half]), self.note_for(float(factor))

    def wald_test(self, columns: list[int]) -> dict[str, Any]:
        """That these coefficients are 0 for every class, as a row of joint_tests.csv."""
        values = self.coefficients[columns].T.ravel()
        covariance = self.covariance[:, columns][..., columns].reshape(len(values), -1)
        count = len(values)
        statistic = _quadratic_form(values, covariance)
        factor, degrees = map(float, self.quality[columns].combined().reference(count))
        if math.isinf(degrees):
            p_value = chdtrc(count, statistic * factor)
        else:
            p_value = fdtrc(count, degrees, statistic * factor / count)
        is_singular = math.isnan(statistic) and np.isfinite(covariance).all()
        return {
            "chi_square": math.nan if math.isnan(factor) else statistic,
            "df": count,
            "p_value": float(p_value),
            "note": self.note_for(math.nan if is_singular else factor),
        }


def _quadratic_form(values: np.ndarray, covariance: np.ndarray) -> float:
    """NaN where the covariance is unknown or singular, as with more coefficients than groups."""
    scales = np.sqrt(np.abs(np.diag(covariance)))
    if not (np.isfinite(covariance).all() and scales.all()):
        return math.nan
    spreads, axes = np.linalg.eigh(covariance / np.outer(scales, scales))
    if spreads[0] < 1e-13:
        return math.nan
    return float(np.sum((values / scales @ axes) ** 2 / spreads))


def diagonal(covariance: np.ndarray) -> np.ndarray:
    return np.einsum("kiki->ik", covariance)


def in_own_units(covariance: np.ndarray, back: np.ndarray) -> np.ndarray:
    """`back` takes one class's coefficients to its own units."""
    (own, kept) = back.shape
    others = len(covariance) // back.shape[1]
    transform: Any = back
    if kept > _TERMS_FOR_SPARSE:
        transform = csr_array(back)
    for _ in range(2):  # Each side in turn.
        covariance = np.concatenate(
            [transform @ each for each in covariance.reshape(others, kept, -1)]
        ).T
    return covariance.reshape(others, own, others, own)
