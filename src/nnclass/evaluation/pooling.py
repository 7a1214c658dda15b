"""Random-effects meta-analysis by restricted maximum likelihood, as metafor's `rma` does it."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import minimize_scalar

from nnclass.evaluation.intervals import t_quantile
from nnclass.evaluation.score_types import Interval


@dataclass(frozen=True)
class Pooled:
    estimate: float
    interval: list[float]
    new_site: Interval  # Where the true value of one more would lie. It needs three.


def pool(estimates: np.ndarray, errors: np.ndarray) -> Pooled:
    def deviance(spread: float) -> float:
        precisions = 1 / (errors**2 + spread**2)
        residuals = estimates - np.average(estimates, weights=precisions)
        return precisions @ residuals**2 - np.log(precisions).sum() + np.log(precisions.sum())

    grid = np.linspace(0, 2 * np.ptp(estimates) + 1e-9, 200)  # It can have several minima.
    best = int(np.argmin([deviance(each) for each in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    between = minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-10}).x ** 2
    precisions = 1 / (errors**2 + between)
    estimate = float(np.average(estimates, weights=precisions))
    variance = 1 / precisions.sum()
    # The spread between a few sites is itself unsure (Knapp and Hartung, 2003).
    degrees = len(estimates) - 1
    variance *= max(1, precisions @ (estimates - estimate) ** 2 / degrees)
    half = t_quantile(degrees) * float(np.sqrt(variance))
    if len(estimates) < 3:
        return Pooled(estimate, [estimate - half, estimate + half], None)
    reach = t_quantile(len(estimates) - 2) * float(np.sqrt(variance + between))
    return Pooled(
        estimate, [estimate - half, estimate + half], [estimate - reach, estimate + reach]
    )
