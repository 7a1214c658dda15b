"""`impute: complete`. Rows with a blank leave after the split, so the rest keep their places."""

from dataclasses import replace

import numpy as np

from nnclass.data.dataset import Dataset
from nnclass.data.encoders.base import ColumnEncoder, Roles
from nnclass.data.encoders.category import CategoryEncoder
from nnclass.data.encoders.date import DateEncoder
from nnclass.data.encoders.encoder import TableEncoder
from nnclass.data.sample import Sample
from nnclass.data.splitting.outer import Fold, Split
from nnclass.errors import NNClassError, counted, quoted
from nnclass.notices import Kind, Notice


def complete_cases(dataset: Dataset, split: Split, roles: Roles, where: str) -> Split:
    """The dataset gets a notice, and loses such extra rows too."""
    encoder, _ = TableEncoder.learn(split.train, replace(roles, imputes=True), split.test)
    masks: list[np.ndarray] = []

    def complete(sample: Sample) -> Sample:
        masks.append(encoder.are_complete(sample))
        return sample.take(np.flatnonzero(masks[-1]))

    train = complete(split.train)
    test = None if split.test is None else complete(split.test)
    dataset.extra = None if dataset.extra is None else complete(dataset.extra)
    folds = [_among(fold, masks[0]) for fold in split.folds]
    remedy = "Use `impute: multiple`, or `drop` the columns with most blanks."
    for labels in train.labels, *(train.labels[fold.kept] for fold in folds):
        sizes = np.bincount(labels, minlength=len(dataset.layout.classes))
        if not (sizes).all():
            rarest = quoted(dataset.layout.classes[sizes.argmin()])
            raise NNClassError(f"too few rows of {rarest} have no blank.", remedy, where)
    if (test is not None and not len(test)) or not all(len(fold.held) for fold in folds):
        raise NNClassError("every row of a held-out part has a blank.", remedy, where)
    lost = sum(int((~mask).sum()) for mask in masks)
    if lost:
        text = f"Left out {counted(lost, 'row')} with a blank predictor, from training and scoring."
        dataset.notices.append(Notice.of(Kind.ROWS_LEFT_OUT, text, "incomplete"))
    return Split(train, test, folds)


def complete_new_rows(encoder: TableEncoder, sample: Sample) -> tuple[Sample, list[Notice]]:
    """Those with no blank predictor, for a stored model that was developed on such rows."""
    marking = TableEncoder(list(map(_marking_blanks, encoder.columns)), {}, encoder.training_rows)
    complete = sample.take(np.flatnonzero(marking.are_complete(sample)))
    if not len(complete):
        problem = "every row has a blank predictor, and the model is for complete cases."
        raise NNClassError(
            problem, "Fill them in, or fit with another `impute`.", sample.raw.source
        )
    if len(complete) == len(sample):
        return sample, []
    text = (
        f"Left out {counted(len(sample) - len(complete), 'row')} with a blank predictor, as in "
        "development (`impute: complete`)."
    )
    return complete, [Notice.of(Kind.ROWS_LEFT_OUT, text, "incomplete")]


def _marking_blanks(column: ColumnEncoder) -> ColumnEncoder:
    """An encoder that met no blank fills one in without a trace, unless it is for numbers."""
    if isinstance(column, CategoryEncoder) and not column.missing_rows:
        return replace(column, is_imputed=True)
    if isinstance(column, DateEncoder):
        return replace(column, is_imputed=True)
    return column


def _among(fold: Fold, stays: np.ndarray) -> Fold:
    kept = np.unpackbits(fold.kept_bits, count=len(stays))[stays]
    held = (stays.cumsum() - 1)[fold.held[stays[fold.held]]]
    return replace(fold, held=held, kept_bits=np.packbits(kept))
