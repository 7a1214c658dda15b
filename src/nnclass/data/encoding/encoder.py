"""Learns from training rows how a table becomes numbers, and applies that to any rows."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np

from nnclass import limits
from nnclass.data.design import Design, Variable, terms_of
from nnclass.data.encoding.base import ColumnEncoder, LeftOut, Roles, UnusualCells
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
_ON_WILD_CELLS = (
    "Unpenalised logistic regression takes it as it is, as R does; other models draw it in to the "
    "range of the rest. Correct it, or list it under `missing:`."
)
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
                learned = _unless_repeated(
                    learned, learned.encode(table, rows, UnusualCells()), seen
                )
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

    def design(self, table: Table, rows: np.ndarray, unusual: UnusualCells | None = None) -> Design:
        unusual = UnusualCells() if unusual is None else unusual
        claimed: dict[str, str] = {}
        for column in self.columns:  # `Ra` must not stand in for a missing `ra` as well.
            found = table.column(column.name, "the model needs").name
            if (other := claimed.setdefault(found, column.name)) != column.name:
                problem = f"the model needs both {quoted(other)} and {quoted(column.name)}."
                raise NNClassError(problem, "Add the one that is missing.", table.source)
        arrays = [array for column in self.columns for array in column.encode(table, rows, unusual)]
        variables, originals = self.variables, {}
        for index, (variable, array) in enumerate(zip(variables, arrays, strict=True)):
            if variable.fence and len(wild := variable.fence.wild(array)):
                value = table.column(variable.column).numbers[rows[wild[0]]]
                example = f"{value:.12g} in data row {table.first_row + rows[wild[0]]}"
                unusual.add(variable.column, Kind.WILD_CELL, len(wild), example)
                originals[index] = array.copy()
                array[wild] = variable.fence.drawn_in(array[wild])
        return Design(variables, arrays, np.arange(len(rows)), tuple(self.left_out), originals)

    def encode(self, sample: Sample, unusual: UnusualCells | None = None) -> EncodedSample:
        return EncodedSample(self.design(sample.predictors, sample.positions, unusual), sample.rows)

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

    def explain(self, unusual: UnusualCells) -> list[Notice]:
        columns, notices = {column.name: column for column in self.columns}, []
        for (name, kind), count in unusual.counts.items():
            if kind == Kind.WILD_CELL:
                cells = "a wild cell," if count == 1 else f"{count:,} wild cells, such as"
                text = (
                    f"{quoted(name)} has {cells} {unusual.examples[name, kind]}. {_ON_WILD_CELLS}"
                )
            else:
                used, rows = columns[name].stand_in(kind), counted(count, "row")
                text = f"{quoted(name)} has {_NEW_CELLS[kind]}, in {rows}; used {used}."
            notices.append(Notice.of(kind, text, name))
        return notices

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
