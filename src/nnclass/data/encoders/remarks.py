"""What there is to say of a table's columns, and of the unusual cells in some rows."""

import numpy as np

from nnclass.data.encoders.base import ColumnEncoder, UnusualCells
from nnclass.data.encoders.drift import Tally, has_risen
from nnclass.data.encoders.encoder import TableEncoder
from nnclass.data.encoders.number import NumberEncoder
from nnclass.errors import counted, quoted
from nnclass.notices import Kind, Notice

_ON_WILD_CELLS = (
    "Unpenalised logistic regression takes it as it is, as R does; other models draw it in to the "
    "range of the rest. Correct it, or list it under `missing:`."
)
_NEW_CELLS = {Kind.NEW_BLANK: "a blank, as no training row did", Kind.NEW_LEVEL: "an unseen level"}


def describe_columns(encoder: TableEncoder, names: list[str]) -> dict[str, str]:
    found = {name: f"left out: {reason}" for name, reason in encoder.left_out.items()}
    for column in encoder.columns:
        missing = f"; {column.missing_rows:,} missing" if column.missing_rows else ""
        found[column.name] = column.describe() + missing
    return {name: found[name] for name in names}


def notices_on_columns(encoder: TableEncoder) -> list[Notice]:
    notices = [
        Notice.of(Kind.COLUMN_LEFT_OUT, f"Left out {quoted(name)}: {reason}.", name)
        for name, reason in encoder.left_out.items()
    ]
    counts = [
        f"{column.name} {column.missing_rows:,}"
        for column in encoder.columns
        if isinstance(column, NumberEncoder) and column.missing_rows and not column.is_tick
        if not column.is_imputed
    ]
    if counts:
        text = f"Missing numbers get the training median and an indicator: {', '.join(counts)}."
        notices.append(Notice.of(Kind.BLANKS_FILLED, text))
    imputed = [
        f"{column.name} {column.missing_rows:,}"
        for column in encoder.columns
        if column.missing_rows and getattr(column, "is_imputed", False)
    ]
    if imputed:
        text = (
            f"Blanks are imputed: {', '.join(imputed)}. Logistic regression is pooled over "
            "multiple draws; other models train on each blank's predicted value."
        )
        notices.append(Notice.of(Kind.BLANKS_FILLED, text, "imputed"))
    return notices + [notice for column in encoder.columns for notice in column.notices()]


def notices_on_cells(encoder: TableEncoder, unusual: UnusualCells) -> list[Notice]:
    columns = encoder.by_name
    notices = []
    tallies = dict(unusual.tallies or {})
    counts = unusual.number_counts
    if isinstance(counts, np.ndarray):
        for at in encoder.numbers.profiles.suspects(counts):
            numbers, outside, far, nonzero, logs = counts[:, at].tolist()
            blanks = tallies.get(name := encoder.numbers.names[at], Tally()).blanks
            tallies[name] = Tally(
                0, blanks, 0, int(numbers), int(outside), int(far), int(nonzero), logs
            )
    for name in filter(tallies.__contains__, columns):
        tallies[name].rows = unusual.rows
        drift = _drift(encoder, columns[name], tallies[name])
        if drift:
            notices.append(Notice.of(Kind.DRIFT, f"{quoted(name)} {drift}", name))
    for (name, kind), count in unusual.counts.items():
        if kind == Kind.OUTLIER:
            cells = "a wild cell," if count == 1 else f"{count:,} wild cells, such as"
            text = f"{quoted(name)} has {cells} {unusual.examples[name, kind]}. {_ON_WILD_CELLS}"
        else:
            used = columns[name].stand_in(kind)
            rows = counted(count, "row")
            text = f"{quoted(name)} has {_NEW_CELLS[kind]}, in {rows}; used {used}."
        notices.append(Notice.of(kind, text, name))
    return notices


def _drift(encoder: TableEncoder, column: ColumnEncoder, tally: Tally) -> str | None:
    if has_risen(tally.blanks, tally.rows, column.missing_rows, encoder.training_rows):
        now = tally.blanks / tally.rows
        before = column.missing_rows / encoder.training_rows
        return f"is blank in {now:.0%} of rows, against {before:.0%} in training."
    return column.drift(tally, encoder.training_rows)
