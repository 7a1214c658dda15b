"""Which rows of a first layer's lookup table each value uses, and how fast those rows learn.

The table holds each number column's knots, then each text column's levels, then exact values.
"""

import heapq
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from nnclass.data.sample import EncodedSample
from nnclass.data.stored import Node
from nnclass.engine.features import Feature
from nnclass.engine.network import TableShape
from nnclass.engine.records import CURVE, EXACT, LEVEL
from nnclass.engine.trainer import TablePlan
from nnclass.models.network.inputs import quantile_places
lazy from nnclass.config.models import EmbeddingSpec

_FEWEST_EXACT_VALUES = 9  # With fewer, a curve has room for each value.
_MOST_EXACT_VALUES = 2048
_ROWS_AT_FULL_RATE = 12
_KNOTS_AT_FULL_RATE = 8
_FEWEST_ROWS_BESIDE_CUT = 3
_MOST_CANDIDATE_CUTS = 1024


@dataclass
class Embedding:
    """The variables that are looked up: as curves, as levels, and by their exact values."""

    curve_variables: list[int]
    knots: list[np.ndarray]
    level_variables: list[int]
    level_counts: list[int]
    exact_variables: list[int]
    exact_values: list[np.ndarray]

    @property
    def shape(self) -> TableShape:
        sizes = [*map(len, self.knots), *self.level_counts, *map(len, self.exact_values)]
        return TableShape(sum(sizes), len(self.knots), len(sizes))

    def features(self) -> list[Feature]:
        """Return each lookup as the engine reads it, in the table's order."""
        curves = zip(self.curve_variables, self.knots, strict=True)
        levels = zip(self.level_variables, self.level_counts, strict=True)
        exact = zip(self.exact_variables, self.exact_values, strict=True)
        return [
            *(Feature(CURVE, variable, knots) for variable, knots in curves),
            *(Feature(LEVEL, variable, level=count) for variable, count in levels),
            *(Feature(EXACT, variable, values) for variable, values in exact),
        ]

    def dump(self) -> Node:
        return dict(vars(self))

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(**{field.name: node[field.name] for field in fields(cls)})


class _Curve(NamedTuple):
    knots: np.ndarray
    shares_past: np.ndarray  # The share of the rows at or past each knot.
    strength: float  # 1, plus the gain in log-likelihood from its cuts.


class _ExactValues(NamedTuple):
    values: np.ndarray
    rate: float


def fit_embedding(
    spec: EmbeddingSpec, sample: EncodedSample, variables: list[int], classes: int
) -> tuple[Embedding, TablePlan]:
    """Return the lookups for these variables, in their order, and the plan for training them."""
    curves: dict[int, _Curve] = {}
    level_counts: dict[int, int] = {}
    exact: dict[int, _ExactValues] = {}
    wants_curves = bool(spec.bins or spec.splits)
    for variable in variables:
        levels = sample.design.variables[variable].levels
        if levels is not None:
            if len(levels) > 2:
                level_counts[variable] = len(levels)
        elif wants_curves or spec.exact:
            values, by_class = tally_by_class(sample, variable, classes)
            if wants_curves and len(values) > 2:
                curves[variable] = _curve(spec, values, by_class)
            repeated = _repeated_values(spec, values, by_class.sum(axis=1))
            if repeated is not None:
                exact[variable] = repeated
    embedding = Embedding(
        curve_variables=list(curves),
        knots=[curve.knots for curve in curves.values()],
        level_variables=list(level_counts),
        level_counts=list(level_counts.values()),
        exact_variables=list(exact),
        exact_values=[each.values for each in exact.values()],
    )
    plan = _table_plan(spec, list(curves.values()), embedding.level_counts, list(exact.values()))
    return embedding, plan


def tally_by_class(
    sample: EncodedSample, variable: int, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a variable's sorted values in these rows, and their counts as (values, classes)."""
    values, places = sample.design.distinct(variable)
    cells = np.bincount(places * classes + sample.labels, minlength=len(values) * classes)
    seen = np.flatnonzero(np.bincount(places))
    return values[seen], cells.reshape(-1, classes)[seen]


def _curve(spec: EmbeddingSpec, values: np.ndarray, by_class: np.ndarray) -> _Curve:
    """The knots are quantiles, and the values on both sides of each cut, where a curve can jump."""
    counts = by_class.sum(axis=1)
    gains = best_cuts(by_class, spec.splits) if spec.splits else {}
    cuts = np.array(list(gains), int)
    quantiles = quantile_places(counts, np.linspace(0, 1, max(spec.bins, 1) + 1))
    knots = values[np.unique(np.concatenate([quantiles, cuts - 1, cuts]))]

    # Each value's rows are shared between the knots on either side of it.
    positions = np.interp(values, knots, np.arange(len(knots)))
    below = positions.astype(np.int32).clip(0, len(knots) - 2)
    towards_next = positions - below
    rows_at = np.bincount(below, counts * (1 - towards_next), len(knots))
    rows_at += np.bincount(below + 1, counts * towards_next, len(knots))
    rows_past = rows_at[::-1].cumsum()[::-1]
    return _Curve(knots, rows_past / counts.sum(), strength=1 + sum(gains.values()))


def _repeated_values(
    spec: EmbeddingSpec, values: np.ndarray, counts: np.ndarray
) -> _ExactValues | None:
    """Return the values that are common enough for a row of their own, if there are several."""
    if not spec.exact or len(values) < _FEWEST_EXACT_VALUES:
        return None
    commonest = np.argsort(-counts, kind="stable")[:_MOST_EXACT_VALUES]
    repeated = commonest[counts[commonest] >= spec.exact]
    if len(repeated) < 2:
        return None
    # Common values are met more often, and would be overfitted before rare ones fit.
    rate = spec.exact_rate * min(1, _ROWS_AT_FULL_RATE / counts[repeated].mean())
    return _ExactValues(np.unique(values[repeated].astype(np.float32)), rate)


def _table_plan(
    spec: EmbeddingSpec, curves: list[_Curve], level_counts: list[int], exact: list[_ExactValues]
) -> TablePlan:
    sizes = np.array([len(curve.knots) for curve in curves], int)
    strengths = [curve.strength for curve in curves]
    # Rises add up, so each of many must move less. Columns whose cuts gained little learn slowly,
    # which keeps their noise out.
    speeds = np.sqrt(_KNOTS_AT_FULL_RATE / sizes * strengths / np.mean(strengths or 1))
    shares_past = np.concatenate([np.zeros(0), *(curve.shares_past for curve in curves)])
    exact_groups = [(len(each.values), each.rate) for each in exact]
    return TablePlan(
        knots=tuple(sizes),
        knot_shares=shares_past.astype(np.float32),
        knot_rates=np.repeat(spec.curve_rate * speeds, sizes).astype(np.float32),
        groups=((sum(level_counts), spec.level_rate), *exact_groups),
        first_value_slot=len(curves) + len(level_counts),
        level_counts=tuple(level_counts),
    )


def best_cuts(counts: np.ndarray, most: int) -> dict[int, float]:
    """Find up to `most` places where the mix of classes changes, from (values, classes) counts.

    A cut at i parts value i - 1 from value i. Each is the one that most raises the log-likelihood
    of the classes, while that beats chance. Returns that gain by the place of each cut.
    """
    values, classes = counts.shape
    running = np.zeros((classes + 1, values + 1), np.intp)  # Each class, then all.
    np.cumsum(counts.T, axis=1, out=running[:-1, 1:])
    running[-1] = running[:-1].sum(axis=0)
    n_log_n = _n_log_n(int(running[-1, -1]).bit_length())
    signs = np.append(-np.ones(classes), 1)
    least_gain = 2 + classes / 2
    queue: list[tuple[float, int, int, int]] = []

    def queue_best_cut(start: int, end: int) -> None:
        if end - start < 2:
            return
        stride = 1 + (end - start) // _MOST_CANDIDATE_CUTS
        candidates = running[:, start:end:stride]
        left = candidates - running[:, start, None]
        right = running[:, end, None] - candidates
        entropies = signs @ (n_log_n.take(left) + n_log_n.take(right))  # The first is of no cut.
        rows = right.item(-1, 0)
        first = left[-1].searchsorted(_FEWEST_ROWS_BESIDE_CUT)
        last = left[-1].searchsorted(rows - _FEWEST_ROWS_BESIDE_CUT, "right")
        if first < last:
            best = int(first + entropies[first:last].argmin())
            gain = entropies.item(0) - entropies.item(best)
            if gain >= least_gain:
                heapq.heappush(queue, (-gain, start + best * stride, start, end))

    gains: dict[int, float] = {}
    queue_best_cut(0, values)
    while queue and len(gains) < most:
        negated_gain, cut, start, end = heapq.heappop(queue)
        gains[cut] = -negated_gain
        queue_best_cut(start, cut)
        queue_best_cut(cut, end)
    return gains


@lru_cache(maxsize=2)
def _n_log_n(bits: int) -> np.ndarray:
    """Return n log n for every count of up to so many bits."""
    counts = np.arange(2.0**bits)
    return counts * np.log(counts + 1e-9)
