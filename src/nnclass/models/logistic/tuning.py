"""Choosing a penalty by cross-validation within the training rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

from nnclass.data.fields import RowFields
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
# A strength, times the rows squared. Few rows are often separable by chance, even those held out.
_WEAKEST = 10
_FIRST_RIDGE_GAIN = 0.02  # Roughly the share of the training loss that a path's start removes.
_PATIENCE = 2
_OVERFITTED = 1.05  # Times the lowest held-out loss.
_CAUTION = 0.75  # In standard errors, as are the next two.
_MOST_CAUTION = 1.5
_DOUBT_OF_LATER_MIXES = 0.5
_FEW_EVENTS = 25  # So many double the caution, since luck then costs more.
_NO_CHANGE = 1e-4  # As a share of the training loss.


@dataclass(frozen=True, eq=False)
class Trial:
    """How one penalty did. An infinite strength leaves only the class rates."""

    penalty: Penalty
    coefficients: np.ndarray  # (folds, outputs, terms)
    row_losses: np.ndarray  # Of the held-out rows.
    loss: float
    error: float  # The standard error of its difference from the class rates' loss.

    @property
    def terms(self) -> float:
        """How many terms have a slope that is not 0, in the mean of the folds."""
        return float(self.coefficients[..., 1:].any(axis=1).sum(axis=1).mean())


@dataclass(frozen=True)
class Tuning:
    """The penalties that were tried, and the one that was chosen."""

    trials: list[Trial]
    chosen: Trial
    folds: int
    folds_used: int
    rows: int  # That the folds were made from.


def tune(terms: ScaledTerms, request: FitRequest, mixes: Sequence[float]) -> Tuning | None:
    """Choose a strength, and one of the rising `mixes`, which are tried for as long as they help.

    Returns None unless two classes can be held out.
    """
    rows, weights = _thinned(request, terms.count)
    fields = request.train.rows.take(rows)
    try:
        partitions = request.splitter.folds(fields, _FOLDS, request.random(0))
    except NNClassError:
        return None
    used = _enough(partitions, fields.labels)
    if np.ptp(fields.labels[_held_out(used)]) == 0:  # Any fit that favours that class would win.
        return None
    folds = _Folds(terms.rounded(rows), fields, len(request.classes), weights, used)
    best = folds.path(mixes[0], is_thorough=True)
    paths = [best]
    for mix in mixes[1:]:
        request.progress.reach(len(paths) / (len(mixes) + 1))
        paths.append(folds.path(mix, is_thorough=False))
        if not folds.is_better(paths[-1], best):
            break
        best = paths[-1]
        if min(best, key=lambda trial: trial.loss).terms > terms.count / 2:
            break  # Most terms matter, so a sparser fit would gain nothing.
    chosen = folds.smoothed_best(best)
    trials = list(dict.fromkeys(chain(*paths, [chosen])))
    trials.sort(key=lambda trial: (trial.penalty.mix, -trial.penalty.strength))
    return Tuning(trials, chosen, len(partitions), len(used), len(rows))


def falling_strengths(null: Fits, mix: float) -> Iterator[float]:
    """Yield strengths without end, from one at which the fit is close to the class rates'."""
    gradients = null.gradients[..., 1:].astype(float)
    squares = np.square(gradients).sum(axis=(1, 2))
    first = (squares / null.losses).max() / _FIRST_RIDGE_GAIN
    ratio = 3 - mix**0.25  # A lasso's fit changes faster than a ridge's.
    if mix:
        first = min(first, np.abs(gradients).max(initial=0) / mix / math.sqrt(ratio))
    for number in count():
        yield _rounded(first / ratio**number)


def _rounded(strength: float) -> float:
    """Two digits are more than folds can tell, and are easily stated in a config."""
    return float(f"{strength:.2g}")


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


def _held_out(partitions: list[Partition]) -> np.ndarray:
    return np.concatenate([partition.test for partition in partitions])


def _enough(partitions: list[Partition], labels: np.ndarray) -> list[Partition]:
    """Return the last few folds, if they hold out so many rows that more would change little."""
    is_event = labels != np.bincount(labels).argmax()
    for used in range(1, len(partitions)):
        held_out = _held_out(partitions[-used:])
        has_events = is_event[held_out].sum() >= _ENOUGH_HELD_OUT_EVENTS
        if has_events and len(held_out) >= _ENOUGH_HELD_OUT_ROWS:
            return partitions[-used:]
    return partitions


class _Folds:
    """The same folds, for the path of each mix."""

    def __init__(
        self,
        terms: ScaledTerms,
        fields: RowFields,
        classes: int,
        weights: np.ndarray,
        partitions: list[Partition],
    ) -> None:
        training_weights = np.zeros((len(partitions), len(fields)))
        for fold, partition in enumerate(partitions):
            training_weights[fold, partition.train] = weights[partition.train]
        self._solver = ElasticNet(terms, fields.labels, classes, training_weights)
        self._null = self._solver.fits
        self._rows = _held_out(partitions)
        sizes = [len(partition.test) for partition in partitions]
        self._fold_of_row = np.repeat(np.arange(len(partitions)), sizes)
        self._shares = weights[self._rows] / weights[self._rows].sum()
        groups = fields.group_codes
        self._groups = None if groups is None else groups[self._rows]
        self._null_losses = self._held_out_losses(self._null)
        labels = fields.labels[self._rows]
        events = len(labels) - np.bincount(labels).max()
        self._caution = _CAUTION * (1 + _FEW_EVENTS / events)
        self._weakest = _WEAKEST / len(fields) ** 2

    def path(self, mix: float, is_thorough: bool) -> list[Trial]:
        """Weaken the penalty from the class rates on, until that no longer helps.

        A signal in the difference of two like columns shows only under a far weaker penalty. So a
        path that `is_thorough` goes on in double strides, unless it clearly overfits.
        """
        solver = self._solver
        solver.fits = self._null
        trials = [self._trial(Penalty(math.inf, mix))]
        strengths = falling_strengths(self._null, mix)
        for strength in strengths:
            if strength < self._weakest:
                break
            before = solver.fits.losses.mean()
            solver.minimise(Penalty(strength, mix), ROUGH)
            trials.append(self._trial(Penalty(strength, mix)))
            since_best = np.argmin([trial.loss for trial in reversed(trials)])
            has_settled = before - solver.fits.losses.mean() < _NO_CHANGE * before
            if len(trials) > 3 and (since_best >= _PATIENCE or has_settled):
                overfits = trials[-1].loss > _OVERFITTED * trials[-1 - since_best].loss
                if overfits or not is_thorough:
                    break
                next(strengths)
        return trials

    def is_better(self, path: list[Trial], other: list[Trial]) -> bool:
        """Whether this path's best beats the other's, by more than a little chance."""
        losses = self._cautious_losses(path)
        other_losses = self._cautious_losses(other)
        differences = path[losses.argmin()].row_losses - other[other_losses.argmin()].row_losses
        return losses.min() + _DOUBT_OF_LATER_MIXES * self._error(differences) < other_losses.min()

    def smoothed_best(self, path: list[Trial]) -> Trial:
        """Try the mean log-strength, with each weighted by the held-out rows' likelihood.

        On few rows the very lowest loss is mostly luck, and this is steadier.
        """
        losses = self._cautious_losses(path)
        null, *tried = path
        if losses.argmin() == 0:
            return null
        effective_rows = 1 / np.square(self._shares).sum()
        excesses = losses[1:] - losses.min()
        logs = np.log([trial.penalty.strength for trial in tried])
        mean_log = np.average(logs, weights=np.exp(-effective_rows * excesses))
        penalty = Penalty(_rounded(math.exp(mean_log)), null.penalty.mix)
        nearest = tried[np.abs(logs - mean_log).argmin()]
        if penalty == nearest.penalty:
            return nearest
        self._solver.fits = self._solver.at(nearest.coefficients)
        self._solver.minimise(penalty, ROUGH)
        return self._trial(penalty)

    def _cautious_losses(self, path: list[Trial]) -> np.ndarray:
        """Return each loss plus some of its error: the more, the likelier that a gain is luck."""
        lowest = min(path, key=lambda trial: trial.loss)
        gain = path[0].loss - lowest.loss
        caution = min(_MOST_CAUTION, self._caution * lowest.error / gain) if gain else 0
        return np.array([trial.loss + caution * trial.error for trial in path])

    def _trial(self, penalty: Penalty) -> Trial:
        fits = self._solver.fits
        losses = self._held_out_losses(fits)
        error = self._error(losses - self._null_losses)
        return Trial(penalty, fits.coefficients, losses, float(losses @ self._shares), error)

    def _error(self, differences: np.ndarray) -> float:
        """Return the standard error of the mean of one difference for each held-out row."""
        deviations = self._shares * (differences - differences @ self._shares)
        if self._groups is not None:
            deviations = np.bincount(self._groups, deviations)
        return float(np.linalg.norm(deviations))

    def _held_out_losses(self, fits: Fits) -> np.ndarray:
        return fits.row_losses[self._fold_of_row, self._rows]
