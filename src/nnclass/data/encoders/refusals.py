"""Cells that a column of their type cannot hold, and the config key that settles each."""

import re
from collections import defaultdict

import numpy as np

from nnclass.data.columns import Column
from nnclass.data.spelling import matching
from nnclass.data.table import Table
from nnclass.errors import ColumnError, listed, quoted

_OTHER_NOTATION = re.compile(r"[-+]?(\d+|\d{1,3}([.,'\s]\d{3})+)([.,]\d+)?([eE][-+]?\d+)?")
_PLACEHOLDER = r"^([-?._–—*]+|\.[a-zA-Z_]|#[A-Z/0]+[!?]|(?i:none|unknown|missing|n\.?[ad]\.?))$"
_CODE = r"^([A-Za-z]*\d[\d.-]*[A-Za-z][A-Za-z\d.-]*|[A-Za-z]+-?\d[\d.-]*)$"
_CHOICES = r"^\d+( ?[,;/&+] ?\d+)+$"
_UNIT = r"^[\d.]+[a-z]{2,}$"


class NotANumberError(ColumnError):
    column: str
    values: list[str]  # Every distinct one in the column.
    placeholders: list[str]  # Those of them that can only mean no value.
    is_other_notation: bool
    is_codes: bool


def not_a_number(table: Table, column: Column, row: int, mark: str = "") -> NotANumberError:
    value = column.cell(row)
    numbers = column.numbers_with(mark)
    spellings, counts = column.counts(np.flatnonzero(np.isinf(numbers)))
    absent = matching(spellings, _PLACEHOLDER)
    coded = matching(spellings, _CODE)
    coded &= ~matching(spellings, _UNIT)
    # One odd cell among many different numbers is a slip of the keys, not a code.
    is_codes = (
        counts[coded].sum() > (len(column.text[1]) > 20) and 2 * coded.sum() >= (~absent).sum()
    )
    odd = [
        each.replace(mark, "").strip(" %$€£")
        for each in spellings.filter(~absent)[:1000].to_pylist()
    ]
    is_slip = counts[~absent].sum() == 1 and (numbers[np.isfinite(numbers)] % 1 > 0).any()
    other_notation = bool(odd) and all(map(_OTHER_NOTATION.fullmatch, odd)) and not is_slip
    # Answers such as 1, 2 and "1,2,3".
    is_codes |= (
        not other_notation and len(column.text[1]) <= 20 and matching(spellings, _CHOICES).any()
    )

    name = quoted(column.name)
    remedy = (
        "If it means no value, list it under `missing:`. "
        "If the column holds categories, list the column under `categorical:`."
    )
    if is_codes:
        remedy = f"These look like codes. To read them as levels, set `categorical: [{name}]`."
    elif other_notation:
        notation = 'For decimal commas set `decimal: ","`; for a thousands separator, `thousands:`.'
        remedy = f"{notation}\n{remedy}"
    if table.first_row + row == 1 and counts.sum() == 1:
        remedy = f"If this is a row of units, delete it.\n{remedy}"
    problem = f"{quoted(value)} is not a number, in a column of numbers."
    others = [each for each in spellings[:1000].to_pylist() if each != value]
    if others:
        problem += f" Nor {'are' if len(others) > 1 else 'is'} {listed(others, 5)}."
    error = NotANumberError(problem, remedy, table.where(column.name, row))
    error.column = column.name
    error.values = [value, *others]
    error.placeholders = spellings.filter(absent).to_pylist()
    error.is_other_notation = other_notation
    error.is_codes = bool(is_codes)
    return error


def refuse_case_twins(table: Table, column: str, levels: list[str], setting: str) -> None:
    by_case = defaultdict(list)
    for level in levels:
        by_case[level.casefold()].append(level)
    twins = next((group for group in by_case.values() if len(group) > 1), None)
    if twins:
        raise ColumnError(
            f"{listed(twins)} differ only in letter case.",
            f"Spell them alike. If they do differ, list {setting}.",
            table.where(column),
        )
