"""Numbers that are not what they seem: wild cells, codes for no value, and rounding error."""

import re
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


def learn_fence(ordered: np.ndarray, median: float) -> Fence | None:
    """At most five cells, or 1% of them, can be wild. More are the column's own shape."""
    if len(ordered) > (most := max(5, len(ordered) // 100)):
        far = max(median - ordered.item(0), ordered.item(-1) - median)
        near = max(median - ordered.item(most), ordered.item(-1 - most) - median)
        if near > 1e-9 * abs(median) and far <= _GAP * near:  # As in most columns.
            return Fence(median, far, min(far * _GAP, 1e300))
    distances = np.abs(ordered - median)
    distances = distances[distances > 1e-9 * abs(median)]  # Rounding error is no distance.
    if not len(distances):
        return None
    rest = max(0, len(distances) - most - 1)
    farthest = np.sort(np.partition(distances, rest)[rest:])
    inside = rest + 1 + np.arange(len(farthest))
    # A column of nearly all one value has too few other cells to say what is ordinary.
    enough = inside >= _ORDINARY_CELLS_FOR_EACH * np.maximum(len(distances) - inside, 1)
    with np.errstate(over="ignore"):
        limits = np.minimum(farthest * np.where(enough, _GAP, _GAP_ON_FEW_CELLS), 1e300)
    last = np.append(farthest[1:] > limits[:-1], True).argmax()
    return Fence(median, float(farthest[last]), float(limits[last]))


def find_sentinels(ordered: np.ndarray) -> list[float]:
    """Repeated runs of nines, such as -999, that lie far from all other values."""
    found: list[float] = []
    for rest in ordered, ordered[::-1]:
        peeled = []
        while len(rest) > 1 and (end := rest.item(0)) == rest.item(1) and _is_nines(end):
            peeled.append(end)
            rest = rest[rest != end]
            if not len(rest):
                break
            low, high = sorted(rest[[0, -1]])
            if low < high and (max(low - end, end - high) > high - low or end < 0 <= low):
                found += [code for code in peeled if code not in found]
    return sorted(found)


def _is_nines(value: float) -> bool:
    return bool(re.fullmatch(r"-9+(\.9+)?|99+(\.9+)?", f"{value:.15g}"))


def is_constant(values: np.ndarray, are_sorted: bool = False) -> bool:
    """But for rounding error, as 0.3 and 0.1 + 0.2 are."""
    low, high = (values.item(0), values.item(-1)) if are_sorted else (values.min(), values.max())
    size = max(abs(low), abs(high))
    return bool(high - low <= 1e-14 * size or (size < 1e-15 and (values == 0).any()))
