"""The part of a config that training needs: no files, no split and no results folder."""

from dataclasses import dataclass
from typing import Any

from nnclass.config.models import ModelSpec


@dataclass(frozen=True)
class SweepPoint:
    settings: dict[str, Any]
    model: ModelSpec
    scaling: str


@dataclass(frozen=True)
class SweepPlan:
    points: list[SweepPoint]
    folds: int
    seed: int
    where: str


@dataclass(frozen=True)
class Recipe:
    model: ModelSpec
    scaling: str
    seed: int
    sweep: SweepPlan | None
    where: str  # Where the model was declared, for errors.

    @property
    def model_fits(self) -> int:
        return 1 + (len(self.sweep.points) * self.sweep.folds if self.sweep else 0)
