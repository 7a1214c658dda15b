"""From a logistic regression's spec to its coefficients and their tables."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnclass import limits
from nnclass.data.design import Design
from nnclass.errors import NNClassError, listed
from nnclass.models.fitted import FittedModel, PartSize, SizeGuideline
from nnclass.models.logistic.aliasing import aliased_where_observed
from nnclass.models.logistic.basis import Basis
from nnclass.models.logistic.covariance import Covariance, covariance_of
from nnclass.models.logistic.effects import Effects, joint_tests
from nnclass.models.logistic.estimation import estimate
from nnclass.models.logistic.inference import Inference, diagonal, in_own_units
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.model import LogisticModel, model_matrix
from nnclass.models.logistic.sample_size import needed_for
from nnclass.models.logistic.summaries import (
    coefficient_records,
    estimate_records,
    fit_record,
    pooled_fit_record,
)
from nnclass.models.logistic.terms import Terms, state_terms
from nnclass.models.request import FitRequest
from nnclass.notices import Kind, Notice
from nnclass.parallel import ALONE
lazy from nnclass.config.models import LogisticSpec

_CELLS_FOR_THREADS = 400_000
_FARTHEST_CELL = 1e5  # Times as far from the median as any ordinary one.
_PENALISED = "A ridge penalty pulls estimates towards 0, so no test or interval would hold."
_IMPUTED = (
    "From multiple imputation of the blanks, and so not from the equation that predicts, which "
    "equation.csv gives."
)
_TWO_FITS = "The odds ratios come from a second fit, with the blanks multiply imputed."
_FILLED = "Blanks were filled with medians, as for predicting, which biases odds ratios too."
_NOT_IMPUTED = (
    "Filling blanks with medians biases odds ratios, so no test or interval would hold. A fit with "
    "the blanks imputed could not be made: {}"
)


@dataclass
class _Solution:
    """For one table without blanks."""

    coefficients: np.ndarray
    kept: np.ndarray
    is_ridge: bool
    takes_outliers: bool
    notices: list[Notice]
    inference: Inference | None = None
    statistics: dict[str, str | float] = field(default_factory=dict)


def fit_logistic(spec: LogisticSpec, request: FitRequest) -> FittedModel:
    terms, solutions = _solve_each_imputation(spec, request)
    request.progress.reach(1.0)
    model = LogisticModel(
        terms.knots,
        np.mean([each.coefficients for each in solutions], axis=0),
        all(each.takes_outliers for each in solutions),
        terms.products,
    )
    fit = FittedModel.single(model, _size(terms, solutions[0], request))
    fit.notices = [*terms.notices, *_notices(solutions)]
    if solutions[0].inference is None:
        return fit

    inference, statistics = _pooled(solutions)
    if request.imputed is not None:
        names = [column.name for column in terms.columns]
        fit.records["equation"] = estimate_records(inference, names, request.classes[1:])
    if request.imputed is not None and solutions[0].is_ridge:
        inference = replace(inference, note=f"{inference.note} {_FILLED}")
    elif request.imputed is not None:
        try:
            imputed = replace(request, train=request.imputed())
            imputed_terms, imputations = _solve_each_imputation(spec, imputed)
        except NNClassError as error:
            reason = _NOT_IMPUTED.format(error.problem)
            inference = Inference.withheld(inference.coefficients, inference.is_kept, reason)
            fit.notices.append(Notice.of(Kind.WITHHELD, reason))
        else:
            request = imputed
            terms = imputed_terms
            inference, imputed_statistics = _pooled(imputations)
            inference = replace(inference, note=f"{_IMPUTED} {inference.note}".strip())
            statistics |= {"odds_ratios_by": imputed_statistics["method"]}
            told = {notice.text for notice in fit.notices}
            news = (notice for notice in _notices(imputations) if notice.text not in told)
            fit.notices += [notice.within("For the odds ratios") for notice in news]
            fit.notices.append(Notice.of(Kind.BLANKS_FILLED, _TWO_FITS, "odds ratios"))
    _add_tables(fit, inference, statistics, terms, request)
    return fit


def _solve_each_imputation(
    spec: LogisticSpec, request: FitRequest
) -> tuple[Terms, list[_Solution]]:
    """One solution, unless the training rows were multiply imputed."""
    design = request.train.design
    terms = state_terms(spec, design, request.train.weights)
    size = len(terms.columns) * (len(request.classes) - 1)
    remedy = "`drop` some columns, or use a network."
    limits.enforce(size, limits.LOGISTIC_PARAMETERS, "logistic parameters", remedy)
    if design.draws:
        terms.aliased = aliased_where_observed(terms, design)
    return terms, [_solve(spec, terms, each, request) for each in design.completions()]


def _notices(solutions: list[_Solution]) -> list[Notice]:
    return list({notice.topic: notice for each in solutions for notice in each.notices}.values())


def _pooled(solutions: list[_Solution]) -> tuple[Inference, dict[str, Any]]:
    """The coefficients with their errors, and the row of fit.csv."""
    inferences = [each.inference for each in solutions if each.inference]
    statistics = [each.statistics for each in solutions]
    if len(solutions) == 1:
        return inferences[0], statistics[0]
    residual_degrees = max(1, float(statistics[0]["df_residual"]))
    return Inference.pooled(inferences, residual_degrees), pooled_fit_record(statistics)


def _add_tables(
    fit: FittedModel,
    inference: Inference,
    statistics: dict[str, Any],
    terms: Terms,
    request: FitRequest,
) -> None:
    design = request.train.design
    classes = request.classes[1:]
    names = [column.name for column in terms.columns]
    fit.records["coefficients"] = coefficient_records(inference, names, classes)
    if request.inference != "all":
        return
    contrasts, curves = Effects(inference, terms, design, request.train.weights).records(classes)
    fit.records["fit"] = [statistics]
    fit.records["joint_tests"] = joint_tests(inference, terms, design)
    fit.records |= {"contrasts": contrasts, "curves": curves}
    fit.records = {kind: records for kind, records in fit.records.items() if records}
    roles = terms.roles
    fit.term_roles = [roles[at] for at in np.flatnonzero(inference.is_kept)] * len(classes)


def _size(terms: Terms, solution: _Solution, request: FitRequest) -> PartSize:
    others = len(request.classes) - 1
    count = len(solution.kept)
    description = "logistic" if others == 1 else "multinomial logistic"
    extras = ["splines"] * any(terms.knots) + ["interactions"] * bool(terms.products)
    description += f" with {' and '.join(extras)}" if extras else ""
    needed = needed_for(count - 1, np.bincount(request.train.labels))
    guideline = SizeGuideline(needed.rows, f"{needed} Set `l2`, or use fewer columns.", True)
    rows = len(request.train)
    return PartSize(description, rows, count * others, None if solution.is_ridge else guideline)


def _solve(
    spec: LogisticSpec, terms: Terms, design: Design, request: FitRequest, separated: bool = False
) -> _Solution:
    """Maximum likelihood takes wild cells as they are, as R does. A penalised fit never does."""
    rows = len(design)
    others = len(request.classes) - 1
    weights = request.train.weights
    names = [column.name for column in terms.columns]
    with_errors = request.inference != "nothing"
    workers = request.workers if rows * len(names) >= _CELLS_FOR_THREADS else ALONE

    def standardised(own: Design, about: np.ndarray | None = None) -> Basis:
        matrix = model_matrix(own, terms.knots, terms.products, workers)
        if not spec.l2:
            matrix[:, terms.aliased] = 0  # A constant term is left out.
        return Basis.standardised(matrix, weights, workers, about)

    basis = standardised(design)
    precision = spec.l2 * rows
    notices = []
    if not precision and len(basis.kept) > rows:
        precision = 1.0
        text = (
            f"There are more terms ({len(names):,}) than rows ({rows:,}), so the fit has a ridge "
            "penalty: a normal prior with sd 1 on standardised terms."
        )
        notices.append(Notice.of(Kind.RIDGE, text))
    as_given = not (separated or precision)
    if as_given and others > 1 and (names_past := _past_precision(design)):
        text = f"A cell of {names_past} is too far out for a multinomial fit, so it is drawn in."
        notices.append(Notice.of(Kind.OUTLIER, text, "multinomial"))
        as_given = False
    has_wild_cells = bool(design.unclipped) and as_given
    if has_wild_cells:
        # About a mean that one cell has moved, all the others would look like the intercept.
        basis = standardised(design.with_outliers(), basis.centres)
    basis = basis if precision else basis.independent(as_given or others == 1, workers)
    kept = basis.kept
    if len(kept) < len(names):
        aliased = listed(names[term] for term in np.setdiff1d(np.arange(len(names)), kept))
        text = f"Left out as constant, or aliased with earlier terms: {aliased}."
        notices.append(Notice.of(Kind.TERMS_LEFT_OUT, text, aliased))
    solution = _Solution(np.zeros((len(names), others)), kept, bool(precision), as_given, notices)
    if request.sizes_only:
        return solution

    likelihood = Likelihood(
        basis.matrix,
        request.train.labels,
        others + 1,
        precision=precision,
        weights=weights,
        workers=workers,
    )
    predictors = [names[term] for term in kept[1:]]
    found = estimate(
        likelihood, predictors, spec.separation, with_errors, basis.gram, has_wild_cells
    )
    if found.notice and spec.separation != "keep":
        # A prior is on the terms themselves.
        if as_given and (design.unclipped or (basis.has_residuals and others > 1)):
            return _solve(spec, terms, design, request, separated=True)
        solution.takes_outliers = False
    notices += filter(None, [found.notice])
    solution.coefficients[kept] = basis.to_own_units @ found.coefficients
    if not with_errors:
        return solution
    if precision:
        is_kept = np.isin(np.arange(len(names)), kept)
        solution.inference = Inference.withheld(solution.coefficients, is_kept, _PENALISED)
        solution.statistics = fit_record(found, likelihood, "")
        return solution
    covariance = covariance_of(
        found, likelihood, request.train.rows, basis.to_own_units, request.inference == "all"
    )
    solution.inference = _inference(covariance, basis, solution.coefficients)
    solution.statistics = fit_record(
        found, likelihood, covariance.remark, covariance.design_effects
    )
    return solution


def _past_precision(design: Design) -> str:
    """The variables with a cell beside whose square all the others are lost to rounding."""
    return listed(
        design.variables[at].name
        for at, values in design.unclipped.items()
        if (fence := design.variables[at].fence)
        if np.abs(values[design.rows] - fence.centre).max() > _FARTHEST_CELL * fence.reach
    )


def _inference(covariance: Covariance, basis: Basis, coefficients: np.ndarray) -> Inference:
    back = np.zeros((len(coefficients), len(basis.kept)))
    is_kept = np.zeros(len(coefficients), bool)
    back[basis.kept] = basis.to_own_units
    is_kept[basis.kept] = True
    of_errors = of_tests = in_own_units(covariance.of_errors, back)
    if covariance.of_tests is not covariance.of_errors:
        of_tests = in_own_units(covariance.of_tests, back)
    errors = np.sqrt(diagonal(of_errors))
    quality = covariance.quality[is_kept.cumsum() - 1]  # That of a term left out is never read.
    return Inference(coefficients, of_tests, errors, quality, is_kept)
