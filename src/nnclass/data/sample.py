"""Labelled rows of a table, before and after encoding."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nnclass.data.design import Design
from nnclass.data.rows import RowFields
from nnclass.data.table import Table


@dataclass(frozen=True)
class Sample:
    raw: Table
    predictors: Table  # `raw` itself, unless the dataset has a coding.
    positions: np.ndarray  # Of these rows in both tables.
    rows: RowFields

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def labels(self) -> np.ndarray:
        return self.rows.labels

    def take(self, chosen: np.ndarray) -> Self:
        return replace(self, positions=self.positions[chosen], rows=self.rows.take(chosen))


@dataclass(frozen=True)
class EncodedSample:
    design: Design
    rows: RowFields

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def labels(self) -> np.ndarray:
        return self.rows.labels

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(self.design.take(chosen), self.rows.take(chosen))
