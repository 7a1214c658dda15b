"""Terms on a scale that solvers can work with, and the way back to their own units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nnclass.data.weights import Weights, mean
from nnclass.data.wild import is_constant

# Below this share of a term's variance, a Gram matrix cannot say what earlier terms leave of it.
_NEARLY_ALIASED = 1e-7
_ALIASED = 1e-11  # The share of its norm, as in R's glm.
_ALIASED_IF_ROUNDED = (
    1e-5  # Of its spread. A sum stored to 7 digits differs from its parts by less.
)


@dataclass(frozen=True)
class Basis:
    matrix: np.ndarray  # An intercept, then a column for each of the other kept terms.
    kept: np.ndarray
    to_own_units: np.ndarray  # Takes coefficients of `matrix` to those of the kept terms.
    is_rounded: np.ndarray  # For each kept term.
    has_residuals: bool = False

    @classmethod
    def standardised(cls, matrix: np.ndarray, weights: Weights) -> Self:
        """In place. Constant terms are left out."""
        centres, spreads = np.zeros(matrix.shape[1]), np.ones(matrix.shape[1])
        means, is_rounded = np.average(matrix, 0, weights), _are_rounded(matrix[:200])
        for term in range(1, len(spreads)):
            column = matrix[:, term]
            centres[term], spreads[term] = (
                means[term],
                0
                if is_constant(column)
                else np.sqrt(mean(np.square(column - means[term]), weights)),
            )
            column[:] = (column - centres[term]) / (spreads[term] or 1)
        kept = np.flatnonzero(spreads)
        to_own_units = np.diag(1 / spreads[kept])
        to_own_units[0, 1:] = -(centres[kept] / spreads[kept])[1:]
        return cls(
            matrix if spreads.all() else matrix[:, kept], kept, to_own_units, is_rounded[kept]
        )

    def independent(self, as_residuals: bool) -> "Basis":
        """Like R, keeps the earlier of aliased terms.

        A nearly aliased one can become its residual, which leaves any unpenalised fit as it is.
        """
        matrix, back = self.matrix, self.to_own_units
        gram = matrix.T @ matrix / len(matrix)
        if (is_clear := _clear_terms(gram)).all():
            return self
        clear, doubtful = np.flatnonzero(is_clear), np.flatnonzero(~is_clear)
        known, rest, rest_back = matrix[:, clear], matrix[:, doubtful], back[:, doubtful]
        # Centring leaves a rounding error that goes with a term's size, not with its spread.
        floors = (
            _ALIASED * np.hypot(1, rest_back[0]) + _ALIASED_IF_ROUNDED * self.is_rounded[doubtful]
        )
        floors *= np.sqrt(len(matrix))
        for _ in range(2):  # The second pass removes the rounding error of the first.
            slopes = np.linalg.solve(gram[np.ix_(clear, clear)], known.T @ rest / len(matrix))
            rest, rest_back = rest - known @ slopes, rest_back - back[:, clear] @ slopes
        for place, term in enumerate(doubtful):
            if (norm := np.linalg.norm(rest[:, place])) > floors[place]:
                scale, is_clear[term] = np.sqrt(len(matrix)) / norm, True
                residual, residual_back = rest[:, place] * scale, rest_back[:, place] * scale
                slopes = residual @ rest / len(matrix)
                rest -= np.outer(residual, slopes)
                rest_back -= np.outer(residual_back, slopes)
                if as_residuals:
                    matrix[:, term], back[:, term] = residual, residual_back
        has_residuals = as_residuals and bool(is_clear[doubtful].any())
        back = back[np.ix_(is_clear, is_clear)]
        return Basis(
            matrix[:, is_clear], self.kept[is_clear], back, self.is_rounded[is_clear], has_residuals
        )


def _are_rounded(rows: np.ndarray) -> np.ndarray:
    """Of each column: it has fractions, in single precision or to at most nine digits."""
    scaled = rows * 10 ** (8 - np.floor(np.log10(np.abs(rows) + (rows == 0))))
    is_short = (np.abs(scaled - scaled.round()) < 1e-5) | (rows == rows.astype(np.float32))
    return is_short.all(axis=0) & (rows != rows.round()).any(axis=0)


def _clear_terms(gram: np.ndarray) -> np.ndarray:
    """Cholesky's method, skipping small pivots."""
    factor = np.zeros_like(gram)
    for term in range(len(gram)):
        unexplained = gram[term:, term] - factor[term:, :term] @ factor[term, :term]
        if unexplained[0] > _NEARLY_ALIASED:
            factor[term:, term] = unexplained / np.sqrt(unexplained[0])
    return np.diag(factor) > 0
