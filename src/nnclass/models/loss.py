"""Log-probabilities, and the one cross-entropy."""

import numpy as np

from nnclass.data.outcome import Outcome

_EVENTS_IN_A_FLOOR = 0.003


def from_logits(logits: np.ndarray) -> np.ndarray:
    """Turn (rows, outputs) logits into float64 log-probabilities, shaped (rows, classes).

    A single output is the log-odds of the second class.
    """
    return normalised(logits.T).T


def normalised(logits: np.ndarray) -> np.ndarray:
    """Turn (..., outputs, rows) logits into log-probabilities, shaped (..., classes, rows).

    Rows come last because NumPy is slow along a short last axis.
    """
    *leading, outputs, rows = logits.shape
    log_p = np.zeros((*leading, max(2, outputs), rows))
    log_p[..., -outputs:, :] = logits
    log_p -= np.maximum.reduce(log_p, -2, keepdims=True)
    log_p -= np.log(np.add.reduce(np.exp(log_p), -2, keepdims=True))
    return log_p


def least_risk(rows: int) -> float:
    """A floor under a regression's risks, far below anything that so many rows could show.

    Without it, one row far from the training rows can lose more than all the others together.
    """
    return _EVENTS_IN_A_FLOOR / rows


def floored(log_probabilities: np.ndarray, floor: float) -> np.ndarray:
    """Mix (classes, rows) log-probabilities with equal ones, so that none is below the floor."""
    if not floor:
        return log_probabilities
    return np.log(floor + (1 - floor * len(log_probabilities)) * np.exp(log_probabilities))


def row_losses(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return -log p(true class) as (..., rows), from (..., rows, classes) log-probabilities."""
    return -log_probabilities[..., np.arange(len(labels)), labels]


def cross_entropy(log_probabilities: np.ndarray, outcome: Outcome) -> float:
    """Return the weighted mean loss of (rows, classes) log-probabilities."""
    return outcome.mean(row_losses(log_probabilities, outcome.labels))
