"""Copies of a model that each stop on their own fold, so that every row is trained on."""

from dataclasses import replace
from typing import TYPE_CHECKING

from nnclass.data.splitting.splitters import Partition
from nnclass.models.ensemble.model import EnsembleModel, floors_for
from nnclass.models.fitted import FittedModel
from nnclass.models.registry import fit_model
from nnclass.models.request import FitRequest
from nnclass.parallel import Workers

if TYPE_CHECKING:
    from nnclass.config.models import ModelSpec

_ROWS_FOR_ALL_COPIES = 50_000
_MOST_VALIDATION_ROWS = 50_000


def stopping_partitions(request: FitRequest, folds: int, repeats: int = 1) -> list[Partition]:
    """On many rows, copies differ little, so there are fewer and each holds fewer rows out."""
    rows, splitter = request.train.rows, request.splitter
    if len(rows) <= _ROWS_FOR_ALL_COPIES:
        deals = (splitter.folds(rows, folds, request.random(at)) for at in range(repeats))
        return [partition for deal in deals for partition in deal]
    # Rounded up, so that more rows never mean less work.
    copies = -(-folds * _ROWS_FOR_ALL_COPIES // len(rows))
    held = min(_MOST_VALIDATION_ROWS, max(_ROWS_FOR_ALL_COPIES // folds, len(rows) // 10))
    return [splitter.hold_out(rows, held, request.random(at)) for at in range(copies)]


def fit_bagged(spec: "ModelSpec", request: FitRequest, folds: int) -> FittedModel:
    partitions = stopping_partitions(request, folds)
    copies = []
    for number, partition in enumerate(partitions[:1] if request.sizes_only else partitions):
        train, validation = map(request.train.take, partition)
        child = request.child((number,), 1 / len(partitions), train=train, validation=validation)
        copies.append((spec, child))
    fits = list(request.workers.map(_fit_copy, copies))
    model = EnsembleModel(
        [[fit.model for fit in fits]], [1.0], "average", floors_for(request.train.labels, 1)
    )
    first = fits[0]
    description = first.description + (
        f", mean of {len(partitions)} copies" if len(partitions) > 1 else ""
    )
    bag = FittedModel(model, description, first.parameters, first.sizes)
    for fit in fits:
        bag.adopt_records(fit, "", "loss")
        bag.adopt_notices(fit, "")
    return bag


def _fit_copy(copy: tuple["ModelSpec", FitRequest], workers: Workers) -> FittedModel:
    spec, request = copy
    return fit_model(spec, replace(request, workers=workers))
