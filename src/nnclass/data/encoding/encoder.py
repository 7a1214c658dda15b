"""Learns from training rows how a table becomes numbers, and applies that to any rows."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Self

import numpy as np

from nnclass import limits
from nnclass.data.design import Design, Term, Variable, terms_of
from nnclass.data.encoding.base import MISSING, ColumnEncoder, LeftOut, Roles, UnusualCells
from nnclass.data.encoding.category import CategoryEncoder, cell_hashes
from nnclass.data.encoding.date import DateEncoder
from nnclass.data.encoding.drift import Tally, has_risen
from nnclass.data.encoding.imputer import Imputer
from nnclass.data.encoding.number import NumberEncoder
from nnclass.data.sample import EncodedSample, Sample
from nnclass.data.stored import Node
from nnclass.data.table import Table
from nnclass.errors import NNClassError, Problems, counted, quoted
from nnclass.notices import Kind, Notice

_ENCODERS: dict[str, type[ColumnEncoder]] = {
    NumberEncoder.kind: NumberEncoder,
    CategoryEncoder.kind: CategoryEncoder,
    DateEncoder.kind: DateEncoder,
}
_ON_WILD_CELLS = (
    "Unpenalised logistic regression takes it as it is, as R does; other models draw it in to the "
    "range of the rest. Correct it, or list it under `missing:`."
)
_NEW_CELLS = {Kind.NEW_BLANK: "a blank, as no training row did", Kind.NEW_LEVEL: "an unseen level"}


class NoPredictorError(NNClassError):
    """Every column was left out."""


@dataclass
class TableEncoder:
    columns: list[ColumnEncoder]
    left_out: dict[str, str]
    training_rows: int
    imputer: Imputer | None = None

    @classmethod
    def learn(cls, sample: Sample, roles: Roles, test: Sample | None = None) -> Self:
        """Nothing is learned from `test`. Its faults are only reported with those of `sample`."""
        table, rows, encoder = sample.predictors, sample.positions, cls([], {}, len(sample))
        seen: dict[bytes, str] = {}
        problems = Problems()
        for name in roles.predictors:
            with problems.gathered():
                if isinstance(kind := roles.types[name], NNClassError):
                    raise kind
                learned = (
                    kind
                    if isinstance(kind, LeftOut)
                    else _ENCODERS[kind.kind].learn(sample, table.columns[name], roles)
                )
                if not isinstance(learned, LeftOut):
                    arrays = learned.encode(table, rows, UnusualCells())
                    learned = _unless_repeated(learned, arrays, seen)
                if isinstance(learned, LeftOut):
                    encoder.left_out[name] = learned.reason
                else:
                    encoder.columns.append(learned)
        if problems.errors and test is not None:
            with problems.gathered():
                encoder.encode(test)
        problems.raise_any()
        if not encoder.columns:
            reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in encoder.left_out.items())
            problem = f"no column is left to predict from. {reasons}"
            raise NoPredictorError(problem, "Add predictors, or `drop` fewer.", table.source)
        count, remedy = len(encoder.terms), "`drop` some columns."
        limits.enforce(count, limits.ENCODED_COLUMNS, "encoded columns", remedy, table.source)
        return encoder

    @property
    def variables(self) -> list[Variable]:
        return [variable for column in self.columns for variable in column.variables]

    @property
    def terms(self) -> list[Term]:
        return terms_of(self.variables)

    @property
    def categories(self) -> list[str]:
        """The columns that are not numbers."""
        return [column.name for column in self.columns if not isinstance(column, NumberEncoder)]

    @property
    def marks(self) -> dict[str, str]:
        return {each.name: each.mark for each in self.columns if isinstance(each, NumberEncoder)}

    def design(self, table: Table, rows: np.ndarray, unusual: UnusualCells | None = None) -> Design:
        unusual = UnusualCells() if unusual is None else unusual
        claimed: dict[str, str] = {}
        arrays, problems = [], Problems()
        for column in self.columns:
            with problems.gathered():
                found = table.name_of(column.name, "the model needs")
                # `Ra` must not stand in for a missing `ra` as well.
                if (other := claimed.setdefault(found, column.name)) != column.name:
                    problem = f"the model needs both {quoted(other)} and {quoted(column.name)}."
                    raise NNClassError(problem, "Add the one that is missing.", table.source)
                arrays += column.encode(table, rows, unusual)
                if unusual.tallies is not None:
                    unusual.tallies[column.name].rows += len(rows)
        problems.raise_any()
        variables, originals, blanks = self.variables, {}, {}
        for index, (variable, array) in enumerate(zip(variables, arrays, strict=True)):
            if (blank := np.isnan(array) if variable.levels is None else array < 0).any():
                array[blank], blanks[index] = variable.fill, blank
            if variable.fence and len(wild := variable.fence.wild(array)):
                value = table.column(variable.column).take(rows[wild[:1]]).cell(0)
                example = f"{value} in data row {table.first_row + rows[wild[0]]}"
                unusual.add(variable.column, Kind.WILD_CELL, len(wild), example)
                originals[index] = array.copy()
                array[wild] = variable.fence.drawn_in(array[wild])
        wide = {
            each.name for each in self.columns if isinstance(each, CategoryEncoder) and each.is_wide
        }
        hashes = {
            index: cell_hashes(table.column(variable.column), rows)
            for index, variable in enumerate(variables)
            if variable.column in wide
        }
        left_out = tuple(self.left_out)
        design = Design(
            variables, arrays, np.arange(len(rows)), left_out, originals, blanks, hashes
        )
        return self.imputer.filled(design) if self.imputer else design

    def encode(self, sample: Sample, unusual: UnusualCells | None = None) -> EncodedSample:
        return EncodedSample(self.design(sample.predictors, sample.positions, unusual), sample.rows)

    def learn_imputer(self, sample: EncodedSample, random: np.random.Generator) -> EncodedSample:
        """These training rows, filled as any others will be, and with their multiple draws."""
        from nnclass.data.encoding.chained import draw_blanks

        count, remedy = len(sample.design.terms), "Use `impute: median`, or fewer columns."
        limits.enforce(count, limits.IMPUTED_COLUMNS, "encoded columns to impute from", remedy)
        design = replace(sample.design, draws=draw_blanks(sample, random))
        self.imputer = Imputer.learn(design, sample.weights)
        return replace(sample, design=self.imputer.filled(design))

    def are_complete(self, sample: Sample) -> np.ndarray:
        """Of each row. The encoder must have been learned with `imputes`."""
        design = self.encode(sample).design
        dated = {f"{each.name}={MISSING}" for each in self.columns if isinstance(each, DateEncoder)}
        blanks = [
            a > 0 for a, v in zip(design.arrays, self.variables, strict=True) if v.name in dated
        ]
        return ~np.any([np.zeros(len(sample), bool), *design.blanks.values(), *blanks], axis=0)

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
            if isinstance(column, NumberEncoder) and column.missing_rows and not column.is_tick
            if not column.is_imputed
        ]:
            text = f"Missing numbers get the training median and an indicator: {', '.join(counts)}."
            notices.append(Notice.of(Kind.BLANKS_FILLED, text))
        if imputed := [
            f"{column.name} {column.missing_rows:,}"
            for column in self.columns
            if column.missing_rows and getattr(column, "is_imputed", False)
        ]:
            text = (
                f"Blanks are imputed: {', '.join(imputed)}. Logistic regression is pooled over "
                "multiple draws; other models train on each blank's predicted value."
            )
            notices.append(Notice.of(Kind.BLANKS_FILLED, text, "imputed"))
        return notices + [notice for column in self.columns for notice in column.notices()]

    def explain(self, unusual: UnusualCells) -> list[Notice]:
        columns, notices = {column.name: column for column in self.columns}, []
        for name, tally in (unusual.tallies or {}).items():
            if drift := self._drift(columns[name], tally):
                notices.append(Notice.of(Kind.DRIFT, f"{quoted(name)} {drift}", name))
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

    def _drift(self, column: ColumnEncoder, tally: Tally) -> str | None:
        if has_risen(tally.blanks, tally.rows, column.missing_rows, self.training_rows):
            now, before = tally.blanks / tally.rows, column.missing_rows / self.training_rows
            return f"is blank in {now:.0%} of rows, against {before:.0%} in training."
        return column.drift(tally, self.training_rows)

    def dump(self) -> Node:
        return {
            "columns": [{"kind": column.kind, **column.dump()} for column in self.columns],
            "left_out": [list(pair) for pair in self.left_out.items()],
            "training_rows": self.training_rows,
            "imputer": self.imputer and self.imputer.dump(),
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        columns = [_ENCODERS[column["kind"]].load(column) for column in node["columns"]]
        imputer = node["imputer"] and Imputer.load(node["imputer"])
        return cls(columns, dict(node["left_out"]), node["training_rows"], imputer)


def _unless_repeated(
    column: ColumnEncoder, arrays: list[np.ndarray], seen: dict[bytes, str]
) -> ColumnEncoder | LeftOut:
    """Columns that go missing together get one indicator between them."""
    if isinstance(column, CategoryEncoder) and not column.levels:
        return column
    prints = [blake2b(np.ascontiguousarray(array).data).digest() for array in arrays]
    if (first := seen.setdefault(b"".join(prints), column.name)) != column.name:
        return LeftOut(f"it duplicates {quoted(first)}")
    if isinstance(column, NumberEncoder) and column.indicator and not column.is_tick:
        column.indicator = seen.setdefault(prints[1], column.name) == column.name
    return column
