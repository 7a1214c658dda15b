"""Unrolled blocks of matrix products, whose running sums stay in the processor's registers."""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nnclass.engine import vectors as v
from nnclass.engine.memory import FLOATS
from nnclass.engine.records import LANES

_INDEX = ir.IntType(64)
REGISTER_LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
_ZERO = ir.VectorType(v.FLOAT, REGISTER_LANES)(None)
UNITS = 12 * REGISTER_LANES // LANES  # Twelve running sums keep the arithmetic units full.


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


PLUS_BIASES, TIMES_OUT, PLUS_OUT = range(3)


def _emit_weighted_sums(builder: Any, units: int, *values: Any) -> None:
    """The sum over runs r and steps k of factors[j, r, k] source[r, k], for `units` j."""
    out, out_stride, source, runs, depth, factors, *strides, ending, biases = values
    unit_stride, run_stride, depth_stride = strides
    lanes = range(0, LANES, REGISTER_LANES)

    def spread(pointer: Any) -> Any:
        return v.emit_broadcast(builder, builder.load(pointer), REGISTER_LANES)

    sums = [[cgutils.alloca_once_value(builder, _ZERO) for _ in lanes] for _ in range(units)]
    with cgutils.for_range(builder, runs) as run, cgutils.for_range(builder, depth) as step:
        column = _at(builder, factors, (run.index, run_stride), (step.index, depth_stride))
        row = _at(builder, source, (builder.add(builder.mul(run.index, depth), step.index), LANES))
        parts = [v.emit_load(builder, _at(builder, row, (at, 1)), REGISTER_LANES) for at in lanes]
        for unit in range(units):
            factor = spread(_at(builder, column, (unit, unit_stride)))
            for running, value in zip(sums[unit], parts, strict=True):
                _accumulate(builder, running, factor, value)
    results = [
        (unit, _at(builder, out, (unit, out_stride), (lane, 1)), builder.load(running))
        for unit in range(units)
        for running, lane in zip(sums[unit], lanes, strict=True)
    ]
    for kind in PLUS_BIASES, TIMES_OUT, PLUS_OUT:
        with builder.if_then(builder.icmp_signed("==", ending, _INDEX(kind))):
            for unit, target, result in results:
                if kind == PLUS_BIASES:
                    other = spread(_at(builder, biases, (unit, 1)))
                else:
                    other = v.emit_load(builder, target, REGISTER_LANES)
                combine = builder.fmul if kind == TIMES_OUT else builder.fadd
                v.emit_store(builder, target, combine(result, other))


@intrinsic
def sum_block(
    _: Any, units: Any, out: Any, source: Any, factors: Any, ending: Any, biases: Any
) -> Any:
    """`out`, `source` and `factors` are each a pointer with its sizes or strides."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        flat = [part for each in values[1:4] for part in cgutils.unpack_tuple(builder, each)]
        emit = _by_block_size(UNITS, _emit_weighted_sums)
        emit(context, builder, signature, [values[0], *flat, *values[4:]])

    return types.void(types.int64, out, source, factors, types.int64, FLOATS), generate


@intrinsic
def transpose(_: Any, source: Any, target: Any) -> Any:
    """A square that is one register wide, from and to rows that are LANES apart."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        size = REGISTER_LANES
        half = REGISTER_LANES // 2
        starts = [[_at(builder, base, (row, LANES)) for row in range(size)] for base in values]
        rows = [v.emit_load(builder, start, size) for start in starts[0]]
        zipped = [[side + at // 2 + at % 2 * size for at in range(size)] for side in (0, half)]
        for _ in range(size.bit_length() - 1):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [v.emit_shuffle(builder, *pair, picks) for pair in pairs for picks in zipped]
        for start, row in zip(starts[1], rows, strict=True):
            v.emit_store(builder, start, row)

    return types.void(FLOATS, FLOATS), generate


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
            return v.emit_load(builder, pointer, REGISTER_LANES)

        for lane in range(0, LANES, REGISTER_LANES):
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
def gradient_block(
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
