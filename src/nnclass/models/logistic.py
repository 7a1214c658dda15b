"""Binary and multinomial logistic regression, with its coefficient and fit tables."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nnclass import limits
from nnclass.data.design import Design
from nnclass.data.table import match_name
from nnclass.errors import NNClassError, listed, quoted, suggestion
from nnclass.models import splines
from nnclass.models.estimation import Estimate, estimate
from nnclass.models.likelihood import Likelihood
from nnclass.models.task import Fit, Records, Task, from_logits, single_fit

if TYPE_CHECKING:
    from nnclass.config.models import LogisticSpec

_ALIASED = 1e-10  # The share of a term's variance that earlier terms leave unexplained.


@dataclass
class LogisticModel:
    knots: list[list[float]]  # For each term of the design; empty for a straight line.
    coefficients: np.ndarray  # (1 + expanded terms, classes - 1), in the predictors' own units

    def log_probabilities(self, design: Design) -> np.ndarray:
        against_first = _expand(design, self.knots) @ self.coefficients
        return from_logits(np.column_stack([np.zeros(len(design)), against_first]))


def fit_logistic(spec: "LogisticSpec", task: Task) -> Fit:
    design, rows, others = task.train.design, len(task.train), len(task.classes) - 1
    knots = _place_knots(spec, design)
    names = ["(Intercept)"]
    for term, own in zip(design.terms, knots, strict=True):
        names += [term.name + "'" * primes for primes in range(max(1, len(own) - 1))]
    remedy = "`drop` some columns, or use a network."
    limits.enforce(len(names) * others, limits.LOGISTIC_PARAMETERS, "logistic parameters", remedy)

    matrix, centres, spreads = _standardised(_expand(design, knots))
    precision, notices = spec.l2 * rows, []
    if not precision and np.count_nonzero(spreads) > rows:
        precision = 1.0
        notices.append(
            f"There are more terms ({len(names):,}) than rows ({rows:,}), so the fit has a ridge "
            "penalty: a normal prior with sd 1 on standardised terms."
        )
    kept = np.flatnonzero(spreads) if precision else _independent_terms(matrix)
    if len(kept) < len(names):
        aliased = listed(names[term] for term in np.setdiff1d(np.arange(len(names)), kept))
        notices.append(f"Left out as constant, or aliased with earlier terms: {aliased}.")
        matrix, names = matrix[:, kept], [names[term] for term in kept]

    model = LogisticModel(knots, np.zeros((len(centres), others)))
    description = ("logistic" if others == 1 else "multinomial logistic") + " with splines" * any(
        knots
    )
    fit = single_fit(model, description, len(kept) * others, rows, precision > 0)
    fit.notices = notices
    if task.sizes_only:
        return fit

    likelihood = Likelihood(matrix, task.train.labels, others + 1, precision=precision)
    found = estimate(likelihood, names[1:], spec.separation)
    fit.notices += [found.notice] if found.notice else []
    to_own_units = np.diag(1 / spreads[kept])
    to_own_units[0, 1:] = -(centres[kept] / spreads[kept])[1:]
    model.coefficients[kept] = to_own_units @ found.coefficients
    fit.tables["coefficients"] = _coefficient_table(found, to_own_units, names, task.classes[1:])
    fit.tables["fit"] = _fit_table(found, likelihood)
    task.progress.reach(1.0)
    return fit


def _place_knots(spec: "LogisticSpec", design: Design) -> list[list[float]]:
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
        splines.place_knots(design.term_values(index), count)
        if (count := counts.get(term.name))
        else []
        for index, term in enumerate(design.terms)
    ]


def _expand(design: Design, knots: list[list[float]]) -> np.ndarray:
    """An intercept, then each term followed by its spline's bends."""
    matrix = np.ones((len(design), 1 + sum(max(1, len(own) - 1) for own in knots)), order="F")
    place = 1
    for term, own in enumerate(knots):
        values = design.term_values(term)
        for column in values, *splines.bends(values, own):
            matrix[:, place], place = column, place + 1
    return matrix


def _standardised(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In place, for the solvers' sake. A constant term becomes zeros, with a spread of 0."""
    centres, spreads = matrix.mean(axis=0), np.ones(matrix.shape[1])
    for term in range(1, len(spreads)):
        column = matrix[:, term]
        spreads[term] = column.std() if np.ptp(column) else 0
        column[:] = (column - centres[term]) / spreads[term] if spreads[term] else 0
    return matrix, centres, spreads


def _independent_terms(matrix: np.ndarray) -> np.ndarray:
    """Like R, keeps the earlier of aliased terms: Cholesky's method, skipping zero pivots."""
    gram = matrix.T @ matrix / len(matrix)
    factor = np.zeros_like(gram)
    for term in range(len(gram)):
        unexplained = gram[term:, term] - factor[term:, :term] @ factor[term, :term]
        if unexplained[0] > _ALIASED:
            factor[term:, term] = unexplained / np.sqrt(unexplained[0])
    return np.flatnonzero(np.diag(factor))


def _coefficient_table(
    found: Estimate, to_own_units: np.ndarray, names: list[str], classes: list[str]
) -> Records:
    from scipy.special import ndtr, ndtri

    records: Records = []
    for place, label in enumerate(classes):
        block = slice(place * len(names), (place + 1) * len(names))
        estimates = to_own_units @ found.coefficients[:, place]
        with np.errstate(all="ignore"):
            errors = np.sqrt(
                (to_own_units @ found.covariance[block, block] * to_own_units).sum(axis=1)
            )
            columns = {
                "estimate": estimates,
                "std_error": errors,
                "z": estimates / errors,
                "p_value": 2 * ndtr(-np.abs(estimates / errors)),
                "odds_ratio": np.exp(estimates),
                "odds_ratio_low": np.exp(estimates - ndtri(0.975) * errors),
                "odds_ratio_high": np.exp(estimates + ndtri(0.975) * errors),
            }
        records += [
            {"class": label, "term": name, **{key: float(row[at]) for key, row in columns.items()}}
            for at, name in enumerate(names)
        ]
    return records


def _fit_table(found: Estimate, likelihood: Likelihood) -> Records:
    counts, size = np.bincount(likelihood.labels), found.coefficients.size
    rows, others = len(likelihood.labels), likelihood.classes - 1
    deviance = -2 * likelihood.value(found.coefficients)
    statistics = {
        "part": "",
        "method": found.method,
        "rows": rows,
        "log_likelihood": -deviance / 2,
        "deviance": deviance,
        "df_residual": rows * others - size,
        "null_deviance": float(-2 * counts @ np.log(counts / rows)),
        "df_null": (rows - 1) * others,
        "aic": deviance + 2 * size,
        "bic": deviance + float(np.log(rows)) * size,
    }
    return [statistics]
