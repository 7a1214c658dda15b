"""Log-probabilities, and the one cross-entropy. They are float64, shaped (rows, classes)."""

import numpy as np

from nnclass.data.weights import Weights, mean


def from_logits(logits: np.ndarray) -> np.ndarray:
    """Log-probabilities. A single column of logits is the log-odds of the second class."""
    by_class = np.array(logits.T, np.float64, order="C")  # numpy is slow along short rows.
    if len(by_class) == 1:
        by_class = np.vstack([np.zeros_like(by_class), by_class])
    by_class -= by_class.max(axis=0)
    return (by_class - np.log(np.exp(by_class).sum(axis=0))).T


def row_losses(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """-log p(true class). Any axes before the last two are kept."""
    return -log_probabilities[..., np.arange(len(labels)), labels]


def cross_entropy(
    log_probabilities: np.ndarray, labels: np.ndarray, weights: Weights = None
) -> float:
    return mean(row_losses(log_probabilities, labels), weights)
