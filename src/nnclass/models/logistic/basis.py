"""Terms on a scale that solvers can work with, and the way back to their own units."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from scipy.linalg import lapack

from nnclass.data.outliers import is_constant
from nnclass.data.weights import Weights
from nnclass.models.logistic.likelihood import shares_of
from nnclass.parallel import Workers

# Below this share of a term's variance, a Gram matrix cannot say what earlier terms leave of it.
_NEARLY_ALIASED = 1e-7
_ALIASED = 1e-11  # The share of its norm, as in R's glm.
# The share of its spread. A sum stored to 7 digits differs from its parts by less.
_ALIASED_IF_ROUNDED = 1e-5
_CELLS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Basis:
    matrix: np.ndarray  # An intercept, then a column for each of the other kept terms.
    kept: np.ndarray
    to_own_units: np.ndarray  # Takes coefficients of `matrix` to those of the kept terms.
    first_rows: np.ndarray  # Of all terms, in their own units.
    has_residuals: bool = False
    centres: np.ndarray | None = None  # Of all terms.
    gram: np.ndarray | None = None  # X'X

    @classmethod
    def standardised(
        cls, matrix: np.ndarray, weights: Weights, workers: Workers, about: np.ndarray | None = None
    ) -> Self:
        """In place, and `about` the means unless centres are given. Constant terms are left out."""
        (rows, count) = matrix.shape
        first_rows = matrix[:200].copy()
        centres = np.zeros(count)
        spreads = np.ones(count)

        def standardise(part: slice, _: Workers) -> None:
            terms = matrix.T[part]
            centre = centres[part]
            spread = spreads[part]
            centre[:] = (np.add.reduce(terms, 1) if weights is None else terms @ weights) / rows
            if about is not None:
                centre[:] = about[part]
            terms -= centre[:, None]
            spread[:] = np.sqrt(
                np.vecdot(terms if weights is None else terms * weights, terms) / rows
            )
            for at in (spread <= 1e-9 * np.abs(centre) + 1e-15).nonzero()[0]:
                spread[at] *= not is_constant(terms[at] + centre[at])
            terms /= np.where(spread, spread, 1)[:, None]

        step = 1 + _CELLS_AT_ONCE // rows
        list(workers.map(standardise, [slice(at, at + step) for at in range(1, count, step)]))
        kept = spreads.nonzero()[0]
        to_own_units = np.diag(scales := 1 / spreads[kept])
        to_own_units[0, 1:] = -(centres[kept] * scales)[1:]
        return cls(
            matrix if len(kept) == count else matrix[:, kept],
            kept,
            to_own_units,
            first_rows,
            centres=centres,
        )

    def independent(self, as_residuals: bool, workers: Workers) -> Basis:
        """Like R, keeps the earlier of aliased terms.

        A nearly aliased one can become its residual, which leaves any unpenalised fit as it is.
        """
        matrix = self.matrix
        back = self.to_own_units

        def products(blocks: list[slice], _: Workers) -> np.ndarray:
            return (rows := matrix[blocks[0].start : blocks[-1].stop]).T @ rows

        whole = reduce(np.add, workers.map(products, shares_of(*matrix.shape)))
        is_clear = _clear_terms(gram := whole / len(matrix))
        if (is_clear).all():
            return Basis(matrix, self.kept, back, self.first_rows, gram=whole)
        clear = np.flatnonzero(is_clear)
        doubtful = np.flatnonzero(~is_clear)
        known = matrix[:, clear]
        rest = matrix[:, doubtful]
        rest_back = back[:, doubtful]
        # Centring leaves a rounding error that goes with a term's size, not with its spread.
        is_rounded = _are_rounded(self.first_rows[:, self.kept[doubtful]])
        floors = _ALIASED * np.hypot(1, rest_back[0]) + _ALIASED_IF_ROUNDED * is_rounded
        floors *= np.sqrt(len(matrix))
        for _ in range(2):  # The second pass removes the rounding error of the first.
            slopes = np.linalg.solve(gram[np.ix_(clear, clear)], known.T @ rest / len(matrix))
            rest = rest - known @ slopes
            rest_back = rest_back - back[:, clear] @ slopes
        for place, term in enumerate(doubtful):
            norm = np.linalg.norm(rest[:, place])
            if (norm) > floors[place]:
                scale = np.sqrt(len(matrix)) / norm
                is_clear[term] = True
                residual = rest[:, place] * scale
                residual_back = rest_back[:, place] * scale
                slopes = residual @ rest / len(matrix)
                rest -= np.outer(residual, slopes)
                rest_back -= np.outer(residual_back, slopes)
                if as_residuals:
                    matrix[:, term] = residual
                    back[:, term] = residual_back
        has_residuals = as_residuals and bool(is_clear[doubtful].any())
        back = back[np.ix_(is_clear, is_clear)]
        return Basis(matrix[:, is_clear], self.kept[is_clear], back, self.first_rows, has_residuals)


def _are_rounded(rows: np.ndarray) -> np.ndarray:
    """Of each column: it has fractions, in single precision or to at most nine digits."""
    scaled = rows * 10 ** (8 - np.floor(np.log10(np.abs(rows) + (rows == 0))))
    is_short = (np.abs(scaled - scaled.round()) < 1e-5) | (rows == rows.astype(np.float32))
    return is_short.all(axis=0) & (rows != rows.round()).any(axis=0)


def _clear_terms(gram: np.ndarray) -> np.ndarray:
    """Cholesky's method, skipping small pivots."""
    factor, failed = lapack.dpotrf(gram)
    if not failed and (is_clear := factor.diagonal() > _NEARLY_ALIASED**0.5).all():
        return is_clear
    factor = np.zeros_like(gram)
    for term in range(len(gram)):
        unexplained = gram[term:, term] - factor[term:, :term] @ factor[term, :term]
        if unexplained[0] > _NEARLY_ALIASED:
            factor[term:, term] = unexplained / np.sqrt(unexplained[0])
    return np.diag(factor) > 0
