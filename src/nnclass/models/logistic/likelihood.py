"""The logistic log-likelihood and its derivatives, from one pass over the rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from nnclass.models.loss import normalised
from nnclass.parallel import ALONE, Workers

_BLOCK_CELLS = 250_000
_FEWEST_BLOCK_ROWS = 1024
_WORK_IN_A_SHARE = 20_000_000
_MOST_SHARES = 8


class Point(NamedTuple):
    coefficients: np.ndarray  # (terms, classes - 1), against the first class
    log_likelihood: float
    objective: float  # With any penalty, as are the next two.
    gradient: np.ndarray  # Class by class, as the coefficients' transpose flattens.
    information: np.ndarray


@dataclass(frozen=True)
class Likelihood:
    matrix: np.ndarray  # (rows, terms), best in Fortran order; of full rank unless penalised
    labels: np.ndarray
    classes: int
    offset: np.ndarray | None = None
    precision: float = 0.0  # Of a normal prior on every term but the first.
    weights: np.ndarray | None = None
    least_odds: float = 0.0  # Of two classes, either way round. R's glm has such a floor.
    workers: Workers = field(default=ALONE, repr=False)

    def at(self, coefficients: np.ndarray, nearby: Point | None = None) -> Point:
        """Borrowing the information of a point `nearby` saves most of the work."""
        parts = self.workers.map(partial(self._sums, coefficients, not nearby), self._shares)
        value, gradient, by_pair = next(parts)
        for more in parts:
            value = value + more[0]
            gradient = gradient + more[1]
            by_pair = by_pair + more[2]
        objective = value
        information = nearby.information if nearby else self._information(by_pair)
        if self.precision:
            pull = self._prior[0][:, None] * coefficients @ self._prior[1]
            objective = value - (coefficients * pull).sum() / 2
            gradient = gradient - pull.T
        if self.precision and not nearby:
            terms = np.arange(len(pull))
            square = information.reshape(self.classes - 1, len(pull), self.classes - 1, len(pull))
            square[:, terms, :, terms] += self._prior[0][:, None, None] * self._prior[1]
        return Point(coefficients, value, objective, gradient.ravel(), information)

    def linear_predictor(self, coefficients: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """(classes - 1, rows), without any offset."""
        return coefficients.T @ self.matrix[rows].T

    def log_probabilities(self, coefficients: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """(classes, rows)"""
        logits = self._logits(coefficients, rows)
        return normalised(np.vstack([np.zeros(logits.shape[1]), logits]))

    def residuals(self, coefficients: np.ndarray) -> np.ndarray:
        """(rows, classes - 1), weighted."""
        truth = self.labels == np.arange(1, self.classes)[:, None]
        residuals = truth - np.exp(self.log_probabilities(coefficients)[1:])
        return (residuals if self.weights is None else residuals * self.weights).T

    def reach(self, coefficients: np.ndarray, step: np.ndarray, tolerance: float) -> float:
        """The step's largest change to a log-odds, apart from those of outliers far past caring."""
        moves = self.linear_predictor(step)
        most = min(2, self.classes - 1) * np.maximum.reduce(np.abs(moves), None)
        if (most) < tolerance:
            return float(most)
        moves = np.vstack([np.zeros(len(self.labels)), moves])
        moves -= moves[self.labels, np.arange(len(self.labels))]
        return float(np.abs(moves * (self.log_probabilities(coefficients) > -40)).max())

    def share_of_prior(self, covariance: np.ndarray) -> float:
        """How many of the coefficients are the prior's rather than the rows': trace(V P)."""
        by_term, between_classes = self._prior
        square = covariance.reshape((self.classes - 1, len(by_term)) * 2)
        return float(np.einsum("kili,i,kl->", square, by_term, between_classes))

    def in_span_of_rows(self) -> tuple[Self, np.ndarray | None]:
        """A ridge fit lies there. With it, the way back to these terms, if they were more."""
        rows, terms = self.matrix.shape
        if terms <= rows + 1:
            return self, None
        axes, triangle = np.linalg.qr(self.matrix[:, 1:].T)
        back = np.zeros((terms, 1 + rows))
        back[0, 0] = 1
        back[1:, 1:] = axes
        return replace(self, matrix=np.vstack([self.matrix[:, 0], triangle]).T), back

    def thinned(self, stride: int) -> Self:
        offset, weights = (
            None if each is None else each[::stride] for each in (self.offset, self.weights)
        )
        return replace(
            self,
            matrix=np.asfortranarray(self.matrix[::stride]),
            labels=self.labels[::stride],
            offset=offset,
            precision=self.precision / stride,
            weights=weights,
        )

    @cached_property
    def _shares(self) -> list[list[slice]]:
        return shares_of(len(self.matrix), self.matrix.shape[1], self.classes)

    @cached_property
    def _signs(self) -> np.ndarray:
        """For two classes: -1 in the second."""
        return 1.0 - 2.0 * self.labels

    @cached_property
    def _prior(self) -> tuple[np.ndarray, np.ndarray]:
        """Its precision between terms and between classes: the same whichever class is first."""
        between_classes = np.eye(self.classes - 1) - (self.classes > 2) / self.classes
        return self.precision * (np.arange(self.matrix.shape[1]) > 0), between_classes

    def _logits(self, coefficients: np.ndarray, rows: slice) -> np.ndarray:
        logits = self.linear_predictor(coefficients, rows)
        return logits if self.offset is None else logits + self.offset[rows]

    def _sums(
        self, coefficients: np.ndarray, with_pairs: bool, blocks: list[slice], _: Workers
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The log-likelihood, its gradient, and X' diag(p q) X for each pair of classes."""
        loss = 0.0
        gradient = np.zeros(1)
        by_pair = np.zeros(1)
        for rows in blocks:
            terms = self.matrix[rows].T
            row_by_row = self.binary_rows if self.classes == 2 else self._of_many
            losses, excesses, roots = row_by_row(coefficients, rows)
            if self.weights is not None:
                weights = self.weights[rows]
                losses = losses * weights
                excesses = excesses * weights
                roots = roots * np.sqrt(weights)
            loss = loss + np.add.reduce(losses, None)
            gradient = gradient - excesses @ terms.T
            if with_pairs:
                scaled = np.empty(terms.shape)
                products = [np.multiply(terms, each, out=scaled) @ scaled.T for each in roots]
                by_pair = np.add(by_pair, products)
        return -float(loss), gradient, by_pair

    def binary_rows(self, coefficients: np.ndarray, rows: slice) -> tuple[np.ndarray, ...]:
        """Each row's loss, its probabilities less the truth, and the root of each pair's p q."""
        signs = self._signs[rows]
        against = self._logits(coefficients, rows) * signs
        odds = np.exp(np.minimum(against, 700))
        if self.least_odds:
            odds = odds.clip(self.least_odds, 1 / self.least_odds)
        right = 1 / (1 + odds)
        return np.maximum(np.log1p(odds), against), odds * right * signs, np.sqrt(odds) * right

    def _of_many(self, coefficients: np.ndarray, rows: slice) -> tuple[np.ndarray, ...]:
        log_p = self.log_probabilities(coefficients, rows)
        labels = self.labels[rows]
        roots = np.exp(log_p / 2)
        (first, second) = self._pairs
        excesses = np.square(roots[1:]) - (labels == np.arange(1, self.classes)[:, None])
        return -log_p[labels, np.arange(len(labels))], excesses, roots[first] * roots[second]

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(self.classes, 1)

    def _information(self, by_pair: np.ndarray) -> np.ndarray:
        if self.classes == 2:
            return by_pair[0]
        (first, second) = self._pairs
        every = np.arange(self.classes)
        blocks = np.zeros((self.classes, self.classes, *by_pair.shape[1:]))
        blocks[first, second] = blocks[second, first] = -by_pair
        blocks[every, every] = -blocks.sum(axis=1)
        size = (self.classes - 1) * by_pair.shape[1]
        return blocks[1:, 1:].transpose(0, 2, 1, 3).reshape(size, size).copy()


def shares_of(rows: int, terms: int, classes: int = 2) -> list[list[slice]]:
    """Blocks of rows, in shares for threads. Their number must not follow that of the threads."""
    size = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // max(terms, 8))
    if rows <= size:
        return [[slice(rows)]]
    work = rows * (terms**2 + 200) * classes * (classes - 1) // 2
    shares = 1
    while shares < _MOST_SHARES and work >= _WORK_IN_A_SHARE * shares**3:
        shares *= 2
    count = shares * -(-rows // (size * shares))
    blocks = [slice(at * rows // count, (at + 1) * rows // count) for at in range(count)]
    return [blocks[at * count // shares : (at + 1) * count // shares] for at in range(shares)]
