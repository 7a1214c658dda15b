"""The parts of a layer besides its matrix products, each with its derivative.

They are the first layer's table lookups, the hidden layers' activations and dropout, and the
output layer's cross-entropy. Each works on one tile, in a thread's scratch space.
"""

import numpy as np

from nnclass.engine.memory import Pointer, compiled, floats, integers
from nnclass.engine.records import CENTRED_SIGMOID, LANES, MASK_STARTS, RELU, SILU, TANH, Record
from nnclass.engine.vectors import (
    Vector,
    broadcast,
    exp,
    load,
    log,
    sigmoid,
    store,
    total,
    where_equal,
    where_less,
)


@compiled
def lane_offset(row: int, panel_stride: int) -> int:
    """Where a row's first unit is within a tile. Its other units follow, LANES apart."""
    return row // LANES * panel_stride + row % LANES


@compiled
def gather_entries(
    network: Record, rows: Record, scratch: int, first: int, count: int, mask_key: int
) -> None:
    """List the table offset and weight of every entry that a tile's rows look up.

    A curve is two neighbouring entries, so its cost does not grow with its knots.
    """
    curves = network.curves
    slots = network.slots
    width = network.table_width
    order = integers(rows.order) + first
    for row in range(count):
        cells = integers(rows.cells) + order[row] * slots
        fractions = floats(rows.fractions) + order[row] * curves
        offsets = integers(scratch) + (network.entry_cells + row * (slots + curves))
        weights = floats(scratch) + (network.entry_weights + row * (slots + curves))
        for slot in range(curves):
            offsets[2 * slot] = cells[slot] * width
            offsets[2 * slot + 1] = (cells[slot] + 1) * width
            weights[2 * slot] = np.float32(1) - fractions[slot]
            weights[2 * slot + 1] = fractions[slot]
        for slot in range(curves, slots):
            cell = cells[slot]
            is_in_table = cell >= 0
            offsets[curves + slot] = cell * width if is_in_table else 0
            weights[curves + slot] = 1.0 if is_in_table else 0.0
        if rows.value_masks:
            mask = floats(rows.value_masks) + _mask_start(mask_key + row)
            for slot in range(rows.first_value_slot, slots):
                weights[curves + slot] *= mask[slot]


@compiled
def add_lookups(network: Record, layer: Record, scratch: int, count: int) -> None:
    """Add each row's weighted entries of the table to the first layer's sums."""
    entries = network.slots + network.curves
    width = network.table_width
    table = floats(network.parameters) + network.table
    sums = floats(scratch) + network.row_sums
    for row in range(count):
        offsets = integers(scratch) + (network.entry_cells + row * entries)
        weights = floats(scratch) + (network.entry_weights + row * entries)
        for unit in range(0, width, LANES):
            running = broadcast(0.0)
            for entry in range(entries):
                running = running + load(table + (offsets[entry] + unit)) * weights[entry]
            store(sums + unit, running)
        lane = floats(scratch) + (layer.values + lane_offset(row, layer.output_stride))
        for unit in range(layer.outputs):
            lane[unit * LANES] += sums[unit]


@compiled
def add_table_gradient(
    network: Record, layer: Record, scratch: int, count: int, gradient: Pointer
) -> None:
    """Add each row's deltas in the first layer to the gradient of the entries that it looked up."""
    entries = network.slots + network.curves
    width = network.table_width
    table = gradient + network.table
    deltas = floats(scratch) + (network.row_sums + width)
    for row in range(count):
        lane = floats(scratch) + (layer.deltas + lane_offset(row, layer.output_stride))
        for unit in range(layer.outputs):
            deltas[unit] = lane[unit * LANES]
        offsets = integers(scratch) + (network.entry_cells + row * entries)
        weights = floats(scratch) + (network.entry_weights + row * entries)
        for unit in range(0, width, LANES):
            delta = load(deltas + unit)
            for entry in range(entries):
                cell = table + (offsets[entry] + unit)
                store(cell, load(cell) + delta * weights[entry])


@compiled
def activate(kind: int, layer: Record, scratch: Pointer, panels: int) -> None:
    """Replace a layer's sums by their activations, and leave the slopes in its deltas."""
    values = scratch + layer.values
    slopes = scratch + layer.deltas
    width = layer.outputs * LANES
    stride = layer.output_stride
    shift = broadcast(0.5 if kind == CENTRED_SIGMOID else 0.0)
    for panel in range(panels):
        for offset in range(panel * stride, panel * stride + width, LANES):
            z = load(values + offset)
            if kind == RELU:
                value = where_less(z, 0.0, 0.0, z)
                slope = where_less(0.0, z, 1.0, 0.0)
            elif kind == TANH:
                value = 2.0 * sigmoid(z + z) - 1.0
                slope = 1.0 - value * value
            else:
                logistic = sigmoid(z)
                if kind == SILU:
                    value = z * logistic
                    slope = logistic + value - value * logistic
                else:
                    value = logistic - shift
                    slope = logistic - logistic * logistic
            store(values + offset, value)
            store(slopes + offset, slope)


@compiled
def drop_units(layer: Record, scratch: Pointer, panels: int, masks: Pointer, mask_key: int) -> None:
    """Multiply a layer's activations and slopes by dropout factors from the pool `masks`."""
    width = layer.outputs * LANES
    for panel in range(panels):
        mask = masks + _mask_start(mask_key + panel * LANES)
        values = scratch + (layer.values + panel * layer.output_stride)
        slopes = scratch + (layer.deltas + panel * layer.output_stride)
        for offset in range(0, width, LANES):
            factor = load(mask + offset)
            store(values + offset, load(values + offset) * factor)
            store(slopes + offset, load(slopes + offset) * factor)


@compiled
def _mask_start(key: int) -> int:
    """Where to start reading a pool of dropout factors. It is a hash, so threads keep no state."""
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(mixed >> np.uint64(40)) & (MASK_STARTS - 1)  # type: ignore[return-value]


@compiled
def cross_entropy(
    layer: Record, scratch: Pointer, labels: Pointer, weights: Pointer, weighted: bool, panels: int
) -> float:
    """Return the summed loss of a tile, and leave probability minus truth in the layer's deltas.

    A row's loss is a gap, the largest logit less the true class's, minus the logarithm of the
    largest probability. That probability is at least 1 / classes, so a tile's few panels can
    multiply theirs and take one logarithm. A label of -1 marks a row that only fills a panel.
    """
    outputs = layer.outputs
    loss_sum = broadcast(0.0)
    probability_product = broadcast(1.0)
    for panel in range(panels):
        logits = scratch + (layer.values + panel * layer.output_stride)
        deltas = scratch + (layer.deltas + panel * layer.output_stride)
        label = load(labels + panel * LANES)
        if outputs == 1:
            gap, top_probability = _binary_loss(logits, deltas, label)
        else:
            gap, top_probability = _softmax_loss(logits, deltas, label, outputs)
        if weighted:
            weight = load(weights + panel * LANES)
            loss_sum = loss_sum + weight * (gap - log(top_probability))
            for output in range(outputs):
                store(deltas + output * LANES, load(deltas + output * LANES) * weight)
        else:
            loss_sum = loss_sum + gap
            probability_product = probability_product * top_probability
    return total(loss_sum - log(probability_product))


@compiled
def _binary_loss(logits: Pointer, deltas: Pointer, label: Vector) -> tuple[Vector, Vector]:
    """Write a panel's deltas and return its gaps and largest probabilities, for one output.

    That output is the logit of the second class.
    """
    sign = where_less(label, 0.0, 0.0, 1.0 - 2.0 * label)
    wrong_logit = load(logits) * sign
    wrong_probability = sigmoid(wrong_logit)
    store(deltas, wrong_probability * sign)
    gap = where_less(wrong_logit, 0.0, 0.0, wrong_logit)
    top_probability = where_less(wrong_probability, 0.5, 1.0 - wrong_probability, wrong_probability)
    return gap, where_less(label, 0.0, 1.0, top_probability)


@compiled
def _softmax_loss(
    logits: Pointer, deltas: Pointer, label: Vector, classes: int
) -> tuple[Vector, Vector]:
    """Write a panel's deltas and return its gaps and largest probabilities, for several outputs."""
    top_logit = load(logits)
    true_logit = top_logit
    for k in range(1, classes):
        logit = load(logits + k * LANES)
        top_logit = where_less(top_logit, logit, logit, top_logit)
        true_logit = where_equal(label, k, logit, true_logit)
    odds_sum = broadcast(0.0)
    for k in range(classes):
        odds = exp(load(logits + k * LANES) - top_logit)
        store(deltas + k * LANES, odds)
        odds_sum = odds_sum + odds
    top_probability = where_less(label, 0.0, 0.0, 1.0 / odds_sum)
    for k in range(classes):
        truth = where_equal(label, k, 1.0, 0.0)
        store(deltas + k * LANES, load(deltas + k * LANES) * top_probability - truth)
    gap = where_less(label, 0.0, 0.0, top_logit - true_logit)
    return gap, where_less(label, 0.0, 1.0, top_probability)
