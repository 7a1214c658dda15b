"""A model matrix on the scale that a penalty applies to."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
lazy from scipy.sparse import csr_array

from nnclass.data.weights import Weights
from nnclass.models.logistic.basis import means_of, standardise

_LEAST_SPREAD = 0.5  # As a share of the size of a term's unusual cells. An even indicator's is 0.5.
_ROWS_FOR_MEDIANS = 500
_ROUNDING = 1e-14  # A term that varies by less than this share of its size is constant.
_POWER_STEPS = 5
_SPARSE_SHARE = 0.1
_FEWEST_SPARSE_TERMS = 100


@dataclass(frozen=True)
class ScaledTerms:
    """An intercept, and the other terms that vary, centred and divided by their spreads.

    Where many terms are mostly one value, they are held sparse and centred only in products.
    """

    kept: np.ndarray  # The terms' positions in the model matrix. The sparse ones come last.
    centres: np.ndarray
    spreads: np.ndarray
    variances: np.ndarray  # After scaling.
    full: np.ndarray  # (terms, rows) of those that are not sparse
    sparse: Any  # The same of the others, or None if there are none.
    offsets: np.ndarray  # What centring takes from each sparse term.

    @classmethod
    def of(cls, matrix: np.ndarray, weights: Weights, shrinks_rare: bool) -> Self:
        """Scale a (rows, terms) model matrix, which is overwritten.

        The spreads are standard deviations, as in glmnet. Those of rare terms are tiny, which all
        but frees them from the penalty, so `shrinks_rare` puts a floor under them.
        """
        terms = matrix.T
        # A term that is mostly one value has that value as its median. It becomes 0.
        stride = 1 + len(matrix) // _ROWS_FOR_MEDIANS
        usual = np.quantile(terms[:, ::stride], 0.5, axis=1, method="lower")
        usual[0] = 0
        terms -= usual[:, None]
        is_unusual = terms != 0
        unusual_shares = np.concatenate([means_of(line[None], weights) for line in is_unusual])
        is_sparse = unusual_shares < _SPARSE_SHARE
        sparse = None
        if is_sparse.sum() >= _FEWEST_SPARSE_TERMS:
            lines, rows = np.nonzero(is_unusual & is_sparse[:, None])
            sparse = csr_array((terms[lines, rows], (lines, rows)), terms.shape)
        else:
            is_sparse[:] = False

        shifts = means_of(terms, weights)
        shifts[0] = 0
        deviations = standardise(terms, shifts, weights)
        deviations[deviations <= _ROUNDING * np.abs(usual)] = 0
        spreads = deviations
        if shrinks_rare:
            sizes = np.hypot(deviations, shifts) / np.sqrt(np.maximum(unusual_shares, 1e-300))
            spreads = np.maximum(deviations, _LEAST_SPREAD * sizes)
        in_full = np.flatnonzero((deviations > 0) & ~is_sparse)
        in_sparse = np.flatnonzero((deviations > 0) & is_sparse)
        full = terms if len(in_full) == len(terms) else terms[in_full]
        full *= (deviations[in_full] / spreads[in_full])[:, None]
        if sparse is not None:
            sparse = csr_array(sparse[in_sparse] / spreads[in_sparse, None])
        kept = np.append(in_full, in_sparse)
        variances = np.square(deviations[kept] / spreads[kept])
        offsets = shifts[in_sparse] / spreads[in_sparse]
        return cls(kept, (usual + shifts)[kept], spreads[kept], variances, full, sparse, offsets)

    @property
    def count(self) -> int:
        return len(self.kept)

    @property
    def dtype(self) -> np.dtype:
        return self.full.dtype

    def rounded(self, rows: np.ndarray) -> Self:
        """Return these rows in single precision, which is enough for comparing penalties."""
        sparse = None if self.sparse is None else self.sparse[:, rows].astype(np.float32)
        full = self.full.take(rows, axis=1).astype(np.float32)
        return replace(self, full=full, sparse=sparse, offsets=self.offsets.astype(np.float32))

    def dense(self) -> np.ndarray:
        """Return (terms, rows)."""
        if self.sparse is None:
            return self.full
        return np.vstack([self.full, self.sparse.toarray() - self.offsets[:, None]])

    def logits(self, coefficients: np.ndarray) -> np.ndarray:
        """Multiply (..., terms) by the terms, to give (..., rows)."""
        lines = coefficients.reshape(-1, self.count).astype(self.dtype)
        logits = lines[:, : len(self.full)] @ self.full
        if self.sparse is not None:
            slopes = lines[:, len(self.full) :]
            logits += slopes @ self.sparse
            logits -= (slopes @ self.offsets)[:, None]
        return logits.reshape(*coefficients.shape[:-1], -1)

    def sums(self, by_row: np.ndarray) -> np.ndarray:
        """Multiply (..., rows) by the terms, to give (..., terms)."""
        lines = by_row.reshape(-1, by_row.shape[-1])
        sums = lines @ self.full.T
        if self.sparse is not None:
            uncentred = (self.sparse @ lines.T).T
            sums = np.hstack([sums, uncentred - sums[:, :1] * self.offsets])
        return sums.reshape(*by_row.shape[:-1], -1)

    def common_factor(self) -> np.ndarray:
        """Return each term's rough loading on the first principal component."""
        rows = self.full.shape[1]
        loadings = np.cos(np.arange(self.count))  # Any start that follows no pattern of columns.
        for _ in range(_POWER_STEPS):
            loadings[0] = 0
            scores = self.logits(loadings)
            scores /= max(scores.std(), _ROUNDING)
            loadings = self.sums(scores) / rows
        return loadings

    def in_own_units(self, coefficients: np.ndarray, columns: int) -> np.ndarray:
        """Turn (outputs, terms) into (columns, outputs) for the model matrix as it was given."""
        unscaled = np.zeros((columns, len(coefficients)))
        unscaled[self.kept] = (coefficients / self.spreads).T
        unscaled[0] -= self.centres @ unscaled[self.kept]
        return unscaled
