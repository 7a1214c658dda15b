"""What every kind of column's encoder does."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from nnclass.data.design import Variable
from nnclass.data.encoders.drift import Tally
from nnclass.data.sample import Sample
from nnclass.data.stored import Node
from nnclass.data.table import Table
from nnclass.errors import NNClassError
from nnclass.notices import Kind, Notice

OTHER = "(other)"
MISSING = "(missing)"
IMPUTED = "a value predicted from the other columns"


@dataclass
class UnusualCells:
    """What has been seen so far of some rows that ordinary training rows lack, by column."""

    counts: Counter[tuple[str, Kind]] = field(default_factory=Counter)
    examples: dict[tuple[str, Kind], str] = field(default_factory=dict)
    tallies: dict[str, Tally] | None = None  # Kept only of rows that may have drifted.
    rows: int = 0
    number_counts: Any = 0  # As `Profiles.count` gives them.

    @classmethod
    def of_new_rows(cls) -> Self:
        return cls(tallies=defaultdict(Tally))

    def add(self, column: str, kind: Kind, count: int, example: str = "") -> None:
        if count:
            self.counts[column, kind] += int(count)
            self.examples.setdefault((column, kind), example)


@dataclass(frozen=True)
class LeftOut:
    reason: str


@dataclass(frozen=True)
class ColumnType:
    """What a column's cells mean."""

    kind: str  # Its encoder's.
    mark: str = ""  # That its numbers carry, or the layout of its dates.
    remark: str = ""  # Why, where a user might expect another type.


@dataclass(frozen=True)
class Roles:
    """The columns offered as predictors, and what the config says about them."""

    predictors: list[str]
    categorical: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    transforms: dict[str, str] = field(default_factory=dict)
    dates: dict[str, str] = field(default_factory=dict)  # With the layout, where one is given.
    # Decided once from the training rows, so that every fold reads a column alike.
    types: dict[str, ColumnType | LeftOut | NNClassError] = field(default_factory=dict)
    levels: dict[str, list[str]] = field(default_factory=dict)  # In order, where they are stated.
    imputes: bool = False  # A blank is then to be filled, and is no value of its own.

    def type_of(self, name: str) -> ColumnType:
        found = self.types[name]
        assert isinstance(found, ColumnType)
        return found


class ColumnEncoder(Protocol):
    kind: ClassVar[str]
    name: str
    missing_rows: int

    @classmethod
    def learn(cls, sample: Sample, name: str, roles: Roles) -> Self | LeftOut:
        """From these training rows alone."""

    @property
    def variables(self) -> list[Variable]: ...

    @property
    def fills_blanks(self) -> bool:
        """Some training cells had no value that could be imputed, and were marked instead."""

    def encode(self, table: Table, rows: np.ndarray, unusual: UnusualCells) -> list[np.ndarray]:
        """One array for each variable, with NaN or a negative code where it is to be filled."""

    def stand_in(self, kind: Kind) -> str:
        """In words, the value that a new sort of cell is given."""

    def drift(self, tally: Tally, training_rows: int) -> str | None:
        """In words, how new rows are unlike the training rows, apart from their blanks."""

    def describe(self) -> str: ...

    def notices(self) -> list[Notice]: ...

    def dump(self) -> Node: ...

    @classmethod
    def load(cls, node: Node) -> Self: ...
