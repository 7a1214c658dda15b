"""Log-probabilities, and the one cross-entropy. They are float64, shaped (rows, classes)."""

import numpy as np

from nnclass.data.weights import Weights, mean


def from_logits(logits: np.ndarray) -> np.ndarray:
    """Log-probabilities. A single column of logits is the log-odds of the second class."""
    return normalised(logits.T).T


def normalised(logits: np.ndarray) -> np.ndarray:
    """The same for (..., classes, rows), since NumPy is slow along short rows."""
    *leading, classes, rows = logits.shape
    log_p = np.zeros((*leading, max(2, classes), rows))
    log_p[..., -classes:, :] = logits
    log_p -= np.maximum.reduce(log_p, -2, keepdims=True)
    log_p -= np.log(np.add.reduce(np.exp(log_p), -2, keepdims=True))
    return log_p


def row_losses(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """-log p(true class). Any axes before the last two are kept."""
    return -log_probabilities[..., np.arange(len(labels)), labels]


def cross_entropy(
    log_probabilities: np.ndarray, labels: np.ndarray, weights: Weights = None
) -> float:
    return mean(row_losses(log_probabilities, labels), weights)
