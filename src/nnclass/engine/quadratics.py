"""Minimising quadratics with a lasso penalty, by coordinate descent."""

import numpy as np

from nnclass.engine.machine_code import run_kernel
from nnclass.engine.records import LANES, Buffer, round_up

_CURVATURES = Buffer(np.float32, ("problems", "size", "padded"))
_SLOPES = Buffer(np.float64, ("problems", "size"))
_RISES = Buffer(np.float32, ("problems", "padded"), written=True)
_THRESHOLDS = Buffer(np.float64, ("size",))
_VALUES = Buffer(np.float64, ("problems", "size"), written=True)


def minimise_quadratics(
    curvatures: np.ndarray,
    slopes: np.ndarray,
    thresholds: np.ndarray,
    start: np.ndarray,
    most_sweeps: int,
) -> np.ndarray:
    """Return each problem's x that minimises g'd + d'Hd / 2 + t'|x|, where d = x - `start`.

    The `curvatures` H are (problems, size, size), with positive diagonals. The `slopes` g and
    `start` are (problems, size). All problems share the `thresholds` t.
    """
    problems, size = start.shape
    padded = round_up(size, LANES)
    lengths = {"problems": problems, "size": size, "padded": padded}
    padded_curvatures = np.zeros((problems, size, padded), np.float32)
    padded_curvatures[..., :size] = curvatures
    rises = np.zeros((problems, padded), np.float32)
    values = start.copy()
    run_kernel(
        "descend_coordinates",
        _CURVATURES.address("curvatures", padded_curvatures, lengths),
        _SLOPES.address("slopes", slopes, lengths),
        _RISES.address("rises", rises, lengths),
        _THRESHOLDS.address("thresholds", thresholds, lengths),
        _VALUES.address("values", values, lengths),
        problems,
        size,
        padded,
        most_sweeps,
    )
    return values
