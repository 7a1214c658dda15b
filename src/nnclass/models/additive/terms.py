"""The terms that an additive model can have, each a few columns that share one normal prior."""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nnclass.data.design import Design
from nnclass.models.additive.model import AdditiveModel, Axis, Shape, interpolate

_FEWEST_KNOTS = 12
_MOST_KNOTS = 40
# Each wave of a curve is expected to be smaller than the first by its number to this power.
_CURVE_DECAY = 1.3
_PAIR_DECAY = 1.0
_BOWL_SIZE = 0.5  # Of a squared standard score, beside the first wave.
_LINE_SIZE = 1.8  # Of a standard score, in the product of two.
_LONG_TAIL = 6.0  # A kurtosis. That of a normal distribution is 3.
_MOST_PAIRED_LEVELS = 8
_FEWEST_PAIRED_ROWS = 5  # Of a level.


class Kind(Enum):
    INTERCEPT = auto()
    SLOPE = auto()
    LEVELS = auto()
    CURVE = auto()
    STEP = auto()
    PAIR = auto()


# The prior variance of a coefficient before the rows have said anything.
FIRST_VARIANCES = {
    Kind.INTERCEPT: 100.0,
    Kind.SLOPE: 0.2,
    Kind.LEVELS: 0.2,
    Kind.CURVE: 0.1,
    Kind.STEP: 1.0,
    Kind.PAIR: 0.05,
}


class Basis(NamedTuple):
    """Some functions of one variable, by their values at its knots."""

    axis: Axis
    table: np.ndarray  # (functions, knots)

    def with_function(self, values: np.ndarray) -> Basis:
        return Basis(self.axis, np.vstack([self.table, values]))

    def at(self, design: Design) -> np.ndarray:
        """float32 (functions, rows)."""
        return interpolate(self.table.astype(np.float32), self.axis.locate(design))

    def centred(self, design: Design) -> Basis:
        means = self.at(design).mean(axis=1, keepdims=True, dtype=float)
        return Basis(self.axis, self.table - means)

    def take(self, functions: np.ndarray | slice) -> Basis:
        return Basis(self.axis, self.table[functions])


@dataclass(eq=False)
class Term:
    """Its columns are the functions of its one basis, or the products of those of its two."""

    kind: Kind
    bases: tuple[Basis, ...]
    variance: float  # Of each coefficient's prior.
    # The log Bayes factor that it needs to stay. None for a term that always does.
    least_evidence: float | None = None

    @property
    def variables(self) -> tuple[int, ...]:
        return tuple(basis.axis.variable for basis in self.bases)

    def __len__(self) -> int:
        return len(self.bases[0].table) if self.bases else 1

    def columns(self, design: Design) -> np.ndarray:
        """float32 (columns, rows)."""
        if self.kind == Kind.INTERCEPT:
            return np.ones((1, len(design)), np.float32)
        if self.kind == Kind.SLOPE:  # It goes on past its two knots.
            axis = self.bases[0].axis
            mean, further = axis.knots
            return ((design.values(axis.variable) - mean) / (further - mean)).astype("f4")[None]
        columns = self.bases[0].at(design)
        for basis in self.bases[1:]:
            columns *= basis.at(design)
        return columns


def intercept() -> Term:
    return Term(Kind.INTERCEPT, (), FIRST_VARIANCES[Kind.INTERCEPT])


class Predictor:
    """One variable in the training rows, from which its terms are made."""

    def __init__(self, design: Design, variable: int) -> None:
        self.variable = variable
        self.column = design.variables[variable].column
        self.is_category = design.variables[variable].levels is not None
        self._design = design
        if self.is_category:
            levels = design.variables[variable].levels or []
            self.values = np.arange(float(len(levels)))
            self._counts = np.bincount(design.values(variable), minlength=len(levels))
        else:
            self.values, self._counts = np.unique(design.values(variable), return_counts=True)
        self.distinct = int(np.count_nonzero(self._counts))

    @property
    def can_curve(self) -> bool:
        return not self.is_category and self.distinct > 2

    @cached_property
    def has_long_tail(self) -> bool:
        deviations = self.values - np.average(self.values, weights=self._counts)
        squares = np.square(deviations / np.abs(deviations).max())
        variance = np.average(squares, weights=self._counts)
        return bool(np.average(np.square(squares), weights=self._counts) > _LONG_TAIL * variance**2)

    def main_effect(self, variables: int) -> Term:
        """Its slope, or its levels' effects. The table has so many `variables` in all."""
        if self.is_category:
            basis = self._indicators(np.flatnonzero(self._counts))
            return Term(Kind.LEVELS, (basis,), FIRST_VARIANCES[Kind.LEVELS])
        values = self._design.values(self.variable)
        # A rare indicator's own spread would let it have a huge effect.
        unit = values.std() if self.can_curve else np.ptp(values) / 2
        axis = Axis(self.variable, values.mean() + np.array([0, unit]))
        variance = min(FIRST_VARIANCES[Kind.SLOPE], 5 / variables)
        return Term(Kind.SLOPE, (Basis(axis, np.array([[0.0, 1.0]])),), variance)

    def curve(self, waves: int) -> Term:
        knots = int(np.clip(len(self._design) ** 0.5, _FEWEST_KNOTS, _MOST_KNOTS))
        basis = self._waves(waves, knots, _CURVE_DECAY)
        # Waves over the ranks level off in the tails, where a bowl is steepest.
        if not self.has_long_tail and len(basis.table) == waves:
            bowl = _BOWL_SIZE * np.square(self._standard_scores(basis.axis))
            basis = basis.with_function(bowl).centred(self._design)
        return Term(Kind.CURVE, (basis,), FIRST_VARIANCES[Kind.CURVE])

    def step(self, after: int) -> Term:
        """A jump between its sorted distinct value at `after` and the next."""
        axis = Axis(self.variable, self.values[after : after + 2])
        basis = Basis(axis, np.array([[0.0, 1.0]])).centred(self._design)
        return Term(Kind.STEP, (basis,), FIRST_VARIANCES[Kind.STEP])

    def basis_for_pairs(self, waves: int) -> Basis:
        """Its simplest functions first. It may have none, if all its levels are rare."""
        if not self.is_category:
            return self._waves(waves, 2 * waves + 1, _PAIR_DECAY)
        commonest = np.argsort(-self._counts, kind="stable")[:_MOST_PAIRED_LEVELS]
        basis = self._indicators(commonest[self._counts[commonest] >= _FEWEST_PAIRED_ROWS])
        return Basis(basis.axis, basis.table * np.sqrt(2))

    def line_for_pairs(self, axis: Axis) -> np.ndarray | None:
        """The number itself at these knots, unless a few far rows would decide its products."""
        if not self.can_curve or self.has_long_tail:
            return None
        return _LINE_SIZE * self._standard_scores(axis)

    def _standard_scores(self, axis: Axis) -> np.ndarray:
        values = self._design.values(self.variable)
        return (axis.knots - values.mean()) / values.std()

    def _indicators(self, levels: np.ndarray) -> Basis:
        table = np.eye(len(self.values))[levels]
        if self.distinct == 2:  # One column has the same prior as the two.
            table = table[:1] * np.sqrt(2)
        shares = table @ self._counts / len(self._design)
        return Basis(Axis(self.variable, self.values), table - shares[:, None])

    def _waves(self, count: int, knots: int, decay: float) -> Basis:
        """Cosines over the variable's ranks, so that a curve has detail where the rows are.

        A value that many rows share counts by the root of their number, or it would take up most
        of the range.
        """
        widths = np.sqrt(self._counts)
        ranks = widths.cumsum() - widths / 2
        chosen = np.arange(len(ranks))
        if len(ranks) > knots:
            even = np.linspace(ranks[0], ranks[-1], knots)
            chosen = np.unique(np.searchsorted(ranks, even).clip(max=len(ranks) - 1))
        positions = (ranks[chosen] - ranks[0]) / (ranks[-1] - ranks[0])
        numbers = np.arange(1, min(count, len(chosen) - 1) + 1)[:, None]
        amplitude = np.sqrt(2) if len(chosen) > 2 else 1.0
        table = amplitude * np.cos(np.pi * numbers * positions) / numbers**decay
        return Basis(Axis(self.variable, self.values[chosen]), table).centred(self._design)


def pair(first: Basis, second: Basis, highest_order: int | None) -> Term:
    """The products of two bases' functions, but for those whose numbers add to more than this."""
    left, right = np.divmod(np.arange(len(first.table) * len(second.table)), len(second.table))
    if highest_order is not None:
        is_simple = left + right < highest_order
        left = left[is_simple]
        right = right[is_simple]
    return Term(Kind.PAIR, (first.take(left), second.take(right)), FIRST_VARIANCES[Kind.PAIR])


def model_of(terms: list[Term], coefficients: np.ndarray, variables: int) -> AdditiveModel:
    """Sum the terms into one shape for each variable and each pair.

    `coefficients` are (classes - 1, columns), against the first class.
    """
    intercepts = np.zeros(len(coefficients))
    slopes = np.zeros((len(coefficients), variables))
    parts_of: dict[int, list[Shape]] = defaultdict(list)
    pairs = []
    ends = np.cumsum([len(term) for term in terms])
    for term, weights in zip(terms, np.split(coefficients, ends[:-1], axis=1), strict=True):
        axes = tuple(basis.axis for basis in term.bases)
        tables = [basis.table for basis in term.bases]
        if term.kind == Kind.INTERCEPT:
            intercepts += weights[:, 0]
        elif term.kind == Kind.SLOPE:
            mean, further = axes[0].knots
            slopes[:, axes[0].variable] = weights[:, 0] / (further - mean)
            intercepts -= slopes[:, axes[0].variable] * mean
        elif term.kind == Kind.PAIR:
            pairs.append(Shape(axes, np.einsum("cf,fi,fj->cij", weights, *tables)))
        else:
            parts_of[axes[0].variable].append(Shape(axes, weights @ tables[0]))
    singles = [_summed(parts_of[variable]) for variable in sorted(parts_of)]
    return AdditiveModel(intercepts, slopes, singles + pairs)


def _summed(parts: list[Shape]) -> Shape:
    """One variable's curve and steps, on all their knots."""
    knots = np.unique(np.concatenate([part.axes[0].knots for part in parts]))
    values = np.zeros((len(parts[0].values), len(knots)))
    for part in parts:
        values += [np.interp(knots, part.axes[0].knots, line) for line in part.values]
    return Shape((Axis(parts[0].axes[0].variable, knots),), values)
