"""What any model does with the table's original columns: importance and effect curves."""

import numpy as np
import pyarrow as pa

from nnclass.data.columns import Column
from nnclass.data.notation import TRUTH
from nnclass.data.sample import Sample
from nnclass.data.table import Table
from nnclass.data.weights import among
from nnclass.evaluation.intervals import error_of_mean, t_quantile
from nnclass.models.fitted import Records
from nnclass.models.loss import row_losses
from nnclass.models.pipeline import Pipeline

_IMPORTANCE_ROWS, _SHUFFLES = 2000, 5
_EFFECT_ROWS, _EFFECT_POINTS = 300, 15
LossIncreases = dict[str, tuple[pa.Array, np.ndarray, np.ndarray]]


def loss_increases(
    pipeline: Pipeline, sample: Sample, random: np.random.Generator
) -> LossIncreases:
    """For each column, held-out rows' ids or groups, rises in loss on shuffling it, and weights."""
    chosen = random.permutation(len(sample))[:_IMPORTANCE_ROWS]
    rows, labels = (
        np.tile(sample.positions[chosen], _SHUFFLES),
        np.tile(sample.labels[chosen], _SHUFFLES),
    )
    columns = _columns(pipeline, sample, rows)

    def losses(replaced: dict[str, Column]) -> np.ndarray:
        log_p = pipeline.log_probabilities(Table(sample.raw.source, columns | replaced, len(rows)))
        return row_losses(log_p, labels).reshape(_SHUFFLES, -1).mean(axis=0)

    fields = sample.rows.take(chosen)
    weights = np.ones(len(chosen)) if fields.sampling_weights is None else fields.sampling_weights
    shuffled = np.concatenate([random.permutation(len(chosen)) for _ in range(_SHUFFLES)])
    intact, units = (
        losses({}),
        (fields.ids if fields.groups is None else fields.groups.dictionary_decode()),
    )
    return {
        name: (units, losses({name: column.take(shuffled)}) - intact, weights)
        for name, column in columns.items()
    }


def importance(by_fold: list[LossIncreases]) -> Records:
    records = []
    for column in dict.fromkeys(name for fold in by_fold for name in fold):
        units, increases, by_row = zip(
            *(fold[column] for fold in by_fold if column in fold), strict=True
        )
        values, codes = (
            np.concatenate(increases),
            pa.concat_arrays(units).dictionary_encode().indices,
        )
        error, degrees = error_of_mean(values, codes.to_numpy(), weights := np.concatenate(by_row))
        mean, half = float(np.average(values, weights=weights)), error * t_quantile(degrees)
        records.append(
            {"column": column, "increase": mean, "low": mean - half, "high": mean + half}
        )
    return sorted(records, key=lambda record: -record["increase"])


def effect_curves(pipeline: Pipeline, sample: Sample, random: np.random.Generator) -> Records:
    """Partial dependence: mean probabilities over training rows when all are given one value."""
    chosen = random.permutation(len(sample))[:_EFFECT_ROWS]
    background, weights = sample.positions[chosen], among(sample.rows.weights, chosen)
    categorical = pipeline.encoder.categories
    repeated = _columns(pipeline, sample, np.tile(background, _EFFECT_POINTS))
    records = []
    for name in repeated:
        column = sample.raw.column(name)
        mark = pipeline.encoder.marks.get(name, "")
        numbers = column.numbers_with(mark)
        as_levels = (
            name in categorical or mark == TRUTH or np.isinf(numbers[sample.positions]).any()
        )
        examples = _example_rows(column, sample.positions, None if as_levels else numbers)
        replaced = {name: column.take(np.repeat(examples, len(background)))}
        table = Table(sample.raw.source, repeated | replaced, len(examples) * len(background))
        probabilities = np.exp(pipeline.log_probabilities(table))
        means = np.average(probabilities.reshape(len(examples), len(background), -1), 1, weights)
        for row, mean in zip(examples, means, strict=True):
            level, value = (column.cell(row), None) if as_levels else (None, numbers[row])
            by_class = {
                f"p_{label}": p for label, p in zip(pipeline.layout.classes, mean, strict=True)
            }
            records.append({"column": name, "level": level, "value": value, **by_class})
    return records


def _columns(pipeline: Pipeline, sample: Sample, rows: np.ndarray) -> dict[str, Column]:
    return {name: sample.raw.column(name).take(rows) for name in pipeline.sources}


def _example_rows(column: Column, rows: np.ndarray, numbers: np.ndarray | None) -> np.ndarray:
    """Rows that hold the commonest levels, or numbers spread over the middle 95%."""
    if numbers is None:
        rows = rows[column.text[0][rows] >= 0]
        _, firsts, counts = np.unique(column.text[0][rows], return_index=True, return_counts=True)
        return np.array(sorted(rows[firsts[np.argsort(-counts)[:_EFFECT_POINTS]]], key=column.cell))
    rows = rows[~np.isnan(numbers[rows])]
    ordered = rows[np.argsort(numbers[rows])]
    firsts = np.unique(numbers[ordered], return_index=True)[1]
    if len(firsts) <= _EFFECT_POINTS:
        return ordered[firsts]
    spread = ordered[(np.linspace(0.025, 0.975, _EFFECT_POINTS) * len(rows)).astype(int)]
    return spread[np.unique(numbers[spread], return_index=True)[1]]
