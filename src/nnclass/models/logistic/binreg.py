"""`estimator: binreg`: censoring weights on the events alone, as in R's `mets::binreg`.

The default weights each row's likelihood. This regresses weight times outcome on all the rows, the
censored ones too, which solves sum x (w y - p) = 0 (Scheike, Zhang and Gerds, 2008).
"""

from dataclasses import dataclass, field, replace

import numpy as np

from nnclass.errors import FitError, NNClassError
from nnclass.models.logistic.likelihood import Likelihood, Point
from nnclass.models.logistic.solver import Solution, maximise
from nnclass.models.request import FitRequest

_METHOD = "binomial regression of the outcome weighted for censoring"
_REMEDY = "Or remove `estimator`, which weights whole rows instead."
# These belong to a likelihood of the rows, and here there is none.
UNDEFINED_STATISTICS = dict.fromkeys(["log_likelihood", "deviance", "null_deviance", "aic", "bic"])


def on_every_row(request: FitRequest) -> FitRequest:
    """The request with the censored rows too, and the weights moved from rows to events."""
    everyone = request.with_censored
    if everyone is None or len(request.classes) != 2:
        raise NNClassError(
            "`estimator: binreg` is for one kind of event under `follow_up`, as the model itself "
            "or a chain's first stage, and without a sweep.",
            f"With competing events, make it such a stage. {_REMEDY}",
        )
    if any(each.has_blanks for each in everyone.design.variables) or request.train.design.draws:
        problem = "`estimator: binreg` needs rows without blanks."
        raise NNClassError(problem, f"Use `impute: complete`. {_REMEDY}")
    outcome = everyone.outcome
    assert outcome.censoring_weights is not None
    # With weights, even of 1, the standard errors are the sandwich's.
    weights = outcome.sampling_weights
    rows = everyone.rows.with_arrays(
        censoring_weights=None,
        horizon_weights=None,
        sampling_weights=np.ones(len(outcome)) if weights is None else weights,
    )
    targets = outcome.labels * outcome.censoring_weights
    return replace(request, train=replace(everyone, rows=rows), targets=targets, imputed=None)


@dataclass(frozen=True)
class WeightedOutcomes(Likelihood):
    """Its `labels` are all 0. What the `targets` add is linear in the coefficients."""

    targets: np.ndarray = field(kw_only=True)

    @classmethod
    def of(cls, plain: Likelihood, targets: np.ndarray) -> WeightedOutcomes:
        labels = np.zeros_like(plain.labels)
        return cls(
            plain.matrix,
            labels,
            2,
            precision=plain.precision,
            weights=plain.weights,
            targets=targets,
        )

    def at(self, coefficients: np.ndarray, nearby: Point | None = None) -> Point:
        point = super().at(coefficients, nearby)
        pull = (self.targets * self.row_weights) @ self.matrix
        objective = point.objective + float(pull @ coefficients[:, 0])
        return point._replace(objective=objective, gradient=point.gradient + pull)

    def residuals(self, coefficients: np.ndarray) -> np.ndarray:
        return super().residuals(coefficients) + (self.targets * self.row_weights)[:, None]

    def solve(self) -> Solution:
        maximum = maximise(self, np.zeros((self.matrix.shape[1], 1)), most_steps=50)
        if not maximum.finite or self.precision:
            problem = "`estimator: binreg` has no finite estimate on these rows."
            raise FitError(problem, f"Use fewer terms, or merge rare levels. {_REMEDY}")
        return Solution.at(maximum, _METHOD)
