"""What any model does with the table's original columns: importance and effect curves."""

from typing import Any

import numpy as np
import pyarrow as pa

from nnclass.data.columns import Column
from nnclass.data.dataset import Sample
from nnclass.data.table import Table
from nnclass.models.pipeline import Pipeline

_IMPORTANCE_ROWS, _SHUFFLES = 2000, 5
_EFFECT_ROWS, _EFFECT_POINTS = 300, 15


def loss_increases(
    pipeline: Pipeline, sample: Sample, random: np.random.Generator
) -> dict[str, tuple[pa.Array, np.ndarray]]:
    """For each column, held-out rows' ids or groups, and their rise in loss when it is shuffled."""
    chosen = random.permutation(len(sample))[:_IMPORTANCE_ROWS]
    rows, labels = (
        np.tile(sample.rows[chosen], _SHUFFLES),
        np.tile(sample.labels[chosen], _SHUFFLES),
    )
    columns = _columns(pipeline, sample, rows)

    def losses(replaced: dict[str, Column]) -> np.ndarray:
        log_p = pipeline.log_probabilities(Table(sample.raw.source, columns | replaced, len(rows)))
        return -log_p[np.arange(len(rows)), labels].reshape(_SHUFFLES, -1).mean(axis=0)

    shuffled = np.concatenate([random.permutation(len(chosen)) for _ in range(_SHUFFLES)])
    intact, units = (
        losses({}),
        (sample.ids if sample.groups is None else sample.groups).take(chosen),
    )
    return {
        name: (units, losses({name: column.take(shuffled)}) - intact)
        for name, column in columns.items()
    }


def effect_curves(
    pipeline: Pipeline, sample: Sample, random: np.random.Generator
) -> list[dict[str, Any]]:
    """Partial dependence: mean probabilities over training rows when all are given one value."""
    background = random.permutation(sample.rows)[:_EFFECT_ROWS]
    categorical = {rule.name for rule in pipeline.encoder.rules if rule.levels is not None}
    repeated = _columns(pipeline, sample, np.tile(background, _EFFECT_POINTS))
    records = []
    for name in repeated:
        column = sample.raw.column(name)
        as_levels = name in categorical or np.isinf(column.numbers[sample.rows]).any()
        examples = _example_rows(column, sample.rows, bool(as_levels))
        replaced = {name: column.take(np.repeat(examples, len(background)))}
        table = Table(sample.raw.source, repeated | replaced, len(examples) * len(background))
        probabilities = np.exp(pipeline.log_probabilities(table))
        means = probabilities.reshape(len(examples), len(background), -1).mean(axis=1)
        for row, mean in zip(examples, means, strict=True):
            level, value = (column.cell(row), None) if as_levels else (None, column.numbers[row])
            shares = {
                f"p_{label}": p for label, p in zip(pipeline.layout.classes, mean, strict=True)
            }
            records.append({"column": name, "level": level, "value": value, **shares})
    return records


def _columns(pipeline: Pipeline, sample: Sample, rows: np.ndarray) -> dict[str, Column]:
    return {name: sample.raw.column(name).take(rows) for name in pipeline.sources}


def _example_rows(column: Column, rows: np.ndarray, as_levels: bool) -> np.ndarray:
    """Rows that hold the commonest levels, or numbers spread over the middle 95%."""
    if as_levels:
        rows = rows[column.text[0][rows] >= 0]
        _, firsts, counts = np.unique(column.text[0][rows], return_index=True, return_counts=True)
        return np.array(sorted(rows[firsts[np.argsort(-counts)[:_EFFECT_POINTS]]], key=column.cell))
    rows = rows[~np.isnan(column.numbers[rows])]
    ordered = rows[np.argsort(column.numbers[rows])]
    firsts = np.unique(column.numbers[ordered], return_index=True)[1]
    if len(firsts) <= _EFFECT_POINTS:
        return ordered[firsts]
    spread = ordered[(np.linspace(0.025, 0.975, _EFFECT_POINTS) * len(rows)).astype(int)]
    return spread[np.unique(column.numbers[spread], return_index=True)[1]]
