"""Telling when new rows do not look like the training rows. They come a block at a time."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

_OTHER_UNITS = math.log(4)
_STANDARD_ERRORS = 5
_RISE_IN_SHARE = 0.2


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
    def of(cls, values: np.ndarray) -> Self:
        logs = _log_sizes(values)
        # Rounded outwards, so that the model does not hold the most extreme person's value.
        low, high = float(values.min()), float(values.max())
        step = 10.0 ** math.floor(math.log10(high / 10 - low / 10)) if high / 10 > low / 10 else 0
        if step:
            low, high = math.floor(low / step) * step, math.ceil(high / step) * step
        summary = (float(logs.mean()), float(logs.std())) if len(logs) else (0.0, 0.0)
        return cls(low, high, len(logs), *summary)

    def count(self, values: np.ndarray, tally: Tally) -> None:
        beyond = np.maximum(self.low - values, values - self.high)
        width, logs = self.high - self.low, _log_sizes(values)
        tally.numbers += len(values)
        tally.outside += int((beyond > 1e-6 * width).sum())
        tally.far += int((beyond > width).sum())
        tally.nonzero += len(logs)
        tally.log_sizes += float(logs.sum())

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


def _log_sizes(values: np.ndarray) -> np.ndarray:
    return np.log(np.abs(values[values != 0]))
