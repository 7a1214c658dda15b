"""The logistic likelihood with the penalties and safeguards that statsmodels lacks."""

from dataclasses import dataclass

import numpy as np

from nnclass.models.loss import from_logits, row_losses

_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class Maximum:
    coefficients: np.ndarray  # (terms, classes - 1), against the first class
    covariance: np.ndarray  # Class by class, as the coefficients' transpose flattens.
    finite: bool
    last_step: np.ndarray  # Under separation, the direction in which the likelihood never peaks.


@dataclass(frozen=True)
class Likelihood:
    matrix: np.ndarray  # (rows, terms), of full rank unless penalised
    labels: np.ndarray
    classes: int
    offset: np.ndarray | float = 0.0
    precision: float = 0.0  # Of a normal prior on every term but the first.
    firth: bool = False  # Add half the log-determinant of the information. Two classes only.
    weights: np.ndarray | None = None

    def log_probabilities(self, coefficients: np.ndarray) -> np.ndarray:
        against_first = coefficients.T @ self.matrix.T + self.offset
        return from_logits(np.vstack([np.zeros(len(self.labels)), against_first]).T)

    def value(self, coefficients: np.ndarray) -> float:
        """Without any penalty."""
        return self._total(self.log_probabilities(coefficients))

    def maximise(self, start: np.ndarray | None = None) -> Maximum:
        """Newton's method, halving any step that does not climb."""
        terms = self.matrix.shape[1]
        coefficients = np.zeros((terms, self.classes - 1)) if start is None else start
        height, log_p = self._objective(coefficients)
        for _ in range(1000 if self.firth else 200):
            probabilities = np.exp(log_p[:, 1:])
            residuals = self.residuals(probabilities)
            curvature = information = self.information(probabilities)
            if self.firth:
                leverages = self._leverages(probabilities, information)
                residuals += leverages * (0.5 - probabilities)
                curvature = self.information(probabilities, 1 + leverages / self._column_of_weights)
            gradient = (self.matrix.T @ residuals - self._pull(coefficients)).T.ravel()
            try:
                flat_step = np.linalg.solve(curvature, gradient)
            except np.linalg.LinAlgError:
                flat_step = np.linalg.lstsq(curvature, gradient)[0]
            step = flat_step.reshape(-1, terms).T
            # At a peak the step vanishes. Under separation it keeps moving some log-odds by
            # about 1 while the likelihood gains nothing.
            reach, gain = self._reach(step, log_p), gradient @ flat_step
            if reach < 1e-7 or (gain < 1e-8 and reach > 0.1) or gain < 1e-16:
                break
            for size in 0.5 ** np.arange(40):
                tried, tried_log_p = self._objective(coefficients + size * step)
                if tried >= height - 1e-13 * abs(height):
                    break
            else:
                break
            if self.firth and size < 1e-3 and tried - height < 1e-9:  # The determinant's rounding.
                break
            coefficients, height, log_p = coefficients + size * step, tried, tried_log_p
        finite = bool(reach <= 0.1 and gain < 1e-4 and height < -1e-6)
        covariance = np.linalg.pinv(information, 1e-15, hermitian=True)
        return Maximum(coefficients + step * (reach < 1e-3), covariance, finite, step)

    def residuals(self, probabilities: np.ndarray) -> np.ndarray:
        """Weighted. `probabilities` are of every class but the first."""
        truth = self.labels[:, None] == np.arange(1, self.classes)
        return (truth - probabilities) * self._column_of_weights

    @property
    def _column_of_weights(self) -> np.ndarray | float:
        return 1.0 if self.weights is None else self.weights[:, None]

    def _reach(self, step: np.ndarray, log_p: np.ndarray) -> float:
        """The step's largest change to a log-odds, apart from those of outliers far past caring."""
        moves = np.vstack([np.zeros(len(log_p)), step.T @ self.matrix.T])
        moves -= moves[self.labels, np.arange(len(log_p))]
        return float(np.abs(moves * (log_p.T > -40)).max())

    def _total(self, log_p: np.ndarray) -> float:
        losses = row_losses(log_p, self.labels)
        return -float(losses.sum() if self.weights is None else losses @ self.weights)

    def _objective(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = self.log_probabilities(coefficients)
        height = self._total(log_p) - (coefficients * self._pull(coefficients)).sum() / 2
        if self.firth:
            height += np.linalg.slogdet(self.information(np.exp(log_p[:, 1:])))[1] / 2
        return height, log_p

    def _prior(self) -> tuple[np.ndarray, np.ndarray]:
        """Its precision between terms and between classes: the same whichever class is first."""
        between_classes = np.eye(self.classes - 1) - (self.classes > 2) / self.classes
        return self.precision * (np.arange(self.matrix.shape[1]) > 0), between_classes

    def _pull(self, coefficients: np.ndarray) -> np.ndarray:
        by_term, between_classes = self._prior()
        return by_term[:, None] * coefficients @ between_classes

    def information(
        self, probabilities: np.ndarray, factors: np.ndarray | float = 1.0
    ) -> np.ndarray:
        terms, binary = self.matrix.shape[1], self.classes == 2
        information = np.zeros((terms * (self.classes - 1),) * 2)
        if self.precision:
            by_term, between_classes = self._prior()
            information += np.kron(between_classes, np.diag(by_term))
        roots = np.sqrt(np.broadcast_to(factors * self._column_of_weights, (len(self.labels), 1)))
        scales = (np.sqrt(probabilities * (1 - probabilities)) if binary else probabilities) * roots
        for start in range(0, len(scales), _BLOCK_ROWS):
            rows = self.matrix[start : start + _BLOCK_ROWS].T
            by_class = scales[start : start + _BLOCK_ROWS].T[:, None, :] * rows
            stacked = by_class.reshape(len(information), -1)
            information += stacked @ stacked.T * (1 if binary else -1)
            for label in range(0 if binary else len(by_class)):
                block = slice(label * terms, (label + 1) * terms)
                information[block, block] += (
                    by_class[label] * roots[start : start + _BLOCK_ROWS].T @ rows.T
                )
        return information

    def _leverages(self, probabilities: np.ndarray, information: np.ndarray) -> np.ndarray:
        spread = np.einsum("ij,ij->i", self.matrix @ np.linalg.inv(information), self.matrix)
        return spread[:, None] * probabilities * (1 - probabilities) * self._column_of_weights
