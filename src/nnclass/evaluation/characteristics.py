"""The rows described by class, as a paper's first table does."""

import numpy as np

from nnclass.data.encoders.base import MISSING, Characteristic, ColumnEncoder
from nnclass.data.follow_up import CENSORED
from nnclass.data.outcome import Outcome
from nnclass.data.sample import Sample
from nnclass.data.weights import Weights, among, mean, quantiles, relative
from nnclass.models.fitted import Records
from nnclass.models.pipeline import Pipeline


def characteristic_records(pipeline: Pipeline, samples: list[Sample]) -> Records:
    """The rows of characteristics.csv, for these samples together.

    Counts are of rows. Shares and quartiles are weighted, where there are sampling weights.
    """
    outcome = Outcome.concatenated([sample.outcome for sample in samples])
    members = {"all": np.arange(len(outcome))}
    for label, name in enumerate(pipeline.layout.classes):
        is_member = (outcome.labels == label) & ~outcome.is_censored
        members[f"{pipeline.layout.target}={name}"] = np.flatnonzero(is_member)
    if outcome.is_censored.any():
        members[CENSORED] = np.flatnonzero(outcome.is_censored)
    weights = relative(outcome.sampling_weights)
    sizes = {title: f"{len(rows):,}" for title, rows in members.items()}
    records: Records = [{"characteristic": "Rows", "level": "", **sizes}]
    for column in pipeline.encoder.columns:
        for line in _lines(column, samples):
            cells = {title: _cell(line, rows, weights) for title, rows in members.items()}
            records.append({"characteristic": column.name, "level": line.level, **cells})
    return records


def _lines(column: ColumnEncoder, samples: list[Sample]) -> list[Characteristic]:
    parts = [column.as_written(sample.predictors, sample.positions) for sample in samples]
    values = np.concatenate(parts)
    lines = column.characteristics(values)
    is_blank = np.isnan(values)
    if is_blank.any():
        lines.append(Characteristic(MISSING, is_blank))
    return lines


def _cell(line: Characteristic, rows: np.ndarray, weights: Weights) -> str:
    """A count with its share, or a median with its quartiles, among these rows."""
    values = line.values[rows]
    weights = among(weights, rows)
    if line.spell is None:
        return f"{values.sum():,} ({mean(values, weights):.1%})" if len(rows) else ""
    is_known = ~np.isnan(values)
    if not is_known.any():
        return ""
    median, low, high = quantiles(values[is_known], [0.5, 0.25, 0.75], among(weights, is_known))
    return f"{line.spell(median)} ({line.spell(low)} to {line.spell(high)})"
