"""What every kind of model is given."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from nnclass.data.sample import EncodedSample
from nnclass.data.splitters import Partition, Splitter
from nnclass.parallel import Workers
from nnclass.progress import Progress

# What anyone will see of a logistic regression's errors, tests and odds ratios.
type Inferred = Literal["nothing", "coefficients", "all"]


@dataclass(frozen=True)
class FitRequest:
    """The rows to fit a model to, and all that it needs beside its spec."""

    train: EncodedSample
    classes: list[str]
    scaling: str
    splitter: Splitter
    seed: tuple[int, ...]  # The config's seed, then the model's position in the tree.
    workers: Workers = field(default_factory=Workers)
    progress: Progress = field(default_factory=Progress.start)
    validation: EncodedSample | None = None  # Training rows that an ensemble has held out.
    watched: EncodedSample | None = None  # Test rows, for the loss curve and nothing else.
    parameter_budget: float | None = None  # What the size guideline allows a chain's stage.
    inference: Inferred = "all"
    # Gives `train` with its blanks multiply imputed, where they were filled with medians. Those
    # serve for predicting, but would bias odds ratios.
    imputed: Callable[[], EncodedSample] | None = None
    with_censored: EncodedSample | None = None  # Under `follow_up`, `train` and those rows too.
    targets: np.ndarray | None = None  # For `estimator: binreg`, in place of the labels.

    def random(self, *position: int) -> np.random.Generator:
        """Return a generator that only the seed and this position within the model decide."""
        seed, *path = self.seed
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(*path, *position)))

    def child(self, position: tuple[int, ...], work_fraction: float, **changes: Any) -> Self:
        """Return the request for a model within this one, which does that part of its work."""
        progress = self.progress.part(work_fraction)
        # A model within another has its own rows.
        changes = {"imputed": None, "with_censored": None} | changes
        return replace(self, seed=self.seed + position, progress=progress, **changes)

    def split(self, partition: Partition) -> Self:
        """Return this request with its training rows parted into training and validation rows."""
        train = self.train.take(partition.train)
        return replace(self, train=train, validation=self.train.take(partition.test))
