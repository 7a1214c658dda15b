"""The matrix products of a layer, on panels.

BLAS spends more on packing and dispatch than on arithmetic at these sizes.
"""

from typing import Any

from nnclass.engine import vectors as v
from nnclass.engine.blocks import (
    PLUS_BIASES,
    PLUS_OUT,
    REGISTER_LANES,
    TIMES_OUT,
    UNITS,
    gradient_block,
    sum_block,
    transpose,
)
from nnclass.engine.compiler import compiled
from nnclass.engine.memory import Pointer
from nnclass.engine.records import LANES, Record

_UNITS_WORTH_TURNING = 24


@compiled
def _block_size(left: int, largest: int) -> int:
    """Avoids a last block of one unit, whose sums would wait on each other."""
    return left if left <= largest else largest - (left == largest + 1)


@compiled
def _weighted_sums(
    width: int, panels: Any, out: Any, source: Any, factors: Any, ending: int, biases: Pointer
) -> None:
    """`panels` is their number, and the strides from one to the next in `out` and `source`."""
    for panel in range(panels[0]):
        own_source = (source[0] + panel * panels[2], source[1], source[2])
        unit = 0
        while unit < width:
            units = _block_size(width - unit, UNITS)
            own_out = out[0] + (panel * panels[1] + unit * out[1]), out[1]
            own_factors = factors[0] + unit * factors[1], factors[1], factors[2], factors[3]
            sum_block(units, own_out, own_source, own_factors, ending, biases + unit)
            unit += units


@compiled
def apply_weights(
    layer: Record, parameters: Pointer, source: Pointer, out: Pointer, panels: int, backward: bool
) -> None:
    """Forward:  out[j] = biases[j] + sum_k weights[j, k] source[k]
    Backward: out[j] *= sum_k weights[k, j] source[k]
    """
    weights = parameters + layer.weights
    biases = parameters + layer.biases
    width = layer.outputs
    depth = layer.inputs
    ending = PLUS_BIASES
    source_stride = layer.input_stride
    out_stride = layer.output_stride
    across = layer.weight_stride
    down = 1
    if backward:
        width, depth, ending = depth, width, TIMES_OUT
        source_stride, out_stride, across, down = out_stride, source_stride, down, across
    each_panel = (panels, out_stride, source_stride)
    factors = (weights, across, 0, down)
    _weighted_sums(width, each_panel, (out, LANES), (source, 1, depth), factors, ending, biases)


@compiled
def add_layer_gradient(
    layer: Record, gradient: Pointer, inputs: Pointer, deltas: Pointer, turned: Pointer, panels: int
) -> None:
    """Add a tile's contribution to the gradient of a layer's weights and biases."""
    stride = layer.weight_stride
    width = layer.outputs
    input_stride = layer.input_stride
    delta_stride = layer.output_stride
    weights = gradient + layer.weights
    biases = gradient + layer.biases
    # In a wide layer it pays to turn the inputs, so that no vector need be summed across its lanes.
    turned_inputs = stride & -LANES if width >= _UNITS_WORTH_TURNING else 0
    for group in range(0, turned_inputs, LANES):
        for panel in range(panels):
            for column in range(0, LANES, REGISTER_LANES):
                for row in range(0, LANES, REGISTER_LANES):
                    source = inputs + (panel * input_stride + (group + column) * LANES + row)
                    transpose(source, turned + ((panel * LANES + row) * LANES + column))
        out = (weights + group, stride)
        factors = (deltas, LANES, delta_stride, 1)
        _weighted_sums(width, (1, 0, 0), out, (turned, panels, LANES), factors, PLUS_OUT, biases)
    # Sixteen inputs at a time stay in the first-level cache while the deltas stream past.
    for group in range(turned_inputs, stride, 16):
        group_end = group + 16 if group + 16 < stride else stride
        unit = 0
        while unit < width:
            units = _block_size(width - unit, 3)
            for column in range(group, group_end, 4):
                gradient_block(
                    units,
                    weights + (unit * stride + column),
                    stride,
                    deltas + unit * LANES,
                    delta_stride,
                    inputs + column * LANES,
                    input_stride,
                    panels,
                )
            unit += units
    for unit in range(width):
        running = v.broadcast(0.0)
        for panel in range(panels):
            running = running + v.load(deltas + (panel * delta_stride + unit * LANES))
        biases[unit] += v.total(running)
