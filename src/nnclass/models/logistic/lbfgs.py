"""L-BFGS on top of a rough Newton's method, for Firth's penalty and the additive model."""

from collections import deque
from collections.abc import Callable

import numpy as np

_REMEMBERED_STEPS = 20


class Lbfgs:
    """Corrects the steps of a rough Newton's method by what its earlier steps have shown."""

    def __init__(self) -> None:
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        # Each step's move of the coefficients, and the fall of the gradient over it.
        self._history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_REMEMBERED_STEPS)

    def step(
        self,
        coefficients: np.ndarray,
        gradient: np.ndarray,
        newton_step: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """The next step uphill. `newton_step` multiplies a gradient by the rough covariance."""
        self._remember(coefficients, gradient)
        step = gradient
        shares = []
        for move, fall in reversed(self._history):
            share = np.vdot(move, step) / np.vdot(move, fall)
            shares.append(share)
            step = step - share * fall
        step = newton_step(step)
        for (move, fall), share in zip(self._history, reversed(shares), strict=True):
            step = step + move * (share - np.vdot(fall, step) / np.vdot(move, fall))
        return step

    def _remember(self, coefficients: np.ndarray, gradient: np.ndarray) -> None:
        if self._last is not None:
            last_coefficients, last_gradient = self._last
            move = coefficients - last_coefficients
            fall = last_gradient - gradient
            if np.vdot(move, fall) > 0:
                self._history.append((move, fall))
        self._last = coefficients, gradient
