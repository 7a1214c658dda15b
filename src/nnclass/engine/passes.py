"""The one forward and one backward pass, for training, validation and prediction alike."""

from nnclass.engine.layers import (
    activate,
    add_lookups,
    add_table_gradient,
    cross_entropy,
    drop_units,
    gather_entries,
    lane_offset,
)
from nnclass.engine.memory import Pointer, compiled, floats, integers, layer_at, prefetch, smaller
from nnclass.engine.products import add_layer_gradient, apply_weights, propagate_deltas
from nnclass.engine.records import CACHE_LINE_FLOATS, LANES, NO_LABEL, TILE_ROWS, Record

_ROWS_AHEAD = 16

# Dropout is drawn by hashing a key, in which the step, the layer and the row each have their bits.
_KEYS_PER_LAYER = 2**32
_KEYS_PER_STEP = 64 * _KEYS_PER_LAYER
_LOOKUP_KEYS = 63 * _KEYS_PER_LAYER


@compiled
def pass_rows(
    network: Record,
    rows: Record,
    first: int,
    end: int,
    step: int,
    scratch: int,
    gradient: int,
    logits: int,
) -> float:
    """Return the summed loss of the rows from `first` to `end` of the visiting order.

    Adds their summed gradient to `gradient` and writes their `logits`, where those addresses are
    not 0.
    """
    space = floats(scratch)
    input_layer = layer_at(network.layers, 0)
    output_layer = layer_at(network.layers, network.depth - 1)
    loss = 0.0
    for start in range(first, end, TILE_ROWS):
        count = smaller(TILE_ROWS, end - start)
        panels = count_panels(count)
        if rows.panels:
            inputs = floats(rows.panels) + start // LANES * input_layer.input_stride
            labels = floats(rows.panel_labels) + start
        else:
            inputs = space + network.inputs
            labels = space + network.labels
            _gather_rows(input_layer, rows, start, count, inputs, labels)
        _forward(network, rows, inputs, start, count, step, scratch)
        if logits:
            _copy_logits(output_layer, space, count, floats(logits) + start * output_layer.outputs)
        if rows.labels:
            weights = space + network.row_weights
            weighted = rows.weights != 0
            if weighted:
                _gather_weights(rows, start, count, weights)
            loss += cross_entropy(output_layer, space, labels, weights, weighted, panels)
        if gradient:
            _backward(network, inputs, count, scratch, floats(gradient))
    return loss


@compiled
def count_panels(row_count: int) -> int:
    """The number of panels that hold so many rows."""
    return (row_count + LANES - 1) // LANES


@compiled
def _forward(
    network: Record, rows: Record, inputs: Pointer, first: int, count: int, step: int, scratch: int
) -> None:
    """Leave each layer's values for a tile in the scratch space."""
    space = floats(scratch)
    panels = count_panels(count)
    mask_key = rows.seed + step * _KEYS_PER_STEP + first
    source = inputs
    for index in range(network.depth):
        layer = layer_at(network.layers, index)
        values = space + layer.values
        apply_weights(layer, floats(network.parameters), source, values, panels)
        if index == 0 and network.slots:
            gather_entries(network, rows, scratch, first, count, mask_key + _LOOKUP_KEYS)
            add_lookups(network, layer, scratch, count)
        if index < network.depth - 1:
            activate(network.activation, layer, space, panels)
            if rows.unit_masks:
                layer_key = mask_key + index * _KEYS_PER_LAYER
                drop_units(layer, space, panels, floats(rows.unit_masks), layer_key)
        source = values


@compiled
def _backward(
    network: Record, inputs: Pointer, count: int, scratch: int, gradient: Pointer
) -> None:
    """Add a tile's gradient, starting from the deltas of its output layer."""
    space = floats(scratch)
    panels = count_panels(count)
    spare = space + network.transposed_inputs
    for index in range(network.depth - 1, 0, -1):
        layer = layer_at(network.layers, index)
        below = layer_at(network.layers, index - 1)
        deltas = space + layer.deltas
        add_layer_gradient(layer, gradient, space + below.values, deltas, spare, panels)
        propagate_deltas(layer, floats(network.parameters), deltas, space + below.deltas, panels)
    layer = layer_at(network.layers, 0)
    add_layer_gradient(layer, gradient, inputs, space + layer.deltas, spare, panels)
    if network.slots:
        add_table_gradient(network, layer, scratch, count, gradient)


@compiled
def _gather_rows(
    layer: Record, rows: Record, first: int, count: int, inputs: Pointer, labels: Pointer
) -> None:
    """Copy a tile's rows into panels. Spare lanes repeat the last row, with no label."""
    order = integers(rows.order) + first
    width = layer.inputs
    for position in range(count_panels(count) * LANES):
        row = order[smaller(position, count - 1)]
        numbers = floats(rows.numbers) + row * width
        if first + position + _ROWS_AHEAD < rows.count:  # Shuffled rows are seldom in cache.
            later_numbers = floats(rows.numbers) + order[position + _ROWS_AHEAD] * width
            for column in range(0, width + CACHE_LINE_FLOATS - 1, CACHE_LINE_FLOATS):
                prefetch(later_numbers + column)
        lane = inputs + lane_offset(position, layer.input_stride)
        for column in range(width):
            lane[column * LANES] = numbers[column]
        if rows.labels and position < count:
            labels[position] = floats(rows.labels)[row]
        else:
            labels[position] = NO_LABEL


@compiled
def _gather_weights(rows: Record, first: int, count: int, weights: Pointer) -> None:
    """Copy a tile's row weights into panels. Spare lanes weigh nothing."""
    order = integers(rows.order) + first
    for position in range(count):
        weights[position] = floats(rows.weights)[order[position]]
    for position in range(count, count_panels(count) * LANES):
        weights[position] = 0.0


@compiled
def _copy_logits(layer: Record, space: Pointer, count: int, logits: Pointer) -> None:
    """Copy a tile's outputs from panels to `logits`, which are (rows, outputs)."""
    width = layer.outputs
    for row in range(count):
        lane = space + (layer.values + lane_offset(row, layer.output_stride))
        for unit in range(width):
            logits[row * width + unit] = lane[unit * LANES]
