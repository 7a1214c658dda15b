"""Summing many decision trees over many rows."""

from dataclasses import dataclass

import numpy as np
from numba import float32, float64, int32, uint8, uint32

from nnclass.engine.compiler import entry_point

_TILE_ROWS = 64
_TYPES = ["i4", "u4", "f4", "i4", "u1", "u4", "f4"]


@dataclass(frozen=True)
class Forest:
    """The splits of all trees, then all leaves, as one list of nodes. A leaf is its own child."""

    roots: np.ndarray  # int32 (trees,). Tree t adds to output t % outputs.
    columns: np.ndarray  # uint32 (nodes,)
    thresholds: np.ndarray  # float32 (nodes,): a value above goes to the second child.
    side_starts: (
        np.ndarray
    )  # int32 (nodes,): for a split on levels, where its `sides` start; or -1.
    sides: np.ndarray  # uint8: the child that each level goes to.
    children: np.ndarray  # uint32 (nodes, 2)
    values: np.ndarray  # float32 (nodes,)
    level_counts: np.ndarray  # (columns,): 0 for a number.
    outputs: int

    def __post_init__(self) -> None:
        """The compiled walk checks no bounds."""
        nodes, own = len(self.values), np.arange(len(self.values))[:, None]
        on_levels = self.side_starts >= 0
        counts = self.level_counts[self.columns[on_levels]]
        arrays = self.roots, self.columns, self.thresholds, self.side_starts, self.sides
        if not (
            [each.dtype.str[1:] for each in (*arrays, self.children, self.values)] == _TYPES
            and len(self.columns) == len(self.thresholds) == len(self.side_starts) == nodes
            and self.children.shape == (nodes, 2)
            and ((self.roots >= 0) & (self.roots < nodes)).all()
            and ((self.children >= own) & (self.children < nodes)).all()
            and (self.columns < len(self.level_counts)).all()
            and (counts > 0).all()
            and (self.side_starts[on_levels] + counts <= len(self.sides)).all()
        ):
            raise ValueError("these are not whole trees")

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        """From float32 (rows, columns)."""
        levels = np.flatnonzero(self.level_counts)
        codes = inputs[:, levels]
        if (
            inputs.shape[1] != len(self.level_counts)
            or not ((codes >= 0) & (codes < self.level_counts[levels])).all()
        ):
            raise ValueError("these rows do not fit the trees")
        logits = np.zeros((self.outputs, len(inputs)))
        nodes = self.columns, self.thresholds, self.side_starts, self.children.ravel(), self.values
        at = np.empty(_TILE_ROWS, np.uint32)
        _walk(np.ascontiguousarray(inputs, np.float32), self.roots, *nodes, self.sides, at, logits)
        return logits.T


@entry_point(
    *(float32[:, ::1], int32[::1], uint32[::1], float32[::1], int32[::1], uint32[::1]),
    *(float32[::1], uint8[::1], uint32[::1], float64[:, ::1]),
)
def _walk(
    inputs: np.ndarray,
    roots: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    side_starts: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    sides: np.ndarray,
    at: np.ndarray,
    logits: np.ndarray,
) -> None:
    """A tile of rows steps down each tree together, so that no step waits for the one before."""
    rows, outputs, has_levels = inputs.shape[0], logits.shape[0], len(sides) > 0
    for start in range(0, rows, _TILE_ROWS):
        count = _TILE_ROWS if start + _TILE_ROWS < rows else rows - start
        for tree in range(len(roots)):
            for row in range(count):
                at[row] = roots[tree]
            moved = 1
            while moved:
                moved = 0
                for row in range(count):
                    node = at[row]
                    value = inputs[np.uint64(start + row), columns[node]]
                    side = np.uint64(value > thresholds[node])
                    if has_levels and side_starts[node] >= 0:
                        side = np.uint64(sides[side_starts[node] + np.int64(value)])
                    at[row] = child = children[np.uint64(2) * node + side]
                    moved |= child ^ node
            for row in range(count):
                logits[tree % outputs, start + row] += values[at[row]]
