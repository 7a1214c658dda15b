"""A network's parameters, laid out for the compiled passes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nnclass.engine.machine_code import run_kernel
from nnclass.engine.records import (
    ACTIVATIONS,
    COLUMNS_PER_BLOCK,
    LANES,
    LAYER,
    LOGITS,
    MASK_STARTS,
    NETWORK,
    NO_CELL,
    ROWS,
    SCRATCH,
    TILE_ROWS,
    FilledRecord,
    aligned_zeros,
    round_up,
)

_WORK_OF_LOSS = 100  # For one row, in multiply-adds.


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
        self.table_shape = table or TableShape()
        self.table_width = round_up(sizes[1], LANES)
        self.layers = _layer_records(sizes)

        # The parameters are every layer's weights, then every layer's biases, then the table.
        parameters = Allocator()
        for layer in self.layers:
            layer["weights"] = parameters.take(layer["outputs"] * layer["weight_stride"])
        self.bias_start = parameters.used
        for layer in self.layers:
            layer["biases"] = parameters.take(layer["outputs"])
        self.table_start = parameters.take(self.table_shape.rows * self.table_width)
        self.parameters = aligned_zeros(parameters.used)

        scratch_fields = self._lay_out_scratch()
        self._fields = {
            "size": parameters.used,
            "activation": ACTIVATIONS.index(activation),
            "depth": len(self.layers),
            "layers": self.layers,
            "table": self.table_start,
            "table_width": self.table_width,
            "curves": self.table_shape.curves,
            "slots": self.table_shape.slots,
            **scratch_fields,
        }
        self.lengths = {
            "parameters": parameters.used,
            "scratch": scratch_fields["scratch_size"],
            "inputs": sizes[0],
            "outputs": sizes[-1],
            "slots": self.table_shape.slots,
            "curves": self.table_shape.curves,
            "panel_stride": _panel_stride(sizes[0]),
            "lanes": LANES,
            "layers": len(self.layers),
            "unit_masks": MASK_STARTS + max(sizes[1:]) * LANES,
            "value_masks": MASK_STARTS + self.table_shape.slots,
        }
        # About the multiply-adds of one forward pass.
        lookup_work = self.table_shape.slots * self.table_width
        self.work_per_row = self.table_start + lookup_work + _WORK_OF_LOSS

    def _lay_out_scratch(self) -> dict[str, int]:
        """Give each layer its room in a thread's scratch space, and return the other offsets."""
        panels = TILE_ROWS // LANES
        entries = TILE_ROWS * (self.table_shape.slots + self.table_shape.curves)
        scratch = Allocator()
        for name in "values", "deltas":
            for layer in self.layers:
                layer[name] = scratch.take(panels * layer["output_stride"])
        return {
            "inputs": scratch.take(panels * self.layers[0]["input_stride"]),
            "labels": scratch.take(TILE_ROWS),
            "row_weights": scratch.take(TILE_ROWS),
            "entry_cells": scratch.take(entries),
            "entry_weights": scratch.take(entries),
            "row_sums": scratch.take(2 * self.table_width),
            "transposed_inputs": scratch.take(TILE_ROWS * LANES),
            "scratch_size": scratch.used,
        }

    def arrays(self, flat: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Return named views of the parameters, or of any array that is laid out like them."""
        flat = self.parameters if flat is None else flat
        views = {}
        for index, layer in enumerate(self.layers):
            outputs = layer["outputs"]
            stride = layer["weight_stride"]
            padded_weights = flat[layer["weights"] :][: outputs * stride].reshape(outputs, stride)
            views[f"weights{index}"] = padded_weights[:, : layer["inputs"]]
            views[f"biases{index}"] = flat[layer["biases"] :][:outputs]
        if self.table_shape.rows:
            padded_table = flat[self.table_start :].reshape(-1, self.table_width)
            views["table"] = padded_table[:, : self.sizes[1]]
        return views

    def logits(self, rows: NetworkInputs) -> np.ndarray:
        """Return the logits of the rows, as float32 (rows, outputs)."""
        logits = np.empty((len(rows), self.sizes[-1]), np.float32)
        Evaluator(self, rows).run(self.parameters, logits)
        return logits

    def record(self) -> FilledRecord:
        """Describe this network for compiled code."""
        return FilledRecord(NETWORK, self.lengths, parameters=self.parameters, **self._fields)

    def rows_record(self, rows: NetworkInputs, order: np.ndarray) -> FilledRecord:
        """Describe rows to be visited in `order`, or raise if they do not fit this network."""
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
        """Return the summed loss under these parameters, and fill `logits` if it is given."""
        self._network_record.point("parameters", parameters, self._lengths)
        return run_kernel(
            "evaluate",
            self._network_record.address,
            self._rows_record.address,
            self._scratch_address,
            LOGITS.address("logits", logits, self._lengths),
        )

    def loss(self, parameters: np.ndarray) -> float:
        """Return the mean loss under these parameters."""
        if self._rows.labels is None:
            raise ValueError("a loss needs labels")
        return self.run(parameters) / len(self._rows)


def _check_cells(cells: np.ndarray, table: TableShape) -> None:
    _check_cell_range(cells, NO_CELL, table.rows - 1)
    # A curve reads the table row after its cell too, and cannot go without a cell.
    _check_cell_range(cells[:, : table.curves], 0, table.rows - 2)


def _check_cell_range(cells: np.ndarray, lowest: int, highest: int) -> None:
    if cells.size and (cells.min() < lowest or cells.max() > highest):
        raise ValueError("the engine's cells must lie within the lookup table")


def _check_labels(labels: np.ndarray, classes: int) -> None:
    if not (labels == labels.clip(0, classes - 1).round()).all():
        raise ValueError(f"the engine's labels must be whole numbers from 0 to {classes - 1}")


def _layer_records(sizes: tuple[int, ...]) -> np.ndarray:
    """A LAYER record for each layer, with its sizes and strides but no offsets yet."""
    layers = np.zeros(len(sizes) - 1, LAYER.dtype)
    for layer, (inputs, outputs) in zip(layers, pairwise(sizes), strict=True):
        layer["inputs"] = inputs
        layer["outputs"] = outputs
        layer["weight_stride"] = round_up(inputs, COLUMNS_PER_BLOCK)
        layer["input_stride"] = _panel_stride(inputs)
        layer["output_stride"] = _panel_stride(outputs)
    return layers


def _panel_stride(units: int) -> int:
    """The distance between panels of so many units, with room for whole blocks of them."""
    padded_units = round_up(units, COLUMNS_PER_BLOCK)
    if padded_units % 8 == 0:  # At such a stride, panels would compete for the same cache lines.
        padded_units += 1
    return padded_units * LANES


class Allocator:
    """Hands out consecutive parts of one float32 array, each a whole number of vectors long."""

    def __init__(self) -> None:
        self.used = 0

    def take(self, size: int) -> int:
        """Reserve `size` elements, and return the offset of the first."""
        start = self.used
        self.used += round_up(int(size), LANES)
        return start
