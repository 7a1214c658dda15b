"""A fitted logistic regression."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import ClassVar, Self

import numpy as np

from nnclass.data.design import Design, Variable, terms_of
from nnclass.data.stored import Node
from nnclass.models.logistic.terms import spline_basis
from nnclass.models.loss import normalised
from nnclass.models.stacking import Placed, Stack
from nnclass.parallel import ALONE, Workers


@dataclass
class LogisticModel:
    kind: ClassVar[str] = "logistic"
    knots: list[list[float]]  # For each term of the design; empty for a straight line.
    coefficients: np.ndarray  # (1 + expanded terms, classes - 1), in the predictors' own units
    takes_outliers: bool  # Maximum likelihood does, so as to agree with R.
    products: list[list[int]] = field(default_factory=list)  # Pairs of columns that interact.

    def log_probabilities(self, design: Design) -> np.ndarray:
        design = design.with_outliers() if self.takes_outliers else design
        matrix = model_matrix(design, self.knots, self.products)
        logits = np.zeros((1 + self.coefficients.shape[1], len(design)))
        logits[1:] = self.coefficients.T @ matrix.T
        return normalised(logits).T

    @property
    def stack_key(self) -> Hashable:
        """Only the plain ridge fits of `auto` are worth stacking."""
        return None if self.takes_outliers or self.products or any(self.knots) else ()

    @staticmethod
    def stack(placed: Sequence[Placed], variables: list[Variable]) -> Stack:
        keys = [
            [
                (chosen[term.variable], term.level or 0)
                for term in terms_of([variables[at] for at in chosen])
            ]
            for _, chosen in placed
        ]
        places = {key: at for at, key in enumerate(dict.fromkeys(chain(*keys)))}
        slopes = np.zeros((len(placed), 1 + placed[0].model.coefficients.shape[1], len(places)))
        intercepts = np.zeros((*slopes.shape[:2], 1))
        for at, ((model, _), own) in enumerate(zip(placed, keys, strict=True)):
            intercepts[at, 1:, 0] = model.coefficients[0]
            slopes[at, 1:][:, [places[key] for key in own]] = model.coefficients[1:].T
        read, levels = np.array(list(places), int).reshape(-1, 2).T
        indicators = np.flatnonzero(levels)

        def run(design: Design) -> np.ndarray:
            values = design.matrix.take(read, axis=0)
            if len(indicators):
                values[indicators] = values[indicators] == levels[indicators, None]
            return normalised(slopes @ values + intercepts)

        return run

    def dump(self) -> Node:
        return {
            "knots": self.knots,
            "coefficients": self.coefficients,
            "takes_wild_cells": self.takes_outliers,
            "products": self.products,
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(node["knots"], node["coefficients"], node["takes_wild_cells"], node["products"])


def model_matrix(
    design: Design,
    knots: list[list[float]],
    products: Sequence[list[int]] = (),
    workers: Workers = ALONE,
) -> np.ndarray:
    """An intercept, each term followed by its spline's bends, and then the products."""
    *starts, place = accumulate((len(own) - 1 if own else 1 for own in knots), initial=1)
    matrix = np.empty((len(design), place + len(products)), order="F")
    matrix[:, 0], columns = 1, matrix.T

    def fill(terms: range, _: Workers) -> None:
        for term in terms:
            columns[starts[term]] = values = design.term_values(term)
            own = knots[term]
            if own:
                columns[starts[term] + 1 :][: len(own) - 2] = spline_basis(values, own)

    count = len(knots)
    step = 1 + len(knots) // workers.count
    list(workers.map(fill, [range(count)[at : at + step] for at in range(0, count, step)]))
    for at, (left, right) in enumerate(products, place):
        matrix[:, at] = matrix[:, left] * matrix[:, right]
    return matrix
