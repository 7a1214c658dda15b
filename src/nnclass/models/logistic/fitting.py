"""From a logistic regression's spec to its coefficients and their tables."""

from dataclasses import dataclass, field

import numpy as np

from nnclass import limits
from nnclass.data.design import Design
from nnclass.errors import listed
from nnclass.models.fitted import FittedModel, PartSize, SizeGuideline
from nnclass.models.logistic.basis import Basis
from nnclass.models.logistic.covariance import Covariance, covariance_of
from nnclass.models.logistic.effects import Effects, joint_tests
from nnclass.models.logistic.estimation import estimate
from nnclass.models.logistic.inference import Inference, diagonal, in_own_units
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.model import LogisticModel, model_matrix
from nnclass.models.logistic.sample_size import needed_for
from nnclass.models.logistic.summaries import coefficient_records, fit_record, pooled_fit_record
from nnclass.models.logistic.terms import Terms, state_terms
from nnclass.models.request import FitRequest
from nnclass.notices import Kind, Notice
from nnclass.parallel import ALONE
lazy from nnclass.config.models import LogisticSpec

_CELLS_FOR_THREADS = 400_000
_FARTHEST_CELL = 1e5  # Times as far from the median as any ordinary one.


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


def fit_logistic(spec: LogisticSpec, request: FitRequest) -> FittedModel:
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
        fit.records["coefficients"] = coefficient_records(inference, names, classes)
        if request.inference == "all":
            fit.records["fit"] = [statistics]
            _add_effects(fit, inference, terms, request)
    return fit


def _add_effects(fit: FittedModel, inference: Inference, terms: Terms, request: FitRequest) -> None:
    design, classes, roles = request.train.design, request.classes[1:], terms.roles
    contrasts, curves = Effects(inference, terms, design, request.train.weights).records(classes)
    fit.records["joint_tests"] = joint_tests(inference, terms, design)
    fit.records |= {"contrasts": contrasts, "curves": curves}
    fit.records = {kind: own for kind, own in fit.records.items() if own}
    fit.term_roles = [roles[at] for at in np.flatnonzero(inference.is_kept)] * len(classes)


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
    spec: LogisticSpec, terms: Terms, design: Design, request: FitRequest, separated: bool = False
) -> _Solution:
    """Maximum likelihood takes wild cells as they are, as R does. A penalised fit never does."""
    rows, others, weights = len(design), len(request.classes) - 1, request.train.weights
    names, with_errors = [column.name for column in terms.columns], request.inference != "nothing"
    workers = request.workers if rows * len(names) >= _CELLS_FOR_THREADS else ALONE

    def standardised(own: Design, about: np.ndarray | None = None) -> Basis:
        return Basis.standardised(
            model_matrix(own, terms.knots, terms.products, workers), weights, workers, about
        )

    basis, precision, notices = standardised(design), spec.l2 * rows, []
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
        notices.append(Notice.of(Kind.WILD_CELL, text, "multinomial"))
        as_given = False
    if has_wild_cells := bool(design.originals) and as_given:
        # About a mean that one cell has moved, all the others would look like the intercept.
        basis = standardised(design.as_given(), basis.centres)
    basis = basis if precision else basis.independent(as_given or others == 1, workers)
    if len(kept := basis.kept) < len(names):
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
        if as_given and (design.originals or (basis.has_residuals and others > 1)):
            return _solve(spec, terms, design, request, separated=True)
        solution.takes_wild_cells = False
    notices += filter(None, [found.notice])
    solution.coefficients[kept] = basis.to_own_units @ found.coefficients
    if not with_errors:
        return solution
    covariance = covariance_of(
        found, likelihood, request.train.rows.group_codes, request.inference == "all"
    )
    solution.inference = _inference(covariance, basis, solution.coefficients)
    solution.statistics = fit_record(found, likelihood, covariance.remark)
    return solution


def _past_precision(design: Design) -> str:
    """The variables with a cell beside whose square all the others are lost to rounding."""
    return listed(
        design.variables[at].name
        for at, values in design.originals.items()
        if (fence := design.variables[at].fence)
        if np.abs(values[design.rows] - fence.centre).max() > _FARTHEST_CELL * fence.reach
    )


def _inference(covariance: Covariance, basis: Basis, coefficients: np.ndarray) -> Inference:
    back, is_kept = (
        np.zeros((len(coefficients), len(basis.kept))),
        np.zeros(len(coefficients), bool),
    )
    back[basis.kept], is_kept[basis.kept] = basis.to_own_units, True
    of_errors = of_tests = in_own_units(covariance.of_errors, back)
    if covariance.of_tests is not covariance.of_errors:
        of_tests = in_own_units(covariance.of_tests, back)
    errors = np.sqrt(diagonal(of_errors))
    degrees = np.full(errors.shape, covariance.degrees or np.inf, float)
    return Inference(coefficients, of_tests, errors, degrees, is_kept)
