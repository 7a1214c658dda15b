"""Fitted trees."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from nnclass.data.design import Design
from nnclass.data.stored import Node
from nnclass.engine.forest import Forest
from nnclass.models.loss import from_logits

_LARGEST = 1e30  # Finite in float32.


@dataclass
class TreesModel:
    """Each input is a variable less its centre, with a blank as its `blank_as`."""

    kind: ClassVar[str] = "trees"
    variables: np.ndarray
    centres: np.ndarray
    blank_as: np.ndarray  # -1 or 1 for below or above every number; 0 for the encoder's fill.
    level_counts: np.ndarray
    outputs: int
    # The nodes, as in `Forest`. Splits come first, and leaves have only a value.
    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    on_levels: np.ndarray
    side_bits: np.ndarray
    children: np.ndarray
    values: np.ndarray

    def log_probabilities(self, design: Design) -> np.ndarray:
        blanks = np.where(self.blank_as, np.copysign(np.inf, self.blank_as), 0)
        inputs = tree_inputs(design, self.variables, self.centres, blanks)
        return from_logits(self._forest.logits(inputs))

    @cached_property
    def _forest(self) -> Forest:
        splits, leaves = len(self.columns), len(self.values)
        counts = self.level_counts[self.columns] * self.on_levels
        own = np.arange(splits, splits + leaves).repeat(2).reshape(-1, 2)

        def padded(values: np.ndarray, filler: int, kind: type) -> np.ndarray:
            return np.append(values, np.full(leaves, filler)).astype(kind)

        return Forest(
            self.roots.astype(np.int32),
            padded(self.columns, 0, np.uint32),
            padded(self.thresholds, 0, np.float32),
            padded(np.where(self.on_levels, counts.cumsum() - counts, -1), -1, np.int32),
            np.unpackbits(self.side_bits),
            np.vstack([self.children, own]).astype(np.uint32),
            np.append(np.zeros(splits), self.values).astype(np.float32),
            self.level_counts,
            self.outputs,
        )

    def dump(self) -> Node:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(**{field.name: node[field.name] for field in fields(cls)})


def tree_inputs(
    design: Design, variables: np.ndarray, centres: np.ndarray, blanks: np.ndarray
) -> np.ndarray:
    """float32 (rows, inputs). A blank is its input's value in `blanks`, unless that is 0."""
    matrix = np.empty((len(variables), len(design)), np.float32)
    for row, variable, centre, blank in zip(matrix, variables, centres, blanks, strict=True):
        row[:] = (design.values(variable) - centre).clip(-_LARGEST, _LARGEST)
        if blank and variable in design.blanks:
            row[design.blanks[variable][design.rows]] = blank
    return np.ascontiguousarray(matrix.T)
