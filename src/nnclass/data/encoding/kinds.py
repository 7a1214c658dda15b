"""Inferring from its training rows whether a column holds numbers, levels, or nothing to learn."""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnclass.data.columns import Column
from nnclass.data.encoding.base import LeftOut, Roles
from nnclass.data.table import Table
from nnclass.errors import ColumnError, listed, quoted

EMPTY, CONSTANT = LeftOut("it is empty"), LeftOut("it is constant")
_IDENTIFIER = LeftOut("nearly every row has its own text, like an id")
_ROW_NUMBER = LeftOut("it numbers the rows (list it under `keep:` if it is a measurement)")
_DATES = LeftOut("it holds dates (derive a number, such as an age, to use them)")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})"
    rf"|\d\d?[-. ]*{_MONTH}([-, ]*\d{{2,4}})?|{_MONTH}[- ]\d{{1,4}}"
    rf"|([a-z]+, )?{_MONTH} \d\d?,? \d{{4}})([ T,]+\d\d?:.*)?$"
)
_DRESSED_NUMBER = r"^[-+−(]?[$€£¥]? ?[-−]?\d[\d.,' \x{a0}\x{202f}]*([eE][-+]?\d+)?[%$€£)]?$"
_NUMBER_WITH_UNIT = r"^[-+<>]?[\d.,]+ ?[^\d\s]{1,6}$"
_OTHER_NOTATION = re.compile(r"[-+]?(\d+|\d{1,3}([.,'\s]\d{3})+)([.,]\d+)?([eE][-+]?\d+)?")
_ID_NAME = re.compile(r"(?i:(^|[\W_])id|^(index|row))$|[a-z](Id|ID)$|^(Unnamed: |\(column )\d")


def infer_kind(table: Table, column: Column, rows: np.ndarray, roles: Roles) -> str | LeftOut:
    """The kind of encoder that a column needs."""
    if column.name in roles.categorical:
        return "category"
    numbers = column.numbers[rows]
    present = numbers[~np.isnan(numbers)]
    if not len(present):
        return EMPTY
    if np.isfinite(present).all():
        if len(present) == len(rows) and present.min() == present.max():
            return CONSTANT
        wanted = column.name in roles.keep or column.name in roles.transforms
        numbers_rows = not wanted and _is_row_number(column.name, numbers, rows, table.length)
        return _ROW_NUMBER if numbers_rows else "number"
    spellings, counts = column.counts(rows)
    if _share_matching(spellings, counts, _DATE) >= 0.5:
        return _DATES
    with_units = len(counts) > 20 and _share_matching(spellings, counts, _NUMBER_WITH_UNIT) >= 0.9
    mostly_numbers = _share_matching(spellings, counts, _DRESSED_NUMBER) >= 0.5
    if column.is_numeric or with_units or mostly_numbers or np.isfinite(present).mean() >= 0.5:
        raise not_a_number(table, column, rows[np.isinf(numbers)][0])
    if len(counts) == 1 and counts[0] == len(rows):
        return CONSTANT
    return _IDENTIFIER if len(counts) > max(4, 0.9 * counts.sum()) else "category"


def _share_matching(spellings: pa.Array, counts: np.ndarray, pattern: str) -> float:
    """By rows or by distinct values, whichever is larger."""
    matches = pc.match_substring_regex(spellings, pattern).to_numpy(zero_copy_only=False)
    return max(matches.mean(), counts[matches].sum() / counts.sum())


def _is_row_number(name: str, numbers: np.ndarray, rows: np.ndarray, length: int) -> bool:
    if len(numbers) < 5 or not (numbers[:100] == np.round(numbers[:100])).all():
        return False
    if np.ptp(numbers - rows) == 0:
        return True
    numbered = len(numbers) >= 50 and np.ptp(numbers) < 1.1 * length
    return (numbered or looks_like_id(name)) and len(np.unique(numbers)) == len(numbers)


def looks_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def names_units(column: Column, rows: np.ndarray) -> bool:
    """Many values, each on a few rows, as patients' ids are in a table of visits."""
    counts = column.counts(rows)[1]
    return counts.sum() == len(rows) and max(10, len(rows) / 50) <= len(counts) < len(rows)


class NotANumberError(ColumnError):
    column: str
    value: str
    is_other_notation: bool


def not_a_number(table: Table, column: Column, row: int) -> NotANumberError:
    value = column.cell(row)
    remedy = (
        "If it means no value, list it under `missing:`. "
        "If the column holds categories, list the column under `categorical:`."
    )
    if other_notation := bool(_OTHER_NOTATION.fullmatch(value)):
        notation = 'For decimal commas set `decimal: ","`; for a thousands separator, `thousands:`.'
        remedy = f"{notation}\n{remedy}"
    problem = f"{quoted(value)} is not a number, in a column of numbers."
    error = NotANumberError(problem, remedy, table.where(column.name, row))
    error.column, error.value, error.is_other_notation = column.name, value, other_notation
    return error


def refuse_case_twins(table: Table, column: str, levels: list[str], setting: str) -> None:
    by_case = defaultdict(list)
    for level in levels:
        by_case[level.casefold()].append(level)
    if twins := next((group for group in by_case.values() if len(group) > 1), None):
        raise ColumnError(
            f"{listed(twins)} differ only in letter case.",
            f"Spell them alike. If they do differ, list {setting}.",
            f"{table.source}, column {quoted(column)}",
        )
