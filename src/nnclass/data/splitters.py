"""Splitters, which cut rows into training and test parts.

A scheme's splitter makes its test split, and also every split inside training. Every training part
holds every class, which scikit-learn does not promise for a holdout or for groups.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nnclass.data.fields import Field, RowFields
from nnclass.data.ids import id_keys
from nnclass.data.spelling import sort_labels
from nnclass.errors import NNClassError

_GROUPS_IN_A_RUN = 5  # A part must have room for so many of the largest group.
_FEWEST_TIMES = 5  # To cut training rows into periods.


class Partition(NamedTuple):
    """The positions of the rows on each side."""

    train: np.ndarray
    test: np.ndarray

    @classmethod
    def of_masks(cls, is_train: np.ndarray, is_test: np.ndarray) -> Partition:
        return cls(np.flatnonzero(is_train), np.flatnonzero(is_test))


class Splitter(ABC):
    @abstractmethod
    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        """At most `count` folds. A class's only row or group is never held out."""

    @abstractmethod
    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        """One partition, with about `count` test rows."""

    def within(self, rows: RowFields) -> Splitter:
        """The splitter for a model's own validation rows, among these training rows."""
        # With so few groups, validation rows have to come from within them.
        has_groups = rows.groups is not None and len(rows.groups.unique()) > 2
        return GroupSplitter() if has_groups else RowSplitter()

    def for_bootstrap(self) -> Splitter:
        """The splitter for a bootstrap sample, in which the copies of a row form a group."""
        return self


def random_splitter(has_groups: bool, by_id: bool = False) -> Splitter:
    """Random whole groups if the rows have any, and otherwise random rows."""
    return GroupSplitter(by_id) if has_groups else RowSplitter(by_id)


@dataclass(frozen=True)
class RowSplitter(Splitter):
    """Random rows, stratified by class."""

    by_id: bool = False  # Shuffle by the rows' ids, so that new rows move few of the others.

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        dealt = np.arange(len(rows)) % count
        if self.by_id:  # Each fold takes a run of each class, so only the ends of runs can move.
            dealt = dealt[np.lexsort((dealt, np.sort(rows.labels)))]
        fold_of = np.empty(len(rows), int)
        fold_of[self._shuffled_within_classes(rows, random)] = dealt
        return _partitions(rows.labels, None, fold_of, range(count))

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        sizes = np.bincount(rows.labels)
        exact_quotas = sizes * (count / len(rows))
        quotas = np.floor(exact_quotas).astype(int)
        for _ in range(count - quotas.sum()):  # Largest remainders, sparing a class's last row.
            remainders = np.where(quotas < sizes - 1, exact_quotas - quotas, -np.inf)
            quotas[remainders.argmax()] += 1
        starts = sizes.cumsum() - sizes
        is_in_quota = np.arange(len(rows)) < np.repeat(starts + quotas, sizes)
        side_of = np.zeros(len(rows), int)
        side_of[self._shuffled_within_classes(rows, random)] = is_in_quota
        return _partitions(rows.labels, None, side_of, [1])[0]

    def within(self, rows: RowFields) -> Splitter:
        return RowSplitter()

    def for_bootstrap(self) -> Splitter:
        return GroupSplitter()

    def _shuffled_within_classes(self, rows: RowFields, random: np.random.Generator) -> np.ndarray:
        order = _shuffled(rows.ids, self.by_id, random)
        return order[np.argsort(rows.labels[order], kind="stable")]


@dataclass(frozen=True)
class GroupSplitter(Splitter):
    """Random whole groups, balanced by class."""

    by_id: bool = False  # Shuffle by the groups' names, so that new groups move few of the others.

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        fold_of = self._deal(rows, np.full(count, 1 / count), random)
        return _partitions(rows.labels, rows.group_codes, fold_of, range(count))

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        fraction = count / len(rows)
        side_of = self._deal(rows, np.array([1 - fraction, fraction]), random)
        return _partitions(rows.labels, rows.group_codes, side_of, [1])[0]

    def _deal(
        self, rows: RowFields, fractions: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Each row's part, such that the parts hold about these fractions of each class."""
        assert rows.groups is not None
        present = rows.groups.indices.dictionary_encode()
        groups = present.indices.to_numpy()
        counts = np.zeros((len(present.dictionary), rows.labels.max() + 1))
        np.add.at(counts, (groups, rows.labels), 1)
        order = _shuffled(rows.groups.dictionary.take(present.dictionary), self.by_id, random)
        are_small = counts.sum(axis=1).max() <= len(rows) * fractions.min() / _GROUPS_IN_A_RUN
        deal = _in_runs if self.by_id and are_small else _to_the_emptiest
        return deal(counts, order, fractions)[groups]


def _shuffled(names: pa.Array, by_name: bool, random: np.random.Generator) -> np.ndarray:
    if by_name:
        salt = int(random.integers(2**63))
        return np.argsort(id_keys(names, salt), kind="stable")
    return random.permutation(len(names))


def _to_the_emptiest(counts: np.ndarray, order: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Give each group, largest first, to the part that is emptiest of its classes.

    `counts` are (groups, classes).
    """
    order = order[np.argsort(-counts[order].sum(axis=1), kind="stable")]
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    filled = np.zeros((len(fractions), shares.shape[1]))
    part_of = np.empty(len(shares), int)
    for group in order:
        tie_break = 1e-12 * filled.sum(axis=1)
        fullness = (filled + shares[group] / 2) @ shares[group] + tie_break
        part = np.argmin(fullness / fractions)
        part_of[group] = part
        filled[part] += shares[group]
    return part_of


def _in_runs(counts: np.ndarray, order: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Cut the groups whose rarest class is the same into one run for each part."""
    rarest = np.where(counts > 0, counts.sum(axis=0), np.inf).argmin(axis=1)
    part_of = np.empty(len(counts), int)
    for label in np.unique(rarest):
        stratum = order[rarest[order] == label]
        sizes = counts[stratum].sum(axis=1)
        middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
        part_of[stratum] = np.searchsorted(fractions.cumsum()[:-1], middles)
    return part_of


def _partitions(
    labels: np.ndarray, groups: np.ndarray | None, part_of: np.ndarray, parts: Iterable[int]
) -> list[Partition]:
    """Each of these parts held out in turn, but for the rows of a class that would be lost."""
    partitions = []
    for part in parts:
        is_test = part_of == part
        is_lost_class = np.bincount(labels[~is_test], minlength=labels.max() + 1) == 0
        must_train = is_lost_class[labels]
        if groups is not None:
            must_train = np.isin(groups, groups[must_train])
        is_test &= ~must_train
        if is_test.any():
            partitions.append(Partition.of_masks(~is_test, is_test))
    if not partitions:
        remedy = (
            "Test rows, folds, early stopping and auto each need some to spare. Merge rare classes."
        )
        raise NNClassError("there are too few rows or groups to hold any out.", remedy)
    return partitions


@dataclass(frozen=True)
class TimeSplitter(Splitter):
    """Periods of about equal rows, cut without a look at the labels.

    A group with rows in a held-out period is not trained on.
    """

    forward: bool = True  # Or each period is held out from all the others, as bagging needs.

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        if self.forward:  # The first period has no past, so it is only trained on.
            period = _periods(rows, np.arange(1, count + 1) / (count + 1))
            return [_apart(rows, period < at, period == at) for at in np.unique(period)[1:]]
        period = _periods(rows, np.arange(1, count) / count)
        return [_apart(rows, period != at, period == at) for at in np.unique(period)]

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        period = _periods(rows, np.array([1 - count / len(rows)]))
        return _apart(rows, period == 0, period == 1)

    def within(self, rows: RowFields) -> Splitter:
        has_periods = rows.times is not None and len(np.unique(rows.times)) >= _FEWEST_TIMES
        if has_periods and rows.groups is None:
            return WithEveryClass(TimeSplitter(forward=False))
        return super().within(rows)


def _periods(rows: RowFields, fractions: np.ndarray) -> np.ndarray:
    """Each row's period, cut at the changes of time nearest to these fractions of the rows."""
    assert rows.times is not None
    _, places, counts = np.unique(rows.times, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        raise NNClassError("every row has the same time.", "Choose another `split.time`.")
    changes = counts.cumsum()[:-1] / len(rows)
    fractions = fractions[: len(changes)]
    cuts: list[int] = []
    for number, fraction in enumerate(fractions):
        earliest = cuts[-1] + 1 if cuts else 0
        latest = len(changes) - (len(fractions) - number)  # Leaves room for the later cuts.
        nearest = np.abs(changes - fraction).argmin()
        cuts.append(int(np.clip(nearest, earliest, latest)))
    return np.searchsorted(cuts, places)


def _apart(rows: RowFields, is_train: np.ndarray, is_test: np.ndarray) -> Partition:
    groups = rows.group_codes
    if groups is not None:
        is_train = is_train & ~np.isin(groups, groups[is_test])
    return Partition.of_masks(is_train, is_test)


@dataclass(frozen=True)
class FieldSplitter(Splitter):
    """Each value of a field in turn. Asked for fewer folds, it deals the values out."""

    field: Field

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        values = self.field.values_in(rows)
        codes = values.indices.to_numpy()
        names = values.dictionary.to_pylist()
        present = sort_labels([names[code] for code in np.unique(codes)])
        if len(present) < 2:
            return self.within(rows).folds(rows, count, random)
        fold_of_name = {name: number % count for number, name in enumerate(present)}
        fold_of = np.array([fold_of_name.get(name, -1) for name in names])[codes]
        return [Partition.of_masks(fold_of != at, fold_of == at) for at in np.unique(fold_of)]

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        return self.within(rows).hold_out(rows, count, random)


@dataclass(frozen=True)
class WithEveryClass(Splitter):
    """For splits of training rows. Extra rows always train, and so does a row of each class."""

    inner: Splitter

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        return self._completed(rows, lambda main: self.inner.folds(main, count, random))

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        def split(main: RowFields) -> list[Partition]:
            share_of_count = max(1, count * len(main) // len(rows))
            return [self.inner.hold_out(main, share_of_count, random)]

        return self._completed(rows, split)[0]

    def within(self, rows: RowFields) -> Splitter:
        main = rows if rows.is_extra is None else rows.take(np.flatnonzero(~rows.is_extra))
        return WithEveryClass(self.inner.within(main))

    def _completed(
        self, rows: RowFields, split: Callable[[RowFields], list[Partition]]
    ) -> list[Partition]:
        """`split` is given the rows of the main table."""
        is_extra = np.zeros(len(rows), bool) if rows.is_extra is None else rows.is_extra
        main = np.flatnonzero(~is_extra)
        extra = np.flatnonzero(is_extra)
        classes, first_rows = np.unique(rows.labels, return_index=True)
        partitions = []
        for partition in split(rows.take(main) if len(extra) else rows):
            train = np.append(main[partition.train], extra)
            test = main[partition.test]
            is_lost = np.bincount(rows.labels[train], minlength=classes[-1] + 1)[classes] == 0
            if is_lost.any():
                train = np.union1d(train, first_rows[is_lost])
                test = np.setdiff1d(test, first_rows[is_lost])
            if len(test):
                partitions.append(Partition(train, test))
        if not partitions:
            raise NNClassError("there are too few rows to hold any out.", "Merge rare classes.")
        return partitions
