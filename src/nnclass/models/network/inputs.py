"""A network's dense inputs, scaled from its own training rows."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
lazy from scipy.special import ndtri

from nnclass.data.design import Term
from nnclass.data.outcome import Outcome
from nnclass.data.sample import EncodedSample
from nnclass.data.stored import Node
from nnclass.data.weights import quantiles
from nnclass.engine.features import NO_KNOTS, Feature
from nnclass.engine.records import INDICATOR, SCALED, SCORED, SQUASHED

_MOST_SCORE_KNOTS = 65
_NORMAL_RANGE = 3.3  # Standard deviations between the 5th and 95th percentiles.


@dataclass
class Inputs:
    """Each input is ((value - centre) / spread - shift) * gain.

    Some are `squashed` before the shift. Those with `knots` are instead read off their curve of
    normal scores.
    """

    terms: list[int]
    centres: np.ndarray
    spreads: np.ndarray
    shifts: np.ndarray
    squashed: list[bool]
    knots: list[np.ndarray | None]  # (2, knots): values above their scores.
    gain: float

    @classmethod
    def fit(
        cls, sample: EncodedSample, terms: list[int], form: str, scaling: str, gain: float
    ) -> Self:
        """Scale these terms of the sample. `scaling` applies only to the `scaled` form."""
        count = len(terms)
        centres = np.zeros(count)
        spreads = np.ones(count)
        shifts = np.zeros(count)
        squashed = [False] * count
        knots: list[np.ndarray | None] = [None] * count
        for at, term in enumerate(terms):
            if form == "scaled":
                values = sample.design.term_values(term)
                centres[at], spreads[at] = _centre_and_spread(values, scaling, sample.outcome)
                continue
            values, counts = sample.design.tally(term, sample.weights)
            is_binary = len(values) <= 2
            if form == "ranks" and not is_binary:
                knots[at] = _normal_scores(values, counts)
                continue
            centres[at], spreads[at] = _robust_centre_and_spread(values, counts)
            if not is_binary:
                squashed[at] = True
                shifts[at] = _squash((values - centres[at]) / spreads[at]) @ counts / counts.sum()
        return cls(terms, centres, spreads, shifts, squashed, knots, gain)

    def features(self, design_terms: list[Term]) -> list[Feature]:
        """Return each input as the engine reads it."""
        return [self._feature(at, design_terms[term]) for at, term in enumerate(self.terms)]

    def _feature(self, at: int, term: Term) -> Feature:
        knots = self.knots[at]
        if knots is not None:
            kind = SCORED
        elif self.squashed[at]:
            kind = SQUASHED
        elif term.level is None:
            kind = SCALED
        else:
            kind = INDICATOR
        return Feature(
            kind,
            term.variable,
            knots=NO_KNOTS if knots is None else knots,
            level=term.level or 0,
            centre=self.centres[at],
            spread=self.spreads[at],
            shift=self.shifts[at],
            gain=self.gain,
        )

    def dump(self) -> Node:
        return dict(vars(self))

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(**{field.name: node[field.name] for field in fields(cls)})


def _centre_and_spread(values: np.ndarray, scaling: str, outcome: Outcome) -> tuple[float, float]:
    """The values must not all be equal. They are weighted as the outcome's rows are."""
    if scaling == "none":
        return 0.0, 1.0
    if scaling == "standard":
        centre = outcome.mean(values)
        return centre, np.sqrt(outcome.mean(np.square(values - centre)))
    span = np.ptp(values)
    if scaling == "minmax":
        return values.min(), span
    low, high = quantiles(values, [0.05, 0.95], outcome.weights)
    spread = high - low if high - low > 1e-6 * span else span
    return (low + high) / 2, spread


def _squash(scaled: np.ndarray) -> np.ndarray:
    """This is nearly the identity within ±2, and never passes ±3."""
    return scaled / np.sqrt(1 + np.square(scaled / 3))


# These take a column as its sorted distinct values and how often each occurs.


def quantile_places(counts: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the position among the values of the quantile at each level from 0 to 1."""
    running = counts.cumsum()
    return np.searchsorted(running, levels * running[-1])


def _robust_centre_and_spread(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """Return about the mean and standard deviation of normal data, but ignore outliers."""
    mean = values @ counts / counts.sum()
    if len(values) == 2:
        return mean, (values[1] - values[0]) / 1.5
    low, high = values[quantile_places(counts, np.array([0.05, 0.95]))]
    if high == low:
        return mean, np.sqrt(np.square(values - mean) @ counts / counts.sum())
    return min(max(mean, low), high), (high - low) / _NORMAL_RANGE


def _normal_scores(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return (2, knots): some values, above the centred normal quantiles of their mid-ranks."""
    scores = ndtri((counts.cumsum() - counts / 2) / counts.sum())
    scores -= scores @ counts / counts.sum()
    even_scores = np.linspace(scores[0], scores[-1], _MOST_SCORE_KNOTS)
    places = np.unique(np.searchsorted(scores, even_scores))
    return np.array([values[places], scores[places]])
