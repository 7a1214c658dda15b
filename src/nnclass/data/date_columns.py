"""A column's cells as dates, where a config says that they are."""

import numpy as np

from nnclass.data.columns import Column
from nnclass.data.dates import ISO, layouts_of, parse_dates
from nnclass.data.table import Table
from nnclass.errors import ColumnError, quoted


def date_layout(table: Table, column: Column, rows: np.ndarray) -> str:
    found = layouts_of(spellings := column.counts(rows)[0])
    if len(found) > 1:
        ways = " or ".join(
            f'{{{column.name}: "{layout.replace("-", "/")}"}}' for layout in found[:2]
        )
        raise ColumnError(
            f"dates such as {quoted(spellings[0])} can be read in more than one way.",
            f"Write them as 2024-01-31, or set `dataset.dates` to {ways}.",
            table.where(column.name),
        )
    return found[0] if found else ISO


def read_dates(table: Table, column: Column, rows: np.ndarray, layout: str) -> np.ndarray:
    """datetime64[s], with NaT for a blank. ISO dates are always understood."""
    codes, spellings = column.text
    layouts = [layout, ISO]
    if layout == ISO and len(own := layouts_of(column.counts(rows)[0])) == 1:
        layouts += own
    dates = np.append(parse_dates(spellings, layouts), np.datetime64("NaT", "s"))[codes[rows]]
    wrong = rows[np.isnat(dates) & (codes[rows] >= 0)]
    if len(wrong):
        raise ColumnError(
            f"{quoted(column.cell(wrong[0]))} is not a date like the others, or not clearly one.",
            "Write it as 2024-01-31, or list it under `missing:`.",
            table.where(column.name, wrong[0]),
        )
    return dates
