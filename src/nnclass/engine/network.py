"""A network's parameters, laid out for the compiled passes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nnclass.engine import kernels
from nnclass.engine.addresses import FilledRecord
from nnclass.engine.records import (
    ACTIVATIONS,
    LANES,
    LAYER,
    LOGITS,
    MASK_STARTS,
    NETWORK,
    ROWS,
    SCRATCH,
    TILE_ROWS,
    aligned_zeros,
    round_up,
)


@dataclass(frozen=True)
class NetworkInputs:
    """C-contiguous inputs with one row per observation."""

    numbers: np.ndarray  # float32 (rows, inputs)
    cells: np.ndarray | None = None  # int32 (rows, slots): table rows, curves first; -1 for none
    fractions: np.ndarray | None = None  # float32 (rows, curves): the way to the next table row
    labels: np.ndarray | None = None  # float32 (rows,)
    weights: np.ndarray | None = None  # float32 (rows,), with a mean of 1

    def __len__(self) -> int:
        return len(self.numbers)


@dataclass(frozen=True)
class TableShape:
    """The size of a first layer's lookup table."""

    rows: int = 0
    curves: int = 0
    slots: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.curves <= self.slots or self.rows < min(self.slots, 1):
            raise ValueError(f"no lookup table has the shape {self}")


class Network:
    """Layers of the given sizes, such as (20, 8, 3), over one flat float32 parameter array."""

    def __init__(
        self, sizes: tuple[int, ...], activation: str, table: TableShape | None = None
    ) -> None:
        if len(sizes) < 2 or sizes[0] < 0 or min(sizes[1:]) < 1:
            raise ValueError(f"no network has layers of the sizes {sizes}")
        self.sizes = sizes
        self.table_shape = table = table or TableShape()
        self.table_width = round_up(sizes[1], LANES)
        self.layers = layers = np.zeros(len(sizes) - 1, LAYER.dtype)
        for layer, (inputs, outputs) in zip(layers, pairwise(sizes), strict=True):
            layer["inputs"] = inputs
            layer["outputs"] = outputs
            layer["weight_stride"] = round_up(inputs, 4)
            layer["input_stride"], layer["output_stride"] = map(_panel_stride, (inputs, outputs))

        parameters = Allocator()
        layers["weights"] = [
            parameters.take(n) for n in layers["outputs"] * layers["weight_stride"]
        ]
        self.bias_start = parameters.used
        layers["biases"] = [parameters.take(n) for n in layers["outputs"]]
        self.table_start = parameters.take(table.rows * self.table_width)
        self.parameters = aligned_zeros(parameters.used)

        panels = TILE_ROWS // LANES
        entries = TILE_ROWS * (table.slots + table.curves)
        scratch = Allocator()
        for name in "values", "deltas":
            layers[name] = [scratch.take(panels * stride) for stride in layers["output_stride"]]
        self._fields = {
            "size": parameters.used,
            "activation": ACTIVATIONS.index(activation),
            "depth": len(layers),
            "layers": layers,
            "table": self.table_start,
            "table_width": self.table_width,
            "curves": table.curves,
            "slots": table.slots,
            "inputs": scratch.take(panels * layers[0]["input_stride"]),
            "labels": scratch.take(TILE_ROWS),
            "row_weights": scratch.take(TILE_ROWS),
            "entry_cells": scratch.take(entries),
            "entry_weights": scratch.take(entries),
            "row_sums": scratch.take(2 * self.table_width),
            "turned": scratch.take(TILE_ROWS * LANES),
            "scratch_size": scratch.used,
        }
        self.lengths = {
            "parameters": parameters.used,
            "scratch": scratch.used,
            "inputs": sizes[0],
            "outputs": sizes[-1],
            "slots": table.slots,
            "curves": table.curves,
            "panel_stride": int(layers[0]["input_stride"]),
            "lanes": LANES,
            "layers": len(layers),
            "unit_masks": MASK_STARTS + max(sizes[1:]) * LANES,
            "value_masks": MASK_STARTS + table.slots,
        }
        # About the multiply-adds of one forward pass, with an allowance for the loss.
        self.work_per_row = self.table_start + table.slots * self.table_width + 100

    def arrays(self, flat: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Named views of the parameters, or of any array that is laid out like them."""
        flat = self.parameters if flat is None else flat
        views = {}
        for index, layer in enumerate(self.layers):
            outputs = layer["outputs"]
            stride = layer["weight_stride"]
            weights = flat[layer["weights"] :][: outputs * stride].reshape(outputs, stride)
            views[f"weights{index}"] = weights[:, : layer["inputs"]]
            views[f"biases{index}"] = flat[layer["biases"] :][:outputs]
        if self.table_shape.rows:
            views["table"] = flat[self.table_start :].reshape(-1, self.table_width)[
                :, : self.sizes[1]
            ]
        return views

    def logits(self, rows: NetworkInputs) -> np.ndarray:
        """float32 (rows, outputs)."""
        logits = np.empty((len(rows), self.sizes[-1]), np.float32)
        Evaluator(self, rows).run(self.parameters, logits)
        return logits

    def record(self) -> FilledRecord:
        return FilledRecord(NETWORK, self.lengths, parameters=self.parameters, **self._fields)

    def rows_record(self, rows: NetworkInputs, order: np.ndarray) -> FilledRecord:
        """Refuses rows that do not fit this network."""
        lengths = self.lengths | {"rows": len(rows), "panels": 0}
        record = FilledRecord(ROWS, lengths, **vars(rows), order=order, count=len(rows))
        if rows.cells is not None:
            _check_cells(rows.cells, self.table_shape)
        if rows.labels is not None:
            _check_labels(rows.labels, classes=max(2, self.sizes[-1]))
        return record


class Evaluator:
    """Runs a network forward over fixed rows, as often as training needs."""

    def __init__(self, network: Network, rows: NetworkInputs) -> None:
        self._rows = rows
        self._lengths = network.lengths | {"rows": len(rows), "threads": 1}
        self._network_record = network.record()
        self._rows_record = network.rows_record(rows, np.arange(len(rows), dtype=np.int32))
        self._scratch = aligned_zeros(1, network.lengths["scratch"])
        self._scratch_address = SCRATCH.address("scratch", self._scratch, self._lengths)

    def run(self, parameters: np.ndarray, logits: np.ndarray | None = None) -> float:
        """The summed loss. Fills `logits`, if given."""
        self._network_record.point("parameters", parameters, self._lengths)
        return kernels.evaluate(
            self._network_record.address,
            self._rows_record.address,
            self._scratch_address,
            LOGITS.address("logits", logits, self._lengths),
        )

    def loss(self, parameters: np.ndarray) -> float:
        if self._rows.labels is None:
            raise ValueError("a loss needs labels")
        return self.run(parameters) / len(self._rows)


def _check_cells(cells: np.ndarray, table: TableShape) -> None:
    # A curve reads the table row after its cell too, and cannot go without a cell.
    for part, lowest, highest in (
        (cells, -1, table.rows - 1),
        (cells[:, : table.curves], 0, table.rows - 2),
    ):
        if part.size and not lowest <= part.min() <= part.max() <= highest:
            raise ValueError("the engine's cells must lie within the lookup table")


def _check_labels(labels: np.ndarray, classes: int) -> None:
    if not (labels == labels.clip(0, classes - 1).round()).all():
        raise ValueError(f"the engine's labels must be whole numbers from 0 to {classes - 1}")


def _panel_stride(units: int) -> int:
    """Room for a multiple of four units, avoiding the strides at which cache lines collide."""
    padded = round_up(units, 4)
    return (padded + (padded % 8 == 0)) * LANES


class Allocator:
    def __init__(self) -> None:
        self.used = 0

    def take(self, size: int) -> int:
        start = self.used
        self.used += round_up(int(size), LANES)
        return start
