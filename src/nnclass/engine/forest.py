"""Summing many decision trees over many rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nnclass.engine.machine_code import run_kernel

# A value above the threshold goes to the second child. A leaf is its own child.
NODE = np.dtype([("column", "u4"), ("threshold", "f4"), ("children", "u4", 2)], align=True)
WALKS_AT_ONCE = 64


@dataclass(frozen=True)
class Forest:
    """Trees in flat arrays, each of which adds the value of a leaf to one output."""

    trees: np.ndarray  # uint32 (trees, 2): each one's root, and the output that it adds to.
    nodes: np.ndarray  # NODE (nodes,)
    side_starts: np.ndarray  # int32 (nodes,): where a split on levels has its `sides`; or -1.
    sides: np.ndarray  # uint8: the child that each level goes to.
    values: np.ndarray  # float32 (nodes,)
    level_counts: np.ndarray  # (columns,): 0 for a number.
    outputs: int

    def __post_init__(self) -> None:
        # The compiled walk checks no bounds.
        if not (self._has_expected_arrays() and self._has_sound_links()):
            raise ValueError("these are not whole trees")

    def _has_expected_arrays(self) -> bool:
        arrays = [self.trees, self.nodes, self.side_starts, self.sides, self.values]
        return (
            [array.dtype for array in arrays] == ["u4", NODE, "i4", "u1", "f4"]
            and all(array.flags.c_contiguous for array in arrays)
            and len(self.side_starts) == len(self.values) == len(self.nodes)
        )

    def _has_sound_links(self) -> bool:
        """Whether every walk stays within the arrays, and ends."""
        node_count = len(self.nodes)
        children = self.nodes["children"]
        parents = np.arange(node_count)[:, None]
        is_on_levels = self.side_starts >= 0
        level_counts = self.level_counts[self.nodes["column"]][is_on_levels]
        side_ends = self.side_starts[is_on_levels] + level_counts
        return bool(
            (self.trees < [node_count, self.outputs]).all()
            and (children >= parents).all()
            and (children < node_count).all()
            and (level_counts > 0).all()
            and (side_ends <= len(self.sides)).all()
        )

    @classmethod
    def joined(
        cls, forests: Sequence[Self], columns: list[np.ndarray], level_counts: np.ndarray
    ) -> Self:
        """Return one forest whose outputs are those of all the forests, in order.

        `columns` gives, for each forest, where its inputs are among those of the joined one.
        """
        trees = []
        nodes = []
        side_starts = []
        nodes_before = 0
        sides_before = 0
        outputs_before = 0
        for forest, new_columns in zip(forests, columns, strict=True):
            moved_nodes = forest.nodes.copy()
            moved_nodes["column"] = new_columns[moved_nodes["column"]]
            moved_nodes["children"] += nodes_before
            nodes.append(moved_nodes)
            trees.append(forest.trees + np.array([nodes_before, outputs_before], np.uint32))
            starts = forest.side_starts
            side_starts.append(np.where(starts < 0, -1, starts + sides_before))
            nodes_before += len(forest.nodes)
            sides_before += len(forest.sides)
            outputs_before += forest.outputs
        return cls(
            trees=np.concatenate(trees),
            nodes=np.concatenate(nodes),
            side_starts=np.concatenate(side_starts),
            sides=np.concatenate([forest.sides for forest in forests]),
            values=np.concatenate([forest.values for forest in forests]),
            level_counts=level_counts,
            outputs=outputs_before,
        )

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        """Return float64 logits (outputs, rows) for float32 inputs (rows, columns)."""
        row_count, column_count = inputs.shape
        if column_count != len(self.level_counts) or not self._are_known_levels(inputs):
            raise ValueError("these rows do not fit the trees")
        inputs = np.ascontiguousarray(inputs, np.float32)
        logits = np.zeros((self.outputs, row_count))
        walks = np.empty((2, WALKS_AT_ONCE), np.int64)
        run_kernel(
            "walk_trees",
            inputs.ctypes.data,
            row_count,
            column_count,
            self.trees.ctypes.data,
            len(self.trees),
            self.nodes.ctypes.data,
            self.side_starts.ctypes.data,
            self.sides.ctypes.data if self.sides.size else 0,
            self.values.ctypes.data,
            walks.ctypes.data,
            logits.ctypes.data,
        )
        return logits

    @cached_property
    def _level_columns(self) -> np.ndarray:
        return np.flatnonzero(self.level_counts)

    def _are_known_levels(self, inputs: np.ndarray) -> bool:
        if not len(self._level_columns):
            return True
        codes = inputs[:, self._level_columns]
        return bool(((codes >= 0) & (codes < self.level_counts[self._level_columns])).all())
