"""What is known of each row beside its predictors. Every per-row field is declared here alone."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from nnclass.data.columns import Column
from nnclass.data.table import Table
from nnclass.errors import NNClassError


@dataclass(frozen=True)
class RowFields:
    """Arrays with one entry for each row. They travel from the table to predictions.npz."""

    labels: np.ndarray
    ids: pa.Array
    groups: pa.DictionaryArray | None = None
    subgroups: pa.DictionaryArray | None = None
    repeat: np.ndarray | None = None  # This and `fold` count from 1, in held-out rows.
    fold: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def present(self) -> dict[str, Any]:
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: values for name, values in found.items() if values is not None}

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(**{name: values.take(chosen) for name, values in self.present().items()})

    @property
    def group_codes(self) -> np.ndarray | None:
        return None if self.groups is None else self.groups.indices.to_numpy()


@dataclass(frozen=True)
class FieldSource:
    """A field that is read from the column that a config key names."""

    key: str
    read: Callable[[Table, Column, np.ndarray], Any]
    stays_a_predictor: bool = False


def _read_levels(table: Table, column: Column, positions: np.ndarray) -> pa.DictionaryArray:
    return column.strings().take(positions).dictionary_encode()


def _read_groups(table: Table, column: Column, positions: np.ndarray) -> pa.DictionaryArray:
    column = replace(column, own_marks=())  # A group can be number 99.
    if len(blank := positions[column.text[0][positions] < 0]):
        where = table.where(column.name, blank[0])
        raise NNClassError("this row has no group.", "Fill in every row's group.", where)
    return _read_levels(table, column, positions)


FIELD_SOURCES = {
    "groups": FieldSource("split.group", _read_groups),
    "subgroups": FieldSource("subgroup", _read_levels, stays_a_predictor=True),
}
