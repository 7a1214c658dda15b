"""One Splitter for each scheme. The same one makes the test split and every split inside training.

Every training part holds every class, which scikit-learn does not promise for a holdout or groups.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from nnclass.data.rows import RowFields
from nnclass.data.splitting.ids import id_keys
from nnclass.errors import NNClassError

type Partition = tuple[np.ndarray, np.ndarray]  # The positions kept, and those held out.
_GROUPS_IN_A_RUN = 5


class Splitter(Protocol):
    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        """At most `count`. A class's only row or group is never held out."""

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        """About `count` rows."""

    def within(self, rows: RowFields) -> Splitter:
        """The scheme for a model's own validation rows, among these training rows."""


@dataclass(frozen=True)
class RowSplitter:
    """Random rows, stratified by class. `by_id`, new rows move few of the others."""

    by_id: bool = False

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        fold_of = np.empty(len(rows), int)
        dealt = np.arange(len(rows)) % count
        if self.by_id:  # Each fold takes a run of each class, so only the ends of runs can move.
            dealt = dealt[np.lexsort((dealt, np.sort(rows.labels)))]
        fold_of[self._by_class(rows, random)] = dealt
        return _partitions(rows.labels, None, fold_of, range(count))

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        fraction = count / len(rows)
        sizes = np.bincount(rows.labels)
        quotas = np.floor(sizes * fraction).astype(int)
        for _ in range(count - quotas.sum()):  # Largest remainders, sparing a class's last row.
            quotas[np.argmax(np.where(quotas < sizes - 1, sizes * fraction - quotas, -np.inf))] += 1
        held = np.zeros(len(rows), int)
        ends = np.repeat(sizes.cumsum() - sizes + quotas, sizes)
        held[self._by_class(rows, random)] = np.arange(len(rows)) < ends
        return _partitions(rows.labels, None, held, [1])[0]

    def within(self, rows: RowFields) -> Splitter:
        return RowSplitter()

    def _by_class(self, rows: RowFields, random: np.random.Generator) -> np.ndarray:
        """Rows shuffled within classes."""
        order = _shuffled(rows.ids, self.by_id, random)
        return order[np.argsort(rows.labels[order], kind="stable")]


@dataclass(frozen=True)
class GroupSplitter:
    """Random whole groups, balanced by class. `by_id`, they are shuffled by their names."""

    by_id: bool = False

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        fold_of = self._deal(rows, np.full(count, 1 / count), random)
        return _partitions(rows.labels, rows.group_codes, fold_of, range(count))

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        fraction = count / len(rows)
        side_of = self._deal(rows, np.array([1 - fraction, fraction]), random)
        return _partitions(rows.labels, rows.group_codes, side_of, [1])[0]

    def within(self, rows: RowFields) -> Splitter:
        # With so few groups, validation rows have to come from within them.
        has_groups = rows.groups is not None and len(rows.groups.unique()) > 2
        return GroupSplitter() if has_groups else RowSplitter()

    def _deal(
        self, rows: RowFields, fractions: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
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
        return np.argsort(id_keys(names, int(random.integers(2**63))), kind="stable")
    return random.permutation(len(names))


def _to_the_emptiest(counts: np.ndarray, order: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Give each group, largest first, to the part that is emptiest of its classes."""
    order = order[np.argsort(-counts[order].sum(axis=1), kind="stable")]
    counts = counts / np.maximum(counts.sum(axis=0), 1)
    filled = np.zeros((len(fractions), counts.shape[1]))
    part_of = np.empty(len(counts), int)
    for group in order:
        fullness = (filled + counts[group] / 2) @ counts[group] + 1e-12 * filled.sum(axis=1)
        part_of[group] = part = np.argmin(fullness / fractions)
        filled[part] += counts[group]
    return part_of


def _in_runs(counts: np.ndarray, order: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Cut the groups whose rarest class is the same into one run for each part."""
    rarest = np.where(counts > 0, counts.sum(axis=0), np.inf).argmin(axis=1)
    part_of = np.empty(len(counts), int)
    for stratum in (order[rarest[order] == label] for label in np.unique(rarest)):
        sizes = counts[stratum].sum(axis=1)
        middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
        part_of[stratum] = np.searchsorted(fractions.cumsum()[:-1], middles)
    return part_of


def _partitions(
    labels: np.ndarray, groups: np.ndarray | None, part_of: np.ndarray, parts: Iterable[int]
) -> list[Partition]:
    """Each of these parts held out in turn, but for the rows of a class that would be lost."""
    partitions = []
    for held in (part_of == part for part in parts):
        lost = np.bincount(labels[~held], minlength=labels.max() + 1) == 0
        held &= ~(lost[labels] if groups is None else np.isin(groups, groups[lost[labels]]))
        if held.any():
            partitions.append((np.flatnonzero(~held), np.flatnonzero(held)))
    if not partitions:
        remedy = (
            "Test rows, folds, early stopping and auto each need some to spare. Merge rare classes."
        )
        raise NNClassError("there are too few rows or groups to hold any out.", remedy)
    return partitions
