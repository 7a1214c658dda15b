"""glmnet's objective, minimised for several weightings of the same rows at once.

The weightings are the training parts of folds, so one matrix product serves them all. Coefficients
are (folds, outputs, terms), with the intercept first. Two classes have one output, the log-odds of
the second. More have one for each class, so that the penalty treats all alike.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnclass.models.logistic.scaled_terms import ScaledTerms
from nnclass.progress import raise_if_cancelled
lazy from nnclass.engine.quadratics import minimise_quadratics

_MOST_COEFFICIENTS_FOR_NEWTON = 260
_MOST_TERMS_FOR_NEWTON = 100
_MOST_STEPS = 5000
_MOST_HALVINGS = 30
_MOST_SWEEPS = 300
_REMEMBERED_STEPS = 8
_LEAST_PRESSURE = 0.3  # For a slope to leave 0, as a share of the greatest.
_BLOCK_CELLS = 200_000
_LEAST_LOGIT = -30  # Keeps slow subnormal numbers out of products of probabilities.
_LEAST_CURVATURE = 1e-9


class Penalty(NamedTuple):
    """strength * (mix * |b| + (1 - mix) * b² / 2) for each slope b: glmnet's lambda and alpha."""

    strength: float
    mix: float


@dataclass(frozen=True)
class Fits:
    """Some coefficients for each fold, and what they give before any penalty."""

    coefficients: np.ndarray  # (folds, outputs, terms)
    probabilities: np.ndarray  # (folds, outputs, rows)
    row_losses: np.ndarray  # (folds, rows), of held-out rows too.
    losses: np.ndarray  # (folds,)
    gradients: np.ndarray  # Shaped as the coefficients.


class ElasticNet:
    """A solver that starts from the class rates, and then from wherever it last stopped."""

    def __init__(
        self, terms: ScaledTerms, labels: np.ndarray, classes: int, weights: np.ndarray
    ) -> None:
        """`weights` are (folds, rows), with 0 for a row that a fold holds out."""
        outputs = 1 if classes == 2 else classes
        is_of_class = labels == np.arange(classes)[:, None]
        shares = weights / weights.sum(axis=1, keepdims=True)
        self._terms = terms
        self._truth = is_of_class[-outputs:].astype(terms.dtype)
        self._shares = shares.astype(terms.dtype)[:, None]
        self._is_slope = np.arange(terms.count) > 0
        is_narrow = terms.count <= min(
            _MOST_TERMS_FOR_NEWTON, _MOST_COEFFICIENTS_FOR_NEWTON / outputs
        )
        self._steps = (_NewtonSteps if is_narrow else _LimitedMemorySteps)(terms, self._shares)

        log_rates = np.log(np.maximum(shares @ is_of_class.T, 1e-300))
        coefficients = np.zeros((len(weights), outputs, terms.count))
        coefficients[..., 0] = (log_rates - log_rates[:, :1])[:, -outputs:]
        self.fits = self.at(coefficients)

    def at(self, coefficients: np.ndarray) -> Fits:
        """Evaluate the loss and its gradient."""
        logits = self._terms.logits(coefficients)
        is_binary = logits.shape[1] == 1
        largest = np.maximum(logits, 0) if is_binary else logits.max(axis=1, keepdims=True)
        row_losses = largest[:, 0] - np.einsum("fkr,kr->fr", logits, self._truth)
        logits -= largest
        probabilities = np.exp(np.maximum(logits, _LEAST_LOGIT, out=logits), out=logits)
        if is_binary:
            totals = probabilities + np.exp(np.maximum(-largest, _LEAST_LOGIT))
        else:
            totals = probabilities.sum(axis=1, keepdims=True)
        probabilities /= totals
        row_losses += np.log(totals[:, 0])
        losses = (row_losses * self._shares[:, 0]).sum(axis=1).astype(float)
        excesses = probabilities - self._truth
        excesses *= self._shares
        return Fits(coefficients, probabilities, row_losses, losses, self._terms.sums(excesses))

    def minimise(self, penalty: Penalty, tolerance: float) -> bool:
        """Move `fits` until a step promises less than this share of any fold's objective.

        Returns whether that was reached.
        """
        lasso = penalty.strength * penalty.mix * self._is_slope
        ridge = penalty.strength * (1 - penalty.mix) * self._is_slope
        rounding = 8 * np.finfo(self._terms.dtype).eps

        def objectives_of(fits: Fits) -> np.ndarray:
            sizes = np.abs(fits.coefficients)
            return fits.losses + ((lasso + ridge / 2 * sizes) * sizes).sum(axis=(1, 2))

        objectives = objectives_of(self.fits)
        for number in range(_MOST_STEPS):
            raise_if_cancelled()
            start = self.fits.coefficients
            slopes = self.fits.gradients + ridge * start
            step, promised = self._steps.propose(self.fits, slopes, lasso, ridge, number)
            lengths = np.ones((len(start), 1, 1))
            for _ in range(_MOST_HALVINGS):
                tried = self.at(self._steps.taken(start, step * lengths, lasso))
                reached = objectives_of(tried)
                is_worse = ~(reached <= objectives + rounding * (1 + objectives))
                if not is_worse.any():
                    break
                lengths[is_worse] /= 2
            else:
                return False
            self.fits = tried
            objectives = reached
            if (promised <= tolerance * self._steps.strictness * objectives).all():
                return True
        return False


class _NewtonSteps:
    """To the minimum of the loss's quadratic approximation, with the penalty as it is."""

    strictness = 1.0

    def __init__(self, terms: ScaledTerms, shares: np.ndarray) -> None:
        self._matrix = terms.dense()
        self._shares = shares
        self._curvatures = np.empty(0)

    def propose(
        self, fits: Fits, slopes: np.ndarray, lasso: np.ndarray, ridge: np.ndarray, number: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each fold's step, and about twice the gain that it promises.

        `slopes` is the gradient with the ridge's part. `number` counts the steps at this penalty.
        """
        folds, outputs, _ = slopes.shape
        if number % 3 == 0:  # Curvatures cost far more than gradients, and change slowly.
            on_diagonal = np.tile(ridge + _LEAST_CURVATURE, outputs)
            self._curvatures = self._curvatures_at(fits.probabilities) + np.diag(on_diagonal)
        start = fits.coefficients.reshape(folds, -1)
        slopes = slopes.reshape(folds, -1)
        thresholds = np.tile(lasso, outputs)
        end = minimise_quadratics(self._curvatures, slopes, thresholds, start, _MOST_SWEEPS)
        step = end - start
        promised = (np.abs(start) - np.abs(end)) @ thresholds - np.vecdot(slopes, step)
        return step.reshape(fits.coefficients.shape), promised

    def taken(self, start: np.ndarray, step: np.ndarray, lasso: np.ndarray) -> np.ndarray:
        """Return where a step ends."""
        end = start + step
        if end.shape[1] > 1 and not lasso.any():
            # A shift of all classes changes only the penalty, so coordinates are slow to find it.
            end -= end.mean(axis=1, keepdims=True)
        return end

    def _curvatures_at(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the loss's second derivatives, as (folds, coefficients, coefficients)."""
        folds, outputs, rows = probabilities.shape
        terms = len(self._matrix)
        size = outputs * terms
        weighted = self._shares * probabilities
        roots = np.sqrt(weighted * (1 - probabilities))
        within = np.zeros((folds, outputs, terms, terms))
        curvatures = np.zeros((folds, size, size))
        block_rows = max(512, _BLOCK_CELLS // (folds * size))
        for first in range(0, rows, block_rows):
            block = slice(first, first + block_rows)
            scaled = roots[:, :, None, block] * self._matrix[:, block]
            within += scaled @ scaled.mT
            if outputs > 1:
                factors = np.sqrt(self._shares[..., block]) * probabilities[..., block]
                scaled = (factors[:, :, None] * self._matrix[:, block]).reshape(folds, size, -1)
                curvatures -= scaled @ scaled.mT
        for output in range(outputs):
            own = slice(output * terms, (output + 1) * terms)
            curvatures[:, own, own] = within[:, output]
        return curvatures


class _LimitedMemorySteps:
    """L-BFGS in which no slope changes sign within a step (Andrew and Gao, 2007).

    It needs no matrix of curvatures, so it suits any width.
    """

    strictness = 0.05  # Its steps promise only a part of what is left to gain.

    def __init__(self, terms: ScaledTerms, shares: np.ndarray) -> None:
        self._terms = terms
        self._shares = shares
        self._factor = terms.common_factor().astype(terms.dtype)
        self._last: Fits | None = None
        # Each step's move of the coefficients, and the rise of the loss's gradient over it.
        self._history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_REMEMBERED_STEPS)

    def propose(
        self, fits: Fits, slopes: np.ndarray, lasso: np.ndarray, ridge: np.ndarray, number: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """As for Newton's steps."""
        self._remember(fits)
        start = fits.coefficients
        is_zero = (start == 0) & (lasso > 0)
        slopes = slopes + lasso * np.sign(start) - is_zero * slopes.clip(-lasso, lasso)
        # Like columns all press to leave 0 at once, though a few of them would relieve the rest.
        pressures = np.abs(slopes) * is_zero
        least = _LEAST_PRESSURE * pressures.max(axis=(1, 2), keepdims=True)
        is_free = ~is_zero | (pressures > least)
        slopes *= is_free
        variances = np.vecdot(fits.probabilities * (1 - fits.probabilities), self._shares)
        step = -self._divided_by_curvature(slopes, is_free, variances[..., None], ridge)
        step *= ~is_zero | (step * slopes < 0)  # A slope leaves 0 only downhill.
        return step, -(step * slopes).sum(axis=(1, 2))

    def taken(self, start: np.ndarray, step: np.ndarray, lasso: np.ndarray) -> np.ndarray:
        """Return where a step ends, with a slope that it would take across 0 left there."""
        end = start + step
        return np.where(start * end * lasso < 0, 0, end)

    def _remember(self, fits: Fits) -> None:
        if self._last is not None:
            move = fits.coefficients - self._last.coefficients
            rise = fits.gradients - self._last.gradients
            self._history.append((move.astype(self._terms.dtype), rise))
        self._last = fits

    def _divided_by_curvature(
        self, slopes: np.ndarray, is_free: np.ndarray, variances: np.ndarray, ridge: np.ndarray
    ) -> np.ndarray:
        """The two loops of L-BFGS, among the free coefficients, under `variances` of the risks.

        Their first guess at the curvature is a diagonal, plus the terms' common factor.
        """
        dtype = self._terms.dtype
        free = is_free.astype(dtype)
        ridge = ridge.astype(dtype)
        diagonal = variances * self._terms.variances.astype(dtype) + (ridge + _LEAST_CURVATURE)
        factor = np.sqrt(variances) * self._factor * free
        divided = factor / diagonal
        correction = divided / (1 + np.vecdot(factor, divided))[..., None]

        def by_guess(vector: np.ndarray) -> np.ndarray:
            """Divide by the guess, with Sherman and Morrison's formula."""
            return vector / diagonal - correction * np.vecdot(divided, vector)[..., None]

        step = slopes.astype(dtype)
        pairs = []
        for move, rise in reversed(self._history):
            move = move * free
            rise = rise * free + ridge * move
            curvature = _dot(move, rise)
            inverse = 1 / np.where(curvature > 1e-30, curvature, np.inf)
            share = inverse * _dot(move, step)
            step -= share * rise
            pairs.append((move, rise, inverse, share))
        step = by_guess(step)
        if pairs:
            _, rise, inverse, _ = pairs[0]
            excess = inverse * _dot(rise, by_guess(rise))
            step /= np.where(excess > 0, excess, 1)
        for move, rise, inverse, share in reversed(pairs):
            step += (share - inverse * _dot(rise, step)) * move
        return step


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return each fold's sum of products, as (folds, 1, 1)."""
    folds = len(left)
    return np.vecdot(left.reshape(folds, -1), right.reshape(folds, -1))[:, None, None]
