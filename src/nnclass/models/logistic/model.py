"""A fitted logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from nnclass.data.design import Design
from nnclass.data.stored import Node
from nnclass.models.logistic import splines
from nnclass.models.loss import from_logits


@dataclass
class LogisticModel:
    kind: ClassVar[str] = "logistic"
    knots: list[list[float]]  # For each term of the design; empty for a straight line.
    coefficients: np.ndarray  # (1 + expanded terms, classes - 1), in the predictors' own units
    takes_wild_cells: bool  # Maximum likelihood does, so as to agree with R.
    products: list[list[int]] = field(default_factory=list)  # Pairs of columns that interact.

    def log_probabilities(self, design: Design) -> np.ndarray:
        design = design.as_given() if self.takes_wild_cells else design
        against_first = model_matrix(design, self.knots, self.products) @ self.coefficients
        return from_logits(np.column_stack([np.zeros(len(design)), against_first]))

    def dump(self) -> Node:
        return {
            "knots": self.knots,
            "coefficients": self.coefficients,
            "takes_wild_cells": self.takes_wild_cells,
            "products": self.products,
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(node["knots"], node["coefficients"], node["takes_wild_cells"], node["products"])


def model_matrix(
    design: Design, knots: list[list[float]], products: Sequence[list[int]] = ()
) -> np.ndarray:
    """An intercept, each term followed by its spline's bends, and then the products."""
    width = 1 + sum(max(1, len(own) - 1) for own in knots) + len(products)
    matrix = np.ones((len(design), width), order="F")
    place = 1
    for term, own in enumerate(knots):
        values = design.term_values(term)
        for column in values, *splines.bends(values, own):
            matrix[:, place], place = column, place + 1
    for at, (left, right) in enumerate(products, place):
        matrix[:, at] = matrix[:, left] * matrix[:, right]
    return matrix
