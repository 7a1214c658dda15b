"""Copies of a model that each stop on their own fold, so that every row is trained on."""

from dataclasses import replace

import numpy as np

from nnclass.data.splitters import Partition
from nnclass.models.ensemble.model import EnsembleModel, floors_for
from nnclass.models.fitted import FittedModel
from nnclass.models.registry import fit_model
from nnclass.models.request import FitRequest
from nnclass.parallel import Workers
lazy from nnclass.config.models import ModelSpec

_ROWS_FOR_WHOLE_COPIES = 40_000
_MOST_VALIDATION_ROWS = 20_000


def stopping_partitions(request: FitRequest, folds: int) -> list[Partition]:
    """Past some size, the copies share the further rows out between them.

    So both the work and what is learned grow steadily with the rows.
    """
    rows = request.train.rows
    random = request.random(0)
    partitions = request.splitter.folds(rows, folds, random)
    if len(rows) <= _ROWS_FOR_WHOLE_COPIES:
        return partitions
    places = random.random(len(rows))
    shared = []
    for number, (kept, held) in enumerate(partitions):
        size = _ROWS_FOR_WHOLE_COPIES + (len(kept) - _ROWS_FOR_WHOLE_COPIES) * 1.5 / folds
        own = (places[kept] - number / len(partitions)) % 1 < size / len(kept)
        own[np.unique(rows.labels[kept], return_index=True)[1]] = True  # Every class.
        validation = held[places[held] * len(held) < _MOST_VALIDATION_ROWS]
        shared.append(Partition(kept[own], validation))
    return shared


def fit_bagged(spec: ModelSpec, request: FitRequest, folds: int) -> FittedModel:
    partitions = stopping_partitions(request, folds)
    copies = []
    for number, partition in enumerate(partitions[:1] if request.sizes_only else partitions):
        train, validation = map(request.train.take, partition)
        child = request.child((number,), 1 / len(partitions), train=train, validation=validation)
        copies.append((spec, child))
    fits = list(request.workers.map(_fit_copy, copies))
    model = EnsembleModel(
        [[fit.model for fit in fits]], [1.0], "average", floors_for(request.train.rows, 1)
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


def _fit_copy(copy: tuple[ModelSpec, FitRequest], workers: Workers) -> FittedModel:
    spec, request = copy
    return fit_model(spec, replace(request, workers=workers))
