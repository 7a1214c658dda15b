"""predictions.csv for people and other tools, and predictions.npz with the exact logarithms."""

import io
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnclass.data.encoders.refusals import not_a_number
from nnclass.data.io.stream import Reading
from nnclass.data.io.tables import read_table
from nnclass.data.rows import FIELD_SOURCES, RowFields
from nnclass.data.spelling import joined
from nnclass.data.table import Table
from nnclass.errors import NNClassError, listed, quoted
from nnclass.evaluation.predictions import Predictions
from nnclass.store import csv_files

_BLOCK_ROWS = 100_000
_STORED_AS = {"labels": "actual"}
_FIELD_HEADINGS = {field: source.heading for field, source in FIELD_SOURCES.items()}
_CSV_HEADINGS = {"repeat": "repeat", "fold": "fold", **_FIELD_HEADINGS}
_TRAINING_COUNTS = "training_counts"


def to_csv(sets: dict[str, Predictions], assigned: dict[str, np.ndarray]) -> bytes:
    sink = io.BytesIO()
    headed = sets["test"].rows.present()
    for name, whole in sets.items():
        for start in range(0, len(whole), _BLOCK_ROWS):
            block = np.arange(start, min(start + _BLOCK_ROWS, len(whole)))
            predictions = whole.take(block)
            classes = pa.array(whole.classes)
            columns = {
                "id": predictions.ids,
                "set": pa.repeat(name, len(block)),
                "actual": classes.take(predictions.actual),
                "predicted": classes.take(assigned[name][block]),
                **csv_files.probability_columns(predictions.classes, predictions.probabilities),
            }
            own = predictions.rows.present()
            for field, heading in _CSV_HEADINGS.items():
                if field in headed:
                    columns[heading] = own.get(field, pa.nulls(len(block), pa.int8()))
            sink.write(csv_files.from_columns(columns, header=not sink.tell()))
    return sink.getvalue()


def to_npz(sets: dict[str, Predictions], training_counts: np.ndarray) -> bytes:
    """`training_counts` are the rows of each class that each fold's model was fitted on."""
    arrays = {_TRAINING_COUNTS: training_counts}
    for name, predictions in sets.items():
        arrays[f"{name}.log_probabilities"] = predictions.log_probabilities
        for field, values in predictions.rows.present().items():
            if isinstance(values, pa.Array):
                values = np.frombuffer(joined(values, "\0"), np.uint8)
            arrays[f"{name}.{_STORED_AS.get(field, field)}"] = values
    np.savez(sink := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    return sink.getvalue()


def from_npz(content: bytes, name: str, classes: list[str]) -> Predictions:
    stored = np.load(io.BytesIO(content))
    found = {}
    for field in fields(RowFields):
        key = f"{name}.{_STORED_AS.get(field.name, field.name)}"
        if (key) in stored:
            values = stored[key]
            if values.dtype == np.uint8:  # Text.
                values = pc.split_pattern(pa.array([values.tobytes().decode()]), "\0").flatten()
                values = values if field.name == "ids" else values.dictionary_encode()
            found[field.name] = values
    return Predictions(classes, stored[f"{name}.log_probabilities"], RowFields(**found))


def training_counts(content: bytes) -> np.ndarray:
    return np.load(io.BytesIO(content))[_TRAINING_COUNTS]


def from_csv(path: Path) -> tuple[Predictions, np.ndarray | None]:
    """The test rows of a file in the predictions.csv layout, from any tool.

    And the class that each was assigned to, if a `predicted` column names one for every row.
    """
    verbatim = ["id", "actual", "predicted", *_FIELD_HEADINGS.values()]
    table = read_table(path, Reading(expected=["id", "actual"], verbatim=verbatim))
    role = "the predictions.csv layout needs"
    rows = np.arange(table.length)
    if table.has("set"):
        rows = rows[table.column("set").positions_in(["test"], rows) == 0]
    p_columns = [column for name, column in table.columns.items() if name.lower().startswith("p_")]
    classes = [column.name[2:] for column in p_columns]
    if len(classes) < 2 or not len(rows):
        problem = "this needs test rows, and a p_<class> column for every class."
        raise NNClassError(problem, "Use the layout id,set,actual,predicted,p_<class>...", path)
    labels = table.column("actual", role)
    actual = labels.positions_in(classes, rows)
    wrong = rows[actual < 0]
    if len(wrong):
        problem = f"{quoted(labels.cell(wrong[0]))} is not one of {listed(classes)}."
        raise NNClassError(problem, "Add its p_<class> column.", table.where("actual", wrong[0]))
    for column in p_columns:
        wrong = rows[~np.isfinite(column.numbers[rows])]
        if len(wrong):
            raise not_a_number(table, column, wrong[0])
    probabilities = np.column_stack([column.numbers[rows] for column in p_columns])
    totals = probabilities.sum(axis=1)
    own = probabilities[np.arange(len(rows)), actual]
    for wrong, problem in (
        (
            rows[(abs(totals - 1) > 0.01) | (probabilities < 0).any(axis=1)],
            "are not probabilities that sum to 1",
        ),
        (rows[own == 0], "give the true class exactly 0, an infinite loss"),
    ):
        if len(wrong):
            where = f"{path}, data row {wrong[0] + 1}"
            remedy = "Write probabilities, unrounded."
            raise NNClassError(f"the p_<class> values {problem}.", remedy, where)

    def whole(name: str) -> np.ndarray:
        numbers = table.column(name).numbers[rows] if table.has(name) else np.ones(len(rows))
        return np.unique(numbers, return_inverse=True)[1] + 1

    folded = whole("fold").max() > 1
    with np.errstate(divide="ignore"):
        log_probabilities = np.log(probabilities / totals[:, None])
    known = RowFields(
        actual,
        table.column("id", role).as_written.strings().take(rows),
        repeat=whole("repeat") if folded else None,
        fold=whole("fold") if folded else None,
        **_fields_in(table, rows),
    )
    predictions = Predictions(classes, log_probabilities, known)
    assigned = np.full(len(rows), -1)
    if table.has("predicted"):
        assigned = table.column("predicted").positions_in(classes, rows)
    counted = np.arange(len(rows))
    if known.sampling_weights is not None:  # As in a table, a weight of 0 leaves a row out.
        counted = np.flatnonzero(known.sampling_weights)
    return predictions.take(counted), assigned[counted] if assigned.min() >= 0 else None


def _fields_in(table: Table, rows: np.ndarray) -> dict[str, Any]:
    """Each per-row field whose column is there, and not empty in all of these rows."""
    found = {}
    for field, source in FIELD_SOURCES.items():
        if table.has(source.heading):
            # A site or group called NA was written as such.
            column = table.column(source.heading).as_written
            if len(column.counts(rows)[0]):
                found[field] = source.read(table, column, rows, "")
    return found
