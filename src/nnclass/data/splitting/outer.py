"""Which rows train and which test."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnclass import limits
from nnclass.config.datasets import SplitSpec
from nnclass.data.dataset import Dataset
from nnclass.data.sample import Sample
from nnclass.data.spelling import tidy
from nnclass.data.splitting.schemes import splitter_for
from nnclass.data.splitting.splitters import Partition
from nnclass.errors import ColumnError, NNClassError, counted, listed, quoted


@dataclass(frozen=True)
class Fold:
    repeat: int
    number: int
    held: np.ndarray
    kept_bits: np.ndarray  # One for each row, since there can be a thousand folds.

    @property
    def kept(self) -> np.ndarray:
        return np.flatnonzero(np.unpackbits(self.kept_bits))


@dataclass(frozen=True)
class Split:
    """Either `test` rows, or `folds` of the training rows."""

    train: Sample
    test: Sample | None
    folds: list[Fold]


def split_rows(dataset: Dataset, spec: SplitSpec, where: str) -> Split:
    sample = dataset.sample
    random = np.random.default_rng(spec.seed)
    classes = dataset.layout.classes
    if (spec.time and spec.folds) or spec.leave_out or spec.fold_column:
        return Split(sample, None, _given_folds(dataset, spec, random, where))
    if spec.folds:
        return Split(sample, None, _folds(dataset, spec, random, where))
    if dataset.test_sample is not None:
        train = sample
        test = dataset.test_sample
    else:
        train, test = map(sample.take, _holdout(dataset, spec, random, where))
    _refuse_unusable(train, test, classes, where)
    return Split(train, test, [])


def _refuse_unusable(train: Sample, test: Sample, classes: list[str], where: str) -> None:
    if not len(train) or not len(test):
        problem = f"this split has {len(train):,} training and {len(test):,} test rows."
        raise NNClassError(problem, "It needs labelled rows of both kinds.", where)
    untrained = [name for code, name in enumerate(classes) if code not in train.labels]
    if untrained:
        problem = f"the test rows have the label {listed(untrained)}, and no training row does."
        remedy = "Move some of those rows to training, or list the label under `missing:`."
        raise NNClassError(problem, remedy, where)
    if test.rows.groups is not None and train.rows.groups is not None:
        tested, trained = (
            side.dictionary_decode() for side in (test.rows.groups, train.rows.groups)
        )
        both = tested.filter(pc.is_in(tested, trained))
        if len(both):
            problem = f"the group {quoted(both[0])} has both training and test rows."
            raise NNClassError(problem, "Put all of a group's rows on one side.", where)


def _given_folds(
    dataset: Dataset, spec: SplitSpec, random: np.random.Generator, where: str
) -> list[Fold]:
    """By time, by site, or as the table says. No row is moved to make them work."""
    sample = dataset.sample
    folds = []
    names = sample.rows.sites if spec.leave_out else sample.rows.own_folds
    count = spec.folds or 0 if names is None else len(names.unique())
    column = quoted(spec.time or spec.leave_out or spec.fold_column)
    limits.enforce(count, limits.GIVEN_FOLDS, "folds", f"Is {column} the right column?", where)
    if count < 2:
        raise NNClassError(f"{column} has only one value.", "It needs two or more.", where)
    partitions = splitter_for(spec, by_id=False).folds(sample.rows, count, random)
    if len(partitions) < count:
        problem = f"{column} has too few different times for {count} folds."
        raise NNClassError(problem, f"Use at most {len(partitions)}, or `test_fraction`.", where)
    for number, (kept, held) in enumerate(partitions, 1):
        name = f"fold {number}" if names is None else f"with {quoted(names[held[0]])} held out"
        _refuse_unusable(
            sample.take(kept), sample.take(held), dataset.layout.classes, f"{where}, {name}"
        )
        folds.append(Fold(1, number, held, np.packbits(np.bincount(kept).astype(bool))))
    return folds


def _folds(
    dataset: Dataset, spec: SplitSpec, random: np.random.Generator, where: str
) -> list[Fold]:
    sample = dataset.sample
    classes = dataset.layout.classes
    folds = []
    count = spec.folds or 0
    for repeat in range(spec.repeats):
        partitions = splitter_for(spec, bool(dataset.layout.id)).folds(sample.rows, count, random)
        unscored = np.ones(len(sample), bool)
        for number, (kept, held) in enumerate(partitions):
            kept_bits = np.packbits(np.bincount(kept).astype(bool))
            folds.append(Fold(repeat + 1, number + 1, held, kept_bits))
            unscored[held] = False
        if unscored.any():
            rare = classes[min(set(sample.labels[unscored]), key=list(sample.labels).count)]
            problem = f"all rows of the class {quoted(rare)} fall in one group or fold."
            raise NNClassError(problem, "Merge the class with another, or add groups.", where)
        if len(partitions) < count:
            problem = f"there are too few rows or groups for {count} folds."
            raise NNClassError(problem, f"Use at most {len(partitions)} folds.", where)
    return folds


def _holdout(
    dataset: Dataset, spec: SplitSpec, random: np.random.Generator, where: str
) -> Partition:
    sample = dataset.sample
    if spec.column:
        column = dataset.raw.column(spec.column, "`split.column` names")
        sides = column.positions_in(["train", "test"], sample.positions)
        wrong = sample.positions[sides < 0]
        if len(wrong):
            problem = f"{quoted(column.cell(wrong[0]))} is neither `train` nor `test`."
            place = dataset.raw.where(column.name, wrong[0])
            raise ColumnError(problem, "Give every row one of those two values.", place)
        return np.flatnonzero(sides == 0), np.flatnonzero(sides == 1)
    if spec.train_ids:
        wanted = _read_ids(spec.train_ids)
        absent = wanted.filter(pc.invert(pc.is_in(wanted, dataset.layout.ids(dataset.raw))))
        if len(absent):
            problem = f"{dataset.source} lacks {counted(len(absent), 'id')}: {listed(absent, 3)}."
            raise NNClassError(problem, "List one id of that table on each line.", spec.train_ids)
        chosen = pc.is_in(sample.rows.ids, wanted).to_numpy(zero_copy_only=False)
        return np.flatnonzero(chosen), np.flatnonzero(~chosen)
    count = math.ceil(round(len(sample) * (spec.test_fraction or 0), 6))
    count = len(sample) - spec.train_size if spec.train_size else count
    if not 0 < count <= len(sample) - len(dataset.layout.classes):
        problem = f"this split does not fit a table of {len(sample):,} labelled rows."
        raise NNClassError(problem, "Leave a test row, and a training row of each class.", where)
    return splitter_for(spec, bool(dataset.layout.id)).hold_out(sample.rows, count, random)


def _read_ids(path: Path) -> pa.Array:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        remedy = "`train_ids` names a UTF-8 file with one id on each line."
        raise NNClassError(f"cannot read this file: {error}.", remedy, path) from None
    return pa.array([tidy(line) for line in lines if line.strip()], pa.string())
