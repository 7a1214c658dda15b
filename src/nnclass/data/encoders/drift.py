"""Telling when new rows do not look like the training rows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

_OTHER_UNITS = math.log(4)  # The least shift in log size that suggests them.
_STANDARD_ERRORS = 5
_RISE_IN_SHARE = 0.2
_FEWEST_CELLS = 5  # To say anything of a mild change.
_PROFILED_CELLS = 2000
_ROUNDING = 1e-6  # Of the training range's width.


@dataclass
class Tally:
    """Running counts of one column's new cells."""

    rows: int = 0
    blanks: int = 0
    unseen: int = 0  # Cells of a level that no training row had.
    numbers: int = 0
    outside: int = 0  # Numbers outside the training range.
    far: int = 0  # Outside it by more than its width.
    nonzero: int = 0
    log_sizes: float = 0.0  # The sum of log |x| over those.


@dataclass(frozen=True)
class Profile:
    """A number column's training cells: their range, and the sizes of those that are not zero."""

    low: float
    high: float
    nonzero: int  # How many were measured for the next two.
    log_size: float  # The mean of log |x|.
    log_size_spread: float

    @classmethod
    def of(cls, ordered: np.ndarray) -> Self:
        """From the sorted training values."""
        low, high = _rounded_outwards(ordered.item(0), ordered.item(-1))
        nonzero = _without_zeros(ordered)
        if not len(nonzero):
            return cls(low, high, 0, 0.0, 0.0)
        stride = max(1, len(nonzero) // _PROFILED_CELLS)
        logs = _log_sizes(nonzero[stride // 2 :: stride])
        mean = float(logs.sum()) / len(logs)
        variance = float(logs.dot(logs)) / len(logs) - mean**2
        return cls(low, high, len(logs), mean, math.sqrt(max(0, variance)))

    def count(self, values: np.ndarray, tally: Tally) -> None:
        """Add these new values, with NaN for a blank, to the tally."""
        is_blank = np.isnan(values)
        if np.count_nonzero(is_blank):
            values = values[~is_blank]
        tally.numbers += len(values)
        outside = values[((values < self.low) | (values > self.high)).nonzero()]
        if len(outside):
            width = self.high - self.low
            with np.errstate(over="ignore"):
                distances = np.maximum(self.low - outside, outside - self.high)
            tally.outside += int(np.count_nonzero(distances > _ROUNDING * width))
            tally.far += int(np.count_nonzero(distances > width))
        nonzero = _without_zeros(values)
        tally.nonzero += len(nonzero)
        tally.log_sizes += float(_log_sizes(nonzero).sum())

    def drift(self, tally: Tally) -> str | None:
        """How the tallied values are unlike the training values, to follow the column's name."""
        shift = self._clear_shift_in_size(tally)
        if shift:
            factor = float(f"{math.exp(min(abs(shift), 700)):.2g}")
            way = "larger" if shift > 0 else "smaller"
            return f"is about {factor:,g} times {way} than in training. Is it in other units?"
        span = f"the training range, about {self.low:.6g} to {self.high:.6g}"
        many = min(tally.numbers / 2, max(_FEWEST_CELLS, tally.numbers / 50))
        if tally.far and tally.far >= many:
            return f"is far outside {span}, in {tally.far:,} of {tally.rows:,} rows."
        if tally.outside >= max(_FEWEST_CELLS, tally.numbers / 2):
            rows = f"{tally.outside:,} of {tally.rows:,} rows"
            return f"is outside {span}, in {rows}. Is it in other units?"
        return None

    def _clear_shift_in_size(self, tally: Tally) -> float:
        """The change in the mean of log |x|, or 0 if it is small or may be chance."""
        if not tally.nonzero or not self.nonzero:
            return 0.0
        shift = tally.log_sizes / tally.nonzero - self.log_size
        if shift <= 0 and tally.nonzero < _FEWEST_CELLS:  # A few cells can be near 0 by chance.
            return 0.0
        spread = self.log_size_spread + 1 / math.sqrt(self.nonzero)  # Few cells understate it.
        error = spread * math.sqrt(1 / tally.nonzero + 1 / self.nonzero)
        return shift if abs(shift) > max(_OTHER_UNITS, _STANDARD_ERRORS * error) else 0.0


def _without_zeros(values: np.ndarray) -> np.ndarray:
    is_zero = values == 0
    return values[~is_zero] if np.count_nonzero(is_zero) else values


def _log_sizes(nonzero: np.ndarray) -> np.ndarray:
    sizes = np.abs(nonzero)
    return np.log(sizes, out=sizes)


def _rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """A slightly wider range, so that a model does not hold the most extreme person's value."""
    tenth = high / 10 - low / 10  # Their difference could overflow.
    step = 10.0 ** math.floor(math.log10(tenth)) if tenth > 0 else 0
    if not step:
        return low, high
    return math.floor(low / step) * step, math.ceil(high / step) * step


def has_risen(count: int, rows: int, training_count: int, training_rows: int) -> bool:
    """Whether a share of rows has risen by much, and by more than chance would raise it."""
    if count < 3 or not training_rows:
        return False
    before = (training_count + 1) / (training_rows + 2)
    error = math.sqrt(before * (1 - before) * (1 / rows + 1 / training_rows))
    return count / rows - before > max(_RISE_IN_SHARE, _STANDARD_ERRORS * error)
