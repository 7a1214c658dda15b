"""A group lasso on each input's first-layer weights, so that a network can ignore useless ones."""

import numpy as np

from nnclass.engine.network import Network
from nnclass.engine.trainer import TablePlan

_CURVE_PULL = 0.3  # A curve's heights are sums of rises, which partly cancel.


class InputShrinker:
    """`strength` is in standard errors: about how strong an input's evidence must be to last."""

    def __init__(self, network: Network, lookup: TablePlan, strength: float, batches: int) -> None:
        arrays = network.arrays()
        self._dense = arrays["weights0"]
        self._table = arrays.get("table")
        # Adam moves a weight by its gradient over that gradient's noise in one batch.
        self._pull = strength / np.sqrt(batches)
        sizes = np.array([*lookup.knots, *lookup.level_counts], int)
        self._sizes = sizes
        self._starts = sizes.cumsum() - sizes
        curves = self._starts[: len(lookup.knots)]
        level_rate = lookup.groups[0][1] if lookup.groups else 0
        self._rates = np.append(
            lookup.knot_rates[curves] * np.sqrt(sizes[: len(curves)]) * _CURVE_PULL,
            np.full(len(lookup.level_counts), level_rate),
        )

    def shrink(self, distance: float) -> None:
        """`distance` is the sum of the step sizes since the last call."""
        pull = self._pull * distance
        self._dense *= _kept(np.sqrt(np.square(self._dense).mean(axis=0)), pull)
        if self._table is not None and len(self._sizes):
            rows = self._table[: self._sizes.sum()]
            squares = np.add.reduceat(np.square(rows).mean(axis=1), self._starts) / self._sizes
            rows *= _kept(np.sqrt(squares), pull * self._rates).repeat(self._sizes)[:, None]


def _kept(sizes: np.ndarray, pull: np.ndarray | float) -> np.ndarray:
    return np.maximum(0, 1 - pull / (sizes + 1e-30)).astype(np.float32)
