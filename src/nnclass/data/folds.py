"""Stratified partitions of labelled rows, for test sets, cross-validation and early stopping.

scikit-learn's splitters refuse a class with fewer rows than folds, and can leave one out of a
training part. Here every training part holds every class.
"""

import numpy as np

from nnclass.errors import NNClassError

Partition = tuple[np.ndarray, np.ndarray]


def deal_folds(
    labels: np.ndarray, groups: np.ndarray | None, folds: int, random: np.random.Generator
) -> list[Partition]:
    """(kept, held out) positions. A class's only row or group is never held out."""
    if groups is None:
        fold_of = np.empty(len(labels), int)
        fold_of[_by_class(labels, random)] = np.arange(len(labels)) % folds
    else:
        fold_of = _deal_groups(labels, groups, np.full(folds, 1 / folds), random)
    partitions = [_partition(labels, groups, fold_of == fold) for fold in range(folds)]
    return _usable([partition for partition in partitions if len(partition[1])])


def hold_out(
    labels: np.ndarray, groups: np.ndarray | None, count: int, random: np.random.Generator
) -> Partition:
    """Hold out `count` rows, or with groups about that many."""
    share = count / len(labels)
    if groups is not None:
        held = _deal_groups(labels, groups, np.array([1 - share, share]), random) == 1
        return _usable([_partition(labels, groups, held)])[0]
    sizes = np.bincount(labels)
    quotas = np.floor(sizes * share).astype(int)
    for _ in range(count - quotas.sum()):  # Largest remainders, sparing a class's last row.
        quotas[np.argmax(np.where(quotas < sizes - 1, sizes * share - quotas, -np.inf))] += 1
    order = _by_class(labels, random)
    held = np.zeros(len(labels), bool)
    held[order] = np.arange(len(labels)) < np.repeat(sizes.cumsum() - sizes + quotas, sizes)
    return _usable([_partition(labels, None, held)])[0]


def _by_class(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rows shuffled within classes."""
    order = random.permutation(len(labels))
    return order[np.argsort(labels[order], kind="stable")]


def _deal_groups(
    labels: np.ndarray, groups: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Give each group, largest first, to the part that is emptiest of its classes."""
    _, groups = np.unique(groups, return_inverse=True)
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    order = random.permutation(len(counts))
    order = order[np.argsort(-counts[order].sum(axis=1), kind="stable")]
    counts /= np.maximum(counts.sum(axis=0), 1)
    filled, part_of = np.zeros((len(shares), counts.shape[1])), np.empty(len(counts), int)
    for group in order:
        fullness = (filled + counts[group] / 2) @ counts[group] + 1e-12 * filled.sum(axis=1)
        part_of[group] = part = np.argmin(fullness / shares)
        filled[part] += counts[group]
    return part_of[groups]


def _partition(labels: np.ndarray, groups: np.ndarray | None, held: np.ndarray) -> Partition:
    lost = np.bincount(labels[~held], minlength=labels.max() + 1) == 0
    rescued = lost[labels] if groups is None else np.isin(groups, groups[lost[labels]])
    held = held & ~rescued
    return np.flatnonzero(~held), np.flatnonzero(held)


def _usable(partitions: list[Partition]) -> list[Partition]:
    if not partitions or not len(partitions[0][1]):
        remedy = (
            "Test rows, folds, early stopping and auto each need some to spare. Merge rare classes."
        )
        raise NNClassError("there are too few rows or groups to hold any out.", remedy)
    return partitions
