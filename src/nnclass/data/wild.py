"""Cells so far from all the others that any scale which held them would flatten the rest."""

from dataclasses import dataclass

import numpy as np

# A wild cell is this many times as far from the median as any ordinary one.
_GAP = 50.0
_GAP_ON_FEW_CELLS = 10_000.0
_ORDINARY_CELLS_FOR_EACH = 3


@dataclass(frozen=True)
class Fence:
    """Ordinary cells lie within `reach` of `centre`, and wild ones past `limit`."""

    centre: float
    reach: float
    limit: float

    def wild(self, values: np.ndarray) -> np.ndarray:
        return np.flatnonzero(
            (values < self.centre - self.limit) | (values > self.centre + self.limit)
        )

    def drawn_in(self, values: np.ndarray) -> np.ndarray:
        return values.clip(self.centre - self.reach, self.centre + self.reach)


def learn_fence(values: np.ndarray, median: float) -> Fence | None:
    """At most five cells, or 1% of them, can be wild. More are the column's own shape."""
    distances = np.abs(values - median)
    distances = distances[distances > 1e-9 * abs(median)]  # Rounding error is no distance.
    if not len(distances):
        return None
    rest = max(0, len(distances) - max(5, len(values) // 100) - 1)
    farthest = np.sort(np.partition(distances, rest)[rest:])
    inside = rest + 1 + np.arange(len(farthest))
    # A column of nearly all one value has too few other cells to say what is ordinary.
    enough = inside >= _ORDINARY_CELLS_FOR_EACH * np.maximum(len(distances) - inside, 1)
    with np.errstate(over="ignore"):
        limits = np.minimum(farthest * np.where(enough, _GAP, _GAP_ON_FEW_CELLS), 1e300)
    last = np.append(farthest[1:] > limits[:-1], True).argmax()
    return Fence(median, float(farthest[last]), float(limits[last]))
