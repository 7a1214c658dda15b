"""Members bagged over folds or seeds, then averaged or blended on out-of-fold predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnclass.data.splitters import Partition
from nnclass.errors import counted
from nnclass.models.ensemble.blending import blend
from nnclass.models.ensemble.model import EnsembleModel, floors_for
from nnclass.models.fitted import (
    FittedModel,
    total_parameters,
)
from nnclass.models.loss import cross_entropy
from nnclass.models.registry import fit_model
from nnclass.models.request import FitRequest
from nnclass.parallel import Workers
lazy from nnclass.config.models import EnsembleSpec

_DOUBTING_ROWS = 2


def fit_ensemble(spec: EnsembleSpec, request: FitRequest) -> FittedModel:
    members = {f"member {number}": member for number, member in enumerate(spec.members, 1)}
    partitions = (
        _repeated_folds(request, spec.folds, spec.seeds) if spec.folds else [None] * spec.seeds
    )
    return _fit_members(members, partitions, spec.combine, request)


def _repeated_folds(request: FitRequest, folds: int, repeats: int) -> list[Partition]:
    rows = request.train.rows
    splitter = request.splitter
    deals = (splitter.folds(rows, folds, request.random(at)) for at in range(repeats))
    return [partition for deal in deals for partition in deal]


def _fit_members(
    members: dict[str, Any], partitions: Sequence[Any], combine: str, request: FitRequest
) -> FittedModel:
    """One copy of each member for each partition, or for a None on all rows."""
    copies = len(partitions)
    scored = partitions[0] is not None and not request.sizes_only
    fitted = partitions[:1] if request.sizes_only else partitions
    splits = [None if each is None else tuple(map(request.train.take, each)) for each in fitted]
    copy_requests = []
    for number, spec in enumerate(members.values()):
        for copy, split in enumerate(splits):
            child = request.child((number, copy), 1 / len(members) / copies, parameter_budget=None)
            if split:
                child = replace(child, train=split[0], validation=split[1])
            copy_requests.append((spec, child, scored))
    fitted_copies = list(request.workers.map(_fit_copy, copy_requests))
    fits = np.array([fit for fit, _ in fitted_copies], object).reshape(len(members), -1)

    weights = np.full(len(members), 1 / len(members))
    floors = np.zeros(len(request.classes))
    losses: Sequence[float | None] = [None] * len(members)
    if scored:
        held = request.train.rows.take(np.concatenate([places for _, places in partitions]))
        out_of_fold = np.vstack([log_p for _, log_p in fitted_copies if log_p is not None])
        out_of_fold = out_of_fold.reshape(len(members), len(held), -1)
        losses = [cross_entropy(log_p, held.outcome) for log_p in out_of_fold]
        if combine == "blend":
            weights = blend(out_of_fold, held, max(1, round(len(held) / len(request.train))))
            floors = floors_for(request.train.rows, _DOUBTING_ROWS)

    used = weights > 0
    model = EnsembleModel(
        [[fit.model for fit in own] for own in fits[used]], weights[used].tolist(), combine, floors
    )
    parameters = total_parameters(list(fits[used].flat))
    description = f"{combine} of {counted(len(members), 'member')}"
    description += f", {copies} copies each" if copies > 1 else ""
    ensemble = FittedModel(model, description, parameters and parameters * copies // len(fitted))
    adopt_members(ensemble, dict(zip(members, fits, strict=True)), copies, weights, losses)
    return ensemble


def adopt_members(
    ensemble: FittedModel,
    members: Mapping[str, Sequence[FittedModel]],
    copies: int,
    weights: np.ndarray,
    losses: Sequence[float | None],
) -> None:
    for (name, own), weight, loss in zip(members.items(), weights.tolist(), losses, strict=True):
        record = {"part": name, "model": own[0].description, "copies": copies, "weight": weight}
        ensemble.records.setdefault("members", []).append(record | {"out_of_fold_loss": loss})
        ensemble.adopt_sizes(own[0], name)
        ensemble.adopt_records(own[0], name, "members")
        for fit in own:
            ensemble.adopt_records(fit, name, "loss")
            ensemble.adopt_notices(fit, name)


def _fit_copy(
    copy: tuple[Any, FitRequest, bool], workers: Workers
) -> tuple[FittedModel, np.ndarray | None]:
    spec, request, scored = copy
    fit = fit_model(spec, replace(request, workers=workers))
    if not scored or request.validation is None:
        return fit, None
    return fit, fit.model.log_probabilities(request.validation.design)
