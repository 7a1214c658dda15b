"""Labelled rows of a table, before and after encoding."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nnclass.data.design import Design
from nnclass.data.rows import RowFields
from nnclass.data.table import Rows, Table, as_slice
from nnclass.data.weights import Weights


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

    @cached_property
    def index(self) -> Rows:
        return as_slice(self.positions)

    def take(self, chosen: np.ndarray) -> Self:
        return replace(self, positions=self.positions[chosen], rows=self.rows.take(chosen))

    def followed_by(self, extra: Sample) -> Self:
        """Both are of one table."""
        positions = np.append(self.positions, extra.positions)
        return replace(self, positions=positions, rows=self.rows.followed_by(extra.rows))


@dataclass(frozen=True)
class EncodedSample:
    design: Design
    rows: RowFields

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def labels(self) -> np.ndarray:
        return self.rows.labels

    @property
    def weights(self) -> Weights:
        return self.rows.weights

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(self.design.take(chosen), self.rows.take(chosen))
