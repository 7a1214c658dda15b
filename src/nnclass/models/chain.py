"""A chain of binary models: each stage is one class against the classes after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from nnclass.data.design import Design
from nnclass.data.sample import EncodedSample
from nnclass.data.spelling import tidy
from nnclass.data.stored import Node
from nnclass.errors import NNClassError, listed, quoted, suggestion
from nnclass.models.fitted import (
    NETWORK_ROWS_PER_PARAMETER,
    FittedModel,
    Model,
    total_parameters,
)
from nnclass.models.registry import dump_model, fit_model, load_model
from nnclass.models.request import FitRequest
lazy from nnclass.config.models import ChainSpec, ModelSpec


@dataclass
class ChainModel:
    kind: ClassVar[str] = "chain"
    order: list[int]  # Every class: one for each stage, then the one that takes the rest.
    stages: list[Model]

    def log_probabilities(self, design: Design) -> np.ndarray:
        """p_j = q_j (1 - q_1) ... (1 - q_{j-1})."""
        log_p = np.empty((len(design), len(self.order)))
        remaining = np.zeros(len(design))
        for label, stage in zip(self.order, self.stages, strict=False):
            passed, taken = stage.log_probabilities(design).T
            log_p[:, label] = remaining + taken
            remaining = remaining + passed
        log_p[:, self.order[-1]] = remaining
        return log_p

    def dump(self) -> Node:
        return {"order": self.order, "stages": [dump_model(stage) for stage in self.stages]}

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(node["order"], [load_model(stage) for stage in node["stages"]])


def fit_chain(spec: ChainSpec, request: FitRequest) -> FittedModel:
    order = _class_order(spec, request.classes)
    requests = [_stage_request(request, order, place) for place in range(len(spec.stages))]
    models = [stage.model for stage in spec.stages]
    budgets = _parameter_budgets(models, requests, request)
    fits = [
        fit_model(model, replace(stage, parameter_budget=budget))
        for model, stage, budget in zip(models, requests, budgets, strict=True)
    ]
    steps = [
        f"{request.classes[label]}: {fit.description}"
        for label, fit in zip(order, fits, strict=False)
    ]
    chain = FittedModel(
        ChainModel(order, [fit.model for fit in fits]),
        f"chain of {'; '.join(steps)}",
        total_parameters(fits),
    )
    for label, fit in zip(order, fits, strict=False):
        chain.adopt(fit, request.classes[label])
    return chain


def _class_order(spec: ChainSpec, classes: list[str]) -> list[int]:
    names = [tidy(stage.label) for stage in spec.stages]
    unknown = [name for name in names if name not in classes]
    if unknown:
        problem = f"a stage names {quoted(unknown[0])}, which is not a class."
        raise NNClassError(problem, suggestion(unknown[0], classes))
    if len(set(names)) != len(names) or len(names) != len(classes) - 1:
        raise NNClassError(
            f"the stages name {listed(names)}, and the classes are {listed(classes)}.",
            "Give every class but one a stage of its own; the last takes the rest.",
        )
    return [classes.index(name) for name in (*names, *(set(classes) - set(names)))]


def _stage_request(request: FitRequest, order: list[int], place: int) -> FitRequest:
    def reaching(sample: EncodedSample | None) -> EncodedSample | None:
        if sample is None:
            return None
        sample = sample.take(np.flatnonzero(np.isin(sample.labels, order[place:])))
        labels = (sample.labels == order[place]).astype(np.int32)
        return replace(sample, rows=sample.rows.with_arrays(labels=labels)) if len(labels) else None

    def imputed() -> EncodedSample:
        sample = reaching(request.imputed() if request.imputed else None)
        assert sample is not None
        return sample

    return request.child(
        (place,),
        1 / (len(order) - 1),
        classes=["the later classes", request.classes[order[place]]],
        train=reaching(request.train),
        validation=reaching(request.validation),
        watched=reaching(request.watched),
        imputed=imputed if request.imputed else None,
    )


def _parameter_budgets(
    models: Sequence[ModelSpec], requests: list[FitRequest], whole: FitRequest
) -> list[float | None]:
    """Parameter budgets that keep each `hidden: guideline` stage, and the total, within it."""
    flexible = [
        at for at, model in enumerate(models) if getattr(model, "hidden", None) == "guideline"
    ]
    budgets: list[float | None] = [None] * len(models)
    if not flexible:
        return budgets

    def size(at: int) -> int:
        sized = replace(requests[at], sizes_only=True, parameter_budget=budgets[at])
        return fit_model(models[at], sized).parameters or 0

    left = whole.parameter_budget or len(whole.train) / NETWORK_ROWS_PER_PARAMETER
    left -= sum(size(at) for at in range(len(models)) if at not in flexible)
    for turn, at in enumerate(flexible):
        rows = [len(requests[later].train) for later in flexible[turn:]]
        budgets[at] = max(1, min(rows[0] / NETWORK_ROWS_PER_PARAMETER, left * rows[0] / sum(rows)))
        left -= size(at)
    return budgets
