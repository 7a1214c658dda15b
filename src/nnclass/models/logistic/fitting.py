"""From a logistic regression's spec to its coefficients and their tables."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from nnclass import limits
from nnclass.data.design import Design
from nnclass.errors import listed
from nnclass.models.fitted import FittedModel, PartSize, SizeGuideline
from nnclass.models.logistic.basis import Basis
from nnclass.models.logistic.effects import Effects, joint_tests
from nnclass.models.logistic.estimation import Estimate, estimate, with_sandwich
from nnclass.models.logistic.inference import Inference, diagonal, in_own_units
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.model import LogisticModel, model_matrix
from nnclass.models.logistic.sample_size import needed_for
from nnclass.models.logistic.summaries import coefficient_records, fit_record, pooled_fit_record
from nnclass.models.logistic.terms import Terms, state_terms
from nnclass.models.request import FitRequest
from nnclass.notices import Kind, Notice

if TYPE_CHECKING:
    from nnclass.config.models import LogisticSpec


@dataclass
class _Solution:
    """For one table without blanks."""

    coefficients: np.ndarray
    kept: np.ndarray
    is_ridge: bool
    takes_wild_cells: bool
    notices: list[Notice]
    inference: Inference | None = None
    statistics: dict[str, str | float] = field(default_factory=dict)


def fit_logistic(spec: "LogisticSpec", request: FitRequest) -> FittedModel:
    design, others = request.train.design, len(request.classes) - 1
    terms = state_terms(spec, design, request.train.weights)
    size, remedy = len(terms.columns) * others, "`drop` some columns, or use a network."
    limits.enforce(size, limits.LOGISTIC_PARAMETERS, "logistic parameters", remedy)
    solutions = [_solve(spec, terms, each, request) for each in design.completions()]
    request.progress.reach(1.0)
    model = LogisticModel(
        terms.knots,
        np.mean([each.coefficients for each in solutions], axis=0),
        all(each.takes_wild_cells for each in solutions),
        terms.products,
    )
    fit = FittedModel.single(model, _size(terms, solutions[0], request))
    told = {notice.topic: notice for each in solutions for notice in each.notices}
    fit.notices = [*terms.notices, *told.values()]
    if inferences := [each.inference for each in solutions if each.inference]:
        inference, statistics = inferences[0], solutions[0].statistics
        if len(solutions) > 1:
            inference = Inference.pooled(inferences, max(1, float(statistics["df_residual"])))
            statistics = pooled_fit_record([each.statistics for each in solutions])
        names, classes = [column.name for column in terms.columns], request.classes[1:]
        contrasts, curves = Effects(inference, terms, design, request.train.weights).records(
            classes
        )
        fit.records = {
            "coefficients": coefficient_records(inference, names, classes),
            "fit": [statistics],
            "joint_tests": joint_tests(inference, terms, design),
            "contrasts": contrasts,
            "curves": curves,
        }
        fit.records = {kind: own for kind, own in fit.records.items() if own}
        roles = terms.roles
        fit.term_roles = [roles[at] for at in np.flatnonzero(inference.is_kept)] * others
    return fit


def _size(terms: Terms, solution: _Solution, request: FitRequest) -> PartSize:
    others, count = len(request.classes) - 1, len(solution.kept)
    description = "logistic" if others == 1 else "multinomial logistic"
    extras = ["splines"] * any(terms.knots) + ["interactions"] * bool(terms.products)
    description += f" with {' and '.join(extras)}" if extras else ""
    needed = needed_for(count - 1, np.bincount(request.train.labels))
    guideline = SizeGuideline(needed.rows, f"{needed} Set `l2`, or use fewer columns.", True)
    rows = len(request.train)
    return PartSize(description, rows, count * others, None if solution.is_ridge else guideline)


def _solve(
    spec: "LogisticSpec", terms: Terms, design: Design, request: FitRequest, separated: bool = False
) -> _Solution:
    """Maximum likelihood takes wild cells as they are, as R does. A penalised fit never does."""
    rows, others, weights = len(design), len(request.classes) - 1, request.train.weights
    names = [column.name for column in terms.columns]

    def standardised(own: Design) -> Basis:
        return Basis.standardised(model_matrix(own, terms.knots, terms.products), weights)

    basis, precision, notices = standardised(design), spec.l2 * rows, []
    if not precision and len(basis.kept) > rows:
        precision = 1.0
        text = (
            f"There are more terms ({len(names):,}) than rows ({rows:,}), so the fit has a ridge "
            "penalty: a normal prior with sd 1 on standardised terms."
        )
        notices.append(Notice.of(Kind.RIDGE, text))
    as_given = not (separated or precision)
    if design.originals and as_given:
        basis = standardised(design.as_given())
    basis = basis if precision else basis.independent(as_residuals=as_given or others == 1)
    if len(kept := basis.kept) < len(names):
        aliased = listed(names[term] for term in np.setdiff1d(np.arange(len(names)), kept))
        text = f"Left out as constant, or aliased with earlier terms: {aliased}."
        notices.append(Notice.of(Kind.TERMS_LEFT_OUT, text, aliased))
    solution = _Solution(np.zeros((len(names), others)), kept, bool(precision), as_given, notices)
    if request.sizes_only:
        return solution

    likelihood = Likelihood(
        basis.matrix, request.train.labels, others + 1, precision=precision, weights=weights
    )
    predictors = [names[term] for term in kept[1:]]
    found = estimate(likelihood, predictors, spec.separation, request.with_inference)
    if found.notice and spec.separation != "keep":
        # A prior is on the terms themselves.
        if as_given and (design.originals or (basis.has_residuals and others > 1)):
            return _solve(spec, terms, design, request, separated=True)
        solution.takes_wild_cells = False
    notices += filter(None, [found.notice])
    solution.coefficients[kept] = basis.to_own_units @ found.coefficients
    if not request.with_inference:
        return solution
    if (groups := request.train.rows.group_codes) is not None or weights is not None:
        found = with_sandwich(found, likelihood, groups)
    inference = _inference(found, basis, solution.coefficients)
    return replace(solution, inference=inference, statistics=fit_record(found, likelihood))


def _inference(found: Estimate, basis: Basis, coefficients: np.ndarray) -> Inference:
    back = np.zeros((len(coefficients), len(basis.kept)))
    back[basis.kept] = basis.to_own_units
    with np.errstate(all="ignore"):
        covariance = in_own_units(found.covariance, back)
        errors = np.sqrt(diagonal(covariance))
    if found.final_covariance is not None:
        covariance = in_own_units(found.final_covariance, back)
    degrees = np.full(errors.shape, found.degrees or np.inf, float)
    return Inference(
        coefficients, covariance, errors, degrees, np.isin(range(len(back)), basis.kept)
    )
