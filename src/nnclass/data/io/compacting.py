"""Text cells as floats when nothing is lost by it, which saves time and memory later."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_EXACT_BELOW = 1e15


def compact(cells: pa.Array, missing: Sequence[str]) -> pa.Array:
    def unmarked(part: pa.Array) -> pa.Array:
        return pc.if_else(pc.is_in(part, pa.array(missing)), None, part)

    def as_floats() -> pa.Array:
        with suppress(pa.ArrowInvalid):
            return pc.cast(cells, pa.float64())
        return pc.cast(unmarked(cells), pa.float64())

    if cells.null_count == len(cells):
        return cells
    with suppress(pa.ArrowInvalid):
        try:  # A failing cast is slow, so try a few first.
            pc.cast(cells[:64], pa.float64())
        except pa.ArrowInvalid:
            pc.cast(unmarked(cells[:64]), pa.float64())
        numbers = as_floats().to_numpy(zero_copy_only=False)
        if not _may_be_codes(cells, numbers):
            return pa.array(numbers)
    return cells


def _may_be_codes(cells: pa.Array, numbers: np.ndarray) -> bool:
    """With a leading zero, or more digits than a float holds."""
    starts = np.frombuffer(cells.buffers()[1], np.int32)[cells.offset :][: len(cells) + 1]
    first = np.frombuffer(cells.buffers()[2], np.uint8).take(starts[:-1], mode="clip")
    # Of numbers, only those below 1 start with a zero by right: 0.5, but not 042 or 00.
    if ((first == ord("0")) & (numbers >= 1)).any():
        return True
    return bool(np.fmax.reduce(numbers) >= _EXACT_BELOW or np.fmin.reduce(numbers) <= -_EXACT_BELOW)
