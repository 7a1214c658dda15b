"""Learns from training rows how a table becomes numbers, and applies that to any rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np

from nnclass import limits
from nnclass.data.design import Design, Term, Variable, terms_of
from nnclass.data.encoders.base import ColumnEncoder, LeftOut, Roles, UnusualCells
from nnclass.data.encoders.category import CategoryEncoder, cell_hashes
from nnclass.data.encoders.date import DateEncoder
from nnclass.data.encoders.imputer import Imputer
from nnclass.data.encoders.number import NumberEncoder
from nnclass.data.encoders.number_block import Encoded, NumberBlock
from nnclass.data.encoders.repeats import Repeats
from nnclass.data.sample import EncodedSample, Sample
from nnclass.data.stored import Node
from nnclass.data.table import Table
from nnclass.errors import NNClassError, Problems, quoted
from nnclass.notices import Kind
from nnclass.parallel import ALONE, Workers
lazy from nnclass.data.encoders.chained import draw_blanks

_ENCODERS: dict[str, type[ColumnEncoder]] = {
    NumberEncoder.kind: NumberEncoder,
    CategoryEncoder.kind: CategoryEncoder,
    DateEncoder.kind: DateEncoder,
}
_UNLEARNED = LeftOut, NNClassError
_ROWS_FOR_THREADS = 20_000


class NoPredictorError(NNClassError):
    """Every column was left out."""


@dataclass
class TableEncoder:
    columns: list[ColumnEncoder]
    left_out: dict[str, str]
    training_rows: int
    imputer: Imputer | None = None

    @classmethod
    def learn(
        cls,
        sample: Sample,
        roles: Roles,
        test: Sample | None = None,
        unusual: UnusualCells | None = None,
        workers: Workers = ALONE,
    ) -> tuple[Self, EncodedSample]:
        """And these rows, encoded. Nothing is learned from `test`; its faults are only reported."""
        table = sample.predictors
        names = roles.predictors
        rows = sample.positions
        workers = workers if len(sample) >= _ROWS_FOR_THREADS else ALONE
        learned = list(workers.map(partial(_learn_column, sample, roles), names))
        found = [each for each in learned if not isinstance(each, _UNLEARNED)]
        encoded = iter(cls(found, {}, len(sample))._encode(table, rows, UnusualCells()))
        columns = []
        by_column = []
        left_out = {}
        repeats = Repeats()
        problems = Problems()
        for name, column in zip(names, learned, strict=True):
            outcome: Any = column if isinstance(column, _UNLEARNED) else next(encoded)
            if not isinstance(outcome, _UNLEARNED):
                outcome = repeats.unless_repeated(cast(ColumnEncoder, column), outcome)
            if isinstance(outcome, NNClassError):
                problems.add(outcome)
            elif isinstance(outcome, LeftOut):
                left_out[name] = outcome.reason
            else:
                columns.append(cast(ColumnEncoder, column))
                by_column.append(outcome)
        encoder = cls(columns, left_out, len(sample))
        if problems.errors and test is not None:
            with problems.gathered():
                encoder.encode(test)
        problems.raise_any()
        if not columns:
            reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in left_out.items())
            problem = f"no column is left to predict from. {reasons}"
            raise NoPredictorError(problem, "Add predictors, or `drop` fewer.", table.source)
        count = sum(len(each.levels) - 1 if each.levels else 1 for each in encoder.variables)
        remedy = "`drop` some columns."
        limits.enforce(count, limits.ENCODED_COLUMNS, "encoded columns", remedy, table.source)
        design = encoder._assemble(by_column, table, rows, unusual or UnusualCells(), problems)
        return encoder, EncodedSample(design, sample.rows)

    @cached_property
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
    def fills_blanks(self) -> bool:
        """Some training cells had no value, and were given a median or a level of their own."""
        return any(column.fills_blanks for column in self.columns)

    @property
    def marks(self) -> dict[str, str]:
        return {each.name: each.mark for each in self.columns if isinstance(each, NumberEncoder)}

    def design(self, table: Table, rows: np.ndarray, unusual: UnusualCells | None = None) -> Design:
        unusual = UnusualCells() if unusual is None else unusual
        unusual.rows += len(rows)
        by_column = self._encode(table, rows, unusual)
        problems = self._check_names(table)
        return self._assemble(by_column, table, rows, unusual, problems)

    def _assemble(
        self,
        by_column: list[Encoded],
        table: Table,
        rows: np.ndarray,
        unusual: UnusualCells,
        problems: Problems,
    ) -> Design:
        design = Design(self.variables, [], np.arange(len(rows)), tuple(self.left_out))
        for column, encoded in zip(self.columns, by_column, strict=True):
            if isinstance(encoded, np.ndarray):
                design.arrays.append(encoded)
            elif isinstance(encoded, NNClassError):
                if table.has(column.name):  # Or it has been reported.
                    problems.add(encoded)
            elif not problems.errors:
                if isinstance(column, CategoryEncoder) and column.is_wide:
                    design.hashes[len(design.arrays)] = cell_hashes(table.column(column.name), rows)
                for array in encoded:
                    _add_mended(design, array, table, rows, unusual)
        problems.raise_any()
        return self.imputer.filled(design) if self.imputer else design

    @cached_property
    def by_name(self) -> dict[str, ColumnEncoder]:
        return {column.name: column for column in self.columns}

    @cached_property
    def numbers(self) -> NumberBlock:
        return NumberBlock([each for each in self.columns if isinstance(each, NumberEncoder)])

    def _check_names(self, table: Table) -> Problems:
        problems = Problems()
        claimed = dict[str, str]()
        for name in self.by_name if self.by_name.keys() - table.columns else ():
            with problems.gathered():
                # `Ra` must not stand in for a missing `ra` as well.
                other = claimed.setdefault(table.name_of(name, "the model needs"), name)
                if (other) != name:
                    problem = f"the model needs both {quoted(other)} and {quoted(name)}."
                    raise NNClassError(problem, "Add the one that is missing.", table.source)
        return problems

    def _encode(self, table: Table, rows: np.ndarray, unusual: UnusualCells) -> list[Encoded]:
        """For each column."""
        encoded = self.numbers.encode(table, rows, unusual)
        for at, column in enumerate(self.columns if len(encoded) < len(self.columns) else ()):
            if not isinstance(column, NumberEncoder):
                try:
                    encoded.insert(at, column.encode(table, rows, unusual))
                except NNClassError as error:
                    encoded.insert(at, error)
        return encoded

    def encode(self, sample: Sample, unusual: UnusualCells | None = None) -> EncodedSample:
        return EncodedSample(self.design(sample.predictors, sample.positions, unusual), sample.rows)

    def learn_imputer(
        self,
        sample: EncodedSample,
        random: np.random.Generator | None,
        workers: Workers = ALONE,
        by_class: bool = False,
    ) -> EncodedSample:
        """These training rows, filled as any others will be. With multiple draws if `random`."""
        count = len(sample.design.terms)
        remedy = "Use `impute: median`, or fewer columns."
        limits.enforce(count, limits.IMPUTED_COLUMNS, "encoded columns to impute from", remedy)
        design = replace(
            sample.design, draws=draw_blanks(sample, random, workers, by_class) if random else {}
        )
        self.imputer = Imputer.learn(design, sample.weights)
        return replace(sample, design=self.imputer.filled(design))

    def are_complete(self, sample: Sample) -> np.ndarray:
        """Of each row. The encoder must have been learned with `imputes`."""
        design = self.encode(sample).design
        return ~np.any([np.zeros(len(sample), bool), *design.blanks.values()], axis=0)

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


def _learn_column(
    sample: Sample, roles: Roles, name: str, _: Workers
) -> ColumnEncoder | LeftOut | NNClassError:
    kind = roles.types[name]
    if isinstance(kind, _UNLEARNED):
        return kind
    try:
        return _ENCODERS[kind.kind].learn(sample, name, roles)
    except NNClassError as error:
        return error


def _add_mended(
    design: Design, array: np.ndarray, table: Table, rows: np.ndarray, unusual: UnusualCells
) -> None:
    """As the design's next array, with its blanks filled and its wild cells drawn in."""
    variable = design.variables[index := len(design.arrays)]
    design.arrays.append(array)
    blank = np.isnan(array) if variable.levels is None else array < 0
    if np.count_nonzero(blank):
        array[blank] = variable.fill
        design.blanks[index] = blank
    if variable.fence and len(wild := variable.fence.wild(array)):
        value = table.column(variable.column).take(rows[wild[:1]]).cell(0)
        example = f"{value} in data row {table.first_row + rows[wild[0]]}"
        unusual.add(variable.column, Kind.OUTLIER, len(wild), example)
        design.originals[index] = array.copy()
        array[wild] = variable.fence.drawn_in(array[wild])
