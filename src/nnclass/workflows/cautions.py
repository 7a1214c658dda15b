"""What a careful analyst would flag about the data and the model's size."""

import numpy as np

from nnclass.data.design import Design
from nnclass.data.kinds import looks_like_id, names_units
from nnclass.errors import counted, quoted
from nnclass.models.task import ROWS_PER_PARAMETER, Labelled, Records
from nnclass.workflows.preparation import Prepared
from nnclass.workflows.training import Trained

_LOGISTIC_ROWS_PER_PARAMETER = 10
_GIVEAWAY = 0.1  # The share of the commonest class's errors that one column may leave.
_SAMPLE_ROWS = 20_000


def about_rows(prepared: Prepared, final: Trained) -> list[str]:
    assert final.train is not None
    found = _giveaways(final.train) + _repeated_ids(prepared) + _shared_rows(prepared, final)
    return found + _too_large(final.fit.tables["parts"])


def _giveaways(rows: Labelled) -> list[str]:
    rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:_SAMPLE_ROWS])
    classes, guessing = rows.labels.max() + 1, len(rows) - np.bincount(rows.labels).max()
    errors: dict[str, int] = {}
    for index, variable in enumerate(rows.design.variables):
        values = rows.design.values(index)
        distinct, bins = np.unique(values, return_inverse=True)
        counts = np.bincount(bins * classes + rows.labels, minlength=len(distinct) * classes)
        counts = counts.reshape(-1, classes)
        right = counts.max(axis=1).sum() if len(distinct) <= max(classes, len(rows) / 10) else 0
        if variable.levels is None:
            right = max(right, _right_by_cuts(counts))
        errors[variable.column] = min(len(rows) - right, errors.get(variable.column, len(rows)))
    return [
        f"{quoted(name)} alone gives the target in {1 - wrong / len(rows):.1%} of training rows. "
        "If it is not known before the outcome, `drop` it."
        for name, wrong in errors.items()
        if guessing >= 5 and wrong <= _GIVEAWAY * guessing
    ]


def _right_by_cuts(counts: np.ndarray) -> float:
    """The most rows that cut points can get right, with classes in order of mean rank."""
    ranks = np.arange(len(counts)) @ counts / np.maximum(counts.sum(axis=0), 1)
    best = np.zeros(len(counts) + 1)
    for label in np.argsort(ranks):
        running = np.append(0, counts[:, label].cumsum())
        best = running + np.maximum.accumulate(best - running)
    return best[-1]


def _repeated_ids(prepared: Prepared) -> list[str]:
    dataset, rows = prepared.dataset, prepared.split.train
    if rows.groups is not None:
        return []
    return [
        f"{quoted(name)} looks like an id, and repeats. If it names a patient or other unit, set "
        "`split.group` to it, so that no unit is both trained and tested on."
        for name in dataset.raw.columns
        if name == dataset.layout.id or (looks_like_id(name) and name in dataset.roles.predictors)
        if names_units(dataset.raw.columns[name], rows.rows)
    ]


def _shared_rows(prepared: Prepared, final: Trained) -> list[str]:
    split = prepared.split
    assert final.train is not None
    prints = _row_prints(final.train.design, split.train.labels)
    if split.test is not None:
        design = final.pipeline.encoder.transform(split.test.table, split.test.rows)
        shared = np.isin(_row_prints(design, split.test.labels), prints).sum()
    else:
        partitions = [fold.partition for fold in split.folds if fold.repeat == 1]
        shared = sum(np.isin(prints[held], prints[kept]).sum() for kept, held in partitions)
    if not shared:
        return []
    return [
        f"{counted(int(shared), 'test row')} identical to a training row in predictors and target. "
        "If they are duplicates the scores flatter the model: remove them, or set `split.group`."
    ]


def _row_prints(design: Design, labels: np.ndarray) -> np.ndarray:
    prints = labels.astype(np.uint64)
    for array in design.arrays:
        prints = (prints ^ (array + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        prints ^= prints >> np.uint64(29)
    return prints


def _too_large(parts: Records) -> list[str]:
    found = []
    for part in parts:
        logistic = "logistic" in part["model"]
        wanted = _LOGISTIC_ROWS_PER_PARAMETER if logistic else ROWS_PER_PARAMETER
        if not part["regularised"] and part["rows_per_parameter"] < wanted:
            found.append(
                f"{part['part'] and part['part'] + ': '}{part['model']} has only "
                f"{part['rows_per_parameter']:.1f} rows per parameter, and wants {wanted}. "
                f"Set `l2`, or use {'fewer columns' if logistic else 'a smaller network'}."
            )
    return found
