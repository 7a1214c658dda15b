"""Telling when new rows do not look like the training rows. They come a block at a time."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

_OTHER_UNITS = math.log(4)
_STANDARD_ERRORS = 5
_RISE_IN_SHARE = 0.2
_PROFILED_CELLS = 2000


@dataclass
class Tally:
    rows: int = 0
    blanks: int = 0
    unseen: int = 0  # Levels.
    numbers: int = 0
    outside: int = 0  # The training range.
    far: int = 0  # By more than that range's width.
    nonzero: int = 0
    log_sizes: float = 0.0


@dataclass(frozen=True)
class Profile:
    """A number column's training cells: their range, and the sizes of those that are not zero."""

    low: float
    high: float
    nonzero: int
    log_size: float
    log_size_spread: float

    @classmethod
    def of(cls, ordered: np.ndarray) -> Self:
        # Rounded outwards, so that the model does not hold the most extreme person's value.
        low = ordered.item(0)
        high = ordered.item(-1)
        step = 10.0 ** math.floor(math.log10(high / 10 - low / 10)) if high / 10 > low / 10 else 0
        if step:
            low = math.floor(low / step) * step
            high = math.ceil(high / step) * step
        if ordered.item(min(int(ordered.searchsorted(0.0)), len(ordered) - 1)) == 0:
            ordered = ordered[ordered != 0]
        stride = len(ordered) // _PROFILED_CELLS or 1
        logs = np.log(np.abs(ordered[stride // 2 :: stride]))
        if not len(logs):
            return cls(low, high, 0, 0.0, 0.0)
        centre = float(np.add.reduce(logs)) / len(logs)
        spread = math.sqrt(max(0, float(logs.dot(logs)) / len(logs) - centre**2))
        return cls(low, high, len(logs), centre, spread)

    def drift(self, tally: Tally) -> str | None:
        span = f"the training range, about {self.low:.6g} to {self.high:.6g}"
        if tally.nonzero and self.nonzero:
            shift = tally.log_sizes / tally.nonzero - self.log_size
            # Few training cells understate the spread, and a few new ones can be near 0 by chance.
            spread = self.log_size_spread + 1 / math.sqrt(self.nonzero)
            error = spread * math.sqrt(1 / tally.nonzero + 1 / self.nonzero)
            judged = shift > 0 or tally.nonzero >= 5
            if judged and abs(shift) > max(_OTHER_UNITS, _STANDARD_ERRORS * error):
                factor = float(f"{math.exp(min(abs(shift), 700)):.2g}")
                way = "larger" if shift > 0 else "smaller"
                return f"is about {factor:,g} times {way} than in training. Is it in other units?"
        if tally.far and tally.far >= min(tally.numbers / 2, max(5, tally.numbers / 50)):
            return f"is far outside {span}, in {tally.far:,} of {tally.rows:,} rows."
        if tally.outside >= max(5, tally.numbers / 2):
            rows = f"{tally.outside:,} of {tally.rows:,} rows"
            return f"is outside {span}, in {rows}. Is it in other units?"
        return None


def has_risen(count: int, rows: int, training_count: int, training_rows: int) -> bool:
    """Of a share of rows: by much, and by more than chance would raise it."""
    if count < 3 or not training_rows:
        return False
    before = (training_count + 1) / (training_rows + 2)
    error = math.sqrt(before * (1 - before) * (1 / rows + 1 / training_rows))
    return count / rows - before > max(_RISE_IN_SHARE, _STANDARD_ERRORS * error)


class Profiles:
    """Those of many columns, against which new rows are counted all at once."""

    def __init__(self, profiles: list[Profile | None]) -> None:
        unknown = -1e300, 1e300, math.nan
        rows = [(each.low, each.high, each.log_size) if each else unknown for each in profiles]
        self._low, self._high, self._log_sizes = np.reshape(rows, (-1, 3)).T.copy()

    def count(self, part: slice, values: np.ndarray, ends: tuple[np.ndarray, ...]) -> np.ndarray:
        """The last five fields of a Tally, for each row of `values`.

        `ends` are the least and the greatest of each row, or NaN where that is not known.
        """
        low = self._low[part]
        high = self._high[part]
        counts = np.zeros((5, len(values)))
        counts[0] = values.shape[1]
        sizes = np.abs(values)
        for at in (~((low <= ends[0]) & (ends[1] <= high))).nonzero()[0]:
            with np.errstate(over="ignore"):
                beyond = np.maximum(low[at] - values[at], values[at] - high[at])
                width = high[at] - low[at]
                counts[:3, at] = [
                    np.count_nonzero(beyond > edge) for edge in (-np.inf, 1e-6 * width, width)
                ]
        counts[3] = np.add.reduce(is_nonzero := sizes > 0, 1)
        counts[4] = np.add.reduce(np.log(np.where(is_nonzero, sizes, 1)), 1)
        return counts

    def suspects(self, counts: np.ndarray) -> list[int]:
        """The columns that may have drifted."""
        nonzero = counts[3]
        is_shifted = np.abs(counts[4] - nonzero * self._log_sizes) > nonzero * _OTHER_UNITS
        return (is_shifted | (counts[1] > 0)).nonzero()[0].tolist()
