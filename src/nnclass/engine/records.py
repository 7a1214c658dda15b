"""The records that Python fills in and compiled code reads.

Rows travel in panels: 32 rows side by side, one vector per unit, shaped (panels, units, 32).
A tile is the few panels that pass through every layer together while they are in cache.
Offsets and strides count float32 elements.
"""

import math
from typing import Any

import numpy as np

from nnclass.engine.addresses import Buffer, RecordType

type Record = Any

LANES = 32
TILE_ROWS = 256
ACTIVATIONS = ("sigmoid", "centred_sigmoid", "tanh", "relu", "silu")
SIGMOID, CENTRED_SIGMOID, TANH, RELU, SILU = range(5)
# L-BFGS takes its own steps, so for it the engine only leaves the gradient.
OPTIMIZERS = ("gd", "momentum", "adam", "lbfgs")
DESCENT, MOMENTUM, ADAM, GRADIENT_ONLY = range(4)
MASK_STARTS = 8192
COUNTER_SPACING = 16  # Counters sit two cache lines apart, so that each has its own.

_LIKE_PARAMETERS = Buffer(np.float32, ("parameters",), written=True)
SCRATCH = Buffer(np.float32, ("threads", "scratch"), written=True)
LOGITS = Buffer(np.float32, ("rows", "outputs"), written=True, optional=True)

LAYER = RecordType(
    "inputs outputs "
    "weights weight_stride biases "  # Within the parameters.
    "input_stride output_stride "  # From one panel to the next.
    "values deltas"  # Within a thread's scratch space.
)
NETWORK = RecordType(
    "size depth activation scratch_size "
    "table table_width curves slots "  # Of a row's `slots` cells, `curves` interpolate.
    # Within the scratch space:
    "inputs labels row_weights entry_cells entry_weights row_sums turned",
    layers=Buffer(LAYER.dtype, ("layers",)),
    parameters=_LIKE_PARAMETERS,
)
ROWS = RecordType(
    "count first_value_slot seed",
    numbers=Buffer(np.float32, ("rows", "inputs")),
    cells=Buffer(np.int32, ("rows", "slots")),
    fractions=Buffer(np.float32, ("rows", "curves")),
    labels=Buffer(np.float32, ("rows",), optional=True),
    weights=Buffer(np.float32, ("rows",), optional=True),
    order=Buffer(np.int32, ("rows",)),  # The rows to visit.
    # `numbers` and `labels` already in panels, when every step visits every row.
    panels=Buffer(np.float32, ("panels", "panel_stride"), optional=True),
    panel_labels=Buffer(np.float32, ("panels", "lanes"), optional=True),
    # Pools of dropout factors.
    unit_masks=Buffer(np.float32, ("unit_masks",), optional=True),
    value_masks=Buffer(np.float32, ("value_masks",), optional=True),
)
SEGMENT = RecordType("start rows width penalised first_knot", "rate")
PLAN = RecordType(
    "optimizer batch_rows chunks parts segment_count "
    "first_step",  # The step that `step_sizes` and `losses` begin with.
    "l2 weight_decay momentum variance_decay averaging",
    network=Buffer(NETWORK.dtype, ("one",)),
    rows=Buffer(ROWS.dtype, ("one",)),
    segments=Buffer(SEGMENT.dtype, ("segments",)),
    gradients=Buffer(np.float32, ("chunks", "parameters"), written=True),
    velocity=_LIKE_PARAMETERS,
    variance=_LIKE_PARAMETERS,
    average=Buffer(np.float32, ("parameters",), written=True, optional=True),
    knot_shares=Buffer(np.float32, ("knots",)),
    knot_rates=Buffer(np.float32, ("knots",)),
    scratch=SCRATCH,
    counters=Buffer(np.int64, ("counters",), written=True),
    step_sizes=Buffer(np.float64, ("steps",)),
    losses=Buffer(np.float64, ("steps",), written=True),
)

# How one variable becomes a network's dense input, or a cell of its lookup table.
SCALED, SQUASHED, INDICATOR, SCORED, CURVE, LEVEL, EXACT = range(7)
FEATURE = RecordType(
    "kind variable "
    "first "  # Its first row of the lookup table, or the level that it indicates.
    "knots count",  # Where its knots start, and the number of those or of its levels.
    "centre spread shift gain",
)
FEATURES = RecordType(
    "inputs slots curves",
    items=Buffer(FEATURE.dtype, ("features",)),  # The inputs, then the slots.
    knots=Buffer(np.float64, ("knots",)),
)
VALUES = Buffer(np.float64, ("variables", "rows"))
STACK = RecordType(
    "count outputs numbers cells fractions scratch",  # The last four are within a workspace.
    networks=Buffer(NETWORK.dtype, ("networks",)),
    features=Buffer(FEATURES.dtype, ("networks",)),
    order=Buffer(np.int32, ("tile",)),
)


def aligned_zeros(*shape: int) -> np.ndarray:
    """float32 zeros that start on a cache line."""
    size = math.prod(shape)
    spare = np.zeros(size + LANES, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
