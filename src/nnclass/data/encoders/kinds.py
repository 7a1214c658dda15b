"""Deciding from its training rows whether a column holds numbers, levels, or nothing to learn."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nnclass.data.columns import Column
from nnclass.data.date_columns import date_layout
from nnclass.data.dates import are_dates
from nnclass.data.encoders.base import ColumnType, LeftOut, Roles
from nnclass.data.encoders.refusals import not_a_number
from nnclass.data.notation import CURRENCIES, DURATION, PERCENT, TRUTH
from nnclass.data.sample import Sample
from nnclass.data.spelling import matching
from nnclass.data.table import Table
from nnclass.errors import NNClassError, quoted

EMPTY = LeftOut("it is empty")
CONSTANT = LeftOut("it is constant")
_IDENTIFIER = LeftOut("nearly every row has its own text, like an id")
_ROW_NUMBER = LeftOut("it numbers the rows (list it under `keep:` if it is a measurement)")
_OWN_CODES = LeftOut("nearly every row has its own code (`keep:` makes it a number)")
DATES = LeftOut("it holds dates (list it under `dates:` to use their calendar parts)")
_LEVELS = ColumnType("category")
_NUMBERS = ColumnType("number")

_LONG = "numbers of 16 digits or more"
_FEW_VALUES = 20
_DRESSED_NUMBER = r"^[-+−(]?[$€£¥]? ?[-−]?\d[\d.,' \x{a0}\x{202f}]*([eE][-+]?\d+)?[%$€£)]?$"
_NUMBER_WITH_UNIT = r"^[-+<>]?[\d.,]+ ?[^\d\s]{1,6}$"
_END_CODE = (
    r"^(\d+ ?\+|\d+ ?[-–] ?\d+|([<>]=?|[≤≥]) ?\d+|\d+ (or|and) (more|over|above|less|fewer|under))$"
)
_ID_NAME = re.compile(r"(?i:(^|[\W_])id|^(index|row))$|[a-z](Id|ID)$|^(Unnamed: |\(column )\d")


def decide_types(sample: Sample, roles: Roles) -> Roles:
    """An error is kept as its column's type, to be reported with all the others."""
    types: dict[str, ColumnType | LeftOut | NNClassError] = {}
    for name in roles.predictors:
        try:
            types[name] = _type_of(sample.predictors, name, sample.positions, roles)
        except NNClassError as error:
            types[name] = error.with_traceback(None)
    return replace(roles, types=types)


def _type_of(table: Table, name: str, rows: np.ndarray, roles: Roles) -> ColumnType | LeftOut:
    is_listed = name in roles.dates or name in roles.categorical
    if (
        not is_listed
        and table.holds_plain_numbers(name)
        and _are_measurements(table.numbers(name), rows)
    ):
        return _NUMBERS
    column = table.column(name)
    as_number = name in roles.keep or name in roles.transforms
    if column.declared.unusable:
        return LeftOut(column.declared.unusable)
    if name in roles.dates:
        return ColumnType("date", roles.dates[name] or date_layout(table, column, rows))
    if name in roles.categorical or (_is_typed_as_levels(column, rows) and not as_number):
        return _LEVELS
    if pa.types.is_temporal(column.cells.type):
        return DATES
    mark = _mark(column, rows)
    numbers = column.numbers_with(mark)[rows]
    present = numbers[~np.isnan(numbers)]
    if not len(present):
        return EMPTY
    if not np.isfinite(present).all():
        return _type_of_text(table, column, rows, "" if mark == TRUTH else mark)
    if not (as_number or mark):
        if _is_row_number(name, numbers, rows, table.length):
            return _ROW_NUMBER
        sign = _sign_of_codes(column, rows, present)
        if sign:
            remark = (
                f"Read {quoted(name)} as levels, since it has {sign}. `keep:` makes it a number."
            )
            return _levels_or_ids(column.counts(rows)[1], remark)
    if mark == PERCENT and column.is_text and _mixes_percentages(column, rows):
        raise not_a_number(table, column, rows[np.isinf(column.numbers[rows])][0])
    return ColumnType("number", mark)


def _are_measurements(numbers: np.ndarray, rows: np.ndarray) -> bool:
    """A few cells are enough to show that a column holds neither row numbers nor long codes."""
    seen = set()
    for value in numbers[rows[:50]].tolist():
        if abs(value) < 1e15 and (value % 1 or value in seen):
            return True
        seen.add(value)
    return False


def _is_typed_as_levels(column: Column, rows: np.ndarray) -> bool:
    """Value labels on only a few of many numbers, as on 99 for "refused", make no levels."""
    if not column.declared.labels:
        return column.declared.levels
    spellings = column.counts(rows)[0].to_pylist()
    labels = set(column.declared.labels.values())
    labelled = sum(spelling in labels for spelling in spellings)
    return labelled == len(spellings) or 2 * labelled > len(spellings) <= _FEW_VALUES


def _mark(column: Column, rows: np.ndarray) -> str:
    """A few values with a unit, such as 36 months and 60 months, are better as levels."""
    mark = column.mark(rows)
    if column.is_numeric or mark in ("", TRUTH, PERCENT, *CURRENCIES):
        return mark
    spellings = column.counts(rows)[0]
    has_seconds = mark == DURATION and matching(spellings, r":\d\d:\d\d").any()
    return mark if has_seconds or len(spellings) > _FEW_VALUES else ""


def _mixes_percentages(column: Column, rows: np.ndarray) -> bool:
    """Beside 12%, 0.5 could be 50% or 0.5%."""
    plain = column.numbers[rows]
    return bool((plain[np.isfinite(plain)] != 0).any())


def _sign_of_codes(column: Column, rows: np.ndarray, present: np.ndarray) -> str:
    is_exact = not pa.types.is_floating(column.cells.type) or looks_like_id(column.name)
    if column.is_numeric:
        return _LONG if is_exact and present.min() >= 1e15 else ""
    spellings = column.counts(rows)[0]
    if present.min() >= 1e15 and matching(spellings, r"^\d+$").all():
        return _LONG
    # In 07.25 among many decimals, the zero only pads.
    pads = len(spellings) > _FEW_VALUES and (present == np.floor(present)).mean() <= 0.5
    return "leading zeros" if not pads and matching(spellings, r"^0\d[\d.]*$").any() else ""


def _type_of_text(
    table: Table, column: Column, rows: np.ndarray, mark: str
) -> ColumnType | LeftOut:
    numbers = column.numbers_with(mark)[rows]
    spellings, counts = column.counts(rows)

    def share(pattern: str) -> float:
        """By rows or by distinct values, whichever is larger."""
        matches = matching(spellings, pattern)
        return max(matches.mean(), counts[matches].sum() / counts.sum())

    if np.mean(are_dates(spellings[:40])) >= 0.5:
        return DATES
    finite = numbers[np.isfinite(numbers)]
    if len(counts) <= _FEW_VALUES and matching(spellings, rf"^\d+$|{_END_CODE}").all():
        return _LEVELS
    with_units = len(counts) > _FEW_VALUES and share(_NUMBER_WITH_UNIT) >= 0.9
    mostly_numbers = share(_DRESSED_NUMBER) >= 0.5 or 2 * len(finite) >= counts.sum()
    if column.is_numeric or with_units or mostly_numbers:
        raise not_a_number(table, column, rows[np.isinf(numbers)][0], mark)
    return _levels_or_ids(counts)


def _levels_or_ids(counts: np.ndarray, remark: str = "") -> ColumnType | LeftOut:
    if len(counts) <= max(4, 0.9 * counts.sum()):
        return replace(_LEVELS, remark=remark)
    return _OWN_CODES if remark else _IDENTIFIER


def _is_row_number(name: str, numbers: np.ndarray, rows: np.ndarray, length: int) -> bool:
    if len(numbers) < 5 or not (numbers[:100] == np.round(numbers[:100])).all():
        return False
    if np.ptp(numbers - rows) == 0:
        return True
    numbered = len(numbers) >= 50 and np.ptp(numbers) < 1.1 * length
    if not (numbered or looks_like_id(name)) or len(np.unique(numbers[:50])) < len(numbers[:50]):
        return False
    return len(np.unique(numbers)) == len(numbers)


def looks_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def names_units(column: Column, rows: np.ndarray) -> bool:
    """Many values, each on a few rows, as patients' ids are in a table of visits."""
    counts = column.counts(rows)[1]
    return counts.sum() == len(rows) and max(10, len(rows) / 50) <= len(counts) < len(rows)
