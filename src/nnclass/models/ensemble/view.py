"""A model that sees the variables otherwise than the encoder gives them."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from nnclass.data.design import Design
from nnclass.data.stored import Node
from nnclass.models.ensemble.level_statistics import LevelStatistics, with_statistics
from nnclass.models.fitted import Model
from nnclass.models.registry import dump_model, load_model


@dataclass
class ViewModel:
    """The `statistics` are added after the variables, and then only the `chosen` are kept."""

    kind: ClassVar[str] = "view"
    statistics: list[LevelStatistics]
    chosen: np.ndarray | None
    model: Model

    def log_probabilities(self, design: Design) -> np.ndarray:
        if self.statistics:
            design = with_statistics(
                design, {each.variable: each.of(design) for each in self.statistics}
            )
        return self.model.log_probabilities(
            design if self.chosen is None else design.select(self.chosen.tolist())
        )

    def dump(self) -> Node:
        statistics = [each.dump() for each in self.statistics]
        return {"statistics": statistics, "chosen": self.chosen, "model": dump_model(self.model)}

    @classmethod
    def load(cls, node: Node) -> Self:
        statistics = list(map(LevelStatistics.load, node["statistics"]))
        return cls(statistics, node["chosen"], load_model(node["model"]))
