"""A column of many levels as numbers: how each level's class rates differ from the table's.

A level is known only by a few bits of its hash, which other names share, and only if it has
several rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nnclass.data.design import Design, Variable
from nnclass.data.ids import mixed
from nnclass.data.splitters import Partition
from nnclass.data.stored import Node

_BUCKETS_FOR_EACH_LEVEL = 16
_FEWEST_ROWS = 3
_PRIOR_ROWS = 2.0 ** np.arange(-1, 10)
_MOST_CLASSES = 8


@dataclass
class LevelStatistics:
    variable: int
    bits: int
    buckets: np.ndarray  # Sorted.
    values: np.ndarray  # (statistics, buckets + 1). The last is for any other bucket.

    def variables(self, encoded: list[Variable]) -> list[Variable]:
        source = encoded[self.variable]
        return [Variable(f"{source.name} #{at}", source.column) for at in range(len(self.values))]

    def of(self, design: Design) -> np.ndarray:
        """Over the whole of the design's arrays."""
        wanted = _buckets(_hashes(design, self.variable), self.bits)
        places = self.buckets.searchsorted(wanted)
        known = self.buckets.take(places, mode="clip") == wanted if len(self.buckets) else False
        return self.values.take(np.where(known, places, -1), axis=1).astype(np.float32)

    def dump(self) -> Node:
        return dict(vars(self))

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(node["variable"], node["bits"], node["buckets"], node["values"])


def learn_statistics(
    design: Design, labels: np.ndarray, variable: int, partitions: list[Partition]
) -> tuple[LevelStatistics, np.ndarray]:
    """And their values for these rows, none of which owes anything to its own label."""
    hashes = _hashes(design, variable)[design.rows]
    classes = labels.max() + 1
    bits = int(np.ceil(np.log2(_BUCKETS_FOR_EACH_LEVEL * len(np.unique(hashes)))))
    buckets, codes = np.unique(_buckets(hashes, bits), return_inverse=True)

    def tally(rows: np.ndarray | slice) -> np.ndarray:
        cells = codes[rows] * classes + labels[rows]
        counts = np.bincount(cells, minlength=(len(buckets) + 1) * classes).reshape(-1, classes)
        return counts * (counts.sum(axis=1, keepdims=True) >= _FEWEST_ROWS)

    counts = tally(slice(None))
    rates = np.bincount(labels) / len(labels)
    prior = _prior_rows(counts, rates)
    described = np.argsort(-rates, kind="stable")[:_MOST_CLASSES] if classes > 2 else [1]

    def statistics(counts: np.ndarray) -> np.ndarray:
        sizes = counts.sum(axis=1, keepdims=True)
        shares = (counts + prior * rates) / (sizes + prior)
        shifts = np.log(shares / (1 - shares)) - np.log(rates / (1 - rates))
        return np.column_stack([shifts[:, described], np.log1p(sizes)]).T

    whole = statistics(counts)
    own = np.tile(whole[:, -1:], len(labels))
    for kept, held in partitions:
        own[:, held] = statistics(tally(kept))[:, codes[held]]
    stored = np.flatnonzero(counts.any(axis=1))
    values = whole[:, np.append(stored, -1)].astype(np.float16)
    return LevelStatistics(variable, bits, buckets[stored], values), own


def _hashes(design: Design, variable: int) -> np.ndarray:
    """A number's values can act as levels too."""
    if variable in design.hashes:
        return design.hashes[variable]
    # Single precision, so that a logarithm's last digit on another machine still matches.
    bits = (design.arrays[variable].astype(np.float32) + 0.0).view(np.uint32)
    return mixed(bits.astype(np.uint64) + np.uint64(1))


def _buckets(hashes: np.ndarray, bits: int) -> np.ndarray:
    return (hashes >> np.uint64(64 - bits)).astype(np.int32)


def _prior_rows(counts: np.ndarray, rates: np.ndarray) -> float:
    """The weight of the table's rates that best predicts each row from its level's others."""
    level, label = np.nonzero(counts)
    own = counts[level, label]
    size = counts.sum(axis=1)[level]
    fits = [
        own @ np.log((own - 1 + rows * rates[label]) / (size - 1 + rows)) for rows in _PRIOR_ROWS
    ]
    return float(_PRIOR_ROWS[np.argmax(fits)])
