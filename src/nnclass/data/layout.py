"""What a stored model must remember about its table in order to read another like it."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from nnclass.data.builtin import cirrhosis
from nnclass.data.notation import Dialect
from nnclass.data.stored import Node
from nnclass.data.table import Table

_STORED_DIALECT = "missing", "decimal", "thousands", "encoding", "sheet", "header"


@dataclass(frozen=True)
class Layout:
    target: str
    classes: list[str]
    id: str | None = None
    dialect: Dialect = field(default_factory=Dialect)
    labels: list[str] | None = None  # How the file spells the classes, where that differs.
    coding: str | None = None
    width: int | None = None  # Of a training table with no header.

    @property
    def numberings(self) -> list[list[str]]:
        """The names of the columns of a new table with no header, which may lack the target."""
        names = [str(place) for place in range(1, (self.width or 0) + 1)]
        return [names, [name for name in names if name != self.target]] if names else []

    def sources(self, predictors: list[str]) -> list[str]:
        """The file's columns that these predictors come from."""
        return [cirrhosis.SOURCE_OF[name] for name in predictors] if self.coding else predictors

    def predictors(self, raw: Table, names: list[str]) -> Table:
        return cirrhosis.recode(raw, names) if self.coding else raw

    def ids(self, raw: Table) -> pa.Array:
        if self.id and raw.has(self.id):
            return raw.column(self.id).as_written.strings()
        return pa.array(np.arange(raw.length) + raw.first_row).cast(pa.string())

    def dump(self) -> Node:
        dialect = self.dialect
        return {
            "target": self.target,
            "classes": self.classes,
            "id": self.id,
            "labels": self.labels,
            "coding": self.coding,
            "width": self.width,
            "dialect": {key: getattr(dialect, key) for key in _STORED_DIALECT}
            | {"missing_by_column": list(map(list, dialect.missing_by_column.items()))},
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        dialect = Dialect(
            **{key: node["dialect"][key] for key in _STORED_DIALECT},
            missing_by_column=dict(node["dialect"]["missing_by_column"]),
        )
        return cls(
            node["target"],
            node["classes"],
            node["id"],
            dialect,
            node["labels"],
            node["coding"],
            node["width"],
        )
