"""A logistic regression whose terms have normal priors, with variances that the rows choose.

The posterior is taken as normal about its mode (Laplace). Variances are raised or lowered towards
the greatest marginal likelihood, as by MacKay (1992), and a term stays only if its Bayes factor
is large enough. With more than two classes, each has its own coefficients and its own block of the
information. The blocks between classes, which would make every step many times dearer, are left
to L-BFGS.
"""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import lapack

from nnclass.data.design import Design
from nnclass.models.additive.terms import FIRST_VARIANCES, Kind, Term, intercept
from nnclass.models.logistic.lbfgs import Lbfgs

_LARGEST_LOGIT = 30
_MOST_STEPS = 25
_MOST_SHORTENINGS = 12
_PASSES = 2  # Over a long table, with two classes.
_TOLERANCE = 0.02  # Of the log-likelihood, and a hundredth of that for each unit of it.
_NEGLIGIBLE_ROW = 0.02  # Of the mean row's information.
_ROUNDING = 1e-5  # Of an information matrix in single precision.
# Two classes that are confused with each other share their rows' information.
_SHARED_INFORMATION = 1.3
# A term's variance is pulled towards that of its kind, as by so many coefficients of that size.
_POOLING = 2.0
_FIRST_VARIANCE_WEIGHT = 0.2
_VARIANCES = 1e-5, 100.0


class Rows(NamedTuple):
    """The rows that a posterior is fitted to."""

    design: Design
    truth: np.ndarray  # float32 (outputs, rows): 1 for each row's class
    weights: np.ndarray  # float32

    @classmethod
    def of(cls, design: Design, labels: np.ndarray, weights: np.ndarray, classes: int) -> Rows:
        """Two classes have one output, and more have one each."""
        outputs = np.arange(1 if classes == 2 else 0, classes)
        return cls(design, (labels == outputs[:, None]).astype("f4"), weights.astype("f4"))


class Posterior:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.terms = [intercept()]
        self._matrix = self.terms[0].columns(rows.design)  # (columns, rows)
        sizes = rows.truth @ rows.weights + 0.5
        if len(sizes) == 1:
            logits = np.log(sizes / (rows.weights.sum() + 1 - sizes))
        else:
            logits = np.log(sizes) - np.log(sizes).mean()
        self.coefficients = logits[:, None].astype(float)  # (outputs, columns)
        _, self._probabilities = self._loss(self.coefficients)
        self._information: np.ndarray = np.empty(
            0
        )  # (outputs, columns, columns), of the rows alone
        self._covariance: np.ndarray = np.empty(0)
        # The coefficients of all classes can move together without changing a probability.
        outputs = len(rows.truth)
        self._free_share = 1.0 if outputs == 1 else (outputs - 1) / outputs

    @property
    def residuals(self) -> np.ndarray:
        """The weighted truth less the probabilities, as (outputs, rows)."""
        return (self.rows.truth - self._probabilities) * self.rows.weights

    @property
    def row_information(self) -> np.ndarray:
        """What each row says of each output's log-odds, as (outputs, rows)."""
        factor = 1.0 if len(self._probabilities) == 1 else _SHARED_INFORMATION
        return self._probabilities * (1 - self._probabilities) * self.rows.weights * factor

    @property
    def against_first_class(self) -> np.ndarray:
        """The coefficients as (classes - 1, columns)."""
        if len(self.coefficients) == 1:
            return self.coefficients
        return self.coefficients[1:] - self.coefficients[0]

    def sizes_of_terms(self) -> np.ndarray:
        """The mean square of each term's part in the log-odds."""
        parts = (self.coefficients[:, at].astype("f4") @ self._matrix[at] for at in self._slices())
        return np.array([np.square(part).mean() for part in parts])

    def add(self, terms: list[Term], rounds: int) -> None:
        """Fit with these terms too, and update every variance so many times less one."""
        columns = [term.columns(self.rows.design) for term in terms]
        self.terms = self.terms + terms
        self._matrix = np.vstack([self._matrix, *columns])
        added = len(self._matrix) - self.coefficients.shape[1]
        self.coefficients = np.pad(self.coefficients, ((0, 0), (0, added)))
        for number in range(rounds):
            if number:
                self._update_variances()
            if number == 0 or number % 2:  # It changes little, and costs the most.
                self._information = self._information_of_rows()
            self._find_mode()

    def settle(self) -> None:
        """One more update of the variances, with the information as it is now."""
        self._update_variances()
        self._information = self._information_of_rows()
        self._find_mode()

    def prune(self) -> None:
        """Remove the terms that lack their evidence, the weakest first.

        A term that only shared its evidence with a weaker one then gets it back.
        """
        slices = self._slices()
        covariance = self._covariance.astype(float)
        coefficients = self.coefficients

        def surplus(at: int) -> float:
            """The term's log Bayes factor (by Savage and Dickey), less the least that it needs."""
            term = self.terms[at]
            block = covariance[:, slices[at], slices[at]]
            mode = coefficients[:, slices[at]]
            fit = np.vdot(mode, np.linalg.solve(block, mode[..., None])) / 2
            complexity = -np.linalg.slogdet(block / term.variance).logabsdet.sum() / 2
            return fit - self._free_share * complexity - (term.least_evidence or 0)

        optional = [at for at, term in enumerate(self.terms) if term.least_evidence is not None]
        surpluses = {at: surplus(at) for at in optional}
        stays = np.ones(len(self.terms), bool)
        for at in sorted(optional, key=surpluses.__getitem__):
            if surpluses[at] < 0 and surplus(at) < 0:
                stays[at] = False
                # The normal posterior, given that this term's coefficients are 0.
                shared = covariance[:, slices[at]]
                regression = np.linalg.solve(shared[:, :, slices[at]], shared).mT
                coefficients = coefficients - np.matvec(regression, coefficients[:, slices[at]])
                covariance -= regression @ shared
        if stays.all():
            return
        columns = np.repeat(stays, [len(term) for term in self.terms])
        self.terms = list(compress(self.terms, stays))
        self.coefficients = coefficients[:, columns]
        self._matrix = self._matrix[columns]
        self._information = self._information[:, columns][:, :, columns]
        self._find_mode()

    def refit(self, blocks: Callable[[], Iterator[Rows]], shares: np.ndarray) -> None:
        """Move the mode to that of a whole table, of whose classes these rows were those `shares`.

        The table comes a block at a time. The mode is near already, so a few steps are enough.
        """
        offsets = np.log(shares)
        self.coefficients[:, 0] -= offsets[1] - offsets[0] if len(shares) == 2 else offsets
        precisions = self._precisions()
        steps = Lbfgs()
        best = self.coefficients
        least = np.inf
        for number in range(_PASSES if len(shares) == 2 else _PASSES + 1):
            objective = float((np.square(self.coefficients) @ precisions).sum()) / 2
            gradient = -self.coefficients * precisions
            information = np.zeros_like(self._information)
            for block in blocks():
                self.rows = block
                self._matrix = np.vstack([term.columns(self.rows.design) for term in self.terms])
                loss, self._probabilities = self._loss(self.coefficients)
                objective += loss
                gradient += self.residuals @ self._matrix.T
                if number == 0:
                    information += self._information_of_rows()
            if objective > least:  # The last step overshot.
                self.coefficients = best + (self.coefficients - best) / 3
                continue
            best = self.coefficients
            least = objective
            if number == 0:
                self._information = information
                self._invert()
            self.coefficients = best + steps.step(best, gradient, self._newton_step)

    def _slices(self) -> list[slice]:
        ends = np.cumsum([len(term) for term in self.terms]).tolist()
        return [slice(end - len(term), end) for term, end in zip(self.terms, ends, strict=True)]

    def _precisions(self) -> np.ndarray:
        variances = [term.variance for term in self.terms]
        return 1 / np.repeat(variances, [len(term) for term in self.terms])

    def _loss(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood, and the probabilities as (outputs, rows)."""
        logits = coefficients.astype("f4") @ self._matrix
        if len(logits) == 1:
            logits = logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
            odds = np.exp(logits)
            totals = 1 + odds[0]
        else:
            logits = np.maximum(logits - logits.max(axis=0), -_LARGEST_LOGIT)
            odds = np.exp(logits)
            totals = odds.sum(axis=0)
        losses = np.log(totals) - (logits * self.rows.truth).sum(axis=0)
        return float((losses * self.rows.weights).sum(dtype=float)), odds / totals

    def _information_of_rows(self) -> np.ndarray:
        blocks = []
        for weights in self.row_information:
            # Of several classes, most rows are sure not to be any one.
            rows = np.flatnonzero(weights > _NEGLIGIBLE_ROW * weights.mean())
            if len(rows) < 0.8 * len(weights):
                scaled = self._matrix.take(rows, axis=1)
                scaled *= np.sqrt(weights[rows])
            else:
                scaled = self._matrix * np.sqrt(weights)
            blocks.append(scaled @ scaled.T)
        return np.array(blocks)

    def _invert(self) -> None:
        precisions = self._precisions()
        self._covariance = np.array([_inverse(block, precisions) for block in self._information])

    def _newton_step(self, gradient: np.ndarray) -> np.ndarray:
        return np.matvec(self._covariance, gradient.astype("f4")).astype(float)

    def _find_mode(self) -> None:
        self._invert()
        precisions = self._precisions()

        def objective_at(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            loss, probabilities = self._loss(coefficients)
            return loss + float((np.square(coefficients) @ precisions).sum()) / 2, probabilities

        objective, self._probabilities = objective_at(self.coefficients)
        steps = Lbfgs()
        for _ in range(_MOST_STEPS):
            gradient = self.residuals @ self._matrix.T - self.coefficients * precisions
            step = steps.step(self.coefficients, gradient, self._newton_step)
            if np.vdot(step, gradient) < _TOLERANCE * (1 + objective / 100):
                return
            for _ in range(_MOST_SHORTENINGS):
                tried, probabilities = objective_at(self.coefficients + step)
                if tried <= objective:
                    break
                step /= 3
            else:
                return
            self.coefficients = self.coefficients + step
            self._probabilities = probabilities
            objective = tried

    def _update_variances(self) -> None:
        """A variance is its coefficients' sum of squares over the number that the rows decide."""
        starts = [each.start for each in self._slices()]
        from_prior = np.einsum("cii->ci", self._covariance) * self._precisions()
        decided = np.add.reduceat((1 - from_prior).clip(1e-6).sum(axis=0), starts)
        decided *= self._free_share
        squares = np.add.reduceat(np.square(self.coefficients).sum(axis=0), starts)
        variances = np.array([term.variance for term in self.terms])
        kinds = np.array([term.kind.value for term in self.terms])
        for kind in set(Kind) - {Kind.INTERCEPT}:
            of_kind = kinds == kind.value
            if of_kind.any():
                # Weighted so that a few large effects do not set the scale of all the rest.
                weights = variances[of_kind] ** -0.5
                first = _FIRST_VARIANCE_WEIGHT * weights.mean()
                typical = (squares[of_kind] @ weights + first * FIRST_VARIANCES[kind]) / (
                    decided[of_kind] @ weights + first
                )
                pooled = (squares[of_kind] + _POOLING * typical) / (decided[of_kind] + _POOLING)
                variances[of_kind] = pooled.clip(*_VARIANCES)
        for term, variance in zip(self.terms, variances.tolist(), strict=True):
            term.variance = variance


def _inverse(information: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """The inverse of the information with the prior's added, in single precision."""
    margin = _ROUNDING
    while True:
        total = information.copy()
        np.fill_diagonal(total, information.diagonal() * (1 + margin) + precisions)
        factor, failed = lapack.spotrf(total.T, overwrite_a=True)
        if not failed:
            root, _ = lapack.strtri(factor, overwrite_c=True)
            return root @ root.T
        if margin > 1:
            raise np.linalg.LinAlgError("the information is not finite")
        margin *= 10  # Rounding has left it just short of positive definite.
