"""A model matrix that a solver can work with: standardised, and without aliased terms."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from scipy.linalg import lapack

from nnclass.data.design import Design
from nnclass.data.outliers import is_constant
from nnclass.data.weights import Weights
from nnclass.models.logistic.likelihood import shares_of
from nnclass.models.logistic.terms import Terms
from nnclass.parallel import ALONE, Workers

# Below this share of a term's variance, a Gram matrix cannot say what earlier terms leave of it.
_NEARLY_ALIASED = 1e-7
_ALIASED = 1e-11  # The share of its norm, as in R's glm.
# The share of its spread. A sum stored to 7 digits differs from its parts by less.
_ALIASED_IF_ROUNDED = 1e-5
_ROUNDING = 1e-15  # Of a double, as a share of its size.
_ROWS_TO_JUDGE_ROUNDING = 200
_CELLS_AT_ONCE = 200_000
_MOST_COMPLETE_ROWS = 5000
_NEGLIGIBLE = 1e-4  # Of a standardised term.


@dataclass(frozen=True)
class Basis:
    """Standardised terms, and the way back to their own units."""

    matrix: np.ndarray  # (rows, kept): an intercept, then the other kept terms.
    kept: np.ndarray  # The positions of those terms among all.
    to_own_units: np.ndarray  # Takes coefficients of `matrix` to those of the kept terms.
    first_rows: np.ndarray  # Of all terms, in their own units.
    centres: np.ndarray  # Of all terms.
    has_residuals: bool = False  # Whether a nearly aliased term was replaced by its residual.
    gram: np.ndarray | None = None  # X'X, where it is known.

    @classmethod
    def standardised(
        cls, matrix: np.ndarray, weights: Weights, workers: Workers, about: np.ndarray | None = None
    ) -> Self:
        """Standardise (rows, terms) in place, and leave out the constant terms but the first.

        Terms are centred on their means, or on `about` if that is given.
        """
        rows, count = matrix.shape
        first_rows = matrix[:_ROWS_TO_JUDGE_ROUNDING].copy()
        centres = np.zeros(count)
        spreads = np.ones(count)

        def standardise_part(part: slice, _: Workers) -> None:
            terms = matrix.T[part]
            centres[part] = means_of(terms, weights) if about is None else about[part]
            spreads[part] = standardise(terms, centres[part], weights)

        step = 1 + _CELLS_AT_ONCE // rows
        parts = [slice(at, at + step) for at in range(1, count, step)]
        list(workers.map(standardise_part, parts))
        kept = np.flatnonzero(spreads)
        scales = 1 / spreads[kept]
        to_own_units = np.diag(scales)
        to_own_units[0, 1:] = -(centres[kept] * scales)[1:]
        if len(kept) < count:
            matrix = matrix[:, kept]
        return cls(matrix, kept, to_own_units, first_rows, centres)

    def independent(self, as_residuals: bool, workers: Workers) -> Self:
        """Return this basis without aliased terms. Like R, it keeps the earlier of them.

        With `as_residuals`, a nearly aliased term becomes its residual on the others, in place.
        That leaves any unpenalised fit as it is.
        """
        gram = _gram(self.matrix, workers)
        correlations = gram / len(self.matrix)
        is_clear = _clear_terms(correlations)
        if is_clear.all():
            return replace(self, gram=gram)
        distinct = self._distinct_among_doubtful(is_clear, correlations, as_residuals)
        is_kept = is_clear.copy()
        is_kept[distinct] = True
        return replace(
            self,
            matrix=self.matrix[:, is_kept],
            kept=self.kept[is_kept],
            to_own_units=self.to_own_units[np.ix_(is_kept, is_kept)],
            has_residuals=as_residuals and bool(distinct),
        )

    def _distinct_among_doubtful(
        self, is_clear: np.ndarray, correlations: np.ndarray, as_residuals: bool
    ) -> list[int]:
        """Return the doubtful terms of which the others leave more than a rounding error."""
        rows = len(self.matrix)
        clear = np.flatnonzero(is_clear)
        doubtful = np.flatnonzero(~is_clear)
        clear_terms = self.matrix[:, clear]
        residuals = self.matrix[:, doubtful]
        residual_units = self.to_own_units[:, doubtful]

        # Centring leaves a rounding error that goes with a term's size, not with its spread.
        least_norms = _ALIASED * np.hypot(1, residual_units[0])
        least_norms[_are_rounded(self.first_rows[:, self.kept[doubtful]])] += _ALIASED_IF_ROUNDED
        least_norms *= np.sqrt(rows)

        among_clear = correlations[np.ix_(clear, clear)]
        for _ in range(2):  # The second pass removes the rounding error of the first.
            slopes = np.linalg.solve(among_clear, clear_terms.T @ residuals / rows)
            residuals = residuals - clear_terms @ slopes
            residual_units = residual_units - self.to_own_units[:, clear] @ slopes
            # A residual also inherits the rounding of the others, such as a year with a fraction.
            sizes = np.abs(self.to_own_units[0, clear]) @ np.abs(slopes)
            least_norms += _ROUNDING * np.sqrt(rows) * sizes

        distinct = []
        for place, term in enumerate(doubtful.tolist()):
            norm = np.linalg.norm(residuals[:, place])
            if not norm > least_norms[place]:
                continue
            distinct.append(term)
            scale = np.sqrt(rows) / norm
            residual = residuals[:, place] * scale
            units = residual_units[:, place] * scale
            slopes = residual @ residuals / rows
            residuals -= np.outer(residual, slopes)
            residual_units -= np.outer(units, slopes)
            if as_residuals:
                self.matrix[:, term] = residual
                self.to_own_units[:, term] = units
        return distinct


def means_of(terms: np.ndarray, weights: Weights) -> np.ndarray:
    """Return the means of (terms, rows), under weights whose own mean is 1."""
    sums = np.add.reduce(terms, 1) if weights is None else terms @ weights
    return sums / terms.shape[1]


def standardise(terms: np.ndarray, centres: np.ndarray, weights: Weights) -> np.ndarray:
    """Centre and scale (terms, rows) in place. Returns their spreads, which are 0 if constant."""
    terms -= centres[:, None]
    weighted = terms if weights is None else terms * weights
    spreads = np.sqrt(np.vecdot(weighted, terms) / terms.shape[1])
    for at in np.flatnonzero(spreads <= 1e-9 * np.abs(centres) + 1e-15):
        if is_constant(terms[at] + centres[at]):
            spreads[at] = 0
    terms /= np.where(spreads, spreads, 1)[:, None]
    return spreads


def _gram(matrix: np.ndarray, workers: Workers) -> np.ndarray:
    def of_share(blocks: list[slice], _: Workers) -> np.ndarray:
        rows = matrix[blocks[0].start : blocks[-1].stop]
        return rows.T @ rows

    return reduce(np.add, workers.map(of_share, shares_of(*matrix.shape)))


def _are_rounded(rows: np.ndarray) -> np.ndarray:
    """Whether each column has fractions, in single precision or to at most nine digits."""
    magnitudes = np.floor(np.log10(np.where(rows == 0, 1, np.abs(rows))))
    nine_digits = rows * 10 ** (8 - magnitudes)
    is_short = np.abs(nine_digits - nine_digits.round()) < 1e-5
    is_single = rows == rows.astype(np.float32)
    has_fractions = (rows != rows.round()).any(axis=0)
    return (is_short | is_single).all(axis=0) & has_fractions


def _clear_terms(correlations: np.ndarray) -> np.ndarray:
    """Whether each term clearly differs from those before, by Cholesky's method."""
    factor, failed = lapack.dpotrf(correlations)
    is_clear = factor.diagonal() > _NEARLY_ALIASED**0.5
    if not failed and is_clear.all():
        return is_clear
    # LAPACK cannot skip a small pivot.
    factor = np.zeros_like(correlations)
    for term in range(len(correlations)):
        unexplained = correlations[term:, term] - factor[term:, :term] @ factor[term, :term]
        if unexplained[0] > _NEARLY_ALIASED:
            factor[term:, term] = unexplained / np.sqrt(unexplained[0])
    return np.diag(factor) > 0


def aliased_where_observed(terms: Terms, design: Design) -> list[int]:
    """Return the columns that earlier ones determine wherever they are observed.

    A height in inches after one in cm is an example. Imputation's draws would hide the tie.
    """
    is_observed = np.array([design.observed(at) for at in range(len(design.variables))])
    complete = np.flatnonzero(is_observed.all(axis=0))[:_MOST_COMPLETE_ROWS]
    if len(complete) < 2 * len(terms.columns):
        return []
    varying = Basis.standardised(terms.matrix(design.take(complete)), None, ALONE)
    independent = varying.independent(as_residuals=False, workers=ALONE)
    is_clear = np.isin(varying.kept, independent.kept)
    if is_clear.all():
        return []

    # The complete rows may only lack a level, so each tie is checked on all the rows that show it.
    all_slopes, *_ = np.linalg.lstsq(varying.matrix[:, is_clear], varying.matrix[:, ~is_clear])
    matrix = terms.matrix(design)
    aliased = []
    for suspect, slopes in zip(varying.kept[~is_clear].tolist(), all_slopes.T, strict=True):
        partners = [0, *varying.kept[is_clear][np.abs(slopes) > _NEGLIGIBLE]]
        involved = [terms.columns[at] for at in (suspect, *partners)]
        variables = [variable for column in involved for variable in column.variables]
        rows = matrix[is_observed[variables].all(axis=0)]
        if _is_determined(rows[:, suspect], rows[:, partners]):
            aliased.append(suspect)
    return aliased


def _is_determined(values: np.ndarray, predictors: np.ndarray) -> bool:
    slopes, *_ = np.linalg.lstsq(predictors, values)
    residuals = values - predictors @ slopes
    return bool(residuals.std() <= _NEGLIGIBLE * values.std())
