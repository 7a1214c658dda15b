"""A stored model, updated to new rows: its log-probabilities times a slope, plus intercepts."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
lazy from scipy.optimize import minimize

from nnclass.data.design import Design
from nnclass.data.fields import RowFields
from nnclass.data.stored import Node
from nnclass.errors import FitError
from nnclass.models.fitted import Model
from nnclass.models.loss import cross_entropy, from_logits
from nnclass.models.registry import dump_model, load_model

_LARGEST_SLOPE = 50


@dataclass
class RecalibratedModel:
    kind: ClassVar[str] = "recalibrated"
    model: Model
    intercepts: np.ndarray  # The first class's is 0.
    slope: float

    def log_probabilities(self, design: Design) -> np.ndarray:
        return self.updated(self.model.log_probabilities(design))

    def updated(self, log_p: np.ndarray) -> np.ndarray:
        return from_logits(self.slope * log_p + self.intercepts)

    def dump(self) -> Node:
        return {"model": dump_model(self.model), "intercepts": self.intercepts, "slope": self.slope}

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(load_model(node["model"]), node["intercepts"], node["slope"])


def recalibrate(
    model: Model, log_p: np.ndarray, rows: RowFields, with_slope: bool
) -> RecalibratedModel:
    """By maximum likelihood. With two classes, R's `y ~ offset(logit)` and `y ~ logit`."""
    truth = np.eye(log_p.shape[1])[rows.labels]
    shares = (np.ones(len(rows)) if rows.weights is None else rows.weights)[:, None] / len(rows)
    log_p = log_p - log_p.mean(axis=1, keepdims=True)

    def candidate(point: np.ndarray) -> RecalibratedModel:
        return RecalibratedModel(model, np.append(0, point[1:]), float(point[0]))

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        updated = candidate(point).updated(log_p)
        residuals = (np.exp(updated) - truth) * shares
        gradient = np.append((residuals * log_p).sum() * with_slope, residuals.sum(axis=0)[1:])
        return cross_entropy(updated, rows.outcome), gradient

    found = minimize(objective, np.eye(log_p.shape[1])[0], jac=True, options={"gtol": 1e-10})
    if abs(found.x[0]) > _LARGEST_SLOPE or (with_slope and found.fun < 1e-6):
        problem = "no finite slope fits these rows, or those of one of their folds."
        raise FitError(problem, "Use more rows, or --recalibrate intercept.")
    return candidate(found.x)
