"""CSV that a spreadsheet opens without running any user's text as a formula."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nnclass.data.spelling import NUMBER

_FORMULA = r"^('*[-=+@\t\r])"  # The reader removes the apostrophe that goes before these.
_AFTER_APOSTROPHE = r"'\1"
_NEEDS_QUOTES = '[,"\r\n]'


def from_records(records: Sequence[Mapping[str, Any]]) -> bytes:
    """Return a CSV with a row for each record, and a column for each key that any of them has."""
    headings = list(dict.fromkeys(key for record in records for key in record))
    rows = [[record.get(heading) for heading in headings] for record in records]
    return from_rows([headings, *rows])


def from_rows(rows: Sequence[Sequence[Any]]) -> bytes:
    """Return a CSV of these rows. None and NaN are written as empty cells."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow([_escaped_cell(cell) for cell in row])
    return text.getvalue().encode()


def _escaped_cell(cell: Any) -> Any:
    if isinstance(cell, str) and not re.match(NUMBER, cell):
        return re.sub(_FORMULA, _AFTER_APOSTROPHE, cell)
    if isinstance(cell, float) and np.isnan(cell):
        return ""
    return cell


def from_columns(columns: Mapping[str, Any], header: bool = True) -> bytes:
    """Return a CSV of arrays by heading, escaped as in `from_rows` but fast for a million rows."""
    arrays = []
    quoting = "none"  # Arrow's "needed" quotes all text, so it is used only where some needs it.
    for column in columns.values():
        cells = pa.array(column)
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if cells.type == pa.string() and not pc.all(pc.utf8_is_alnum(cells)).as_py():
            cells = _escaped_text(cells)
            if pc.any(pc.match_substring_regex(cells, _NEEDS_QUOTES)).as_py():
                quoting = "needed"
        arrays.append(cells)
    sink = io.BytesIO()
    if header:
        sink.write(from_rows([list(columns)]))
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
    pyarrow.csv.write_csv(pa.table(arrays, names=list(columns)), sink, options)
    return sink.getvalue()


def _escaped_text(cells: pa.Array) -> pa.Array:
    escaped = pc.replace_substring_regex(cells, _FORMULA, _AFTER_APOSTROPHE)
    is_number = pc.match_substring_regex(cells, NUMBER)
    return pc.if_else(is_number, cells, escaped)


def probability_columns(classes: list[str], probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """Return the `p_<class>` columns of a (rows, classes) array."""
    return {f"p_{name}": probabilities[:, label] for label, name in enumerate(classes)}
