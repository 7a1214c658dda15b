"""The compiled functions that Python calls. Every argument is a 64-bit address or count.

They and all that they call work on raw pointers, check no bounds, and never allocate or raise.
"""

import numpy as np

from nnclass.engine.forest import NODE, WALKS_AT_ONCE
from nnclass.engine.memory import (
    Pointer,
    compiled,
    doubles,
    features_at,
    floats,
    integers,
    longs,
    network_at,
    node_at,
    octets,
    plan_at,
    rows_at,
    smaller,
    stack_at,
    unsigned_integers,
)
from nnclass.engine.passes import pass_rows
from nnclass.engine.reading import read_features
from nnclass.engine.records import CACHE_LINE_BYTES, DOUBLE_BYTES, FLOAT_BYTES, LANES, TILE_ROWS
from nnclass.engine.training import take_steps
from nnclass.engine.vectors import load, store

_NODE_WORDS = NODE.itemsize // np.uint32().itemsize
_CHILDREN_WORD = _NODE_WORDS - 2  # A node ends with its two children.
_OVER_RELAXATION = 1.4  # Overshooting each coordinate is quicker where they are correlated.
_NEGLIGIBLE_PROGRESS = 1e-3


def evaluate(network_record: int, rows_record: int, scratch: int, logits: int) -> float:
    """Return the summed loss of the rows, and write their logits unless that address is 0."""
    rows = rows_at(rows_record, 0)
    return pass_rows(network_at(network_record, 0), rows, 0, rows.count, 0, scratch, 0, logits)


def train(plan_record: int, first_step: int, steps: int, thread: int, threads: int) -> None:
    """Do one thread's share of `steps` training steps."""
    take_steps(plan_at(plan_record, 0), first_step, steps, thread, threads)


def read(features_record: int, values: int, rows_record: int) -> None:
    """Fill a network's inputs from `values`, which are float64 (variables, rows)."""
    rows = rows_at(rows_record, 0)
    read_features(features_at(features_record, 0), values, rows.count, rows)


def predict(stack_record: int, values: int, row_count: int, workspace: int, logits: int) -> None:
    """Write float32 `logits` (networks, rows, outputs) from float64 `values` (variables, rows).

    The workspace starts with a zeroed record of rows, for the tile in hand.
    """
    stack = stack_at(stack_record, 0)
    tile = rows_at(workspace, 0)
    tile.numbers = workspace + FLOAT_BYTES * stack.numbers
    tile.fractions = workspace + FLOAT_BYTES * stack.fractions
    tile.cells = workspace + FLOAT_BYTES * stack.cells
    tile.order = stack.order
    scratch = workspace + FLOAT_BYTES * stack.scratch
    scratch += -scratch % CACHE_LINE_BYTES
    for member in range(stack.count):
        network = network_at(stack.networks, member)
        features = features_at(stack.features, member)
        for start in range(0, row_count, TILE_ROWS):
            tile.count = smaller(TILE_ROWS, row_count - start)
            read_features(features, values + DOUBLE_BYTES * start, row_count, tile)
            tile_logits = logits + FLOAT_BYTES * (member * row_count + start) * stack.outputs
            pass_rows(network, tile, 0, tile.count, 0, scratch, 0, tile_logits)


def walk_trees(
    inputs: int,
    row_count: int,
    column_count: int,
    trees: int,
    tree_count: int,
    nodes: int,
    side_starts: int,
    sides: int,
    values: int,
    walks: int,
    logits: int,
) -> None:
    """Add each tree's leaf to float64 `logits` (outputs, rows). See `Forest` for the arrays.

    A walk takes one row down one tree. Those that go together are of many rows down one tree, or of
    a few rows down several. `sides` is 0 if no split is on levels.
    """
    positions = longs(walks)  # The node that each walk has reached.
    row_starts = positions + WALKS_AT_ONCE  # Where its row starts in `inputs`.
    for first_row in range(0, row_count, WALKS_AT_ONCE):
        end_row = smaller(first_row + WALKS_AT_ONCE, row_count)
        trees_at_once = WALKS_AT_ONCE // (end_row - first_row)
        first_tree = 0
        while first_tree < tree_count:
            end_tree = smaller(first_tree + trees_at_once, tree_count)
            walk_count = 0
            for tree in range(first_tree, end_tree):
                root = unsigned_integers(trees)[2 * tree]
                for row in range(first_row, end_row):
                    positions[walk_count] = root
                    row_starts[walk_count] = row * column_count
                    walk_count += 1
            _walk_to_leaves(positions, row_starts, walk_count, inputs, nodes, side_starts, sides)
            walk = 0
            for tree in range(first_tree, end_tree):
                output = unsigned_integers(trees)[2 * tree + 1]
                output_logits = doubles(logits) + output * row_count
                for row in range(first_row, end_row):
                    output_logits[row] += floats(values)[positions[walk]]
                    walk += 1
            first_tree = end_tree


@compiled
def _walk_to_leaves(
    positions: Pointer,
    row_starts: Pointer,
    walk_count: int,
    inputs: int,
    nodes: int,
    side_starts: int,
    sides: int,
) -> None:
    """All the walks step down together, so that no step waits for the one before."""
    children = unsigned_integers(nodes) + _CHILDREN_WORD
    changed_bits = 1
    while changed_bits:
        changed_bits = 0
        for walk in range(walk_count):
            position = positions[walk]
            node = node_at(nodes, position)
            value = floats(inputs)[row_starts[walk] + node.column]
            side = np.int64(value > node.threshold)
            if sides and integers(side_starts)[position] >= 0:
                side = np.int64(octets(sides)[integers(side_starts)[position] + np.int64(value)])
            child = children[position * _NODE_WORDS + side]
            positions[walk] = child
            changed_bits |= child ^ position


def descend_coordinates(
    curvatures: int,
    slopes: int,
    rises: int,
    thresholds: int,
    values: int,
    problems: int,
    size: int,
    padded: int,
    most_sweeps: int,
) -> None:
    """Move `values` to each quadratic's minimum. See `minimise_quadratics` for the arrays.

    `rises` start at 0, and gather how the slopes change. Kept apart from the slopes, they lose
    nothing that matters to single precision.
    """
    for problem in range(problems):
        own_slopes = doubles(slopes) + problem * size
        own_rises = floats(rises) + problem * padded
        own_values = doubles(values) + problem * size
        progress = 0.0
        for sweep in range(most_sweeps):
            moved = 0.0
            for at in range(size):
                line = floats(curvatures) + (problem * size + at) * padded
                reach = _OVER_RELAXATION / line[at]
                free = own_values[at] - reach * (own_slopes[at] + own_rises[at])
                value = _shrunk(free, reach * doubles(thresholds)[at])
                move = value - own_values[at]
                if move:
                    own_values[at] = value
                    moved += line[at] * move * move
                    for lane in range(0, padded, LANES):
                        store(own_rises + lane, load(own_rises + lane) + load(line + lane) * move)
            progress += moved
            if sweep > 0 and moved * sweep <= _NEGLIGIBLE_PROGRESS * progress:
                break


@compiled
def _shrunk(value: float, pull: float) -> float:
    """Move a value towards 0 by `pull`, but not past it."""
    if value > pull:
        return value - pull
    return value + pull if value < -pull else 0.0
