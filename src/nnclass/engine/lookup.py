"""The table-lookup part of the first layer: each row adds a few weighted table rows to its sums.

A piecewise-linear column is two neighbouring entries, so its cost does not grow with its bins.
"""

import numpy as np

from nnclass.engine.compiler import compiled
from nnclass.engine.memory import Pointer, floats, integers
from nnclass.engine.nonlinear import mask_start
from nnclass.engine.records import LANES, Record
from nnclass.engine.vectors import broadcast, load, store


@compiled
def gather_entries(
    network: Record, rows: Record, scratch: int, first: int, count: int, key: int
) -> None:
    """List the table offset and weight of every entry in a tile."""
    curves = network.curves
    slots = network.slots
    width = network.table_width
    order = integers(rows.order) + first
    for place in range(count):
        cells = integers(rows.cells) + order[place] * slots
        fractions = floats(rows.fractions) + order[place] * curves
        offsets = integers(scratch) + (network.entry_cells + place * (slots + curves))
        weights = floats(scratch) + (network.entry_weights + place * (slots + curves))
        for slot in range(curves):
            offsets[2 * slot] = cells[slot] * width
            offsets[2 * slot + 1] = (cells[slot] + 1) * width
            weights[2 * slot] = np.float32(1) - fractions[slot]
            weights[2 * slot + 1] = fractions[slot]
        for slot in range(curves, slots):
            # A negative cell is a value with no row of its own.
            offsets[curves + slot] = cells[slot] * width if cells[slot] >= 0 else 0
            weights[curves + slot] = np.float32(cells[slot] >= 0)
        if rows.value_masks:
            mask = floats(rows.value_masks) + mask_start(key + place)
            for slot in range(rows.first_value_slot, slots):
                weights[curves + slot] *= mask[slot]


@compiled
def add_lookups(network: Record, layer: Record, scratch: int, count: int) -> None:
    entries = network.slots + network.curves
    width = network.table_width
    table = floats(network.parameters) + network.table
    sums = floats(scratch) + network.row_sums
    for place in range(count):
        offsets = integers(scratch) + (network.entry_cells + place * entries)
        weights = floats(scratch) + (network.entry_weights + place * entries)
        for unit in range(0, width, LANES):
            running = broadcast(0.0)
            for entry in range(entries):
                running = running + load(table + (offsets[entry] + unit)) * weights[entry]
            store(sums + unit, running)
        lane = floats(scratch) + (layer.values + _lane_of(layer, place))
        for unit in range(layer.outputs):
            lane[unit * LANES] += sums[unit]


@compiled
def add_table_gradient(
    network: Record, layer: Record, scratch: int, count: int, gradient: Pointer
) -> None:
    entries = network.slots + network.curves
    width = network.table_width
    table = gradient + network.table
    deltas = floats(scratch) + (network.row_sums + width)
    for place in range(count):
        lane = floats(scratch) + (layer.deltas + _lane_of(layer, place))
        for unit in range(layer.outputs):
            deltas[unit] = lane[unit * LANES]
        offsets = integers(scratch) + (network.entry_cells + place * entries)
        weights = floats(scratch) + (network.entry_weights + place * entries)
        for unit in range(0, width, LANES):
            delta = load(deltas + unit)
            for entry in range(entries):
                cell = table + (offsets[entry] + unit)
                store(cell, load(cell) + delta * weights[entry])


@compiled
def _lane_of(layer: Record, place: int) -> int:
    return place // LANES * layer.output_stride + place % LANES
