"""What every kind of model is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from nnclass.data.design import Design
from nnclass.parallel import Workers
from nnclass.progress import Progress

ROWS_PER_PARAMETER = 25  # The article's guideline for an unregularised network.
Records = list[dict[str, Any]]


class Model(Protocol):
    def log_probabilities(self, design: Design) -> np.ndarray:
        """float64 (rows, classes), in class order."""


@dataclass(frozen=True)
class Labelled:
    design: Design
    labels: np.ndarray
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray | slice) -> "Labelled":
        groups = None if self.groups is None else self.groups[rows]
        return Labelled(self.design.take(rows), self.labels[rows], groups)


@dataclass(frozen=True)
class Task:
    train: Labelled
    classes: list[str]
    scaling: str
    seed: tuple[int, ...]  # The config's seed, then the model's position in the tree.
    workers: Workers = field(default_factory=Workers)
    progress: Progress = field(default_factory=Progress.start)
    validation: Labelled | None = None  # Training rows that an ensemble has already held out.
    watched: Labelled | None = None  # Test rows, for the loss curve and nothing else.
    parameter_budget: float | None = None  # A stage's share of the size guideline.
    sizes_only: bool = False  # Skip the training, to show what would be fitted.

    def random(self, *position: int) -> np.random.Generator:
        seed, *path = self.seed
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(*path, *position)))

    def child(self, position: tuple[int, ...], share: float, **changes: Any) -> "Task":
        progress = self.progress.part(share)
        return replace(self, seed=self.seed + position, progress=progress, **changes)


@dataclass
class Fit:
    """`tables` become CSV files. Their `part` column says which model in the tree a row is from."""

    model: Model
    description: str
    parameters: int
    tables: dict[str, Records] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def summary(self, rows: int) -> dict[str, Any]:
        """The `model` entry of metrics.json, for a fit to this many rows."""
        return {
            "description": self.description,
            "parameters": self.parameters,
            "rows_per_parameter": rows / self.parameters,
            "parts": self.tables["parts"],
        }

    def adopt(self, child: "Fit", part: str, tables: tuple[str, ...] | None = None) -> None:
        for name, records in child.tables.items():
            if tables is None or name in tables:
                self.tables.setdefault(name, []).extend(
                    record | {"part": f"{part}: {record['part']}" if record.get("part") else part}
                    for record in records
                )
        notices = (f"{part}: {notice}" for notice in child.notices)
        self.notices += [notice for notice in notices if notice not in self.notices]


Fitter = Callable[[Any, Task], Fit]


def single_fit(
    model: Model, description: str, parameters: int, rows: int, regularised: bool
) -> Fit:
    size = {
        "part": "",
        "model": description,
        "rows": rows,
        "parameters": parameters,
        "rows_per_parameter": rows / parameters,
        "regularised": regularised,
    }
    return Fit(model, description, parameters, {"parts": [size]})


def from_logits(logits: np.ndarray) -> np.ndarray:
    """Log-probabilities in float64. A single column is the log-odds of the second class."""
    by_class = np.array(logits.T, np.float64, order="C")  # numpy is slow along short rows.
    if len(by_class) == 1:
        by_class = np.vstack([np.zeros_like(by_class), by_class])
    by_class -= by_class.max(axis=0)
    return (by_class - np.log(np.exp(by_class).sum(axis=0))).T


def cross_entropy(log_probabilities: np.ndarray, labels: np.ndarray) -> float:
    return float(-log_probabilities[np.arange(len(labels)), labels].mean())
