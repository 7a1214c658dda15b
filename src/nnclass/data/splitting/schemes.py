"""Splitters that follow the table: forward in time, or by a column of sites or folds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnclass.data.rows import RowFields
from nnclass.data.spelling import sort_labels
from nnclass.data.splitting.splitters import GroupSplitter, Partition, RowSplitter, Splitter
from nnclass.errors import NNClassError
lazy from nnclass.config.datasets import SplitSpec


def splitter_for(spec: SplitSpec, by_id: bool) -> Splitter:
    if spec.time:
        return TimeSplitter()
    if spec.leave_out or spec.fold_column:
        return PartSplitter("sites" if spec.leave_out else "own_folds")
    return GroupSplitter(by_id) if spec.group else RowSplitter(by_id)


@dataclass(frozen=True)
class TimeSplitter:
    """Periods of about equal rows, cut without a look at the labels.

    A group with rows in a held-out period is not trained on.
    """

    forward: bool = True  # Or each period is held out from all the others, as bagging needs.

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        parts = count + self.forward
        period = _periods(rows, np.arange(1, parts) / parts)
        numbers = np.unique(period)[int(self.forward) :]
        return [
            _apart(rows, period < at if self.forward else period != at, period == at)
            for at in numbers
        ]

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        period = _periods(rows, np.array([1 - count / len(rows)]))
        return _apart(rows, period == 0, period == 1)

    def within(self, rows: RowFields) -> Splitter:
        if rows.times is None or len(np.unique(rows.times)) < 5 or rows.groups is not None:
            return GroupSplitter().within(rows)
        return WithEveryClass(TimeSplitter(forward=False))


def _periods(rows: RowFields, fractions: np.ndarray) -> np.ndarray:
    """Cut at the changes of time that come nearest to these fractions of the rows."""
    assert rows.times is not None
    _, places, counts = np.unique(rows.times, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        raise NNClassError("every row has the same time.", "Choose another `split.time`.")
    ends = counts.cumsum()[:-1] / len(rows)
    cuts = [-1]
    for number, fraction in enumerate(fractions[: len(ends)], 1):
        latest = len(ends) - 1 - (min(len(fractions), len(ends)) - number)  # Room for later cuts.
        cuts.append(int(np.clip(np.abs(ends - fraction).argmin(), cuts[-1] + 1, latest)))
    return np.searchsorted(cuts[1:], places)


def _apart(rows: RowFields, kept: np.ndarray, held: np.ndarray) -> Partition:
    groups = rows.group_codes
    if (groups) is not None:
        kept = kept & ~np.isin(groups, groups[held])
    return np.flatnonzero(kept), np.flatnonzero(held)


@dataclass(frozen=True)
class PartSplitter:
    """Each value of a field in turn. Asked for fewer folds, it deals the values out."""

    field: str

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        names = getattr(rows, self.field)
        codes = names.indices.to_numpy()
        spellings = names.dictionary.to_pylist()
        present = sort_labels([spellings[code] for code in np.unique(codes)])
        if len(present) < 2:
            return self.within(rows).folds(rows, count, random)
        place = {name: number % count for number, name in enumerate(present)}
        part_of = np.array([place.get(name, -1) for name in spellings])[codes]
        return [
            (np.flatnonzero(part_of != at), np.flatnonzero(part_of == at))
            for at in np.unique(part_of)
        ]

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        return self.within(rows).hold_out(rows, count, random)

    def within(self, rows: RowFields) -> Splitter:
        return GroupSplitter().within(rows)


@dataclass(frozen=True)
class WithEveryClass:
    """For splits of training rows: keeps the extra rows, and one of a class that would be lost."""

    inner: Splitter

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        return self._completed(rows, lambda own: self.inner.folds(own, count, random))

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        def split(own: RowFields) -> list[Partition]:
            return [self.inner.hold_out(own, max(1, count * len(own) // len(rows)), random)]

        return self._completed(rows, split)[0]

    def within(self, rows: RowFields) -> Splitter:
        own = rows if rows.is_extra is None else rows.take(np.flatnonzero(~rows.is_extra))
        return WithEveryClass(self.inner.within(own))

    def _completed(
        self, rows: RowFields, split: Callable[[RowFields], list[Partition]]
    ) -> list[Partition]:
        is_extra = np.zeros(len(rows), bool) if rows.is_extra is None else rows.is_extra
        own = np.flatnonzero(~is_extra)
        extra = np.flatnonzero(is_extra)
        partitions = []
        classes, firsts = np.unique(rows.labels, return_index=True)
        for kept, held in split(rows.take(own) if len(extra) else rows):
            kept = np.append(own[kept], extra)
            held = own[held]
            is_lost = np.bincount(rows.labels[kept], minlength=classes[-1] + 1)[classes] == 0
            lent = firsts[is_lost]
            if len(lent):
                kept = np.union1d(kept, lent)
                held = np.setdiff1d(held, lent)
            partitions += [(kept, held)] * bool(len(held))
        if not partitions:
            raise NNClassError("there are too few rows to hold any out.", "Merge rare classes.")
        return partitions
