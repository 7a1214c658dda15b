"""Roughly how many rows would settle an unclear verdict."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtr, stdtrit

from nnclass.comparison.entries import Entry
from nnclass.data.splits import units_of
from nnclass.evaluation.predictions import Predictions

_POWER = 0.8
_MOST_GROWTH = 100  # A gain that needs more than so many times the data is as good as none.
_LEAST_GAIN = 1e-9


class Needed(NamedTuple):
    """How much data would settle a gain."""

    needed: int  # Rounded up to two significant digits.
    present: int
    unit: str  # In the plural, such as "groups" or "test rows".

    def __str__(self) -> str:
        return f"about {self.needed:,} {self.unit}, where there are {self.present:,}"


def rows_needed(entry: Entry, baseline: Entry) -> Needed | None:
    """The data at which a gain of the size seen would be found four times in five.

    `entry` has been compared with `baseline`.
    Returns None unless its verdict is unclear, it shows a gain, and the answer is within reach.
    More rows also make other models, so the gain itself can change.
    """
    if entry.verdict != "no clear difference" or entry.shared_rows or not baseline.predictions:
        return None
    assert entry.difference is not None and entry.high is not None
    gain = -entry.difference
    present, unit = _units(baseline.predictions)
    if gain < _LEAST_GAIN or present < 2 or not entry.error:
        return None
    # The level of the end that has to cross zero, which allows for any other comparisons.
    error = entry.error
    level = stdtr(present - 1, (entry.high - entry.difference) / error)

    def is_enough(count: int) -> bool:
        errors = stdtrit(count - 1, level) + stdtrit(count - 1, _POWER)
        return bool(errors * error * math.sqrt(present / count) <= gain)

    counts = range(present + 1, _MOST_GROWTH * present + 1)
    place = bisect_left(counts, True, key=is_enough)
    if place == len(counts):
        return None
    step = 10 ** max(0, len(str(counts[place])) - 2)
    return Needed(math.ceil(counts[place] / step) * step, present, unit)


def _units(scored: Predictions) -> tuple[int, str]:
    """How many independent units were scored, and what they are."""
    rows = scored.rows
    prefix = "test " if scored.fold_codes is None else ""
    units = units_of(rows, scored.fold_codes)
    if units and rows.own_folds is None:
        assert units.codes is not None
        return len(np.unique(units.codes)), prefix + ("periods" if rows.sites is None else "sites")
    if rows.groups is not None:
        return len(rows.groups.unique()), f"{prefix}groups"
    if scored.outcome.censoring_weights is not None:
        prefix = f"uncensored {prefix}"
    return len(scored) // scored.repeats, f"{prefix}rows"
