"""The luck of training: what a difference's variance lacks if folds' rows count as independent.

Each row is scored once, and also trains the models that score the other folds.
"""

from typing import NamedTuple

import numpy as np

from nnclass.data.weights import means_by
from nnclass.evaluation.intervals import Sampling, error_of_mean
from nnclass.evaluation.predictions import Predictions

# Noise in the fits at most doubles a variance. But where two models differ by a few parameters,
# the rows may by chance show none of it. Each parameter has a variance of 1 in the summed loss.
UNSEEN_PARAMETERS = 4
_MOST_FROM_SHRINKAGE = 3  # A row's part in training at most equals its part in scoring.
_LEAST_LOG_PROBABILITY = -30  # Another tool may give a class exactly 0.
_ROUNDING = 1e-9


class Luck(NamedTuple):
    """The share by which a variance over independent units is raised, and its name in a method."""

    share: float
    name: str


def luck_of_training(first: Predictions, second: Predictions) -> Luck | None:
    """That of the difference between two runs on the same rows. None for a holdout.

    Its noise is measured if both have their final model's predictions, which `Predictions.beside`
    adds. Otherwise it is taken to be the most that there can be.
    """
    if first.fold_codes is None:
        return None
    differences = second.losses - first.losses
    most = _most_noise(first, differences)
    shrinkage = _from_shrinkage(first, second, differences)
    if first.rows.times is not None:  # Drift ties periods together, as training ties folds.
        return Luck(most + shrinkage, "some drift and the luck of training")
    noise = _measured_noise(first, second)
    if noise is None:
        return Luck(most + shrinkage, "much luck of training, since it could not be measured")
    return Luck(min(noise, most) + shrinkage, "the luck of training")


def worst_luck(scored: Predictions, differences: np.ndarray) -> Luck:
    """The most that there can be, where only the rows' differences in loss are known."""
    return Luck(_most_noise(scored, differences) + _MOST_FROM_SHRINKAGE, "any luck of training")


def _variance_of_mean(scored: Predictions, values: np.ndarray) -> float:
    return error_of_mean(values, Sampling(scored.paired_units.codes, scored.weights)).value ** 2


def _measured_noise(first: Predictions, second: Predictions) -> float | None:
    if set(first.classes) != set(second.classes):
        return None
    second = second.in_class_order(first.classes)
    if first.final is None or second.final is None:
        return None
    if np.array_equal(first.log_probabilities, second.log_probabilities):
        return 0.0
    return first.luck_in(second.probabilities - first.probabilities, second.final - first.final)


def _most_noise(scored: Predictions, differences: np.ndarray) -> float:
    spread = scored.outcome.mean(np.square(differences - scored.outcome.mean(differences)))
    variance = _variance_of_mean(scored, differences)
    if not (spread > _ROUNDING**2 and variance > 0):
        return 1.0
    effective_rows = spread / variance
    return 1 + UNSEEN_PARAMETERS / effective_rows**2 / variance


def _from_shrinkage(first: Predictions, second: Predictions, differences: np.ndarray) -> float:
    """The share that the rows' parts in training add, beside their parts in scoring."""
    scoring = _variance_of_mean(first, differences)
    if not scoring > _ROUNDING**2:
        return 0.0
    training = _parts_in_training(second) - _parts_in_training(first)
    both = _variance_of_mean(first, differences + training)
    return float(np.clip(both / scoring - 1, 0, _MOST_FROM_SHRINKAGE))


def _parts_in_training(scored: Predictions) -> np.ndarray:
    """What each row does to the other rows' summed loss, by training their models.

    At its best, a model loses nothing by a small change. But a shrunken model is too timid, so a
    row that bears it out makes it bolder, and better. That is the row's own gain from boldness,
    times 1 - 1 / the calibration slope.
    """
    folds = scored.fold_codes
    assert folds is not None
    logits = scored.log_probabilities.clip(_LEAST_LOG_PROBABILITY)
    logits -= means_by(folds, logits).T[folds]
    expected = (scored.probabilities * logits).sum(axis=1)
    gains = logits[np.arange(len(scored)), scored.actual] - expected
    curvatures = (scored.probabilities * np.square(logits - expected[:, None])).sum(axis=1)
    # One Newton step puts the slope at 1 + gain / curvature.
    gain = scored.outcome.mean(gains)
    if gain <= 0:
        return np.zeros(len(scored))
    return -gains * gain / (gain + scored.outcome.mean(curvatures))
