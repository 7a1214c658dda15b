"""What any model does with the table's original columns: importance and effect curves."""

import numpy as np
import pyarrow as pa

from nnclass.data.columns import Column
from nnclass.data.notation import TRUTH
from nnclass.data.sample import Sample
from nnclass.data.weights import relative
from nnclass.evaluation.intervals import Sampling, error_of_mean
from nnclass.models.fitted import Records
from nnclass.models.loss import row_losses
from nnclass.models.pipeline import Pipeline
from nnclass.parallel import Workers

_IMPORTANCE_ROWS = 2000
_SHUFFLES = 5
_EFFECT_ROWS = 300
_EFFECT_POINTS = 15
_EFFECT_COLUMNS = 100
type LossIncreases = dict[str, tuple[pa.Array, np.ndarray, np.ndarray]]


def loss_increases(
    pipeline: Pipeline, sample: Sample, random: np.random.Generator, workers: Workers
) -> LossIncreases:
    """For each column, held-out rows' ids or groups, rises in loss on shuffling it, and weights."""
    sample = sample.take(random.permutation(len(sample))[:_IMPORTANCE_ROWS])
    fields = sample.rows
    design = pipeline.encoder.transform(sample).design
    repeated = design.take(np.tile(design.rows, _SHUFFLES)).detached()
    shuffled = design.take(
        np.concatenate([random.permutation(len(sample)) for _ in range(_SHUFFLES)])
    )
    labels = np.tile(sample.labels, _SHUFFLES)

    def losses(variables: list[int], _: Workers) -> np.ndarray:
        log_p = pipeline.apply(repeated.with_values_of(shuffled, variables))
        return row_losses(log_p, labels).reshape(_SHUFFLES, -1).mean(axis=0)

    weights = sample.outcome.sampling_weights
    if weights is None:
        weights = np.ones(len(sample))
    units = fields.ids if fields.groups is None else fields.groups.dictionary_decode()
    intact, *spoiled = workers.map(
        losses, [[], *(columns := _variables_by_column(pipeline)).values()]
    )
    return {
        name: (units, own - intact, weights) for name, own in zip(columns, spoiled, strict=True)
    }


def importance(by_fold: list[LossIncreases]) -> Records:
    records = []
    for column in dict.fromkeys(name for fold in by_fold for name in fold):
        units, increases, by_row = zip(
            *(fold[column] for fold in by_fold if column in fold), strict=True
        )
        values = np.concatenate(increases)
        codes = pa.concat_arrays(units).dictionary_encode().indices
        weights = relative(np.concatenate(by_row))
        # A useless column's rise is all luck of training, which folds that share rows count twice.
        sampling = Sampling(codes.to_numpy(), weights, inflation=min(2, len(by_fold)))
        mean = float(np.average(values, weights=weights))
        half = error_of_mean(values, sampling).half_width()
        records.append(
            {"column": column, "increase": mean, "low": mean - half, "high": mean + half}
        )
    return sorted(records, key=lambda record: -record["increase"])


def effect_curves(
    pipeline: Pipeline, sample: Sample, ranked: list[str], random: np.random.Generator
) -> Records:
    """Partial dependence: mean probabilities over training rows when all are given one value."""
    background = sample.take(random.permutation(len(sample))[:_EFFECT_ROWS])
    encoder = pipeline.encoder
    weights = background.rows.weights
    records: Records = []
    design = encoder.transform(background).design
    columns = _variables_by_column(pipeline)
    for name in filter(set(ranked[:_EFFECT_COLUMNS]).__contains__, columns):
        column = sample.raw.column(name)
        encoded_as = encoder.by_name.get(name)  # None where a coding comes between.
        unit = encoded_as.unit if encoded_as else ""
        is_text = encoded_as is not None and not encoded_as.reads_numbers
        numbers = column.numbers_in(unit)
        as_levels = is_text or unit == TRUTH or np.isinf(numbers[sample.positions]).any()
        examples = _example_rows(column, sample.positions, None if as_levels else numbers)
        given = encoder.design(sample.predictors, examples).take(
            np.arange(len(examples)).repeat(len(design))
        )
        repeated = design.take(np.tile(design.rows, len(examples))).detached()
        probabilities = np.exp(pipeline.apply(repeated.with_values_of(given, columns[name])))
        means = np.average(probabilities.reshape(len(examples), len(design), -1), 1, weights)
        for row, mean in zip(examples, means, strict=True):
            level, value = (column.cell(row), None) if as_levels else (None, numbers[row])
            by_class = {
                f"p_{label}": p for label, p in zip(pipeline.layout.classes, mean, strict=True)
            }
            records.append({"column": name, "level": level, "value": value, **by_class})
    return records


def _variables_by_column(pipeline: Pipeline) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {name: [] for name in pipeline.sources}
    for at, name in enumerate(
        pipeline.layout.coding.sources([each.column for each in pipeline.encoder.variables])
    ):
        found[name].append(at)
    return found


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
