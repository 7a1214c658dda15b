"""The covariance of estimated coefficients: the model's own, or a sandwich."""

from dataclasses import dataclass

import numpy as np
lazy from statsmodels.stats.sandwich_covariance import S_crosssection

from nnclass.models.logistic.estimation import Estimate
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.newton import inverse


@dataclass(frozen=True)
class Covariance:
    of_tests: np.ndarray
    of_errors: np.ndarray  # It can be from one step earlier, as R's is.
    remark: str = ""
    degrees: int | None = None  # Of t, where intervals are not normal.


def covariance_of(
    found: Estimate, likelihood: Likelihood, groups: np.ndarray | None, with_tests: bool = False
) -> Covariance:
    """For weighted or grouped rows, as R's svyglm gives it."""
    bread = inverse((found.step_before or found.maximum.last_point).information)
    if groups is None and likelihood.weights is None:
        if with_tests and found.step_before and found.maximum.finite:
            return Covariance(inverse(likelihood.at(found.maximum.coefficients).information), bread)
        return Covariance(bread, bread)
    residuals = likelihood.residuals(found.coefficients)
    if found.step_before:  # R's working residuals, times the weights of the step before.
        before, now = (
            likelihood.log_probabilities(each).sum(axis=0)
            for each in (found.step_before.coefficients, found.coefficients)
        )
        residuals = residuals * np.exp(np.maximum(before, -36) - np.maximum(now, -36))[:, None]
    scores = (residuals[:, :, None] * likelihood.matrix[:, None, :]).reshape(len(residuals), -1)
    filling, units = covariance_of_sum(scores, groups)
    return Covariance(
        sandwich := bread @ filling @ bread,
        sandwich,
        f", with {'sandwich' if groups is None else 'cluster-robust'} standard errors",
        None if likelihood.weights is None else max(1, units - len(found.coefficients)),
    )


def covariance_of_sum(rows: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, int]:
    """Of the sum of (rows, estimates), where groups are independent; and the number of those."""
    products, units, total = rows.T @ rows, len(rows), rows.sum(axis=0)
    if groups is not None:
        distinct, codes = np.unique(groups, return_inverse=True)
        products, units = S_crosssection(rows, codes), len(distinct)
    centred = products - np.outer(total, total) / units
    return centred * (units / (units - 1) if units > 1 else np.nan), units
