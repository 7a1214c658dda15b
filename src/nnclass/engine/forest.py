"""Summing many decision trees over many rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numba import float32, float64, from_dtype, int32, uint8, uint32

from nnclass.engine.compiler import entry_point

# A value above the threshold goes to the second child. A leaf is its own child.
NODE = np.dtype([("column", "u4"), ("threshold", "f4"), ("children", "u4", 2)], align=True)
_WALKS_AT_ONCE = 64


@dataclass(frozen=True)
class Forest:
    trees: np.ndarray  # uint32 (trees, 2): each one's root, and the output that it adds to.
    nodes: np.ndarray
    side_starts: np.ndarray  # int32 (nodes,): where a split on levels has its `sides`; or -1.
    sides: np.ndarray  # uint8: the child that each level goes to.
    values: np.ndarray  # float32 (nodes,)
    level_counts: np.ndarray  # (columns,): 0 for a number.
    outputs: int

    def __post_init__(self) -> None:
        """The compiled walk checks no bounds."""
        count = len(self.nodes)
        children = self.nodes["children"]
        counts = self.level_counts[self.nodes["column"]]
        arrays = self.trees, self.nodes, self.side_starts, self.sides, self.values
        if not (
            [each.dtype for each in arrays] == ["u4", NODE, "i4", "u1", "f4"]
            and len(self.side_starts) == len(self.values) == count
            and (self.trees < [count, self.outputs]).all()
            and ((children >= np.arange(count)[:, None]) & (children < count)).all()
            and ((counts > 0) & (self.side_starts + counts <= len(self.sides)))[
                self.side_starts >= 0
            ].all()
        ):
            raise ValueError("these are not whole trees")

    @classmethod
    def joined(
        cls, forests: Sequence[Self], columns: list[np.ndarray], level_counts: np.ndarray
    ) -> Self:
        """Each keeps outputs of its own. `columns` are the new places of each one's inputs."""
        parts = []
        nodes_before = 0
        sides_before = 0
        outputs = 0
        for each, places in zip(forests, columns, strict=True):
            nodes = each.nodes.copy()
            nodes["column"] = places[nodes["column"]]
            nodes["children"] += nodes_before
            starts = np.where(each.side_starts < 0, -1, each.side_starts + sides_before)
            trees = each.trees + np.array([nodes_before, outputs], np.uint32)
            parts.append((trees, nodes, starts, each.sides, each.values))
            nodes_before = nodes_before + len(nodes)
            sides_before = sides_before + len(each.sides)
            outputs += each.outputs
        trees, nodes, starts, sides, values = map(np.concatenate, zip(*parts, strict=True))
        return cls(trees, nodes, starts, sides, values, level_counts, outputs)

    @cached_property
    def _levels(self) -> np.ndarray:
        return np.flatnonzero(self.level_counts)

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        """From float32 (rows, columns) to (outputs, rows)."""
        if inputs.shape[1] != len(self.level_counts) or not self._are_known_levels(inputs):
            raise ValueError("these rows do not fit the trees")
        logits = np.zeros((self.outputs, len(inputs)))
        walks = np.empty((2, _WALKS_AT_ONCE), np.uint32)
        parts = self.trees, self.nodes, self.side_starts, self.sides, self.values
        _walk(np.ascontiguousarray(inputs, np.float32), *parts, walks, logits)
        return logits

    def _are_known_levels(self, inputs: np.ndarray) -> bool:
        if not len(self._levels):
            return True
        codes = inputs[:, self._levels]
        return bool(((codes >= 0) & (codes < self.level_counts[self._levels])).all())


@entry_point(
    *(float32[:, ::1], uint32[:, ::1], from_dtype(NODE)[::1], int32[::1], uint8[::1]),
    *(float32[::1], uint32[:, ::1], float64[:, ::1]),
)
def _walk(
    inputs: np.ndarray,
    trees: np.ndarray,
    nodes: np.ndarray,
    side_starts: np.ndarray,
    sides: np.ndarray,
    values: np.ndarray,
    walks: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Many walks step down together, so that no step waits for the one before.

    They are of many rows down one tree, or of a few rows down several.
    """
    rows = inputs.shape[0]
    tree_count = trees.shape[0]
    has_levels = sides.size > 0
    for start in range(0, rows, _WALKS_AT_ONCE):
        end = start + _WALKS_AT_ONCE if start + _WALKS_AT_ONCE < rows else rows
        together = _WALKS_AT_ONCE // (end - start)
        for first in range(0, tree_count, together):
            last = first + together if first + together < tree_count else tree_count
            count = 0
            for tree in range(first, last):
                for row in range(start, end):
                    walks[0, count] = trees[tree, 0]
                    walks[1, count] = row
                    count += 1
            moved = 1
            while moved:
                moved = 0
                for walk in range(count):
                    at = walks[0, walk]
                    node = nodes[at]
                    value = inputs[walks[1, walk], node.column]
                    side = np.uint64(value > node.threshold)
                    if has_levels and side_starts[at] >= 0:
                        side = np.uint64(sides[side_starts[at] + np.int64(value)])
                    walks[0, walk] = child = node.children[side]
                    moved |= child ^ at
            count = 0
            for tree in range(first, last):
                for row in range(start, end):
                    logits[trees[tree, 1], row] += values[walks[0, count]]
                    count += 1
