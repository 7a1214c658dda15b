"""Learns from training rows how a table becomes numbers, and applies that to any rows."""

from collections import Counter
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np

from nnclass import limits
from nnclass.data.design import Design, Variable, terms_of
from nnclass.data.encoding.base import ColumnEncoder, LeftOut, NewCellCounts, Roles
from nnclass.data.encoding.category import CategoryEncoder
from nnclass.data.encoding.kinds import infer_kind
from nnclass.data.encoding.number import NumberEncoder
from nnclass.data.sample import EncodedSample, Sample
from nnclass.data.stored import Node
from nnclass.data.table import Table
from nnclass.errors import NNClassError, counted, quoted
from nnclass.notices import Kind, Notice

_ENCODERS: dict[str, type[ColumnEncoder]] = {
    NumberEncoder.kind: NumberEncoder,
    CategoryEncoder.kind: CategoryEncoder,
}
_NEW_CELLS = {Kind.NEW_BLANK: "a blank, as no training row did", Kind.NEW_LEVEL: "an unseen level"}


@dataclass
class TableEncoder:
    columns: list[ColumnEncoder]
    left_out: dict[str, str]

    @classmethod
    def learn(cls, sample: Sample, roles: Roles) -> Self:
        table, rows, encoder = sample.predictors, sample.positions, cls([], {})
        seen: dict[bytes, str] = {}
        for name in roles.predictors:
            column = table.columns[name]
            kind = infer_kind(table, column, rows, roles)
            learned = (
                kind
                if isinstance(kind, LeftOut)
                else _ENCODERS[kind].learn(table, column, rows, roles)
            )
            if not isinstance(learned, LeftOut):
                learned = _unless_repeated(learned, learned.encode(table, rows, Counter()), seen)
            if isinstance(learned, LeftOut):
                encoder.left_out[name] = learned.reason
            else:
                encoder.columns.append(learned)
        if not encoder.columns:
            reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in encoder.left_out.items())
            problem = f"no column is left to predict from. {reasons}"
            raise NNClassError(problem, "Add predictors, or `drop` fewer.", table.source)
        count, remedy = len(terms_of(encoder.variables)), "`drop` some columns."
        limits.enforce(count, limits.ENCODED_COLUMNS, "encoded columns", remedy, table.source)
        return encoder

    @property
    def variables(self) -> list[Variable]:
        return [variable for column in self.columns for variable in column.variables]

    @property
    def categories(self) -> list[str]:
        return [column.name for column in self.columns if isinstance(column, CategoryEncoder)]

    def design(self, table: Table, rows: np.ndarray, new: NewCellCounts | None = None) -> Design:
        new = Counter() if new is None else new
        claimed: dict[str, str] = {}
        for column in self.columns:  # `Ra` must not stand in for a missing `ra` as well.
            found = table.column(column.name, "the model needs").name
            if (other := claimed.setdefault(found, column.name)) != column.name:
                problem = f"the model needs both {quoted(other)} and {quoted(column.name)}."
                raise NNClassError(problem, "Add the one that is missing.", table.source)
        arrays = [array for column in self.columns for array in column.encode(table, rows, new)]
        return Design(self.variables, arrays, np.arange(len(rows)), tuple(self.left_out))

    def encode(self, sample: Sample, new: NewCellCounts | None = None) -> EncodedSample:
        return EncodedSample(self.design(sample.predictors, sample.positions, new), sample.rows)

    def describe(self, names: list[str]) -> dict[str, str]:
        found = {name: f"left out: {reason}" for name, reason in self.left_out.items()}
        for column in self.columns:
            missing = f"; {column.missing_rows:,} missing" if column.missing_rows else ""
            found[column.name] = column.describe() + missing
        return {name: found[name] for name in names}

    def notices(self) -> list[Notice]:
        notices = [
            Notice.of(Kind.COLUMN_LEFT_OUT, f"Left out {quoted(name)}: {reason}.", name)
            for name, reason in self.left_out.items()
        ]
        if counts := [
            f"{column.name} {column.missing_rows:,}"
            for column in self.columns
            if isinstance(column, NumberEncoder) and column.missing_rows
        ]:
            text = f"Missing numbers get the training median and an indicator: {', '.join(counts)}."
            notices.append(Notice.of(Kind.BLANKS_FILLED, text))
        return notices + [notice for column in self.columns for notice in column.notices()]

    def explain(self, new: NewCellCounts) -> list[Notice]:
        columns = {column.name: column for column in self.columns}
        return [
            Notice.of(
                kind,
                f"{quoted(name)} has {_NEW_CELLS[kind]}, in {counted(count, 'row')}; "
                f"used {columns[name].stand_in(kind)}.",
                name,
            )
            for (name, kind), count in (+new).items()
        ]

    def dump(self) -> Node:
        return {
            "columns": [{"kind": column.kind, **column.dump()} for column in self.columns],
            "left_out": [list(pair) for pair in self.left_out.items()],
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        columns = [_ENCODERS[column["kind"]].load(column) for column in node["columns"]]
        return cls(columns, dict(node["left_out"]))


def _unless_repeated(
    column: ColumnEncoder, arrays: list[np.ndarray], seen: dict[bytes, str]
) -> ColumnEncoder | LeftOut:
    """Columns that go missing together get one indicator between them."""
    prints = [blake2b(np.ascontiguousarray(array).data).digest() for array in arrays]
    if (first := seen.setdefault(b"".join(prints), column.name)) != column.name:
        return LeftOut(f"it duplicates {quoted(first)}")
    if isinstance(column, NumberEncoder) and column.indicator:
        column.indicator = seen.setdefault(prints[1], column.name) == column.name
    return column
