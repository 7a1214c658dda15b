"""Logistic coefficients: as R gives them where the maximum exists, and otherwise penalised."""

from dataclasses import dataclass, replace

import numpy as np

from nnclass.errors import listed
from nnclass.host import muted_warnings
from nnclass.models.logistic.likelihood import Likelihood, Maximum
from nnclass.notices import Kind, Notice

WEAK_PRIOR_SD = 2.5
_PLAIN = "maximum likelihood"
_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Estimate:
    coefficients: np.ndarray  # (terms, classes - 1)
    covariance: np.ndarray
    method: str
    notice: Notice | None = None
    residuals: np.ndarray | None = None  # Where they go with `covariance` and not the estimate.
    final_covariance: np.ndarray | None = None  # Where `covariance` is from the step before.
    degrees: int | None = None  # Of t, where intervals are not normal.


def estimate(
    likelihood: Likelihood, names: list[str], separation: str, with_inference: bool = True
) -> Estimate:
    """The matrix is an intercept, then the standardised terms that `names` lists."""
    maximum = likelihood.maximise()
    if likelihood.precision:
        prior = (
            f"ridge: normal prior with sd {likelihood.precision**-0.5:.3g} on standardised terms"
        )
        return Estimate(maximum.coefficients, maximum.covariance, prior)
    if maximum.finite and not with_inference:
        return Estimate(maximum.coefficients, maximum.covariance, _PLAIN)
    if maximum.finite:
        return _as_r_would(likelihood, maximum)
    culprits = listed(names[term] for term in _separating_terms(likelihood, maximum.last_step))

    def separated(remedy: str) -> Notice:
        text = f"Separation on {culprits}: no finite estimate is the most likely. {remedy}"
        return Notice.of(Kind.SEPARATION, text)

    if separation == "keep":
        kept = Estimate(maximum.coefficients, maximum.covariance, _PLAIN)
        kept = _as_r_would(likelihood, maximum) if likelihood.classes == 2 else kept
        return replace(kept, notice=separated("Kept the value at which the solver stopped."))
    if likelihood.classes == 2:
        refit = _by_firth(likelihood)
    else:
        refit = estimate(replace(likelihood, precision=WEAK_PRIOR_SD**-2), names, separation)
    return replace(refit, notice=separated(f"Refitted by {refit.method}."))


def _by_firth(likelihood: Likelihood) -> Estimate:
    """The penalty pulls risks towards a half, so the intercept is refitted (Puhr et al., 2017)."""
    maximum, matrix = replace(likelihood, firth=True).maximise(), likelihood.matrix
    coefficients = maximum.coefficients.copy()
    intercept = replace(likelihood, matrix=matrix[:, :1], offset=matrix @ coefficients[:, 0])
    coefficients[0] += intercept.maximise().coefficients[0]
    method = "Firth's penalised likelihood with a corrected intercept"
    return Estimate(coefficients, maximum.covariance, method)


def _as_r_would(likelihood: Likelihood, maximum: Maximum) -> Estimate:
    if likelihood.classes == 2:
        found = _by_irls(likelihood)
        # Undamped steps can overshoot a peak that is there.
        if not maximum.finite or np.allclose(found.coefficients, maximum.coefficients, 1e-3, 1e-3):
            return replace(found, final_covariance=maximum.covariance if maximum.finite else None)
    elif likelihood.weights is None:
        from statsmodels.discrete.discrete_model import MNLogit

        start = maximum.coefficients
        with muted_warnings():
            model = MNLogit(likelihood.labels, likelihood.matrix, hasconst=True, check_rank=False)
            model.df_model = start.size - start.shape[1]
            fit = model.fit(start.T.ravel(), maxiter=3, disp=False)
        # It overflows on log-odds past 709.
        if np.isfinite(fit.params).all() and fit.normalized_cov_params is not None:
            return Estimate(fit.params, fit.normalized_cov_params, _PLAIN)
    return Estimate(maximum.coefficients, maximum.covariance, _PLAIN)


def _by_irls(likelihood: Likelihood) -> Estimate:
    """With the start and the stopping rule of R's glm, and so its digits."""
    matrix, labels = likelihood.matrix, likelihood.labels[:, None]
    weights = np.ones_like(labels) if likelihood.weights is None else likelihood.weights[:, None]
    risks = (weights * labels + 0.5) / (weights + 1)
    logits = np.log(risks / (1 - risks))
    deviance = -2 * float((weights * np.log(np.where(labels, risks, 1 - risks))).sum())
    for _ in range(25):
        variances, before = risks * (1 - risks), deviance
        covariance = np.linalg.pinv(likelihood.information(risks), 1e-16, hermitian=True)
        coefficients = covariance @ (matrix.T @ (weights * (variances * logits + labels - risks)))
        logits, deviance = matrix @ coefficients, -2 * likelihood.value(coefficients)
        risks = (1 / (1 + np.exp(-logits.clip(-700, 700)))).clip(_EPSILON, 1 - _EPSILON)
        if abs(deviance - before) < 1e-8 * (abs(deviance) + 0.1):
            break
    residuals = weights * (labels - risks) * variances / (risks * (1 - risks))
    return Estimate(coefficients, covariance, _PLAIN, residuals=residuals)


def with_sandwich(found: Estimate, likelihood: Likelihood, groups: np.ndarray | None) -> Estimate:
    """Standard errors for weighted or grouped rows, as R's svyglm gives them."""
    residuals = found.residuals
    if residuals is None:
        residuals = likelihood.residuals(
            np.exp(likelihood.log_probabilities(found.coefficients)[:, 1:])
        )
    scores = (residuals[:, :, None] * likelihood.matrix[:, None, :]).reshape(len(residuals), -1)
    if groups is not None:
        codes = np.unique(groups, return_inverse=True)[1]
        scores = np.column_stack([np.bincount(codes, column) for column in scores.T])
    influences, units = (scores - scores.mean(axis=0)) @ found.covariance, len(scores)
    covariance = (
        influences.T @ influences * units / (units - 1) if units > 1 else found.covariance * np.nan
    )
    errors = "sandwich" if groups is None else "cluster-robust"
    degrees = None if likelihood.weights is None else max(1, units - len(found.coefficients))
    method = f"{found.method}, with {errors} standard errors"
    return replace(
        found, covariance=covariance, final_covariance=None, method=method, degrees=degrees
    )


def _separating_terms(likelihood: Likelihood, direction: np.ndarray) -> np.ndarray:
    """Terms that split off a class by themselves, or else those that lead the runaway direction."""
    terms, alone = likelihood.matrix[:, 1:], np.zeros(likelihood.matrix.shape[1] - 1, bool)
    for label in range(likelihood.classes):
        inside, outside = terms[likelihood.labels == label], terms[likelihood.labels != label]
        alone |= (inside.max(axis=0) <= outside.min(axis=0)) | (
            inside.min(axis=0) >= outside.max(axis=0)
        )
    if alone.any():
        return np.flatnonzero(alone)
    strength = np.abs(direction[1:]).max(axis=1)
    return np.argsort(-strength)[: (strength >= 0.1 * strength.max()).sum()]
