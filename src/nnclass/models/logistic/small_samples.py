"""Tests and intervals whose standard errors rest on few independent units.

A sandwich variance is then too small on average, and varies much from table to table. Both follow
from the design alone, in the manner of Bell and McCaffrey (2002) and Imbens and Kolesár (2016).
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
lazy from scipy.special import fdtrc, fdtri

from nnclass.data.weights import Weights

# The variance between groups' log-odds that the design is judged under.
_VARIANCE_BETWEEN_GROUPS = 0.25
# R's reference distribution is used while the true level of its 5% test lies within these.
_LOWEST_LEVEL = 0.01
_HIGHEST_LEVEL = 0.06
_LEAST_BIAS = 1 / 3  # Below this, the residuals hardly show the error at all.
_LEAST_NOISE = 0.25
_MANY_DEGREES = 1e6


@dataclass(frozen=True)
class VarianceQuality:
    """How far estimated variances can be trusted. Each array has one entry for each of them."""

    stated_degrees: np.ndarray  # Those that R would use. Infinite for the normal distribution.
    bias: np.ndarray  # The expected estimate, over the true variance.
    degrees: np.ndarray  # Satterthwaite's.

    @classmethod
    def exact(cls, shape: tuple[int, ...]) -> Self:
        """Return the quality of variances that are known, as a model's own are taken to be."""
        return cls(np.full(shape, np.inf), np.ones(shape), np.full(shape, np.inf))

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(self.stated_degrees[chosen], self.bias[chosen], self.degrees[chosen])

    def combined(self) -> Self:
        """Return the quality of a sum or joint test of these, which is that of their worst."""
        return type(self)(self.stated_degrees.mean(), self.bias.min(), self.degrees.min())

    def reference(self, tested: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return a factor for the Wald statistic of so many terms, and its F's second degrees.

        The factor is 1 where R's test holds its level, and NaN where no test can be made.
        """
        if np.isinf(self.degrees).all():
            return np.ones_like(self.bias), self.stated_degrees
        # Hotelling's T-squared, as an F.
        degrees = np.minimum(self.degrees, _MANY_DEGREES)
        corrected_degrees = degrees - tested + 1
        factor = self.bias * corrected_degrees / degrees
        critical = fdtri(tested, np.minimum(self.stated_degrees, _MANY_DEGREES), 0.95)
        level = fdtrc(tested, corrected_degrees, critical * factor)
        holds = (level >= _LOWEST_LEVEL) & (level <= _HIGHEST_LEVEL)
        is_possible = (self.bias >= _LEAST_BIAS) & (corrected_degrees >= 1 - 1e-9)
        factor = np.where(holds, 1.0, factor)
        factor = np.where(is_possible, factor, np.nan)
        return factor, np.where(holds, self.stated_degrees, corrected_degrees)


@dataclass(frozen=True)
class UnitShares:
    """What each independent unit adds to the variance of each estimate: (units, estimates)."""

    true: np.ndarray
    seen: np.ndarray  # What its residuals are expected to show, since the fit leans towards it.
    noise: np.ndarray | float = 1.0  # The variance of its squared residual, over a normal one's.

    @classmethod
    def of(cls, independent: np.ndarray, true: np.ndarray, leverages: np.ndarray) -> Self:
        """`independent` is what `true` would be if every row were independent and unweighted."""
        rest = independent.sum(axis=0) - independent
        others_excess = (true.sum(axis=0) - true) / np.where(rest > 0, rest, np.inf)
        from_itself = (1 - leverages) ** 2 * true
        from_others = leverages * (1 - leverages) * independent * others_excess
        return cls(true, from_itself + from_others)


def bias_and_degrees(parts: list[UnitShares]) -> tuple[np.ndarray, np.ndarray]:
    """Return the bias and Satterthwaite's degrees of a sum of sandwich variances.

    Each part is taken to have its usual factor of units / (units - 1).
    """
    true = sum(part.true.sum(axis=0) for part in parts)
    seen = sum(part.seen.sum(axis=0) for part in parts)
    scaled = sum(part.seen.sum(axis=0) / max(1 - 1 / len(part.seen), 0.5) for part in parts)
    spread = sum((part.true * part.seen * part.noise).sum(axis=0) for part in parts)
    degrees = np.maximum(seen**2 / np.maximum(spread, 1e-300), 1)  # No sum of squares has fewer.
    return scaled / np.maximum(true, 1e-300), degrees


def unit_shares(
    influences: np.ndarray,
    orthonormal: np.ndarray,
    roots: np.ndarray,
    weights: Weights,
    units: np.ndarray | None,
) -> UnitShares:
    """Return the shares in a regression whose rows were multiplied by their variances' `roots`.

    `influences` (rows, estimates) is each row's effect on each estimate, and `orthonormal` spans
    the model's terms. With no `units`, each row is one.
    """
    row_weights = np.ones(len(roots)) if weights is None else weights
    squares = np.square(influences)
    weighted = squares * row_weights[:, None]
    if units is None:
        leverages = np.square(orthonormal).sum(axis=1, keepdims=True)
        # One row's squared residual has only two values, which are alike at a risk near a half.
        variances = np.square(roots) / row_weights
        noise = (1 - 4 * variances) / np.maximum(2 * variances, 1e-9)
        shares = UnitShares.of(squares, weighted, leverages)
        return replace(shares, noise=noise.clip(_LEAST_NOISE, 1)[:, None])

    sizes = np.bincount(units)[units]
    order = np.lexsort((units, sizes))
    independent = []
    true = []
    absorbed = []
    for size in np.unique(sizes):  # Units of one size make one array.
        rows = order[sizes[order] == size].reshape(-1, size)  # One line for each unit.
        by_unit = influences[rows]
        shared = (by_unit * roots[rows][..., None]).sum(axis=1)
        independent.append(squares[rows].sum(axis=1))
        true.append(weighted[rows].sum(axis=1) + _VARIANCE_BETWEEN_GROUPS * shared**2)
        absorbed.append(_absorbed(by_unit, orthonormal[rows]))
    leverages = np.vstack(absorbed) / np.maximum(np.vstack(independent), 1e-300)
    return UnitShares.of(np.vstack(independent), np.vstack(true), leverages.clip(0, 1))


def _absorbed(influences: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return a'Ha for each unit's block of the hat matrix, by the smaller of two products."""
    _, rows, columns = terms.shape
    if rows < columns:
        return (influences * (terms @ terms.mT @ influences)).sum(axis=1)
    return np.square(terms.mT @ influences).sum(axis=1)
