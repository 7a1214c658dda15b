"""From a logistic regression's spec to its terms and coefficients."""

from typing import TYPE_CHECKING

import numpy as np

from nnclass import limits
from nnclass.data.design import Design
from nnclass.data.table import match_name
from nnclass.data.weights import Weights
from nnclass.errors import NNClassError, listed, quoted, suggestion
from nnclass.models.fitted import FittedModel, PartSize, SizeGuideline, TermRole
from nnclass.models.logistic import splines
from nnclass.models.logistic.basis import Basis
from nnclass.models.logistic.estimation import estimate, with_sandwich
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.model import LogisticModel, model_matrix
from nnclass.models.logistic.sample_size import needed_for
from nnclass.models.logistic.summaries import coefficient_records, fit_records
from nnclass.models.request import FitRequest
from nnclass.notices import Kind, Notice

if TYPE_CHECKING:
    from nnclass.config.models import LogisticSpec


def fit_logistic(spec: "LogisticSpec", request: FitRequest, separated: bool = False) -> FittedModel:
    """Maximum likelihood takes wild cells as they are, as R does. A penalised fit never does."""
    design, rows, others = request.train.design, len(request.train), len(request.classes) - 1
    weights, groups = request.train.weights, request.train.rows.group_codes
    knots = _place_knots(spec, design, weights)
    names = ["(Intercept)"]
    roles: list[TermRole] = ["intercept"]
    for term, own in zip(design.terms, knots, strict=True):
        for primes in range(max(1, len(own) - 1)):
            names.append(term.name + "'" * primes)
            roles.append("spline" if own else "effect")
    remedy = "`drop` some columns, or use a network."
    limits.enforce(len(names) * others, limits.LOGISTIC_PARAMETERS, "logistic parameters", remedy)

    basis = Basis.standardised(model_matrix(design, knots), weights)
    precision, notices = spec.l2 * rows, []
    if not precision and len(basis.kept) > rows:
        precision = 1.0
        text = (
            f"There are more terms ({len(names):,}) than rows ({rows:,}), so the fit has a ridge "
            "penalty: a normal prior with sd 1 on standardised terms."
        )
        notices.append(Notice.of(Kind.RIDGE, text))
    as_given = not (separated or precision)
    if design.originals and as_given:
        basis = Basis.standardised(model_matrix(design.as_given(), knots), weights)
    basis = basis if precision else basis.independent(as_residuals=as_given or others == 1)
    kept = basis.kept
    if len(kept) < len(names):
        aliased = listed(names[term] for term in np.setdiff1d(np.arange(len(names)), kept))
        text = f"Left out as constant, or aliased with earlier terms: {aliased}."
        notices.append(Notice.of(Kind.TERMS_LEFT_OUT, text, aliased))
        names = [names[term] for term in kept]

    model = LogisticModel(knots, np.zeros((len(roles), others)), as_given)
    description = "logistic" if others == 1 else "multinomial logistic"
    description += " with splines" if any(knots) else ""
    needed = needed_for(len(kept) - 1, np.bincount(request.train.labels))
    guideline = SizeGuideline(needed.rows, f"{needed} Set `l2`, or use fewer columns.", True)
    size = PartSize(description, rows, len(kept) * others, None if precision else guideline)
    fit = FittedModel.single(model, size)
    fit.notices = notices
    if request.sizes_only:
        return fit

    likelihood = Likelihood(
        basis.matrix, request.train.labels, others + 1, precision=precision, weights=weights
    )
    found = estimate(likelihood, names[1:], spec.separation, request.with_inference)
    if found.notice and spec.separation != "keep":
        # A prior is on the terms themselves.
        if as_given and (design.originals or (basis.has_residuals and others > 1)):
            return fit_logistic(spec, request, separated=True)
        model.takes_wild_cells = False
    if found.notice:
        fit.notices.append(found.notice)
    model.coefficients[kept] = basis.to_own_units @ found.coefficients
    request.progress.reach(1.0)
    if not request.with_inference:
        return fit
    if weights is not None or groups is not None:
        found = with_sandwich(found, likelihood, groups)
    fit.records["coefficients"] = coefficient_records(
        found, basis.to_own_units, names, request.classes[1:]
    )
    fit.term_roles = [roles[term] for term in kept] * others
    fit.records["fit"] = fit_records(found, likelihood)
    return fit


def _place_knots(spec: "LogisticSpec", design: Design, weights: Weights) -> list[list[float]]:
    numbers = [term.name for term in design.terms if term.level is None]
    wanted = spec.splines
    if isinstance(wanted, int):
        counts = dict.fromkeys(numbers, splines.DEFAULT_KNOTS if wanted is True else wanted)
    else:
        counts = {}
        for name in wanted:
            if not (found := match_name(name, [*numbers, *design.left_out])):
                problem = f"`splines` names {quoted(name)}, which is not a number column in use."
                raise NNClassError(problem, suggestion(name, numbers))
            counts[found[0]] = wanted[name] if isinstance(wanted, dict) else splines.DEFAULT_KNOTS
    return [
        splines.place_knots(design.term_values(index), count, weights)
        if (count := counts.get(term.name))
        else []
        for index, term in enumerate(design.terms)
    ]
