"""A column of numbers: transformed, with blanks filled and marked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from nnclass.data.columns import Column
from nnclass.data.design import Variable
from nnclass.data.encoding.base import MISSING, Roles, UnusualCells
from nnclass.data.encoding.kinds import not_a_number
from nnclass.data.stored import Node
from nnclass.data.table import Table
from nnclass.data.wild import Fence, learn_fence
from nnclass.errors import ColumnError
from nnclass.notices import Kind, Notice

_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log10": np.log10,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}


@dataclass
class NumberEncoder:
    kind: ClassVar[str] = "number"
    name: str
    median: float
    missing_rows: int
    indicator: bool
    transform: str | None
    fence: Fence | None

    @classmethod
    def learn(cls, table: Table, column: Column, rows: np.ndarray, roles: Roles) -> Self:
        transform = roles.transforms.get(column.name)
        numbers = _numbers(table, column, rows, transform)
        blank = np.isnan(numbers)
        median, missing_rows = float(np.median(numbers[~blank])), int(blank.sum())
        fence = None if column.name in roles.keep else learn_fence(numbers[~blank], median)
        return cls(column.name, median, missing_rows, missing_rows > 0, transform, fence)

    @property
    def variables(self) -> list[Variable]:
        number = Variable(self.name, self.name, fence=self.fence)
        return (
            [number, Variable(f"{self.name}={MISSING}", self.name)] if self.indicator else [number]
        )

    def encode(self, table: Table, rows: np.ndarray, unusual: UnusualCells) -> list[np.ndarray]:
        numbers = _numbers(table, table.column(self.name), rows, self.transform)
        blank = np.isnan(numbers)
        numbers[blank] = self.median
        if not self.missing_rows:
            unusual.add(self.name, Kind.NEW_BLANK, blank.sum())
        return [numbers, blank.astype(np.float64)] if self.indicator else [numbers]

    def stand_in(self, kind: Kind) -> str:
        return "the training median"

    def describe(self) -> str:
        return f"number, {self.transform}" if self.transform else "number"

    def notices(self) -> list[Notice]:
        return []

    def dump(self) -> Node:
        return {
            "name": self.name,
            "median": self.median,
            "missing_rows": self.missing_rows,
            "indicator": self.indicator,
            "transform": self.transform,
            "fence": self.fence and [self.fence.reach, self.fence.limit],
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(
            node["name"],
            node["median"],
            node["missing_rows"],
            node["indicator"],
            node["transform"],
            node["fence"] and Fence(node["median"], *node["fence"]),
        )


def _numbers(table: Table, column: Column, rows: np.ndarray, transform: str | None) -> np.ndarray:
    numbers = column.numbers[rows]
    if (bad := np.isinf(numbers)).any():
        raise not_a_number(table, column, rows[bad][0])
    if transform:
        with np.errstate(all="ignore"):
            before, numbers = numbers, _TRANSFORMS[transform](numbers)
        if (bad := ~np.isfinite(numbers) & ~np.isnan(before)).any():
            raise ColumnError(
                f"{transform} of {before[bad][0]:g} is not defined.",
                "Correct the value, list it under `missing:`, or change `transform:`.",
                table.where(column.name, rows[bad][0]),
            )
    return numbers
