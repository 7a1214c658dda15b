"""Logistic coefficients: as R gives them where the maximum exists, and otherwise penalised."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nnclass.errors import listed
from nnclass.models.logistic.firth import maximise_firth
from nnclass.models.logistic.likelihood import Likelihood, Point
from nnclass.models.logistic.solver import Maximum, as_glm, maximise
from nnclass.notices import Kind, Notice

WEAK_PRIOR_SD = 2.5
_MOST_TERMS_FOR_FIRTH = 1000  # Past this it takes minutes.
_PLAIN = "maximum likelihood"


@dataclass(frozen=True)
class Estimate:
    coefficients: np.ndarray  # (terms, classes - 1)
    log_likelihood: float
    maximum: Maximum
    method: str
    notice: Notice | None = None
    step_before: Point | None = None  # R's glm takes its standard errors from there.
    shrinkage: float = 0  # The degrees of freedom that a ridge penalty takes away.

    @property
    def effective_size(self) -> float:
        return self.coefficients.size - self.shrinkage

    @classmethod
    def at(cls, maximum: Maximum, method: str = _PLAIN) -> Self:
        return cls(maximum.coefficients, maximum.last_point.log_likelihood, maximum, method)


def estimate(
    likelihood: Likelihood,
    names: list[str],
    separation: str,
    with_errors: bool = True,
    gram: np.ndarray | None = None,
    has_wild_cells: bool = False,
) -> Estimate:
    """The matrix is an intercept, then the standardised terms that `names` lists."""
    tolerance = 1e-7 if with_errors else 1e-5
    if likelihood.precision:
        (narrow, back) = likelihood.in_span_of_rows()
        spread = likelihood.precision**-0.5
        maximum = maximise(narrow, tolerance=tolerance)
        shrinkage = narrow.share_of_prior(maximum.covariance) if with_errors else 0
        if back is not None:
            # Outside the span of the rows, the prior alone decides.
            shrinkage += (len(back) - back.shape[1]) * (likelihood.classes - 1)
            maximum = replace(maximum, coefficients=back @ maximum.coefficients)
        method = f"ridge: normal prior with sd {spread:.3g} on standardised terms"
        return replace(Estimate.at(maximum, method), shrinkage=shrinkage)
    if likelihood.classes == 2 and (with_errors or separation == "keep"):
        found = _as_r_would(likelihood, gram, has_wild_cells or separation == "keep")
    else:
        found = Estimate.at(maximise(likelihood, tolerance=tolerance))
    if found.maximum.finite:
        return found
    culprits = listed(names[at] for at in _separating_terms(likelihood, found.maximum.last_step))
    if separation == "keep":
        remedy = "Kept the value at which the solver stopped."
    else:
        weak = replace(likelihood, precision=WEAK_PRIOR_SD**-2)
        suits_firth = likelihood.classes == 2 and len(names) <= _MOST_TERMS_FOR_FIRTH
        found = (
            _by_firth(likelihood) if suits_firth else estimate(weak, names, separation, with_errors)
        )
        remedy = f"Refitted by {found.method}."
    text = f"Separation on {culprits}: no finite estimate is the most likely. {remedy}"
    return replace(found, notice=Notice.of(Kind.SEPARATION, text))


def _as_r_would(likelihood: Likelihood, gram: np.ndarray | None, is_extreme: bool) -> Estimate:
    """R's floor under each row's odds shows only in a fit that `is_extreme`."""
    floored = replace(likelihood, least_odds=np.finfo(float).eps) if is_extreme else likelihood
    before, last = as_glm(floored, gram)
    # Its steps are undamped, and can overshoot a peak that is there.
    has_climbed = not is_extreme and last.objective >= -len(likelihood.labels) * np.log(2)
    maximum = maximise(likelihood, last, tolerance=2e-6) if has_climbed else None
    if not (maximum and (maximum.finite or last.objective > -1e-3)):  # The last is full separation.
        maximum = maximise(likelihood)
    gaps = np.abs(last.coefficients - maximum.coefficients) / (1 + np.abs(maximum.coefficients))
    gap = gaps.max()
    if not np.isfinite(gap) or (maximum.finite and gap > 1e-3):
        return Estimate.at(maximum)
    return Estimate(last.coefficients, last.log_likelihood, maximum, _PLAIN, step_before=before)


def _by_firth(likelihood: Likelihood) -> Estimate:
    """The penalty pulls risks towards a half, so the intercept is refitted (Puhr et al., 2017)."""
    matrix = likelihood.matrix
    maximum = maximise_firth(likelihood)
    coefficients = maximum.coefficients.copy()
    intercept = replace(likelihood, matrix=matrix[:, :1], offset=matrix @ coefficients[:, 0])
    coefficients[0] += (refitted := maximise(intercept)).coefficients[0]
    method = "Firth's penalised likelihood with a corrected intercept"
    return Estimate(coefficients, refitted.last_point.log_likelihood, maximum, method)


def _separating_terms(likelihood: Likelihood, direction: np.ndarray) -> np.ndarray:
    """Terms that split off a class by themselves, or else those that lead the runaway direction."""
    terms = likelihood.matrix[:, 1:]
    alone = np.zeros(likelihood.matrix.shape[1] - 1, bool)
    for label in range(likelihood.classes):
        inside = terms[likelihood.labels == label]
        outside = terms[likelihood.labels != label]
        alone |= (inside.max(axis=0) <= outside.min(axis=0)) | (
            inside.min(axis=0) >= outside.max(axis=0)
        )
    if alone.any():
        return np.flatnonzero(alone)
    strength = np.abs(direction[1:]).max(axis=1)
    return np.argsort(-strength)[: (strength >= 0.1 * strength.max()).sum()]
