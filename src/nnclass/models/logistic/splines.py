"""Restricted cubic splines, in the form of Harrell's Regression Modeling Strategies."""

import numpy as np

from nnclass.data.weights import Weights, quantiles

DEFAULT_KNOTS = 4
_FEWEST_VALUES = 10


def place_knots(values: np.ndarray, count: int, weights: Weights) -> list[float]:
    """Knots at evenly spaced quantiles. None for a column too coarse to bend."""
    edge = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    knots = np.unique(quantiles(values, np.linspace(edge, 1 - edge, count), weights))
    return knots.tolist() if len(knots) >= 3 and len(np.unique(values)) >= _FEWEST_VALUES else []


def bends(values: np.ndarray, knots: list[float]) -> list[np.ndarray]:
    """The len(knots) - 2 columns that, with the values, span curves straight past the end knots."""
    if not knots:
        return []
    *inner, penultimate, last = knots

    def cube(knot: float) -> np.ndarray:
        return np.maximum(values - knot, 0) ** 3 / (last - knots[0]) ** 2

    return [
        cube(knot)
        + (cube(last) * (penultimate - knot) - cube(penultimate) * (last - knot))
        / (last - penultimate)
        for knot in inner
    ]
