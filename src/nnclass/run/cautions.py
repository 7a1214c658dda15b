"""What a careful analyst would flag about the data and the model's size."""

import numpy as np

from nnclass.data.dataset import Dataset
from nnclass.data.encoders.kinds import looks_like_id, names_units
from nnclass.data.rows import RowFields
from nnclass.data.sample import EncodedSample, Sample
from nnclass.data.shared_ids import shared_ids
from nnclass.data.splitting.outer import Split
from nnclass.errors import counted, listed, quoted
from nnclass.models.fitted import PartSize
from nnclass.models.logistic.sample_size import describe_rows, independent_share
from nnclass.notices import Kind, Notice
from nnclass.run.train import TrainedPipeline

_GIVEAWAY = 0.1  # The fraction of the commonest class's errors that one column may leave.
_SAMPLE_ROWS = 20_000
_FEW_GROUPS = 10


def about_rows(dataset: Dataset, split: Split, final: TrainedPipeline) -> list[Notice]:
    found = _giveaways(final.train) + _repeated_ids(dataset, split.train) + _shared_ids(dataset)
    found += _shared_rows(split, final) + few_groups((split.test or split.train).rows)
    return found + _too_large(final.fitted.sizes, split.train.rows)


def _giveaways(rows: EncodedSample) -> list[Notice]:
    rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:_SAMPLE_ROWS])
    classes = rows.labels.max() + 1
    guessing = len(rows) - np.bincount(rows.labels).max()
    errors: dict[str, int] = {}
    for index, variable in enumerate(rows.design.variables):
        values = rows.design.values(index)
        distinct, bins = np.unique(values, return_inverse=True)
        tallies = np.bincount(bins * classes + rows.labels, minlength=len(distinct) * classes)
        counts = tallies.reshape(-1, classes)
        has_few_values = len(distinct) <= max(classes, len(rows) / 10)
        right = int(counts.max(axis=1).sum()) if has_few_values else 0
        if variable.levels is None:
            right = max(right, _right_by_cuts(counts))
        errors[variable.column] = min(len(rows) - right, errors.get(variable.column, len(rows)))
    return [
        Notice.of(
            Kind.GIVEAWAY,
            f"{quoted(name)} alone gives the target in {1 - wrong / len(rows):.1%} of training "
            "rows. If it is not known before the outcome, `drop` it.",
            name,
        )
        for name, wrong in errors.items()
        if guessing >= 5 and wrong <= _GIVEAWAY * guessing
    ]


def _right_by_cuts(counts: np.ndarray) -> int:
    """The most rows that cut points can get right, with classes in order of mean rank."""
    ranks = np.arange(len(counts)) @ counts / np.maximum(counts.sum(axis=0), 1)
    best = np.zeros(len(counts) + 1)
    for label in np.argsort(ranks):
        running = np.append(0, counts[:, label].cumsum())
        best = running + np.maximum.accumulate(best - running)
    return int(best[-1])


def _repeated_ids(dataset: Dataset, sample: Sample) -> list[Notice]:
    if sample.rows.groups is not None:
        return []
    return [
        Notice.of(
            Kind.REPEATED_ID,
            f"{quoted(name)} looks like an id, and repeats. If it names a patient or other unit, "
            "set `split.group` to it, so that no unit is both trained and tested on.",
            name,
        )
        for name in dataset.raw.columns
        if name == dataset.layout.id or (looks_like_id(name) and name in dataset.roles.predictors)
        if names_units(dataset.raw.columns[name], sample.positions)
    ]


def _shared_ids(dataset: Dataset) -> list[Notice]:
    """Between the training table and `test_path`, which the user has chosen."""
    test = dataset.test_sample
    name = dataset.layout.id
    if test is None or name is None or not test.raw.has(name):
        return []
    is_shared = shared_ids(test, dataset.sample, dataset.roles.predictors).same_unit
    if not is_shared.any():
        return []
    text = (
        f"The training table also has the id of {counted(int(is_shared.sum()), 'test row')}, such "
        f"as {listed(test.rows.ids.filter(is_shared)[:3].to_pylist())}. If they are the same "
        "people, the scores do not show how the model does on new ones."
    )
    return [Notice.of(Kind.REPEATED_ID, text, "test_path")]


def _shared_rows(split: Split, final: TrainedPipeline) -> list[Notice]:
    own = _row_prints(final.train)
    extra = _row_prints(final.extra) if final.extra else own[:, :0]
    if final.test is not None:
        pairs = [(own, _row_prints(final.test))]
    else:
        pairs = [(own[:, f.kept], own[:, f.held]) for f in split.folds if f.repeat == 1]
    found = [_matches(np.hstack([kept, extra]), held) for kept, held in pairs]
    shared, contradicted = np.sum(found, axis=0)
    text = (
        f"{counted(int(shared), 'test row')} identical to a training row in predictors and target"
    )
    if 2 * contradicted > shared > 0:
        text += ", as is natural with so few distinct values: most also match another class."
        return [Notice.of(Kind.OTHER, text)]
    text += (
        ". If they are duplicates the scores flatter the model: remove them, or set `split.group`."
    )
    return [Notice.of(Kind.SHARED_ROWS, text)] if shared else []


def _matches(kept: np.ndarray, held: np.ndarray) -> np.ndarray:
    """How many held rows match a kept one, and how many of those match another class's too."""
    distinct, firsts = np.unique(kept[1], return_index=True)
    is_shared = distinct.take(distinct.searchsorted(held[1]), mode="clip") == held[1]
    if not is_shared.any():
        return np.zeros(2, int)
    alike, classes = np.unique(kept[0, firsts], return_counts=True)
    return np.array([is_shared.sum(), np.isin(held[0, is_shared], alike[classes > 1]).sum()])


def _row_prints(sample: EncodedSample) -> np.ndarray:
    """A hash of each row's predictors, and one with its label."""
    prints = np.zeros(len(sample), np.uint64)
    for array in map(sample.design.values, range(len(sample.design.variables))):
        prints = (prints ^ (array + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        prints ^= prints >> np.uint64(29)
    return np.array([prints, prints + sample.labels.astype(np.uint64)])


def _too_large(sizes: list[PartSize], rows: RowFields) -> list[Notice]:
    found = []
    share = independent_share(rows)
    for size in sizes:
        if size.guideline and size.rows * share < size.guideline.rows:
            text = (
                f"{size.model} has only {describe_rows(size.rows, rows)}. {size.guideline.advice}"
            )
            kind = Kind.SAMPLE_SIZE if size.guideline.is_rileys else Kind.FEW_ROWS
            found.append(Notice.of(kind, text).within(size.part))
    return found


def few_groups(held_out: RowFields) -> list[Notice]:
    """Of the rows that are scored."""
    if held_out.groups is None or (count := len(held_out.groups.unique())) >= _FEW_GROUPS:
        return []
    text = (
        f"The scores rest on only {counted(count, 'group')}. With so few clusters, tests and "
        "intervals use t with few degrees of freedom, so they are wide, and some cannot be given."
    )
    return [Notice.of(Kind.FEW_GROUPS, text)]
