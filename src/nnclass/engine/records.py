"""The records that Python fills in and compiled code reads.

Rows travel in panels: 32 rows side by side, one vector per unit, shaped (panels, units, 32).
A tile is the few panels that pass through every layer together while they are in cache.
Offsets and strides count float32 elements. Fields marked "address" hold an array's address, or 0.
"""

from typing import Any

import numpy as np

Record = Any

LANES = 32
ACTIVATIONS = ("sigmoid", "centred_sigmoid", "tanh", "relu", "silu")
SIGMOID, CENTRED_SIGMOID, TANH, RELU, SILU = range(5)
# L-BFGS takes its own steps, so for it the engine only leaves the gradient.
OPTIMIZERS = ("gd", "momentum", "adam", "lbfgs")
DESCENT, MOMENTUM, ADAM, GRADIENT_ONLY = range(4)
MASK_STARTS = 8192
COUNTER_SPACING = 16  # Counters sit two cache lines apart, so that threads do not share one.


def _record(whole: str, real: str = "") -> np.dtype:
    fields = [(name, "i8") for name in whole.split()] + [(name, "f8") for name in real.split()]
    return np.dtype(fields, align=True)


LAYER = _record(
    "inputs outputs "
    "weights weight_stride biases "  # Within the parameters.
    "input_stride output_stride "  # From one panel to the next.
    "values deltas"  # Within a thread's scratch space.
)
NETWORK = _record(
    "parameters "  # Address.
    "size activation tile_rows scratch_size "
    "table table_width curves slots "  # Of a row's `slots` cells, `curves` interpolate.
    "inputs labels entry_cells entry_weights row_sums"  # Within a thread's scratch space.
)
ROWS = _record(
    "numbers cells fractions labels "  # Addresses of arrays with rows first.
    "order "  # Address of the rows to visit.
    "panels "  # Address of `numbers` already in panels, when every step visits every row.
    "count"
)
NOISE = _record("unit_masks value_masks first_value_slot seed")  # Two addresses, then numbers.
SEGMENT = _record("start rows width penalised first_knot", "rate")
PLAN = _record(
    "gradients velocity variance average step_sizes knot_shares knot_rates "  # Addresses.
    "scratch counters losses "  # Addresses.
    "optimizer batch_rows chunks parts",
    "l2 weight_decay momentum variance_decay averaging",
)


def filled(kind: np.dtype, **fields: Any) -> np.ndarray:
    """A one-record array. The caller keeps alive each array whose address it gives."""
    record = np.zeros(1, kind)
    for name, value in fields.items():
        if value is not None:
            record[name] = value.ctypes.data if isinstance(value, np.ndarray) else value
    return record


def aligned_zeros(size: int) -> np.ndarray:
    """float32 zeros that start on a cache line."""
    spare = np.zeros(size + LANES, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size]


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
