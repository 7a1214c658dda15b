"""The matrix products of a layer, on panels.

BLAS spends more on packing and dispatch than on arithmetic at these sizes. Each product here is cut
into blocks whose running sums fit in the processor's registers, and each block is unrolled.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from nnclass.engine import vectors as v
from nnclass.engine.compiler import compiled
from nnclass.engine.memory import FLOATS, Pointer
from nnclass.engine.records import LANES, Record

_INDEX = ir.IntType(64)
_REGISTER_LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
_ZERO = ir.VectorType(v.FLOAT, _REGISTER_LANES)(None)
_UNITS = 12 * _REGISTER_LANES // LANES  # Twelve running sums keep the arithmetic units full.


def _at(builder: Any, pointer: Any, *terms: tuple[Any, Any]) -> Any:
    """pointer + the sum of index * stride over the terms."""
    for pair in terms:
        index, stride = (_INDEX(part) if isinstance(part, int) else part for part in pair)
        pointer = builder.gep(pointer, [builder.mul(index, stride)])
    return pointer


def _accumulate(builder: Any, running: Any, left: Any, right: Any) -> None:
    builder.store(v.emit_multiply_add(builder, left, right, builder.load(running)), running)


def _by_block_size(largest: int, emit: Callable[..., None]) -> Callable[..., None]:
    """A code generator that branches on its first argument to one unrolled copy per size."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        for size in range(largest, 0, -1):
            with builder.if_then(builder.icmp_signed("==", values[0], _INDEX(size))):
                emit(builder, size, *values[1:])

    return generate


@register_jitable(inline="always")
def _block_size(left: int, largest: int) -> int:
    """Avoids a last block of one unit, whose sums would wait on each other."""
    return left if left <= largest else largest - (left == largest + 1)


def _weighted_sums(backward: bool) -> Callable[..., None]:
    """Build one panel's product with a weight matrix, or going backward with its transpose.

    Forward:  out[j] = biases[j] + sum_k weights[j, k] source[k]
    Backward: out[j] *= sum_k weights[k, j] source[k]
    """

    def emit(builder: Any, units: int, *values: Any) -> None:
        out, source, depth, weights, stride, biases = values
        unit_stride, depth_stride = (1, stride) if backward else (stride, 1)
        lanes = range(0, LANES, _REGISTER_LANES)

        def spread(pointer: Any) -> Any:
            return v.emit_broadcast(builder, builder.load(pointer), _REGISTER_LANES)

        starts = [
            _ZERO if backward else spread(_at(builder, biases, (unit, 1))) for unit in range(units)
        ]
        sums = [[cgutils.alloca_once_value(builder, start) for _ in lanes] for start in starts]
        with cgutils.for_range(builder, depth) as loop:
            column = _at(builder, weights, (loop.index, depth_stride))
            factors = [spread(_at(builder, column, (unit, unit_stride))) for unit in range(units)]
            for part, lane in enumerate(lanes):
                pointer = _at(builder, source, (loop.index, LANES), (lane, 1))
                value = v.emit_load(builder, pointer, _REGISTER_LANES)
                for unit in range(units):
                    _accumulate(builder, sums[unit][part], factors[unit], value)
        for unit in range(units):
            for running, lane in zip(sums[unit], lanes, strict=True):
                target, result = _at(builder, out, (unit * LANES + lane, 1)), builder.load(running)
                if backward:
                    result = builder.fmul(result, v.emit_load(builder, target, _REGISTER_LANES))
                v.emit_store(builder, target, result)

    @intrinsic
    def block(  # numba reads the number of arguments from this signature.
        _: Any,
        units: Any,
        out: Any,
        source: Any,
        depth: Any,
        weights: Any,
        stride: Any,
        biases: Any,
    ) -> Any:
        whole = types.int64
        signature = types.void(whole, FLOATS, FLOATS, whole, FLOATS, whole, FLOATS)
        return signature, _by_block_size(_UNITS, emit)

    @compiled
    def product(
        layer: Record, parameters: Pointer, source: Pointer, out: Pointer, panels: int
    ) -> None:
        stride = layer.weight_stride
        weights, biases = parameters + layer.weights, parameters + layer.biases
        if backward:
            width, depth, unit_stride = layer.inputs, layer.outputs, 1
            source_stride, out_stride = layer.output_stride, layer.input_stride
        else:
            width, depth, unit_stride = layer.outputs, layer.inputs, stride
            source_stride, out_stride = layer.input_stride, layer.output_stride
        for panel in range(panels):
            unit = 0
            while unit < width:
                units = _block_size(width - unit, _UNITS)
                block(
                    units,
                    out + (panel * out_stride + unit * LANES),
                    source + panel * source_stride,
                    depth,
                    weights + unit * unit_stride,
                    stride,
                    biases + unit,
                )
                unit += units

    return product


apply_weights = _weighted_sums(backward=False)
apply_transposed_weights = _weighted_sums(backward=True)


def _emit_four_totals(builder: Any, four: list[Any]) -> Any:
    """The lane totals of four vectors, as one vector of four."""

    def merge(left: Any, right: Any, first: list[int], second: list[int]) -> Any:
        count = left.type.count
        groups = range(0, count, 4)
        picks = [
            [group + pick % 4 + pick // 4 * count for group in groups for pick in pattern]
            for pattern in (first, second)
        ]
        return builder.fadd(*(v.emit_shuffle(builder, left, right, each) for each in picks))

    low, high = (merge(four[at], four[at + 1], [0, 4, 1, 5], [2, 6, 3, 7]) for at in (0, 2))
    return v.emit_halves_sum(builder, merge(low, high, [0, 1, 4, 5], [2, 3, 6, 7]), 4)


def _emit_gradient_block(builder: Any, units: int, *values: Any) -> None:
    """out[j, k] += sum over rows of deltas[j] inputs[k], for `units` j and four k."""
    out, out_stride, deltas, delta_stride, inputs, input_stride, panels = values
    sums = [[cgutils.alloca_once_value(builder, _ZERO) for _ in range(4)] for _ in range(units)]
    with cgutils.for_range(builder, panels) as loop:

        def read(base: Any, stride: Any, offset: int) -> Any:
            pointer = _at(builder, base, (loop.index, stride), (offset, 1))
            return v.emit_load(builder, pointer, _REGISTER_LANES)

        for lane in range(0, LANES, _REGISTER_LANES):
            delta = [read(deltas, delta_stride, unit * LANES + lane) for unit in range(units)]
            for column in range(4):
                value = read(inputs, input_stride, column * LANES + lane)
                for unit in range(units):
                    _accumulate(builder, sums[unit][column], delta[unit], value)
    for unit in range(units):
        target = _at(builder, out, (unit, out_stride))
        totals = _emit_four_totals(builder, [builder.load(running) for running in sums[unit]])
        v.emit_store(builder, target, builder.fadd(v.emit_load(builder, target, 4), totals))


@intrinsic
def _gradient_block(
    _: Any,
    units: Any,
    out: Any,
    out_stride: Any,
    deltas: Any,
    delta_stride: Any,
    inputs: Any,
    input_stride: Any,
    panels: Any,
) -> Any:
    whole = types.int64
    signature = types.void(whole, FLOATS, whole, FLOATS, whole, FLOATS, whole, whole)
    return signature, _by_block_size(3, _emit_gradient_block)


@compiled
def add_layer_gradient(
    layer: Record, gradient: Pointer, inputs: Pointer, deltas: Pointer, panels: int
) -> None:
    """Add a tile's contribution to the gradient of a layer's weights and biases."""
    stride, width = layer.weight_stride, layer.outputs
    input_stride, delta_stride = layer.input_stride, layer.output_stride
    weights, biases = gradient + layer.weights, gradient + layer.biases
    # Sixteen inputs at a time stay in the first-level cache while the deltas stream past.
    for group in range(0, stride, 16):
        group_end = group + 16 if group + 16 < stride else stride
        unit = 0
        while unit < width:
            units = _block_size(width - unit, 3)
            for column in range(group, group_end, 4):
                _gradient_block(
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
