"""One Splitter for each scheme. The same one makes the test split and every split inside training.

Every training part holds every class, which scikit-learn does not promise for a holdout or groups.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

import numpy as np

from nnclass.data.rows import RowFields
from nnclass.errors import NNClassError

if TYPE_CHECKING:
    from nnclass.config.datasets import SplitSpec

Partition = tuple[np.ndarray, np.ndarray]  # The positions kept, and those held out.


class Splitter(Protocol):
    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        """At most `count`. A class's only row or group is never held out."""

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        """About `count` rows."""

    def within(self, rows: RowFields) -> "Splitter":
        """The scheme for a model's own validation rows, among these training rows."""


def splitter_for(spec: "SplitSpec") -> Splitter:
    return GroupSplitter() if spec.group else RowSplitter()


class RowSplitter:
    """Random rows, stratified by class."""

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        fold_of = np.empty(len(rows), int)
        fold_of[_by_class(rows.labels, random)] = np.arange(len(rows)) % count
        return _partitions(rows.labels, None, fold_of, range(count))

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        fraction, sizes = count / len(rows), np.bincount(rows.labels)
        quotas = np.floor(sizes * fraction).astype(int)
        for _ in range(count - quotas.sum()):  # Largest remainders, sparing a class's last row.
            quotas[np.argmax(np.where(quotas < sizes - 1, sizes * fraction - quotas, -np.inf))] += 1
        held = np.zeros(len(rows), int)
        ends = np.repeat(sizes.cumsum() - sizes + quotas, sizes)
        held[_by_class(rows.labels, random)] = np.arange(len(rows)) < ends
        return _partitions(rows.labels, None, held, [1])[0]

    def within(self, rows: RowFields) -> Splitter:
        return self


class GroupSplitter:
    """Random whole groups, balanced by class."""

    def folds(self, rows: RowFields, count: int, random: np.random.Generator) -> list[Partition]:
        fold_of = _deal_groups(rows, np.full(count, 1 / count), random)
        return _partitions(rows.labels, rows.group_codes, fold_of, range(count))

    def hold_out(self, rows: RowFields, count: int, random: np.random.Generator) -> Partition:
        fraction = count / len(rows)
        side_of = _deal_groups(rows, np.array([1 - fraction, fraction]), random)
        return _partitions(rows.labels, rows.group_codes, side_of, [1])[0]

    def within(self, rows: RowFields) -> Splitter:
        # With so few groups, validation rows have to come from within them.
        return self if rows.groups is not None and len(rows.groups.unique()) > 2 else RowSplitter()


def _by_class(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rows shuffled within classes."""
    order = random.permutation(len(labels))
    return order[np.argsort(labels[order], kind="stable")]


def _deal_groups(rows: RowFields, fractions: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Give each group, largest first, to the part that is emptiest of its classes."""
    labels, groups = rows.labels, np.unique(np.asarray(rows.group_codes), return_inverse=True)[1]
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    order = random.permutation(len(counts))
    order = order[np.argsort(-counts[order].sum(axis=1), kind="stable")]
    counts /= np.maximum(counts.sum(axis=0), 1)
    filled, part_of = np.zeros((len(fractions), counts.shape[1])), np.empty(len(counts), int)
    for group in order:
        fullness = (filled + counts[group] / 2) @ counts[group] + 1e-12 * filled.sum(axis=1)
        part_of[group] = part = np.argmin(fullness / fractions)
        filled[part] += counts[group]
    return part_of[groups]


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
