"""The columns of a logistic regression's matrix, as its spec states them."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from nnclass.data.design import Design, Term
from nnclass.data.table import match_name
from nnclass.data.weights import Weights, among
from nnclass.errors import NNClassError, listed, quoted, suggestion
from nnclass.models.fitted import TermRole
from nnclass.models.logistic import splines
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
            knots[at] = splines.place_knots(values, asked, among(weights, known))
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
        return dict.fromkeys(numbers, splines.DEFAULT_KNOTS if wanted is True else wanted)
    by_name: dict[str, int | list[float]] = {}
    for name in wanted:
        found = match_name(name, [*numbers, *design.left_out])
        if not (found):
            problem = f"`splines` names {quoted(name)}, which is not a number column in use."
            raise NNClassError(problem, suggestion(name, numbers))
        by_name[found[0]] = wanted[name] if isinstance(wanted, dict) else splines.DEFAULT_KNOTS
    return by_name
