"""Members bagged over folds or seeds, then averaged or blended on out-of-fold predictions."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from nnclass.data.design import Design
from nnclass.data.folds import Partition, deal_folds
from nnclass.models.task import Fit, Fitter, Model, Task, cross_entropy, from_logits
from nnclass.parallel import Workers

if TYPE_CHECKING:
    from nnclass.config.models import EnsembleSpec

_PULL_TO_EQUAL, _PULL_TO_UNIT_SUM = 5.0, 1.0  # Prior precisions, which steady a blend of few rows.
_LOWEST_LOG = -30.0  # So that one member's wild extrapolation cannot overrule all the others.


@dataclass
class EnsembleModel:
    members: list[list[Model]]  # Each member's copies.
    weights: list[float]
    combine: str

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
        return from_logits(total)


def fit_ensemble(spec: "EnsembleSpec", task: Task, fit_model: Fitter) -> Fit:
    rows = task.train
    partitions: list[Partition | None] = []
    for seed in range(spec.seeds):
        partitions += (
            deal_folds(rows.labels, rows.groups, spec.folds, task.random(seed))
            if spec.folds
            else [None]
        )
    names = [f"member {number}" for number in range(1, len(spec.members) + 1)]
    members = dict(zip(names, spec.members, strict=True))
    return fit_members(members, partitions, spec.combine, task, fit_model)


def fit_members(
    members: dict[str, Any], partitions: list[Any], combine: str, task: Task, fit_model: Fitter
) -> Fit:
    """One copy of each member for each partition, or for a None on all rows."""
    copies, share = len(partitions), 1 / (len(members) * len(partitions))
    jobs = []
    for number, spec in enumerate(members.values()):
        for copy, partition in enumerate(partitions[: 1 if task.sizes_only else None]):
            child = task.child((number, copy), share, parameter_budget=None)
            if partition is not None:
                kept, held = map(task.train.take, partition)
                child = replace(child, train=kept, validation=held, watched=None)
            jobs.append((spec, child, partition is not None and not task.sizes_only))
    outcomes = list(task.workers.map(partial(_fit_copy, fit_model), jobs))
    each = len(outcomes) // len(members)
    by_member = [outcomes[start : start + each] for start in range(0, len(outcomes), each)]

    weights, losses = np.full(len(members), 1 / len(members)), [None] * len(members)
    if outcomes[0][1] is not None:
        labels = task.train.labels[np.concatenate([held for _, held in partitions])]
        out_of_fold = np.array([np.vstack([log_p for _, log_p in own]) for own in by_member])  # type: ignore[misc]
        losses = [cross_entropy(log_p, labels) for log_p in out_of_fold]  # type: ignore[misc]
        if combine == "blend":
            repeats = max(1, round(len(labels) / len(task.train)))
            weights = blend_weights(np.maximum(out_of_fold, _LOWEST_LOG), labels, repeats)
            # Out of fold, a mix of members gets credit for averaging out noise that bagging will
            # remove anyway. So lean towards the leaders.
            weights = weights**1.5 * weights.sum() / (weights**1.5).sum()

    used = np.flatnonzero(weights)
    model = EnsembleModel(
        [[fit.model for fit, _ in by_member[at]] for at in used], weights[used].tolist(), combine
    )
    parameters = sum(fit.parameters for at in used for fit, _ in by_member[at]) * copies // each
    description = f"{combine} of {len(members)} member{'s' * (len(members) > 1)}"
    ensemble = Fit(model, description + f", {copies} copies each" * (copies > 1), parameters)
    for name, own, weight, loss in zip(members, by_member, weights, losses, strict=True):
        first = own[0][0]
        record = {
            "part": name,
            "model": first.description,
            "copies": copies,
            "weight": float(weight),
        }
        ensemble.tables.setdefault("members", []).append(
            record | {"out_of_fold_cross_entropy": loss}
        )
        ensemble.adopt(first, name, ("parts", "members"))
        for fit, _ in own:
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


def blend_weights(log_p: np.ndarray, labels: np.ndarray, repeats: int = 1) -> np.ndarray:
    """Non-negative weights for (members, rows, classes). Their sum is free, which calibrates."""
    from scipy.optimize import minimize

    members, rows, _ = log_p.shape
    by_class = np.ascontiguousarray(log_p.transpose(0, 2, 1))
    own = by_class[:, labels, np.arange(rows)].sum(axis=1)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.tensordot(weights, by_class, 1)
        top = logits.max(axis=0)
        shares = np.exp(logits - top)
        mass = shares.sum(axis=0)
        spread, excess = weights - weights.mean(), weights.sum() - 1
        pull = repeats * (_PULL_TO_EQUAL * spread + _PULL_TO_UNIT_SUM * excess)
        prior = repeats * (_PULL_TO_EQUAL * spread @ spread + _PULL_TO_UNIT_SUM * excess**2) / 2
        loss = (np.log(mass) + top).sum() - weights @ own + prior
        return loss / rows, (np.tensordot(by_class, shares / mass, 2) - own + pull) / rows

    equal = np.full(members, 1 / members)
    weights = minimize(
        objective, equal, jac=True, method="L-BFGS-B", bounds=[(0, None)] * members
    ).x
    return weights if weights.any() else equal
