"""The one forward and one backward pass, for training, validation and prediction alike."""

from nnclass.engine.compiler import compiled
from nnclass.engine.lookup import add_lookups, add_table_gradient, gather_entries
from nnclass.engine.memory import Pointer, floats, integers, layer_at, prefetch
from nnclass.engine.nonlinear import activate, cross_entropy, drop_units
from nnclass.engine.products import add_layer_gradient, apply_weights
from nnclass.engine.records import LANES, TILE_ROWS, Record

_ROWS_AHEAD = 16


@compiled
def pass_rows(
    network: Record,
    rows: Record,
    first: int,
    last: int,
    step: int,
    scratch: int,
    gradient: int,
    logits: int,
) -> float:
    """The summed loss of rows first..last of the visiting order, a tile at a time.

    Adds their summed gradient to `gradient` and writes their `logits`, where those addresses are
    not 0.
    """
    space = floats(scratch)
    parameters = floats(network.parameters)
    layers = network.layers
    depth = network.depth
    loss = 0.0
    for start in range(first, last, TILE_ROWS):
        count = TILE_ROWS if start + TILE_ROWS < last else last - start
        panels = (count + LANES - 1) // LANES
        key = rows.seed + (step * 64 << 32) + start
        if rows.panels:
            inputs = floats(rows.panels) + start // LANES * layer_at(layers, 0).input_stride
            labels = floats(rows.panel_labels) + start
        else:
            inputs = space + network.inputs
            labels = space + network.labels
            _gather(layer_at(layers, 0), rows, start, count, inputs, labels)

        for index in range(depth):
            layer = layer_at(layers, index)
            source = space + layer_at(layers, index - 1).values if index else inputs
            apply_weights(layer, parameters, source, space + layer.values, panels, False)
            if index == 0 and network.slots:
                gather_entries(network, rows, scratch, start, count, key + (63 << 32))
                add_lookups(network, layer, scratch, count)
            if index < depth - 1:
                activate(network.activation, layer, space, panels)
                if rows.unit_masks:
                    drop_units(layer, space, panels, floats(rows.unit_masks), key + (index << 32))

        output = layer_at(layers, depth - 1)
        if logits:
            _scatter(output, space, count, floats(logits) + start * output.outputs)
        if rows.labels:
            weights = space + network.row_weights
            for place in range(panels * LANES if rows.weights else 0):
                row = integers(rows.order)[start + place] if place < count else -1
                weights[place] = floats(rows.weights)[row] if row >= 0 else 0.0
            loss += cross_entropy(output, space, labels, weights, rows.weights, panels)
        if not gradient:
            continue

        for index in range(depth - 1, -1, -1):
            layer = layer_at(layers, index)
            source = space + layer_at(layers, index - 1).values if index else inputs
            deltas = space + layer.deltas
            turned = space + network.turned
            add_layer_gradient(layer, floats(gradient), source, deltas, turned, panels)
            if index:
                below = space + layer_at(layers, index - 1).deltas
                apply_weights(layer, parameters, deltas, below, panels, True)
            elif network.slots:
                add_table_gradient(network, layer, scratch, count, floats(gradient))
    return loss


@compiled
def _gather(
    layer: Record, rows: Record, first: int, count: int, inputs: Pointer, labels: Pointer
) -> None:
    """Copy rows into panels. Spare lanes repeat the last row under the label -1."""
    order = integers(rows.order) + first
    width = layer.inputs
    for place in range((count + LANES - 1) // LANES * LANES):
        row = order[place if place < count else count - 1]
        numbers = floats(rows.numbers) + row * width
        if first + place + _ROWS_AHEAD < rows.count:  # Shuffled rows are seldom in cache.
            later = floats(rows.numbers) + order[place + _ROWS_AHEAD] * width
            for column in range(0, width + 15, 16):
                prefetch(later + column)
        lane = inputs + (place // LANES * layer.input_stride + place % LANES)
        for column in range(width):
            lane[column * LANES] = numbers[column]
        labels[place] = floats(rows.labels)[row] if rows.labels and place < count else -1.0


@compiled
def _scatter(layer: Record, space: Pointer, count: int, logits: Pointer) -> None:
    width = layer.outputs
    for place in range(count):
        lane = space + (layer.values + place // LANES * layer.output_stride + place % LANES)
        for unit in range(width):
            logits[place * width + unit] = lane[unit * LANES]
