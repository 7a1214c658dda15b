"""Which rows of a first layer's lookup table each value uses.

The table holds each number column's knots, then each text column's levels, then exact values.
"""

from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Self

import numpy as np

from nnclass.data.sample import EncodedSample
from nnclass.data.stored import Node
from nnclass.engine.features import NO_KNOTS, Feature
from nnclass.engine.network import TableShape
from nnclass.engine.records import CURVE, EXACT, LEVEL
from nnclass.engine.trainer import TablePlan
from nnclass.models.network.cuts import best_cuts
from nnclass.models.network.scaling import quantile_places
lazy from nnclass.config.models import EmbeddingSpec

_STORED = (
    "curve_variables",
    "knots",
    "level_variables",
    "level_counts",
    "exact_variables",
    "exact_values",
)
_FEWEST_EXACT_VALUES = 9  # With fewer, a curve has room for each value.
_MOST_EXACT_VALUES = 2048
_ROWS_AT_FULL_RATE = 12


@dataclass
class Embedding:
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
        return [
            *map(partial(Feature, CURVE), self.curve_variables, self.knots, strict=True),
            *map(
                partial(Feature, LEVEL), self.level_variables, repeat(NO_KNOTS), self.level_counts
            ),
            *map(partial(Feature, EXACT), self.exact_variables, self.exact_values, strict=True),
        ]

    def dump(self) -> Node:
        return {key: getattr(self, key) for key in _STORED}

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(**{key: node[key] for key in _STORED})


def _positions(values: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knot below each value, and how far it lies towards the next."""
    positions = np.interp(values, knots, np.arange(len(knots)))
    below = positions.astype(np.int32).clip(0, len(knots) - 2)
    return below, positions - below


def learn_embedding(
    spec: EmbeddingSpec, rows: EncodedSample, variables: list[int], classes: int
) -> tuple[Embedding, TablePlan]:
    embedding = Embedding([], [], [], [], [], [])
    rows_past = [np.zeros(0)]
    strengths = []
    exact_groups = []
    for variable in variables:
        levels = rows.design.variables[variable].levels
        if (levels) is not None:
            if len(levels) > 2:
                embedding.level_variables.append(variable)
                embedding.level_counts.append(len(levels))
            continue
        if not (spec.bins or spec.splits or spec.exact):
            continue
        values, places = rows.design.distinct(variable)
        by_class = np.bincount(places * classes + rows.labels, minlength=len(values) * classes)
        counts = np.bincount(places, minlength=len(values))
        seen = np.flatnonzero(counts)
        values = values[seen]
        counts = counts[seen]
        by_class = by_class.reshape(-1, classes)[seen]
        if len(values) > 2 and (spec.bins or spec.splits):
            cuts = best_cuts(by_class, spec.splits) if spec.splits else {}
            knots = values[_knot_places(spec.bins, counts, np.array(list(cuts), int))]
            strengths.append(1 + sum(cuts.values()))
            below, along = _positions(values, knots)
            weights = np.bincount(below, counts * (1 - along), len(knots))
            weights += np.bincount(below + 1, counts * along, len(knots))
            embedding.curve_variables.append(variable)
            embedding.knots.append(knots)
            rows_past.append(weights[::-1].cumsum()[::-1] / len(rows))
        if spec.exact and len(values) >= _FEWEST_EXACT_VALUES:
            commonest = np.argsort(-counts, kind="stable")[:_MOST_EXACT_VALUES]
            repeated = commonest[counts[commonest] >= spec.exact]
            if len(repeated) > 1:
                embedding.exact_variables.append(variable)
                embedding.exact_values.append(np.unique(values[repeated].astype(np.float32)))
                # Common values are met more often, and would be overfitted before rare ones fit.
                rate = spec.exact_rate * min(1, _ROWS_AT_FULL_RATE / counts[repeated].mean())
                exact_groups.append((len(embedding.exact_values[-1]), rate))
    sizes = np.array([len(knots) for knots in embedding.knots], int)
    # Rises add up, so each of many must move less. Columns whose cuts gained little learn slowly,
    # which keeps their noise out.
    rates = spec.curve_rate * np.sqrt(8 / sizes * strengths / np.mean(strengths or 1))
    plan = TablePlan(
        knots=tuple(sizes),
        knot_shares=np.concatenate(rows_past).astype(np.float32),
        knot_rates=np.repeat(rates, sizes).astype(np.float32),
        groups=((sum(embedding.level_counts), spec.level_rate), *exact_groups),
        first_value_slot=len(embedding.knots) + len(embedding.level_counts),
        level_counts=tuple(embedding.level_counts),
    )
    return embedding, plan


def _knot_places(bins: int, counts: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Quantiles, and the two values on either side of each cut, between which a curve can jump."""
    quantiles = quantile_places(counts, np.linspace(0, 1, max(bins, 1) + 1))
    return np.unique(np.concatenate([quantiles, cuts - 1, cuts]))
