"""A chain of binary models: each stage is one class against the classes after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nnclass.data.columns import tidy
from nnclass.data.design import Design
from nnclass.errors import NNClassError, listed, quoted, suggestion
from nnclass.models.task import ROWS_PER_PARAMETER, Fit, Fitter, Labelled, Model, Task

if TYPE_CHECKING:
    from nnclass.config.models import ChainSpec


@dataclass
class ChainModel:
    order: list[int]  # Every class: one for each stage, then the one that takes the rest.
    stages: list[Model]

    def log_probabilities(self, design: Design) -> np.ndarray:
        """p_j = q_j (1 - q_1) ... (1 - q_{j-1})."""
        log_p, remaining = np.empty((len(design), len(self.order))), np.zeros(len(design))
        for label, stage in zip(self.order, self.stages, strict=False):
            passed, taken = stage.log_probabilities(design).T
            log_p[:, label], remaining = remaining + taken, remaining + passed
        log_p[:, self.order[-1]] = remaining
        return log_p


def fit_chain(spec: "ChainSpec", task: Task, fit_model: Fitter) -> Fit:
    order = _class_order(spec, task.classes)
    tasks = [_stage_task(task, order, place) for place in range(len(spec.stages))]
    models = [stage.model for stage in spec.stages]
    budgets = _share_guideline(models, tasks, task, fit_model)
    fits = [
        fit_model(model, replace(stage, parameter_budget=budget))
        for model, stage, budget in zip(models, tasks, budgets, strict=True)
    ]
    steps = [
        f"{task.classes[label]}: {fit.description}" for label, fit in zip(order, fits, strict=False)
    ]
    chain = Fit(
        ChainModel(order, [fit.model for fit in fits]),
        f"chain of {'; '.join(steps)}",
        sum(fit.parameters for fit in fits),
    )
    for label, fit in zip(order, fits, strict=False):
        chain.adopt(fit, task.classes[label])
    return chain


def _class_order(spec: "ChainSpec", classes: list[str]) -> list[int]:
    names = [tidy(stage.label) for stage in spec.stages]
    if unknown := [name for name in names if name not in classes]:
        problem = f"a stage names {quoted(unknown[0])}, which is not a class."
        raise NNClassError(problem, suggestion(unknown[0], classes))
    if len(set(names)) != len(names) or len(names) != len(classes) - 1:
        raise NNClassError(
            f"the stages name {listed(names)}, and the classes are {listed(classes)}.",
            "Give every class but one a stage of its own; the last takes the rest.",
        )
    return [classes.index(name) for name in (*names, *(set(classes) - set(names)))]


def _stage_task(task: Task, order: list[int], place: int) -> Task:
    def reaching(rows: Labelled | None) -> Labelled | None:
        if rows is None or not len(rows := rows.take(np.isin(rows.labels, order[place:]))):
            return None
        return replace(rows, labels=(rows.labels == order[place]).astype(np.int32))

    return task.child(
        (place,),
        1 / (len(order) - 1),
        classes=["the later classes", task.classes[order[place]]],
        train=reaching(task.train),
        validation=reaching(task.validation),
        watched=reaching(task.watched),
    )


def _share_guideline(
    models: Sequence[object], tasks: list[Task], whole: Task, fit_model: Fitter
) -> list[float | None]:
    """Parameter budgets that keep each `hidden: guideline` stage, and the total, within it."""
    flexible = [
        at for at, model in enumerate(models) if getattr(model, "hidden", None) == "guideline"
    ]
    budgets: list[float | None] = [None] * len(models)
    if not flexible:
        return budgets

    def size(at: int) -> int:
        sized = replace(tasks[at], sizes_only=True, parameter_budget=budgets[at])
        return fit_model(models[at], sized).parameters

    left = whole.parameter_budget or len(whole.train) / ROWS_PER_PARAMETER
    left -= sum(size(at) for at in range(len(models)) if at not in flexible)
    for turn, at in enumerate(flexible):
        rows = [len(tasks[later].train) for later in flexible[turn:]]
        budgets[at] = max(1, min(rows[0] / ROWS_PER_PARAMETER, left * rows[0] / sum(rows)))
        left -= size(at)
    return budgets
