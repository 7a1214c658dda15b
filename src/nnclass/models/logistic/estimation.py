"""Logistic coefficients: by statsmodels where the maximum exists, and otherwise penalised."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from nnclass.errors import listed
from nnclass.host import muted_warnings
from nnclass.models.logistic.likelihood import Likelihood, Maximum
from nnclass.notices import Kind, Notice

WEAK_PRIOR_SD = 2.5
_ROWS_FOR_IRLS = 100_000


@dataclass(frozen=True)
class Estimate:
    coefficients: np.ndarray  # (terms, classes - 1)
    covariance: np.ndarray
    method: str
    notice: Notice | None = None


def estimate(likelihood: Likelihood, names: list[str], separation: str) -> Estimate:
    """The matrix is an intercept, then the standardised terms that `names` lists."""
    maximum = likelihood.maximise()
    if likelihood.precision:
        prior = (
            f"ridge: normal prior with sd {likelihood.precision**-0.5:.3g} on standardised terms"
        )
        return Estimate(maximum.coefficients, maximum.covariance, prior)
    if maximum.finite:
        return _by_statsmodels(likelihood, maximum)
    culprits = listed(names[term] for term in _separating_terms(likelihood, maximum.last_step))

    def separated(remedy: str) -> Notice:
        text = f"Separation on {culprits}: no finite estimate is the most likely. {remedy}"
        return Notice.of(Kind.SEPARATION, text)

    if separation == "keep":
        kept = Estimate(maximum.coefficients, maximum.covariance, "maximum likelihood")
        kept = _by_statsmodels(likelihood, maximum) if likelihood.classes == 2 else kept
        return replace(kept, notice=separated("Kept the value at which the solver stopped."))
    if likelihood.classes == 2:
        maximum, method = replace(likelihood, firth=True).maximise(), "Firth's penalised likelihood"
        refit = Estimate(maximum.coefficients, maximum.covariance, method)
    else:
        refit = estimate(replace(likelihood, precision=WEAK_PRIOR_SD**-2), names, separation)
    return replace(refit, notice=separated(f"Refitted by {refit.method}."))


def _by_statsmodels(likelihood: Likelihood, maximum: Maximum) -> Estimate:
    labels, matrix, start = likelihood.labels, likelihood.matrix, maximum.coefficients
    if likelihood.classes == 2 and (not maximum.finite or len(labels) <= _ROWS_FOR_IRLS):
        from statsmodels.genmod.families import Binomial

        glm = _glm_without_cycles()
        with muted_warnings():  # Separation has its own notice.
            # R's starting values and stopping rule, and so R's digits.
            fit = glm(labels, matrix, Binomial(), hasconst=True).fit(
                atol=1e-9, rtol=1e-8, maxiter=25
            )
        # Undamped steps can overshoot a peak that is there.
        if not maximum.finite or np.allclose(fit.params, start[:, 0], rtol=1e-3, atol=1e-3):
            return Estimate(fit.params[:, None], fit.cov_params(), "maximum likelihood")
    from statsmodels.discrete.discrete_model import MNLogit

    with muted_warnings():
        # Newton's method needs a fraction of IRLS's memory, but diverges from a poor start.
        model = MNLogit(labels, matrix, hasconst=True, check_rank=False)
        model.df_model = start.size - start.shape[1]
        fit = model.fit(start.T.ravel(), maxiter=3, disp=False)
    if np.isfinite(fit.params).all() and fit.normalized_cov_params is not None:
        return Estimate(fit.params, fit.normalized_cov_params, "maximum likelihood")
    # statsmodels overflows on log-odds past 709.
    return Estimate(maximum.coefficients, maximum.covariance, "maximum likelihood")


@cache
def _glm_without_cycles() -> Any:
    from statsmodels.genmod.generalized_linear_model import GLM

    class GLMWithoutCycles(GLM):
        def _update_history(self, step: Any, *arguments: Any) -> Any:
            history = super()._update_history(step, *arguments)
            # Each step refers to itself and to a copy of the matrix, which would otherwise stay
            # until the next garbage collection.
            vars(step).clear()
            return history

    return GLMWithoutCycles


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
