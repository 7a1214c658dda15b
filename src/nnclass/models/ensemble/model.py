"""A fitted ensemble."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from nnclass.data.design import Design, Variable
from nnclass.data.fields import RowFields
from nnclass.data.stored import Node
from nnclass.models.fitted import Model
from nnclass.models.loss import normalised
from nnclass.models.registry import dump_model, load_model
from nnclass.models.stacking import Placed, Stack, Stackable, stacked

LOWEST_LOG = -30.0  # So that one member's wild extrapolation cannot overrule all the others.


@dataclass
class EnsembleModel(Stackable):
    """`average` is the mean probability; `blend` a weighted sum of mean log-probabilities."""

    kind: ClassVar[str] = "ensemble"
    members: list[list[Model]]  # Each member's copies.
    weights: list[float]
    combine: str
    floors: np.ndarray  # Each class's least probability.

    @cached_property
    def outputs_within(self) -> int:  # type: ignore[override]
        copies = (copy for own in self.members for copy in own)
        return sum(len(self.floors) + getattr(each, "outputs_within", 0) for each in copies)

    @property
    def stack_key(self) -> Hashable:
        return self.combine, bool(self.floors.any())

    @staticmethod
    def stack(placed: Sequence[Placed], variables: list[Variable]) -> Stack:
        copies = []
        owners = []
        shares = []
        for owner, (model, chosen) in enumerate(placed):
            for weight, own in zip(model.weights, model.members, strict=True):
                copies += [Placed(copy, chosen) for copy in own]
                owners += [owner] * len(own)
                shares += [weight / len(own)] * len(own)
        inner = stacked(copies, variables)
        belongs = np.arange(len(placed))[:, None] == owners
        weights = belongs * shares
        spans = [slice(*np.flatnonzero(own)[[0, -1]] + [0, 1]) for own in belongs]
        floors = np.array([model.floors for model, _ in placed])[..., None]
        (combine, has_floors) = placed[0].model.stack_key
        rest = 1 - floors.sum(1, keepdims=True)

        def run(design: Design) -> np.ndarray:
            log_p = inner(design)
            shape = (len(placed), *log_p.shape[1:])
            log_p = log_p.reshape(len(copies), -1)
            if combine == "blend":
                total = normalised((weights @ np.maximum(log_p, LOWEST_LOG)).reshape(shape))
            else:
                means = [
                    _log_mean(log_p[at], own[at]) for own, at in zip(weights, spans, strict=True)
                ]
                total = np.array(means).reshape(shape)
            return np.log(floors + rest * np.exp(total)) if has_floors else total

        return run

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


def _log_mean(log_p: np.ndarray, weights: np.ndarray) -> np.ndarray:
    top = np.maximum.reduce(log_p)
    return top + np.log(weights @ np.exp(log_p - top))


def floors_for(rows: RowFields, doubting_rows: float) -> np.ndarray:
    """As in Laplace's rule of succession, so many rows can only make a model so sure."""
    return rows.outcome.class_sizes() / len(rows) * doubting_rows / (len(rows) + doubting_rows)
