"""The weights with which members' log-probabilities best predict held-out labels."""

import numpy as np
lazy from scipy.optimize import minimize

from nnclass.data.fields import RowFields
from nnclass.data.weights import Weights
from nnclass.models.ensemble.model import LOWEST_LOG
from nnclass.models.loss import row_losses

# Prior precisions, which steady a blend of few rows.
_PULL_TO_EQUAL = 10.0
_PULL_TO_UNIT_SUM = 10.0


def blend(
    out_of_fold: np.ndarray,
    held: RowFields,
    repeats: int,
    caution: float = 1.0,
    shares: np.ndarray | None = None,
) -> np.ndarray:
    """`caution` multiplies the pull to the `shares` that are expected, equal by default."""
    weights = blend_weights(
        np.maximum(out_of_fold, LOWEST_LOG), held.labels, repeats, caution, shares, held.weights
    )
    # Out of fold, a mix of members gets credit for averaging out noise that bagging will remove
    # anyway. So lean towards the leaders.
    return weights**1.5 * weights.sum() / (weights**1.5).sum()


def blend_weights(
    log_p: np.ndarray,
    labels: np.ndarray,
    repeats: int = 1,
    caution: float = 1.0,
    shares: np.ndarray | None = None,
    row_weights: Weights = None,
) -> np.ndarray:
    """Non-negative weights for (members, rows, classes). Their sum is free, which calibrates."""
    (members, rows, _) = log_p.shape
    to_equal = caution * _PULL_TO_EQUAL
    expected = np.full(members, 1 / members) if shares is None else shares
    by_class = np.ascontiguousarray(log_p.transpose(0, 2, 1))
    counts = np.ones(rows) if row_weights is None else row_weights
    own = -(row_losses(by_class.transpose(0, 2, 1), labels) * counts).sum(axis=1)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.tensordot(weights, by_class, 1)
        top = logits.max(axis=0)
        odds = np.exp(logits - top)
        mass = odds.sum(axis=0)
        spread = weights - weights.sum() * expected
        excess = weights.sum() - 1
        pull = repeats * (to_equal * (spread - spread @ expected) + _PULL_TO_UNIT_SUM * excess)
        prior = repeats * (to_equal * spread @ spread + _PULL_TO_UNIT_SUM * excess**2) / 2
        loss = ((np.log(mass) + top) * counts).sum() - weights @ own + prior
        return loss / rows, (np.tensordot(by_class, odds / mass * counts, 2) - own + pull) / rows

    weights = minimize(
        objective, expected, jac=True, method="L-BFGS-B", bounds=[(0, None)] * members
    ).x
    return weights if weights.any() else expected
