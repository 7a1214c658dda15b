"""predictions.csv for people and other tools, and predictions.npz with the exact logarithms."""

import io
from pathlib import Path

import numpy as np
import pyarrow as pa

from nnclass.data.columns import Dialect
from nnclass.data.kinds import not_a_number
from nnclass.data.reading import read_table
from nnclass.errors import NNClassError, listed, quoted
from nnclass.evaluation.predictions import Predictions
from nnclass.results import csv_files

_TEXT = ("ids", "groups", "subgroups")
_NUMBERS = ("actual", "log_probabilities", "repeat", "fold")


def to_csv(sets: dict[str, Predictions], assigned: dict[str, np.ndarray]) -> bytes:
    parts: list[bytes] = []
    for name, predictions in sets.items():
        classes, count = pa.array(predictions.classes), len(predictions)
        columns = {
            "id": predictions.ids,
            "set": pa.repeat(name, count),
            "actual": classes.take(predictions.actual),
            "predicted": classes.take(assigned[name]),
            **csv_files.probability_columns(predictions.classes, predictions.probabilities),
        }
        for heading, field in ("repeat", "repeat"), ("fold", "fold"), ("group", "groups"):
            if getattr(sets["test"], field) is not None:
                values = getattr(predictions, field)
                columns[heading] = pa.nulls(count, pa.int8()) if values is None else values
        parts.append(csv_files.from_columns(columns, header=not parts))
    return b"".join(parts)


def to_npz(sets: dict[str, Predictions]) -> bytes:
    arrays = {}
    for name, predictions in sets.items():
        for field in _TEXT + _NUMBERS:
            if (values := getattr(predictions, field)) is not None:
                if field in _TEXT:
                    joined = "\0".join(values.to_pylist())
                    values = np.frombuffer(joined.encode(), np.uint8)
                arrays[f"{name}.{field}"] = values
    sink = io.BytesIO()
    np.savez(sink, **arrays)
    return sink.getvalue()


def from_npz(content: bytes, name: str, classes: list[str]) -> Predictions:
    stored = np.load(io.BytesIO(content))
    fields = {
        field: stored[key] for field in _TEXT + _NUMBERS if (key := f"{name}.{field}") in stored
    }
    for field in set(_TEXT) & set(fields):
        fields[field] = pa.array(fields[field].tobytes().decode().split("\0"))
    return Predictions(classes, **fields)


def from_csv(path: Path) -> Predictions:
    """The test rows of a file in the predictions.csv layout, from any tool."""
    table = read_table(path, Dialect(missing=[""]), ["id", "actual"], ["id", "actual", "group"])
    role, rows = "the predictions.csv layout needs", np.arange(table.length)
    if table.has("set"):
        rows = rows[table.column("set").positions_in(["test"], rows) == 0]
    shares = [column for name, column in table.columns.items() if name.lower().startswith("p_")]
    classes = [column.name[2:] for column in shares]
    if len(classes) < 2 or not len(rows):
        problem = "this needs test rows, and a p_<class> column for every class."
        raise NNClassError(problem, "Use the layout id,set,actual,predicted,p_<class>...", path)
    labels = table.column("actual", role)
    actual = labels.positions_in(classes, rows)
    if len(wrong := rows[actual < 0]):
        problem = f"{quoted(labels.cell(wrong[0]))} is not one of {listed(classes)}."
        raise NNClassError(problem, "Add its p_<class> column.", table.where("actual", wrong[0]))
    for column in shares:
        if len(wrong := rows[~np.isfinite(column.numbers[rows])]):
            raise not_a_number(table, column, wrong[0])
    probabilities = np.column_stack([column.numbers[rows] for column in shares])
    totals, own = probabilities.sum(axis=1), probabilities[np.arange(len(rows)), actual]
    for wrong, problem in (
        (
            rows[(abs(totals - 1) > 0.01) | (probabilities < 0).any(axis=1)],
            "are not probabilities that sum to 1",
        ),
        (rows[own == 0], "give the true class exactly 0, an infinite loss"),
    ):
        if len(wrong):
            where, remedy = f"{path}, data row {wrong[0] + 1}", "Write probabilities, unrounded."
            raise NNClassError(f"the p_<class> values {problem}.", remedy, where)

    def whole(name: str) -> np.ndarray:
        numbers = table.column(name).numbers[rows] if table.has(name) else np.ones(len(rows))
        return np.unique(numbers, return_inverse=True)[1] + 1

    folded = whole("fold").max() > 1
    with np.errstate(divide="ignore"):
        log_probabilities = np.log(probabilities / totals[:, None])
    return Predictions(
        classes,
        table.column("id", role).strings().take(rows),
        actual,
        log_probabilities,
        repeat=whole("repeat") if folded else None,
        fold=whole("fold") if folded else None,
        groups=table.column("group").strings().take(rows) if table.has("group") else None,
    )
