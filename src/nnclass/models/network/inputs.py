"""A network's dense inputs, scaled from its own training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nnclass.data.design import Term
from nnclass.data.sample import EncodedSample
from nnclass.data.stored import Node
from nnclass.engine.features import NO_KNOTS, Feature
from nnclass.engine.records import INDICATOR, SCALED, SCORED, SQUASHED
from nnclass.models.network.scaling import centre_and_spread, normal_scores, squashing

_STORED = "terms", "centres", "spreads", "shifts", "squashed", "knots", "gain"


@dataclass
class Inputs:
    """input = (bend((value - centre) / spread) - shift) * gain, where only `squashed` bends.

    Terms with `knots` are instead read off their curve of normal scores.
    """

    terms: list[int]
    centres: np.ndarray
    spreads: np.ndarray
    shifts: np.ndarray
    squashed: list[bool]
    knots: list[np.ndarray | None]  # (2, knots): values above their scores.
    gain: float

    def features(self, terms: list[Term]) -> list[Feature]:
        features = []
        for at, term in enumerate(terms[each] for each in self.terms):
            kind = SQUASHED if self.squashed[at] else SCALED if term.level is None else INDICATOR
            scale = self.centres[at], self.spreads[at], self.shifts[at], self.gain
            feature = Feature(kind, term.variable, NO_KNOTS, term.level or 0, *scale)
            knots = self.knots[at]
            features.append(
                feature if knots is None else feature._replace(kind=SCORED, knots=knots)
            )
        return features

    def dump(self) -> Node:
        return {key: getattr(self, key) for key in _STORED}

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(**{key: node[key] for key in _STORED})


def learn_inputs(
    sample: EncodedSample, terms: list[int], form: str, scaling: str, gain: float
) -> Inputs:
    design = sample.design
    count = len(terms)
    inputs = Inputs(
        terms,
        np.zeros(count),
        np.ones(count),
        np.zeros(count),
        [False] * count,
        [None] * count,
        gain,
    )
    for place, term in enumerate(terms):
        if form == "scaled":
            values = design.term_values(term)
            inputs.centres[place], inputs.spreads[place] = centre_and_spread(
                values, scaling, sample.weights
            )
            continue
        values, counts = design.tally(term, sample.weights)
        if form == "ranks" and len(values) > 2:
            inputs.knots[place] = normal_scores(values, counts)
            continue
        centre, spread = inputs.centres[place], inputs.spreads[place] = squashing(values, counts)
        if len(values) > 2:
            inputs.squashed[place] = True
            inputs.shifts[place] = _squash((values - centre) / spread) @ counts / counts.sum()
    return inputs


def _squash(scaled: np.ndarray) -> np.ndarray:
    """Nearly the identity within ±2, and never past ±3."""
    return scaled / np.sqrt(1 + np.square(scaled / 3))
