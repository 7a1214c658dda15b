"""Updating a stored model to new rows, with the update itself cross-validated."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from nnclass.data.splitting.splitters import GroupSplitter, RowSplitter
from nnclass.errors import NNClassError, quoted
from nnclass.evaluation.predictions import Predictions
from nnclass.models.fitted import Model
from nnclass.models.recalibrated import RecalibratedModel, recalibrate

_FOLDS = 10


def recalibrated(
    model: Model, now: Predictions, with_slope: bool
) -> tuple[RecalibratedModel, dict[str, Predictions], np.ndarray]:
    """The model, its predictions, and each fold's training rows by class."""
    rows = now.rows
    classes = now.classes
    partitions = []
    fold = np.zeros(len(now), np.int32)
    sizes = np.bincount(rows.labels, minlength=len(classes))
    if (sizes).min() >= 2:
        splitter = RowSplitter() if rows.groups is None else GroupSplitter()
        with suppress(NNClassError):  # Nothing can be held out, which is explained below.
            partitions = splitter.folds(rows, _FOLDS, np.random.default_rng(0))
    log_p = np.empty_like(now.log_probabilities)
    for number, (kept, held) in enumerate(partitions, 1):
        own = recalibrate(model, now.log_probabilities[kept], rows.take(kept), with_slope)
        log_p[held] = own.updated(now.log_probabilities[held])
        fold[held] = number
    if not fold.all():
        rarest = quoted(classes[sizes.argmin()])
        problem = f"the class {rarest} has too few rows or groups to recalibrate on."
        raise NNClassError(problem, "Use more rows, or leave out --recalibrate.")
    updated = recalibrate(model, now.log_probabilities, rows, with_slope)
    sets = {
        "train": replace(now, log_probabilities=updated.updated(now.log_probabilities)),
        "test": Predictions(classes, log_p, replace(rows, fold=fold, repeat=np.ones_like(fold))),
    }
    return (
        updated,
        sets,
        np.array([rows.take(kept).class_sizes(len(classes)) for kept, _ in partitions]),
    )
