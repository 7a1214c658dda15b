"""`extra_train`: the rows of a second table, placed below those of the first."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnclass.data.columns import Column
from nnclass.data.rows import RowFields
from nnclass.data.sample import Sample
from nnclass.data.shared_ids import shared_ids
from nnclass.data.spelling import spell
from nnclass.data.table import Table
from nnclass.errors import ColumnError, Problems, counted, listed, quoted
from nnclass.notices import Kind, Notice

# An extra row that shares one of these with a scored row would tell the model of it.
_KEPT_APART = {"groups": "group", "sites": "site"}


def stacked(main: Table, extra: Table, names: list[str]) -> Table:
    """Only these columns have the extra rows' cells."""
    columns = dict(main.columns)
    problems = Problems()
    for name in names:
        with problems.gathered():
            own = main.column(name)
            columns[own.name] = _stacked(own, extra.column(name, "the training table has"), extra)
    problems.raise_any()
    return replace(main, columns=columns, appended=extra.source)


def _stacked(own: Column, more: Column, extra: Table) -> Column:
    if own.declared.mark != more.declared.mark:
        problem = "this column and the training table's differ in showing a percentage or a time."
        raise ColumnError(problem, "Save both in one format.", extra.where(more.name))
    if own.declared.labels == more.declared.labels:
        if own.cells.type == more.cells.type:
            return replace(own, cells=pa.concat_arrays([own.cells, more.cells]))
        if own.is_numeric and more.is_numeric:
            return replace(own, cells=pa.array(np.append(own.numbers, more.numbers)))
    cells = pa.concat_arrays([_as_text(own), _as_text(more)])
    return replace(own, cells=cells, declared=replace(own.declared, labels={}))


def _as_text(column: Column) -> pa.Array:
    if column.declared.labels:
        return column.as_written.strings()
    text = spell(column.cells)
    return pc.replace_substring(text, ".", column.dialect.decimal) if column.is_numeric else text


def without_scored_ids(
    extra: Sample, scored: list[Sample], predictors: list[str]
) -> tuple[Sample, list[Notice]]:
    """The extra rows that belong to no person of a scored table.

    A training row's person goes too, since folds, sweeps and early stopping hold such rows out.
    """
    shared = np.zeros(len(extra), bool)
    same_unit = np.zeros(len(extra), bool)
    for sample in scored:
        found = shared_ids(extra, sample, predictors)
        shared |= found.shared
        same_unit |= found.same_unit
    file = Path(extra.raw.source).name
    notices = []
    if same_unit.any():
        ids = extra.rows.ids.filter(same_unit).unique().to_pylist()
        text = (
            f"Left out {counted(int(same_unit.sum()), 'row')} of {file} whose id a scored table "
            f"has too, so that no held-out id is trained on: {listed(ids, 3)}. If they are other "
            f"people, give them ids of their own, or remove the id column from {file}."
        )
        notices.append(Notice.of(Kind.NOT_AS_STATED, text, f"ids of {file}"))
    count = int((shared & ~same_unit).sum())
    if count:
        text = (
            f"{file} shares {counted(count, 'id')} with a scored table. Both number their rows, "
            "and rows of one number are no more alike than others, so they were taken for other "
            f"people and trained on. If they are the same people, remove them from {file}."
        )
        notices.append(Notice.of(Kind.READ_AS, text, f"ids of {file}"))
    return extra.take(np.flatnonzero(~same_unit)), notices


def refuse_scored_units(extra: RowFields, scored: RowFields, where: str) -> None:
    for field, what in _KEPT_APART.items():
        own = getattr(extra, field)
        if (own) is not None:
            own = own.dictionary_decode()
            both = own.filter(pc.is_in(own, getattr(scored, field).dictionary_decode()))
            if len(both):
                problem = f"the {what} {quoted(both[0])} is also in the table that is scored."
                raise ColumnError(problem, f"Remove that {what}'s rows from this one.", where)


def completed(extra: RowFields, main: RowFields) -> RowFields:
    """With a name of its own wherever the extra table has no column for one of `main`'s fields."""
    names = pa.array([f"(extra {row})" for row in range(len(extra))])
    lacking = dict.fromkeys(set(main.present()) - set(extra.present()), names.dictionary_encode())
    return replace(extra, **lacking, ids=names)
