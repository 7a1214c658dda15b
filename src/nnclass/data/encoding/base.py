"""What every kind of column's encoder does."""

from collections import Counter
from dataclasses import dataclass, field
from typing import ClassVar, Protocol, Self

import numpy as np

from nnclass.data.columns import Column
from nnclass.data.design import Variable
from nnclass.data.stored import Node
from nnclass.data.table import Table
from nnclass.notices import Kind, Notice

OTHER, MISSING = "(other)", "(missing)"


@dataclass
class UnusualCells:
    """By column and kind of notice, the cells of a sort that ordinary training rows lack."""

    counts: Counter[tuple[str, Kind]] = field(default_factory=Counter)
    examples: dict[tuple[str, Kind], str] = field(default_factory=dict)

    def add(self, column: str, kind: Kind, count: int, example: str = "") -> None:
        if count:
            self.counts[column, kind] += int(count)
            self.examples.setdefault((column, kind), example)


@dataclass(frozen=True)
class Roles:
    """The columns offered as predictors, and what the config says about them."""

    predictors: list[str]
    categorical: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    transforms: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class LeftOut:
    reason: str


class ColumnEncoder(Protocol):
    kind: ClassVar[str]
    name: str
    missing_rows: int

    @classmethod
    def learn(cls, table: Table, column: Column, rows: np.ndarray, roles: Roles) -> Self | LeftOut:
        """From these training rows alone."""

    @property
    def variables(self) -> list[Variable]: ...

    def encode(self, table: Table, rows: np.ndarray, unusual: UnusualCells) -> list[np.ndarray]:
        """One array for each variable."""

    def stand_in(self, kind: Kind) -> str:
        """In words, the value that a new sort of cell is given."""

    def describe(self) -> str: ...

    def notices(self) -> list[Notice]: ...

    def dump(self) -> Node: ...

    @classmethod
    def load(cls, node: Node) -> Self: ...
