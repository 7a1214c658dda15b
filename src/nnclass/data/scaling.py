"""The centre and spread that each scaling takes from training rows."""

import numpy as np


def centre_and_spread(values: np.ndarray, scaling: str) -> tuple[float, float]:
    """Scaled values are (value - centre) / spread. The values must not all be equal."""
    if scaling == "none":
        return 0.0, 1.0
    if scaling == "standard":
        return values.mean(), values.std()
    values = np.sort(values)
    span = values[-1] - values[0]
    if scaling == "minmax":
        return values[0], span
    low, high = _quantile(values, 0.05), _quantile(values, 0.95)
    return (low + high) / 2, high - low if high - low > 1e-6 * span else span


def _quantile(ordered: np.ndarray, share: float) -> float:
    """numpy's default quantile, without the overhead that hundreds of small fits would feel."""
    below, fraction = divmod(share * (len(ordered) - 1), 1)
    return ordered[int(below)] + fraction * (ordered[int(below) + 1] - ordered[int(below)])
