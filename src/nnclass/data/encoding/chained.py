"""Multiple imputation of training rows, by chained equations with predictive mean matching."""

from typing import Self

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from nnclass.data.design import Draws
from nnclass.data.sample import EncodedSample
from nnclass.data.splitting.ids import id_order
from nnclass.host import muted_warnings

IMPUTATIONS = 20
_CYCLES, _DONORS, _MOST_DONORS = 5, 5, 20_000
_FIRST_CODE = 1e6  # The imputer knows only numbers. No standardised one is this large.


def draw_blanks(sample: EncodedSample, random: np.random.Generator) -> dict[int, Draws]:
    """Each draw is a value that another row has. The outcome and any weights help to choose it."""
    design = sample.design
    if not design.blanks:
        return {}
    columns = [
        _standardised(values) if variable.levels is None else values + _FIRST_CODE
        for variable, values in zip(design.variables, design.arrays, strict=True)
    ]
    columns.append(sample.labels + _FIRST_CODE)
    if sample.weights is not None:
        columns.append(_standardised(sample.weights))
    table, order = np.column_stack(columns), id_order(sample.rows.ids, sample.labels)
    draws, known = {}, {}
    for at, blank in design.blanks.items():
        distinct, firsts = np.unique(table[:, at], return_index=True)
        table[blank, at], known[at] = np.nan, (distinct, design.arrays[at][firsts])
        draws[at] = Draws(blank, np.empty((IMPUTATIONS, blank.sum()), design.arrays[at].dtype))
    imputer = IterativeImputer(
        _Matcher(random),
        max_iter=_CYCLES if len(draws) > 1 else 1,
        tol=0,
        initial_strategy="most_frequent",
        imputation_order="roman",
        skip_complete=True,
    )
    for number in range(IMPUTATIONS):
        with muted_warnings():  # Draws never converge, and are not meant to.
            table_drawn = imputer.fit_transform(table[order])[np.argsort(order)]
        for at, (distinct, values) in known.items():
            drawn = table_drawn[draws[at].blank, at]
            draws[at].values[number] = values[np.searchsorted(distinct, drawn)]
    return draws


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


class _Matcher(BaseEstimator):
    """Takes one of the nearest donors by predicted value.

    The donors are a bootstrap sample, so that draws differ as much as the data leave open.
    """

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random

    def __sklearn_clone__(self) -> Self:
        return self  # A copy would repeat its random numbers.

    def fit(self, others: np.ndarray, values: np.ndarray) -> Self:
        rows = self.random.integers(len(values), size=min(len(values), _MOST_DONORS))
        self._levels, self._values = _levels_in(others), values[rows]
        matrix = _with_indicators(others[rows], self._levels)
        targets = _with_indicators(self._values[:, None], _levels_in(values[:, None]))[:, 1:]
        gram = matrix.T @ matrix + 1e-5 * len(rows) * np.eye(matrix.shape[1])
        self._slopes = np.linalg.solve(gram, matrix.T @ targets)
        self._donors = KDTree(self._place(matrix))
        return self

    def predict(self, others: np.ndarray) -> np.ndarray:
        places = self._place(_with_indicators(others, self._levels))
        count = min(_DONORS, len(self._values))
        nearest = self._donors.query(places, list(range(1, count + 1)))[1]
        chosen = self.random.integers(count, size=len(places))
        return self._values[nearest[np.arange(len(places)), chosen]]

    def _place(self, matrix: np.ndarray) -> np.ndarray:
        """Ties are broken at random."""
        predicted = matrix @ self._slopes
        return predicted + 1e-6 * self.random.random(predicted.shape)


def _levels_in(table: np.ndarray) -> dict[int, np.ndarray]:
    return {int(at): np.unique(table[:, at]) for at in np.flatnonzero(table[0] >= _FIRST_CODE)}


def _with_indicators(table: np.ndarray, levels: dict[int, np.ndarray]) -> np.ndarray:
    """An intercept, the numbers, and an indicator of every level."""
    indicators = (table[:, [at]] == own for at, own in levels.items())
    return np.hstack([np.ones((len(table), 1)), np.delete(table, list(levels), 1), *indicators])
