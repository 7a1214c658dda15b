"""Whether a run had settled when it ended, judged on its last steps and never on one alone."""

import numpy as np

_FEWEST_STEPS = 8
MOST_STEPS = 10_000
# The mean rise in a step that counts as oscillation: as a share of the loss, and at the least.
_EXACT_RISE = 0.01, 0.002
_NOISY_RISE = 0.05, 0.02


def last_steps(total: int, has_schedule: bool) -> int:
    """How many of a run's last steps to judge it by. A schedule may calm a run only at its end."""
    steps = max(_FEWEST_STEPS, total // (50 if has_schedule else 4))
    return min(steps, MOST_STEPS, max(1, total // 2))


def keeps_passing(losses: np.ndarray, limit: float) -> bool:
    """Whether the losses go above the limit more than once, or are mostly above it."""
    is_above = losses > limit
    excursions = int(is_above[0]) + int((is_above[1:] & ~is_above[:-1]).sum())
    return excursions > 1 or bool(is_above.mean() > 0.5)


def fall_over(losses: np.ndarray, steps: int) -> float:
    """How far the loss fell in its last `steps`, taking the lowest of a few at each end."""
    return float(losses[:-steps][-_FEWEST_STEPS:].min() - losses[-_FEWEST_STEPS:].min())


def oscillates(losses: np.ndarray, is_noisy: bool) -> bool:
    """Whether the losses keep going back up, by more than minibatches or dropout would explain."""
    changes = np.diff(losses)
    rises = changes.clip(min=0)
    if np.count_nonzero(rises) < 2 or not (changes < 0).any():
        return False
    share, least = _NOISY_RISE if is_noisy else _EXACT_RISE
    return bool(rises.mean() > max(share * losses.mean(), least))
