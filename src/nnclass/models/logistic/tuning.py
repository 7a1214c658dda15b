"""Choosing a penalty by cross-validation within the training rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from nnclass.data.splitters import Partition
from nnclass.errors import NNClassError
from nnclass.models.logistic.elastic_net import ElasticNet, Fits, Penalty
from nnclass.models.logistic.scaled_terms import ScaledTerms
from nnclass.models.request import FitRequest

ROUGH = 1e-3  # The solver's tolerance along a path.
_FOLDS = 5
_ENOUGH_HELD_OUT_ROWS = 5000
_ENOUGH_HELD_OUT_EVENTS = 500
_MOST_ROWS = 50_000
_ROWS_FOR_EACH_COEFFICIENT = 200
_WEAKEST = 1e-3  # A strength, times the rows.
_FIRST_RIDGE_GAIN = 0.02  # Roughly the share of the training loss that a path's start removes.
_PATIENCE = 2
_NO_CHANGE = 1e-4  # As a share of the training loss.


class Trial(NamedTuple):
    """How one penalty did. An infinite strength leaves only the class rates."""

    penalty: Penalty
    loss: float  # Of the held-out rows.
    error: float  # The standard error of its difference from the class rates' loss.
    coefficients: np.ndarray  # (outputs, terms): the mean of the folds'.
    terms: float  # How many have a slope that is not 0, in the mean of the folds.


@dataclass(frozen=True)
class Tuning:
    """The penalties that were tried, and the one that was chosen."""

    trials: list[Trial]
    chosen: Trial
    folds: int
    folds_used: int
    rows: int  # That the folds were made from.


def tune(terms: ScaledTerms, request: FitRequest, mixes: Sequence[float]) -> Tuning | None:
    """Choose one of the mixes, and a strength. Returns None if no row can be held out."""
    rows, weights = _thinned(request, terms.count)
    fields = request.train.rows.take(rows)
    try:
        partitions = request.splitter.folds(fields, _FOLDS, request.random(0))
    except NNClassError:
        return None
    used = _enough(partitions, fields.labels)
    folds = _Folds(terms.rounded(rows), fields.labels, len(request.classes), weights, used)
    paths = []
    for mix in mixes:
        paths.append(folds.path(mix))
        request.progress.reach(len(paths) / (len(mixes) + 1))
    trials = [trial for path in paths for trial in path]
    return Tuning(
        trials, min(trials, key=lambda trial: trial.loss), len(partitions), len(used), len(rows)
    )


def falling_strengths(null: Fits, mix: float) -> Iterator[float]:
    """Yield strengths without end, from one at which the fit is close to the class rates'."""
    gradients = null.gradients[..., 1:].astype(float)
    squares = np.square(gradients).sum(axis=(1, 2))
    first = (squares / null.losses).max() / _FIRST_RIDGE_GAIN
    ratio = 3 - mix**0.25
    if mix:
        first = min(first, np.abs(gradients).max(initial=0) / mix / math.sqrt(ratio))
    for number in count():
        yield float(first / ratio**number)


def _thinned(request: FitRequest, terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to tune on, and their weights.

    Of a long table that is a sample, in which the rarer classes keep more of their rows.
    """
    train = request.train
    weights = train.outcome.row_weights
    classes = len(request.classes)
    most = max(_MOST_ROWS, _ROWS_FOR_EACH_COEFFICIENT * terms * (classes - 1))
    if len(train) <= most:
        return np.arange(len(train)), weights
    chances = np.minimum(1, most / classes / np.bincount(train.labels)[train.labels])
    rows = np.flatnonzero(request.random(1).random(len(train)) < chances)
    return rows, weights[rows] / chances[rows]


def _enough(partitions: list[Partition], labels: np.ndarray) -> list[Partition]:
    """Return the last few folds, if they hold out so many rows that more would change little."""
    is_event = labels != np.bincount(labels).argmax()
    for used in range(1, len(partitions)):
        held_out = np.concatenate([partition.test for partition in partitions[-used:]])
        has_events = is_event[held_out].sum() >= _ENOUGH_HELD_OUT_EVENTS
        if has_events and len(held_out) >= _ENOUGH_HELD_OUT_ROWS:
            return partitions[-used:]
    return partitions


class _Folds:
    """The same folds, for the path of each mix."""

    def __init__(
        self,
        terms: ScaledTerms,
        labels: np.ndarray,
        classes: int,
        weights: np.ndarray,
        partitions: list[Partition],
    ) -> None:
        training_weights = np.zeros((len(partitions), len(labels)))
        for fold, partition in enumerate(partitions):
            training_weights[fold, partition.train] = weights[partition.train]
        self._solver = ElasticNet(terms, labels, classes, training_weights)
        self._null = self._solver.fits
        self._rows = np.concatenate([partition.test for partition in partitions])
        sizes = [len(partition.test) for partition in partitions]
        self._fold_of_row = np.repeat(np.arange(len(partitions)), sizes)
        self._shares = weights[self._rows] / weights[self._rows].sum()
        self._null_losses = self._held_out_losses(self._null)
        self._weakest = _WEAKEST / len(labels)

    def path(self, mix: float) -> list[Trial]:
        """Weaken the penalty from the class rates on, until that no longer helps."""
        solver = self._solver
        solver.fits = self._null
        trials = [self._trial(Penalty(math.inf, mix))]
        for strength in falling_strengths(self._null, mix):
            if strength < self._weakest:
                break
            before = solver.fits.losses.mean()
            solver.minimise(Penalty(strength, mix), ROUGH)
            trials.append(self._trial(Penalty(strength, mix)))
            since_best = np.argmin([trial.loss for trial in reversed(trials)])
            has_settled = before - solver.fits.losses.mean() < _NO_CHANGE * before
            if len(trials) > 3 and (since_best >= _PATIENCE or has_settled):
                break
        return trials

    def _trial(self, penalty: Penalty) -> Trial:
        fits = self._solver.fits
        losses = self._held_out_losses(fits)
        changes = losses - self._null_losses
        error = np.linalg.norm(self._shares * (changes - changes @ self._shares))
        terms = fits.coefficients[..., 1:].any(axis=1).sum() / len(fits.coefficients)
        loss = float(losses @ self._shares)
        return Trial(penalty, loss, float(error), fits.coefficients.mean(axis=0), float(terms))

    def _held_out_losses(self, fits: Fits) -> np.ndarray:
        return fits.row_losses[self._fold_of_row, self._rows]
