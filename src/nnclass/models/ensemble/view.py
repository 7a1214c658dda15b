"""A model that sees the variables otherwise than the encoder gives them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from nnclass.data.design import Design, Variable
from nnclass.data.stored import Node
from nnclass.models.ensemble.level_statistics import LevelStatistics
from nnclass.models.fitted import Model
from nnclass.models.registry import dump_model, load_model
from nnclass.models.stacking import Placed, Stack, Stackable, stacked


@dataclass
class ViewModel(Stackable):
    """The `statistics` are added after the variables, and then only the `chosen` are kept."""

    kind: ClassVar[str] = "view"
    statistics: list[LevelStatistics]
    chosen: np.ndarray | None
    model: Model

    @property
    def outputs_within(self) -> int:  # type: ignore[override]
        return getattr(self.model, "outputs_within", 0)

    @staticmethod
    def stack(placed: Sequence[Placed], variables: list[Variable]) -> Stack:
        inside = []
        statistics = list[LevelStatistics]()
        added = list[Variable]()
        for view, chosen in placed:
            own = [replace(each, variable=int(chosen[each.variable])) for each in view.statistics]
            new = [variable for each in own for variable in each.variables(variables)]
            seen = np.append(chosen, len(variables) + len(added) + np.arange(len(new)))
            inside.append(Placed(view.model, seen if view.chosen is None else seen[view.chosen]))
            statistics = statistics + own
            added = added + new
        inner = stacked(inside, variables + added)

        def run(design: Design) -> np.ndarray:
            return inner(
                design.extended(added, [a for each in statistics for a in each.of(design)])
            )

        return run if statistics else inner

    def dump(self) -> Node:
        statistics = [each.dump() for each in self.statistics]
        return {"statistics": statistics, "chosen": self.chosen, "model": dump_model(self.model)}

    @classmethod
    def load(cls, node: Node) -> Self:
        statistics = list(map(LevelStatistics.load, node["statistics"]))
        return cls(statistics, node["chosen"], load_model(node["model"]))
