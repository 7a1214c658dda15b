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


def from_records(records: Sequence[Mapping[str, Any]]) -> bytes:
    names = list(dict.fromkeys(name for record in records for name in record))
    return from_rows([names, *([record.get(name) for name in names] for record in records)])


def from_rows(rows: Sequence[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([_guard(cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def _guard(cell: Any) -> Any:
    if isinstance(cell, str) and not re.match(NUMBER, cell):
        return re.sub(_FORMULA, r"'\1", cell)
    return "" if isinstance(cell, float) and np.isnan(cell) else cell


def from_columns(columns: Mapping[str, Any], header: bool = True) -> bytes:
    """The same text as `from_rows`, at the speed that a million rows need."""
    arrays = []
    quoting = "none"
    for column in columns.values():
        cells = pa.array(column)
        cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
        if cells.type == pa.string() and not pc.all(pc.utf8_is_alnum(cells)).as_py():
            guarded = pc.replace_substring_regex(cells, _FORMULA, r"'\1")
            cells = pc.if_else(pc.match_substring_regex(cells, NUMBER), cells, guarded)
            quoting = (
                "needed" if pc.any(pc.match_substring_regex(cells, '[,"\r\n]')).as_py() else quoting
            )
        arrays.append(cells)
    sink = io.BytesIO()
    sink.write(from_rows([list(columns)]) if header else b"")
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
    pyarrow.csv.write_csv(pa.table(arrays, names=list(columns)), sink, options)
    return sink.getvalue()


def probability_columns(classes: list[str], probabilities: np.ndarray) -> dict[str, np.ndarray]:
    return {f"p_{name}": probabilities[:, label] for label, name in enumerate(classes)}
