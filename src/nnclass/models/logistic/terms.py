"""The columns of a logistic regression's matrix, as its spec states them."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from nnclass.data.design import Design, Term
from nnclass.data.table import match_name
from nnclass.data.weights import Weights, among, as_repeats, ranked
from nnclass.errors import NNClassError, listed, quoted, suggestion
from nnclass.models.fitted import TermRole
from nnclass.notices import Kind, Notice
lazy from nnclass.config.models import LogisticSpec

_FEWEST_VALUES = 10  # For a spline that was not asked for by name.


@dataclass(frozen=True)
class MatrixColumn:
    name: str
    variables: tuple[int, ...] = ()  # Two in an interaction.
    bent_in: tuple[int, ...] = ()  # Those in which it is not a straight line.


@dataclass
class Terms:
    knots: list[list[float]]  # For each term of the design.
    columns: list[MatrixColumn]
    products: list[list[int]] = field(default_factory=list)  # The last columns' two factors.
    notices: list[Notice] = field(default_factory=list)
    aliased: list[int] = field(default_factory=list)  # Those that only imputed cells tell apart.

    @property
    def curved(self) -> set[int]:
        """The variables whose effect no single coefficient gives."""
        joint = (each for each in self.columns if each.bent_in or len(each.variables) > 1)
        return {variable for each in joint for variable in each.variables}

    @property
    def roles(self) -> list[TermRole]:
        bent = {at for each in self.columns for at in each.bent_in}
        curved = self.curved
        roles: list[TermRole] = ["intercept"]
        for column in self.columns[1:]:
            kind: TermRole = "spline" if bent & set(column.variables) else "interaction"
            roles.append(kind if curved & set(column.variables) else "effect")
        return roles


def main_columns(design_terms: list[Term], knots: list[list[float]]) -> list[MatrixColumn]:
    """An intercept, then each term followed by its spline's bends."""
    return [MatrixColumn("(Intercept)")] + [
        MatrixColumn(term.name + "'" * primes, (term.variable,), (term.variable,) * (primes > 0))
        for term, own in zip(design_terms, knots, strict=True)
        for primes in range(max(1, len(own) - 1))
    ]


def state_terms(spec: LogisticSpec, design: Design, weights: Weights) -> Terms:
    knots, notices = _place_knots(spec, design, weights)
    terms = Terms(knots, main_columns(design.terms, knots), notices=notices)
    for pair in spec.interactions:
        first, second = (_columns_of(name, design, terms.columns) for name in pair)
        if not (first and second):
            text = f"There is no interaction of {listed(pair)}, since one of them was left out."
            notices.append(Notice.of(Kind.NOT_AS_STATED, text, listed(pair)))
        for right, left in product(second, first):  # In R's order.
            one = terms.columns[left]
            other = terms.columns[right]
            terms.products.append([left, right])
            terms.columns.append(
                MatrixColumn(
                    f"{one.name}:{other.name}",
                    one.variables + other.variables,
                    one.bent_in + other.bent_in,
                )
            )
    return terms


def _columns_of(name: str, design: Design, columns: list[MatrixColumn]) -> list[int]:
    places = {variable.column: at for at, variable in reversed(list(enumerate(design.variables)))}
    places |= {variable.name: at for at, variable in enumerate(design.variables)}
    found = match_name(name, [*places, *design.left_out])
    if not (found):
        problem = f"`interactions` names {quoted(name)}, which is not a predictor."
        raise NNClassError(problem, suggestion(name, list(places)))
    return [at for at, column in enumerate(columns) if column.variables == (places.get(found[0]),)]


def _place_knots(
    spec: LogisticSpec, design: Design, weights: Weights
) -> tuple[list[list[float]], list[Notice]]:
    if spec.splines is False:
        return [[] for _ in design.terms], []
    wanted = _wanted_splines(spec, design)
    is_named = not isinstance(spec.splines, int)
    knots: list[list[float]] = [[] for _ in design.terms]
    notices = []
    straight = [name for name in wanted if name in design.left_out]
    for at, term in enumerate(design.terms):
        if term.level is not None or not (asked := wanted.get(term.name)):
            continue
        known = design.observed(term.variable)
        values = design.values(term.variable)[known]
        distinct = len(np.unique(values))
        if isinstance(asked, list):
            knots[at] = asked
            if distinct and (asked[0] < values.min() or asked[-1] > values.max()):
                text = (
                    f"A knot of {quoted(term.name)} lies outside its values, {values.min():.4g} to "
                    f"{values.max():.4g}. Knots are on the scale of any `transform`."
                )
                notices.append(Notice.of(Kind.NOT_AS_STATED, text, term.name))
        elif is_named or distinct >= _FEWEST_VALUES:
            knots[at] = place_knots(values, asked, among(weights, known))
        if not knots[at] and (is_named or distinct > 2):
            straight.append(term.name)
    if straight:
        text = f"No spline could be fitted to {listed(straight)}: too few distinct values."
        kind = Kind.NOT_AS_STATED if is_named else Kind.TERMS_LEFT_OUT
        notices.append(Notice.of(kind, text, listed(straight)))
    return knots, notices


def _wanted_splines(spec: LogisticSpec, design: Design) -> dict[str, int | list[float]]:
    numbers = [term.name for term in design.terms if term.level is None]
    wanted = spec.splines
    if isinstance(wanted, int):
        return dict.fromkeys(numbers, DEFAULT_KNOTS if wanted is True else wanted)
    by_name: dict[str, int | list[float]] = {}
    for name in wanted:
        found = match_name(name, [*numbers, *design.left_out])
        if not (found):
            problem = f"`splines` names {quoted(name)}, which is not a number column in use."
            raise NNClassError(problem, suggestion(name, numbers))
        by_name[found[0]] = wanted[name] if isinstance(wanted, dict) else DEFAULT_KNOTS
    return by_name


DEFAULT_KNOTS = 4
_TIED = 0.05  # An end value with this share of the rows gets a knot next to it.


def place_knots(values: np.ndarray, count: int, weights: Weights) -> list[float]:
    """Where Hmisc's `rcspline.eval` puts them. None for a column too coarse to bend."""
    distinct, places = np.unique(values, return_inverse=True)
    rows = np.bincount(places, None if weights is None else as_repeats(weights))
    if rows.sum() < 6:
        return []
    knots = distinct[1:-1] if len(distinct) - 2 <= count else _spread(distinct, rows, count)
    return knots.tolist() if len(knots := np.unique(knots)) >= 3 else []


def _spread(distinct: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """`rows` is how many have each of the sorted values."""
    edge = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    is_tied = rows / rows.sum() >= _TIED
    at_first, at_last = is_tied[[0, -1]] & ~is_tied[1:-1].any()
    beside_ties = distinct[[1, -2]][[at_first, at_last]]
    inside = slice(2 * at_first, len(distinct) - 2 * at_last)
    distinct = distinct[inside]
    rows = rows[inside]
    count = count - len(beside_ties)

    def at(*levels: float) -> np.ndarray:
        return ranked(distinct, rows.cumsum(), np.multiply(levels, rows.sum() - 1))

    if count == 1:
        return np.append(beside_ties, at(0.5))
    knots = at(*np.linspace(0.5 if count == 2 else edge, 1 - edge, count))
    if len(np.unique(knots)) < min(count, 3):
        knots = at(*np.linspace(edge, 1 - edge, 2 * count))
        if at_first and len(np.unique(knots)) < 3:
            rest = [beside_ties.mean(), beside_ties[1]] if at_last else at(0.5, 1 - edge)
            knots = np.sort([beside_ties[0], *rest])
    if 5 <= rows.sum() < 100:  # The fifth value from each end.
        low, high = ranked(distinct, rows.cumsum(), np.array([4, rows.sum() - 5]))
        knots[0] = knots[0] if at_first else low
        if not at_last:
            knots = np.concatenate([knots[: count - 1], [high], knots[count:]])
    return np.append(beside_ties, knots)


def spline_basis(values: np.ndarray, knots: list[float]) -> list[np.ndarray]:
    """The len(knots) - 2 columns that, with the values, span curves straight past the end knots."""
    if not knots:
        return []
    *inner, penultimate, last = knots

    def cube(knot: float) -> np.ndarray:
        past = np.maximum(values - knot, 0)
        return past * past * past / (last - knots[0]) ** 2

    final, before = (cube(knot) / (last - penultimate) for knot in (last, penultimate))
    return [cube(knot) + (final * (penultimate - knot) - before * (last - knot)) for knot in inner]
