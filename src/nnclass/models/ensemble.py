"""Members bagged over folds or seeds, then averaged or blended on out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from nnclass.data.design import Design
from nnclass.data.folds import Partition, deal_folds
from nnclass.errors import counted
from nnclass.models.blending import blend_weights
from nnclass.models.task import Fit, Fitter, Model, Task, cross_entropy, from_logits
from nnclass.parallel import Workers

if TYPE_CHECKING:
    from nnclass.config.models import EnsembleSpec

_LOWEST_LOG = -30.0  # So that one member's wild extrapolation cannot overrule all the others.
_DOUBTING_ROWS = 2


@dataclass
class EnsembleModel:
    members: list[list[Model]]  # Each member's copies.
    weights: list[float]
    combine: str
    floors: np.ndarray  # Each class's least probability.

    def log_probabilities(self, design: Design) -> np.ndarray:
        """`average` is the mean probability; `blend` a weighted sum of mean log-probabilities."""
        total: Any = -np.inf if self.combine == "average" else 0.0
        for weight, copies in zip(self.weights, self.members, strict=True):
            for copy in copies:
                log_p, share = copy.log_probabilities(design), weight / len(copies)
                if self.combine == "average":
                    total = np.logaddexp(total, log_p + np.log(share))
                else:
                    total = total + share * np.maximum(log_p, _LOWEST_LOG)
        if not self.floors.any():
            return from_logits(total)
        return np.log(self.floors + (1 - self.floors.sum()) * np.exp(from_logits(total)))


def fit_ensemble(spec: "EnsembleSpec", task: Task, fit_model: Fitter) -> Fit:
    members = {f"member {number}": member for number, member in enumerate(spec.members, 1)}
    partitions = repeated_folds(task, spec.folds, spec.seeds) if spec.folds else [None] * spec.seeds
    return fit_members(members, partitions, spec.combine, task, fit_model)


def repeated_folds(task: Task, folds: int, repeats: int) -> list[Partition]:
    rows = task.train
    deals = (deal_folds(rows.labels, rows.groups, folds, task.random(at)) for at in range(repeats))
    return [partition for deal in deals for partition in deal]


def fit_members(
    members: dict[str, Any], partitions: Sequence[Any], combine: str, task: Task, fit_model: Fitter
) -> Fit:
    """One copy of each member for each partition, or for a None on all rows."""
    copies, scored = len(partitions), partitions[0] is not None and not task.sizes_only
    fitted = partitions[:1] if task.sizes_only else partitions
    splits = [None if each is None else tuple(map(task.train.take, each)) for each in fitted]
    jobs = []
    for number, spec in enumerate(members.values()):
        for copy, split in enumerate(splits):
            child = task.child((number, copy), 1 / len(members) / copies, parameter_budget=None)
            if split:
                child = replace(child, train=split[0], validation=split[1], watched=None)
            jobs.append((spec, child, scored))
    outcomes = list(task.workers.map(partial(_fit_copy, fit_model), jobs))
    fits = np.array([fit for fit, _ in outcomes], object).reshape(len(members), -1)

    weights, floors = np.full(len(members), 1 / len(members)), np.zeros(len(task.classes))
    losses: Sequence[float | None] = [None] * len(members)
    if scored:
        labels = task.train.labels[np.concatenate([held for _, held in partitions])]
        out_of_fold = np.vstack([log_p for _, log_p in outcomes if log_p is not None])
        out_of_fold = out_of_fold.reshape(len(members), len(labels), -1)
        losses = [cross_entropy(log_p, labels) for log_p in out_of_fold]
        if combine == "blend":
            weights, floors = _blend(out_of_fold, labels, task.train.labels)

    used = weights > 0
    model = EnsembleModel(
        [[fit.model for fit in own] for own in fits[used]], weights[used].tolist(), combine, floors
    )
    parameters = sum(fit.parameters for fit in fits[used].flat) * copies // len(fitted)
    description = f"{combine} of {counted(len(members), 'member')}"
    ensemble = Fit(model, description + f", {copies} copies each" * (copies > 1), parameters)
    for name, own, weight, loss in zip(members, fits, weights.tolist(), losses, strict=True):
        record = {"part": name, "model": own[0].description, "copies": copies, "weight": weight}
        ensemble.tables.setdefault("members", []).append(record | {"out_of_fold_loss": loss})
        ensemble.adopt(own[0], name, ("parts", "members"))
        for fit in own:
            ensemble.adopt(fit, name, ("loss",))
    return ensemble


def _fit_copy(
    fit_model: Fitter, job: tuple[Any, Task, bool], workers: Workers
) -> tuple[Fit, np.ndarray | None]:
    spec, task, scored = job
    fit = fit_model(spec, replace(task, workers=workers))
    if not scored or task.validation is None:
        return fit, None
    return fit, fit.model.log_probabilities(task.validation.design)


def _blend(
    out_of_fold: np.ndarray, labels: np.ndarray, training_labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The members' weights and the classes' floors."""
    rows = len(training_labels)
    repeats = max(1, round(len(labels) / rows))
    weights = blend_weights(np.maximum(out_of_fold, _LOWEST_LOG), labels, repeats)
    # Out of fold, a mix of members gets credit for averaging out noise that bagging will remove
    # anyway. So lean towards the leaders.
    weights = weights**1.5 * weights.sum() / (weights**1.5).sum()
    # As in Laplace's rule of succession, so many rows can only make a model so sure.
    return weights, np.bincount(training_labels) / rows * _DOUBTING_ROWS / (rows + _DOUBTING_ROWS)
