"""What a model is fitted to and scored against: each row's class, and how much the row counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nnclass.data.weights import Weights, among, mean, relative


@dataclass(frozen=True)
class Outcome:
    """Every loss, score and class size takes its labels and weights from here."""

    labels: np.ndarray  # Each row's place among the classes.
    sampling_weights: Weights = None  # As the table has them.

    @classmethod
    def concatenated(cls, parts: list[Self]) -> Self:
        """The parts must all be weighted, or none."""
        weights = [part.sampling_weights for part in parts if part.sampling_weights is not None]
        labels = np.concatenate([part.labels for part in parts])
        return cls(labels, np.concatenate(weights) if weights else None)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(self.labels.take(chosen), among(self.sampling_weights, chosen))

    @property
    def is_weighted(self) -> bool:
        return self.sampling_weights is not None

    @cached_property
    def weights(self) -> Weights:
        """Weights with a mean of 1 in these rows, or None if the rows are not weighted."""
        return relative(self.sampling_weights)

    @cached_property
    def row_weights(self) -> np.ndarray:
        """The same, but ones if the rows are not weighted."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def counted_rows(self) -> np.ndarray:
        """The positions of the rows that count at all. A weight of 0 leaves a row out."""
        if self.sampling_weights is None:
            return np.arange(len(self))
        return np.flatnonzero(self.sampling_weights)

    def class_sizes(self, classes: int = 0) -> np.ndarray:
        """The weighted number of rows in each class, for at least so many classes."""
        return np.bincount(self.labels, self.weights, classes)

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean of one value for each row."""
        return mean(values, self.weights)
