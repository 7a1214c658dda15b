"""A fitted ensemble."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nnclass.data.design import Design
from nnclass.data.rows import RowFields
from nnclass.data.stored import Node
from nnclass.models.fitted import Model
from nnclass.models.loss import from_logits
from nnclass.models.registry import dump_model, load_model

LOWEST_LOG = -30.0  # So that one member's wild extrapolation cannot overrule all the others.


@dataclass
class EnsembleModel:
    kind: ClassVar[str] = "ensemble"
    members: list[list[Model]]  # Each member's copies.
    weights: list[float]
    combine: str
    floors: np.ndarray  # Each class's least probability.

    def log_probabilities(self, design: Design) -> np.ndarray:
        """`average` is the mean probability; `blend` a weighted sum of mean log-probabilities."""
        total: Any = -np.inf if self.combine == "average" else 0.0
        for weight, copies in zip(self.weights, self.members, strict=True):
            for copy in copies:
                log_p, copy_weight = copy.log_probabilities(design), weight / len(copies)
                if self.combine == "average":
                    total = np.logaddexp(total, log_p + np.log(copy_weight))
                else:
                    total = total + copy_weight * np.maximum(log_p, LOWEST_LOG)
        if not self.floors.any():
            return from_logits(total)
        return np.log(self.floors + (1 - self.floors.sum()) * np.exp(from_logits(total)))

    def dump(self) -> Node:
        return {
            "members": [[dump_model(copy) for copy in copies] for copies in self.members],
            "weights": self.weights,
            "combine": self.combine,
            "floors": self.floors,
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        members = [[load_model(copy) for copy in copies] for copies in node["members"]]
        return cls(members, node["weights"], node["combine"], node["floors"])


def floors_for(rows: RowFields, doubting_rows: float) -> np.ndarray:
    """As in Laplace's rule of succession, so many rows can only make a model so sure."""
    return rows.class_sizes() / len(rows) * doubting_rows / (len(rows) + doubting_rows)
