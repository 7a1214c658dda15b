"""From variables' values to what a network reads: dense inputs, and cells of its lookup table."""

import math
from typing import Any

import numpy as np

from nnclass.engine.compiler import compiled
from nnclass.engine.memory import Pointer, doubles, feature_at, floats, integers
from nnclass.engine.records import CURVE, EXACT, INDICATOR, LEVEL, SCORED, SQUASHED, Record

_LARGEST = 1e12  # Keeps a wild value finite through the layers in float32.


@compiled
def read_features(features: Record, values: int, stride: int, rows: Record) -> None:
    """Fill `rows`. A variable's values are `stride` after those of the one before."""
    inputs = features.inputs
    slots = features.slots
    curves = features.curves
    count = rows.count
    for place in range(inputs + slots):
        feature = feature_at(features.items, place)
        slot = place - inputs
        kind = feature.kind
        first = feature.first
        size = feature.count
        own = doubles(values) + feature.variable * stride
        knots = doubles(features.knots) + feature.knots
        for row in range(count):
            value = own[row]
            below = np.int64(0)
            if kind == EXACT:  # So that a logarithm's last digit on another machine still matches.
                value = np.float32(value)
            if kind >= SCORED and kind != LEVEL:
                below = _knot_below(knots, size - (kind != EXACT), value)
            if SCORED <= kind <= CURVE:  # Both are flat past their end knots.
                value = _within(
                    (value - knots[below]) / (knots[below + 1] - knots[below]), 0.0, 1.0
                )
            if kind == CURVE:
                floats(rows.fractions)[row * curves + slot] = value
            elif kind == SCORED:
                scores = knots + (size + below)
                value = scores[0] + value * (scores[1] - scores[0])
            elif kind == LEVEL:
                below = np.int64(value) if 0 <= value < size else np.int64(0)
            elif kind == EXACT:
                below = below if knots[below] == value else -1 - first
            else:
                value = 1.0 * (value == first) if kind == INDICATOR else value
                value = _within((value - feature.centre) / feature.spread, -_LARGEST, _LARGEST)
                if kind == SQUASHED:
                    value /= math.sqrt(1 + value * value * (1 / 9))
            if slot < 0:
                floats(rows.numbers)[row * inputs + place] = (value - feature.shift) * feature.gain
            else:
                integers(rows.cells)[row * slots + slot] = first + below


@compiled
def _knot_below(knots: Pointer, count: int, value: float) -> Any:
    """The last that is not above the value, or else the first. No branch depends on the data."""
    below = 0
    while count > 1:
        half = count >> 1
        below += half * (knots[below + half] <= value)
        count -= half
    return below


@compiled
def _within(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value
