"""What every kind of model is given."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from nnclass.data.sample import EncodedSample
from nnclass.data.splitters import Splitter
from nnclass.parallel import Workers
from nnclass.progress import Progress

# What anyone will see of a logistic regression's errors, tests and odds ratios.
type Inferred = Literal["nothing", "coefficients", "all"]


@dataclass(frozen=True)
class FitRequest:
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
    sizes_only: bool = False  # Skip the training, to show what would be fitted.

    def random(self, *position: int) -> np.random.Generator:
        seed, *path = self.seed
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(*path, *position)))

    def child(self, position: tuple[int, ...], work_fraction: float, **changes: Any) -> Self:
        progress = self.progress.part(work_fraction)
        changes = {"imputed": None} | changes  # A model within another has its own rows.
        return replace(self, seed=self.seed + position, progress=progress, **changes)
