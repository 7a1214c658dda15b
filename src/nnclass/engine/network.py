"""A network's parameters, laid out for the compiled passes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nnclass.engine import kernels
from nnclass.engine.records import (
    ACTIVATIONS,
    LANES,
    LAYER,
    NETWORK,
    NOISE,
    ROWS,
    aligned_zeros,
    filled,
    round_up,
)

_NO_NOISE = filled(NOISE)


@dataclass(frozen=True)
class Rows:
    """C-contiguous inputs with one row per observation."""

    numbers: np.ndarray  # float32 (rows, inputs)
    cells: np.ndarray | None = None  # int32 (rows, slots): table rows, curves first; -1 for none
    fractions: np.ndarray | None = None  # float32 (rows, curves): the way to the next table row
    labels: np.ndarray | None = None  # float32 (rows,)

    def __len__(self) -> int:
        return len(self.numbers)

    def record(self, order: np.ndarray, **replaced: np.ndarray) -> np.ndarray:
        return filled(ROWS, **vars(self) | replaced, order=order, count=len(order))


@dataclass(frozen=True)
class TableShape:
    """The size of a first layer's lookup table."""

    rows: int = 0
    curves: int = 0
    slots: int = 0


class Network:
    """Layers of the given sizes, such as (20, 8, 3), over one flat float32 parameter array."""

    def __init__(
        self, sizes: tuple[int, ...], activation: str, table: TableShape | None = None
    ) -> None:
        self.sizes = sizes
        self.table_shape = table = table or TableShape()
        self.table_width = round_up(sizes[1], LANES)
        self.layers = layers = np.zeros(len(sizes) - 1, LAYER)
        for layer, (inputs, outputs) in zip(layers, pairwise(sizes), strict=True):
            layer["inputs"], layer["outputs"] = inputs, outputs
            layer["weight_stride"] = round_up(inputs, 4)
            layer["input_stride"], layer["output_stride"] = map(_panel_stride, (inputs, outputs))

        parameters = _Allocator()
        layers["weights"] = [
            parameters.take(n) for n in layers["outputs"] * layers["weight_stride"]
        ]
        self.bias_start = parameters.used
        layers["biases"] = [parameters.take(n) for n in layers["outputs"]]
        self.table_start = parameters.take(table.rows * self.table_width)
        self.parameters = aligned_zeros(parameters.used)

        tile_rows = 256
        panels, entries = tile_rows // LANES, tile_rows * (table.slots + table.curves)
        scratch = _Allocator()
        for name in "values", "deltas":
            layers[name] = [scratch.take(panels * stride) for stride in layers["output_stride"]]
        self.record = filled(
            NETWORK,
            parameters=self.parameters,
            size=parameters.used,
            activation=ACTIVATIONS.index(activation),
            tile_rows=tile_rows,
            table=self.table_start,
            table_width=self.table_width,
            curves=table.curves,
            slots=table.slots,
            inputs=scratch.take(panels * layers[0]["input_stride"]),
            labels=scratch.take(tile_rows),
            entry_cells=scratch.take(entries),
            entry_weights=scratch.take(entries),
            row_sums=scratch.take(2 * self.table_width),
            scratch_size=scratch.used,
        )
        self.scratch_size = scratch.used
        # About the multiply-adds of one forward pass, with an allowance for the loss.
        self.work_per_row = self.table_start + table.slots * self.table_width + 100

    def arrays(self, flat: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Named views of the parameters, or of any array that is laid out like them."""
        flat = self.parameters if flat is None else flat
        views = {}
        for index, layer in enumerate(self.layers):
            outputs, stride = layer["outputs"], layer["weight_stride"]
            weights = flat[layer["weights"] :][: outputs * stride].reshape(outputs, stride)
            views[f"weights{index}"] = weights[:, : layer["inputs"]]
            views[f"biases{index}"] = flat[layer["biases"] :][:outputs]
        if self.table_shape.rows:
            views["table"] = flat[self.table_start :].reshape(-1, self.table_width)[
                :, : self.sizes[1]
            ]
        return views

    def logits(self, rows: Rows) -> np.ndarray:
        """float32 (rows, outputs)."""
        logits = np.empty((len(rows), self.sizes[-1]), np.float32)
        Evaluator(self, rows).run(self.parameters, logits.ctypes.data)
        return logits


class Evaluator:
    """Runs a network forward over fixed rows, as often as training needs."""

    def __init__(self, network: Network, rows: Rows) -> None:
        self._network, self._rows = network, rows
        self._order = np.arange(len(rows), dtype=np.int32)
        self._scratch = aligned_zeros(network.scratch_size)
        self._records = network.record.copy(), network.layers, rows.record(self._order), _NO_NOISE

    def run(self, parameters: np.ndarray, logits: int = 0) -> float:
        self._records[0]["parameters"] = parameters.ctypes.data
        return kernels.evaluate(*self._records, self._scratch.ctypes.data, logits)

    def loss(self, parameters: np.ndarray) -> float:
        return self.run(parameters) / len(self._rows)


def _panel_stride(units: int) -> int:
    """Room for a multiple of four units, avoiding the strides at which cache lines collide."""
    padded = round_up(units, 4)
    return (padded + (padded % 8 == 0)) * LANES


class _Allocator:
    def __init__(self) -> None:
        self.used = 0

    def take(self, size: int) -> int:
        start = self.used
        self.used += round_up(int(size), LANES)
        return start
