"""The records that Python fills in and compiled code reads.

Rows travel in panels: 32 rows side by side, one vector per unit, shaped (panels, units, 32).
A tile is the few panels that pass through every layer together while they are in cache.
Offsets and strides count float32 elements.
"""

import math
from typing import Any

import numpy as np

from nnclass.engine.addresses import Buffer, Layout

Record = Any

LANES = 32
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

LAYER = Layout(
    "inputs outputs "
    "weights weight_stride biases "  # Within the parameters.
    "input_stride output_stride "  # From one panel to the next.
    "values deltas"  # Within a thread's scratch space.
)
NETWORK = Layout(
    "size activation tile_rows scratch_size "
    "table table_width curves slots "  # Of a row's `slots` cells, `curves` interpolate.
    "inputs labels row_weights entry_cells entry_weights row_sums",  # Within the scratch space.
    parameters=_LIKE_PARAMETERS,
)
ROWS = Layout(
    "count",
    numbers=Buffer(np.float32, ("rows", "inputs")),
    cells=Buffer(np.int32, ("rows", "slots")),
    fractions=Buffer(np.float32, ("rows", "curves")),
    labels=Buffer(np.float32, ("rows",), optional=True),
    weights=Buffer(np.float32, ("rows",), optional=True),
    order=Buffer(np.int32, ("rows",)),  # The rows to visit.
    # `numbers` and `labels` already in panels, when every step visits every row.
    panels=Buffer(np.float32, ("panels", "panel_stride"), optional=True),
    panel_labels=Buffer(np.float32, ("panels", "lanes"), optional=True),
)
NOISE = Layout(
    "first_value_slot seed",
    unit_masks=Buffer(np.float32, ("unit_masks",), optional=True),
    value_masks=Buffer(np.float32, ("value_masks",), optional=True),
)
SEGMENT = Layout("start rows width penalised first_knot", "rate")
PLAN = Layout(
    "optimizer batch_rows chunks parts "
    "first_step",  # The step that `step_sizes` and `losses` begin with.
    "l2 weight_decay momentum variance_decay averaging",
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


def aligned_zeros(*shape: int) -> np.ndarray:
    """float32 zeros that start on a cache line."""
    size = math.prod(shape)
    spare = np.zeros(size + LANES, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
