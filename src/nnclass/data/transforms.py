"""What `dataset.transform` can do to a number, and the way back."""

from collections.abc import Callable
from functools import partial

import numpy as np

TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log10": np.log10,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
_INVERSES: dict[str, Callable[[float], float]] = {
    "log10": partial(np.power, 10.0),
    "log": np.exp,
    "log1p": np.expm1,
    "sqrt": np.square,
}


def untransformed(value: float, transform: str | None) -> float:
    return float(_INVERSES[transform](value) if transform else value)
