"""Restricted cubic splines, in the form of Harrell's Regression Modeling Strategies."""

import numpy as np

from nnclass.data.weights import Weights, as_repeats, ranked

DEFAULT_KNOTS = 4
_TIED = 0.05  # An end value with this share of the rows gets a knot next to it.


def place_knots(values: np.ndarray, count: int, weights: Weights) -> list[float]:
    """Where Hmisc's `rcspline.eval` puts them. None for a column too coarse to bend."""
    distinct, places = np.unique(values, return_inverse=True)
    rows = np.bincount(places, None if weights is None else as_repeats(weights))
    if rows.sum() < 6:
        return []
    knots = distinct[1:-1] if len(distinct) - 2 <= count else _spread(distinct, rows, count)
    return knots.tolist() if len(knots := np.unique(knots)) >= 3 else []


def _spread(distinct: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """`rows` is how many have each of the sorted values."""
    edge = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    is_tied = rows / rows.sum() >= _TIED
    at_first, at_last = is_tied[[0, -1]] & ~is_tied[1:-1].any()
    beside_ties = distinct[[1, -2]][[at_first, at_last]]
    inside = slice(2 * at_first, len(distinct) - 2 * at_last)
    distinct = distinct[inside]
    rows = rows[inside]
    count = count - len(beside_ties)

    def at(*levels: float) -> np.ndarray:
        return ranked(distinct, rows.cumsum(), np.multiply(levels, rows.sum() - 1))

    if count == 1:
        return np.append(beside_ties, at(0.5))
    knots = at(*np.linspace(0.5 if count == 2 else edge, 1 - edge, count))
    if len(np.unique(knots)) < min(count, 3):
        knots = at(*np.linspace(edge, 1 - edge, 2 * count))
        if at_first and len(np.unique(knots)) < 3:
            rest = [beside_ties.mean(), beside_ties[1]] if at_last else at(0.5, 1 - edge)
            knots = np.sort([beside_ties[0], *rest])
    if 5 <= rows.sum() < 100:  # The fifth value from each end.
        low, high = ranked(distinct, rows.cumsum(), np.array([4, rows.sum() - 5]))
        knots[0] = knots[0] if at_first else low
        if not at_last:
            knots = np.concatenate([knots[: count - 1], [high], knots[count:]])
    return np.append(beside_ties, knots)


def bends(values: np.ndarray, knots: list[float]) -> list[np.ndarray]:
    """The len(knots) - 2 columns that, with the values, span curves straight past the end knots."""
    if not knots:
        return []
    *inner, penultimate, last = knots

    def cube(knot: float) -> np.ndarray:
        past = np.maximum(values - knot, 0)
        return past * past * past / (last - knots[0]) ** 2

    final, before = (cube(knot) / (last - penultimate) for knot in (last, penultimate))
    return [cube(knot) + (final * (penultimate - knot) - before * (last - knot)) for knot in inner]
