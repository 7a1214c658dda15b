"""What a model is fitted to and scored against: each row's class, and how much the row counts."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from nnclass.data.weights import Weights, among, mean, relative


@dataclass(frozen=True)
class Outcome:
    """Every loss, score and class size takes its labels and weights from here."""

    labels: np.ndarray  # Each row's place among the classes.
    sampling_weights: Weights = None  # As the table has them.
    # These come with `follow_up`. A row that was censored before the horizon has a weight of 0,
    # and the label 0 for want of one. It gets a prediction, but no model or score takes it.
    durations: np.ndarray | None = None
    censoring_weights: Weights = None
    horizon_weights: Weights = None  # What each row's would be, were it event-free.

    @classmethod
    def concatenated(cls, parts: list[Self]) -> Self:
        """The parts must all have the same arrays."""
        names = [name for name in _ARRAYS if getattr(parts[0], name) is not None]
        return cls(
            **{name: np.concatenate([getattr(each, name) for each in parts]) for name in names}
        )

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(
            self.labels.take(chosen),
            among(self.sampling_weights, chosen),
            among(self.durations, chosen),
            among(self.censoring_weights, chosen),
            among(self.horizon_weights, chosen),
        )

    @cached_property
    def is_censored(self) -> np.ndarray:
        """Whether each row's follow-up ended before the horizon, without an event."""
        if self.censoring_weights is None:
            return np.zeros(len(self), bool)
        return self.censoring_weights == 0

    @property
    def is_event_free(self) -> np.ndarray:
        """Under `follow_up`, whether each row is still at risk at the horizon."""
        return (self.labels == 0) & ~self.is_censored

    @cached_property
    def unscaled_weights(self) -> Weights:
        """Sampling weights times those for censoring, which compare between sets of rows."""
        if self.censoring_weights is None or (self.censoring_weights == 1).all():
            return self.sampling_weights
        if self.sampling_weights is None:
            return self.censoring_weights
        return self.sampling_weights * self.censoring_weights

    @property
    def is_weighted(self) -> bool:
        return self.unscaled_weights is not None

    @cached_property
    def weights(self) -> Weights:
        """Weights with a mean of 1 in these rows, or None if the rows are not weighted."""
        return relative(self.unscaled_weights)

    @cached_property
    def row_weights(self) -> np.ndarray:
        """The same, but ones if the rows are not weighted."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def counted_rows(self) -> np.ndarray:
        """The positions of the rows that count at all. A weight of 0 leaves a row out."""
        if self.unscaled_weights is None:
            return np.arange(len(self))
        return np.flatnonzero(self.unscaled_weights)

    def class_sizes(self, classes: int = 0) -> np.ndarray:
        """The weighted number of rows in each class, for at least so many classes."""
        return np.bincount(self.labels, self.weights, classes)

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean of one value for each row."""
        return mean(values, self.weights)


_ARRAYS = [each.name for each in fields(Outcome)]
