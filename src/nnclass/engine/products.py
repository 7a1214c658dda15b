"""The matrix products of a layer, on panels.

BLAS spends more on packing and dispatch than on arithmetic at these sizes. Here a product is cut
into blocks, each unrolled so that its running sums stay in the processor's registers.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from nnclass.engine import vectors
from nnclass.engine.machine_code import cpu_features
from nnclass.engine.memory import Pointer, compiled, smaller
from nnclass.engine.records import COLUMNS_PER_BLOCK, LANES, Record

_REGISTER_LANES = 16 if "+avx512f" in cpu_features().split(",") else 8
_RUNNING_SUMS = 12  # Enough to keep the arithmetic units full.
_SUM_BLOCK_UNITS = _RUNNING_SUMS * _REGISTER_LANES // LANES
_GRADIENT_BLOCK_UNITS = _RUNNING_SUMS // COLUMNS_PER_BLOCK
_UNITS_WORTH_TRANSPOSING = 24
_INPUTS_IN_CACHE = 16  # These stay in the first-level cache while the deltas stream past.
_INDEX = ir.IntType(64)
_REGISTER = ir.VectorType(vectors.FLOAT, _REGISTER_LANES)

# How a finished sum is combined with what is there already.
_PLUS_BIAS, _TIMES_TARGET, _PLUS_TARGET = range(3)


class _Source(NamedTuple):
    """The vectors to be weighted: `runs` runs of `depth` each, one after another."""

    start: Pointer
    runs: int
    depth: int


class _Factors(NamedTuple):
    """The weight that each unit gives to each step of each run of a `_Source`."""

    start: Pointer
    unit_stride: int
    run_stride: int
    depth_stride: int


class _Strided(NamedTuple):
    """Units or panels that start `stride` apart."""

    start: Pointer
    stride: int


class _Panels(NamedTuple):
    """How many times a product is repeated, and how far its source and target move each time."""

    repeats: int
    source_stride: int
    target_stride: int


@compiled
def apply_weights(
    layer: Record, parameters: Pointer, source: Pointer, target: Pointer, panels: int
) -> None:
    """Set target[j] = biases[j] + the sum over k of weights[j, k] source[k], in each panel."""
    weights = _Factors(parameters + layer.weights, layer.weight_stride, 0, 1)
    biases = parameters + layer.biases
    inputs = _Source(source, 1, layer.inputs)
    sums = _Strided(target, LANES)
    each_panel = _Panels(panels, layer.input_stride, layer.output_stride)
    _weighted_sums(layer.outputs, each_panel, sums, inputs, weights, _PLUS_BIAS, biases)


@compiled
def propagate_deltas(
    layer: Record, parameters: Pointer, deltas: Pointer, slopes: Pointer, panels: int
) -> None:
    """Turn the `slopes` of the layer below into its deltas.

    That is, multiply slopes[k] by the sum over j of weights[j, k] deltas[j], in each panel.
    """
    transposed = _Factors(parameters + layer.weights, 1, 0, layer.weight_stride)
    no_biases = parameters  # Never read.
    source = _Source(deltas, 1, layer.outputs)
    target = _Strided(slopes, LANES)
    each_panel = _Panels(panels, layer.output_stride, layer.input_stride)
    _weighted_sums(layer.inputs, each_panel, target, source, transposed, _TIMES_TARGET, no_biases)


@compiled
def add_layer_gradient(
    layer: Record, gradient: Pointer, inputs: Pointer, deltas: Pointer, spare: Pointer, panels: int
) -> None:
    """Add a tile's contribution to the gradient of a layer's weights and biases.

    `spare` is room for a tile of LANES inputs.
    """
    columns = layer.weight_stride
    weights = gradient + layer.weights
    biases = gradient + layer.biases
    delta_stride = layer.output_stride

    # In a wide layer it pays to transpose the inputs, so that no vector is summed across its lanes.
    transposed_columns = 0
    if layer.outputs >= _UNITS_WORTH_TRANSPOSING:
        transposed_columns = columns - columns % LANES
    for first in range(0, transposed_columns, LANES):
        _transpose_panels(inputs + first * LANES, layer.input_stride, spare, panels)
        target = _Strided(weights + first, columns)
        source = _Source(spare, panels, LANES)
        factors = _Factors(deltas, LANES, delta_stride, 1)
        once = _Panels(1, 0, 0)
        _weighted_sums(layer.outputs, once, target, source, factors, _PLUS_TARGET, biases)

    for first in range(transposed_columns, columns, _INPUTS_IN_CACHE):
        end = smaller(first + _INPUTS_IN_CACHE, columns)
        unit = 0
        while unit < layer.outputs:
            units = _block_size(layer.outputs - unit, _GRADIENT_BLOCK_UNITS)
            block_deltas = _Strided(deltas + unit * LANES, delta_stride)
            for column in range(first, end, COLUMNS_PER_BLOCK):
                target = _Strided(weights + (unit * columns + column), columns)
                block_inputs = _Strided(inputs + column * LANES, layer.input_stride)
                _gradient_block(units, target, block_deltas, block_inputs, panels)
            unit += units

    for unit in range(layer.outputs):
        delta_sum = vectors.broadcast(0.0)
        for panel in range(panels):
            delta_sum = delta_sum + vectors.load(deltas + (panel * delta_stride + unit * LANES))
        biases[unit] += vectors.total(delta_sum)


@compiled
def _weighted_sums(
    width: int,
    panels: _Panels,
    target: _Strided,
    source: _Source,
    factors: _Factors,
    ending: int,
    biases: Pointer,
) -> None:
    """For each of `width` units, combine its weighted sum of the source into its target."""
    for panel in range(panels.repeats):
        source_start = source.start + panel * panels.source_stride
        target_start = target.start + panel * panels.target_stride
        panel_source = _Source(source_start, source.runs, source.depth)
        unit = 0
        while unit < width:
            units = _block_size(width - unit, _SUM_BLOCK_UNITS)
            block_target = _Strided(target_start + unit * target.stride, target.stride)
            block_factors = _Factors(
                factors.start + unit * factors.unit_stride,
                factors.unit_stride,
                factors.run_stride,
                factors.depth_stride,
            )
            _sum_block(units, block_target, panel_source, block_factors, ending, biases + unit)
            unit += units


@compiled
def _block_size(units_left: int, largest: int) -> int:
    if units_left == largest + 1:
        return largest - 1  # Avoids a last block of one unit, whose sums would wait on each other.
    return smaller(units_left, largest)


@compiled
def _transpose_panels(source: Pointer, source_stride: int, target: Pointer, panels: int) -> None:
    """Turn LANES units of each panel from a vector for each unit into a vector for each row."""
    for panel in range(panels):
        for unit in range(0, LANES, _REGISTER_LANES):
            for row in range(0, LANES, _REGISTER_LANES):
                square = source + (panel * source_stride + unit * LANES + row)
                _transpose_square(square, target + ((panel * LANES + row) * LANES + unit))


# The rest runs while compiling, and emits the instructions of each block.


@intrinsic
def _sum_block(
    _: Any, units: Any, target: Any, source: Any, factors: Any, ending: Any, biases: Any
) -> Any:
    """`_weighted_sums` for at most _SUM_BLOCK_UNITS units."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        units, target, source, factors, ending, biases = arguments
        target = _emit_unpack(builder, target, _Strided)
        source = _emit_unpack(builder, source, _Source)
        factors = _emit_unpack(builder, factors, _Factors)
        for size in range(_SUM_BLOCK_UNITS, 0, -1):
            with _emit_if_equal(builder, units, size):
                sums = _emit_weighted_sums(builder, size, source, factors)
                _emit_endings(builder, sums, target, ending, biases)

    return types.void(types.int64, target, source, factors, types.int64, biases), generate


def _emit_weighted_sums(
    builder: Any, units: int, source: _Source, factors: _Factors
) -> list[dict[int, Any]]:
    """For each unit, the registers that hold its weighted sum, by their first lanes."""
    lanes = range(0, LANES, _REGISTER_LANES)
    sums = [{lane: _emit_running_sum(builder) for lane in lanes} for _ in range(units)]
    with _emit_loop(builder, source.runs) as run, _emit_loop(builder, source.depth) as step:
        run_factors = _emit_offset(builder, factors.start, run, factors.run_stride)
        step_factors = _emit_offset(builder, run_factors, step, factors.depth_stride)
        position = builder.add(builder.mul(run, source.depth), step)
        vector = _emit_offset(builder, source.start, position, LANES)
        registers = {lane: _emit_load_register(builder, vector, lane) for lane in lanes}
        for unit in range(units):
            factor_pointer = _emit_offset(builder, step_factors, unit, factors.unit_stride)
            factor = vectors.emit_broadcast(builder, builder.load(factor_pointer), _REGISTER_LANES)
            for lane in lanes:
                _emit_accumulate(builder, sums[unit][lane], factor, registers[lane])
    return [{lane: builder.load(unit_sums[lane]) for lane in lanes} for unit_sums in sums]


def _emit_endings(
    builder: Any, sums: list[dict[int, Any]], target: _Strided, ending: Any, biases: Any
) -> None:
    for kind in _PLUS_BIAS, _TIMES_TARGET, _PLUS_TARGET:
        combine = builder.fmul if kind == _TIMES_TARGET else builder.fadd
        with _emit_if_equal(builder, ending, kind):
            for unit, registers in enumerate(sums):
                unit_target = _emit_offset(builder, target.start, unit, target.stride)
                for lane, register in registers.items():
                    if kind == _PLUS_BIAS:
                        bias = builder.load(_emit_offset(builder, biases, unit))
                        operand = vectors.emit_broadcast(builder, bias, _REGISTER_LANES)
                    else:
                        operand = _emit_load_register(builder, unit_target, lane)
                    pointer = _emit_offset(builder, unit_target, lane)
                    vectors.emit_store(builder, pointer, combine(register, operand))


@intrinsic
def _gradient_block(_: Any, units: Any, target: Any, deltas: Any, inputs: Any, panels: Any) -> Any:
    """Add to target[j, k] the sum over rows of deltas[j] inputs[k], for `units` j and four k."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        units, target, deltas, inputs, panels = arguments
        target = _emit_unpack(builder, target, _Strided)
        deltas = _emit_unpack(builder, deltas, _Strided)
        inputs = _emit_unpack(builder, inputs, _Strided)
        for size in range(_GRADIENT_BLOCK_UNITS, 0, -1):
            with _emit_if_equal(builder, units, size):
                _emit_gradient_block(builder, size, target, deltas, inputs, panels)

    return types.void(types.int64, target, deltas, inputs, types.int64), generate


def _emit_gradient_block(
    builder: Any, units: int, target: _Strided, deltas: _Strided, inputs: _Strided, panels: Any
) -> None:
    columns = range(COLUMNS_PER_BLOCK)
    sums = [[_emit_running_sum(builder) for _ in columns] for _ in range(units)]
    with _emit_loop(builder, panels) as panel:
        panel_deltas = _emit_offset(builder, deltas.start, panel, deltas.stride)
        panel_inputs = _emit_offset(builder, inputs.start, panel, inputs.stride)
        for lane in range(0, LANES, _REGISTER_LANES):
            unit_deltas = [
                _emit_load_register(builder, panel_deltas, unit * LANES + lane)
                for unit in range(units)
            ]
            for column in columns:
                value = _emit_load_register(builder, panel_inputs, column * LANES + lane)
                for unit in range(units):
                    _emit_accumulate(builder, sums[unit][column], unit_deltas[unit], value)
    for unit in range(units):
        pointer = _emit_offset(builder, target.start, unit, target.stride)
        totals = _emit_four_totals(builder, [builder.load(running) for running in sums[unit]])
        earlier = vectors.emit_load(builder, pointer, COLUMNS_PER_BLOCK)
        vectors.emit_store(builder, pointer, builder.fadd(earlier, totals))


def _emit_four_totals(builder: Any, registers: list[Any]) -> Any:
    """The totals of the lanes of four registers, as one vector of four."""

    def shuffle(left: Any, right: Any, pattern: list[int]) -> Any:
        """In each group of four lanes, 0 to 3 pick from `left` and 4 to 7 from `right`."""
        first_group = [pick % 4 + pick // 4 * _REGISTER_LANES for pick in pattern]
        picks = [group + pick for group in range(0, _REGISTER_LANES, 4) for pick in first_group]
        return vectors.emit_shuffle(builder, left, right, picks)

    a, b, c, d = registers
    abab = builder.fadd(shuffle(a, b, [0, 4, 1, 5]), shuffle(a, b, [2, 6, 3, 7]))
    cdcd = builder.fadd(shuffle(c, d, [0, 4, 1, 5]), shuffle(c, d, [2, 6, 3, 7]))
    abcd = builder.fadd(shuffle(abab, cdcd, [0, 1, 4, 5]), shuffle(abab, cdcd, [2, 3, 6, 7]))
    return vectors.emit_halves_sum(builder, abcd, 4)


@intrinsic
def _transpose_square(_: Any, source: Any, target: Any) -> Any:
    """Transpose a square that is one register wide, from and to rows that are LANES apart."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        source, target = arguments
        size = _REGISTER_LANES
        half = size // 2
        low_picks = [pick for lane in range(half) for pick in (lane, size + lane)]
        high_picks = [half + pick for pick in low_picks]
        rows = [_emit_load_register(builder, source, row * LANES) for row in range(size)]
        # Interleaving the top rows with the bottom ones, log2(size) times, transposes them.
        for _ in range(size.bit_length() - 1):
            interleaved = []
            for top, bottom in zip(rows[:half], rows[half:], strict=True):
                interleaved.append(vectors.emit_shuffle(builder, top, bottom, low_picks))
                interleaved.append(vectors.emit_shuffle(builder, top, bottom, high_picks))
            rows = interleaved
        for index, row in enumerate(rows):
            vectors.emit_store(builder, _emit_offset(builder, target, index, LANES), row)

    return types.void(source, target), generate


def _emit_unpack[Fields](builder: Any, packed: Any, fields: Callable[..., Fields]) -> Fields:
    """Turn LLVM's value of a named tuple into that named tuple of LLVM's values."""
    return fields(*[builder.extract_value(packed, index) for index in range(len(packed.type))])


def _emit_offset(builder: Any, pointer: Any, index: Any, stride: Any = 1) -> Any:
    """pointer + index * stride, where those two are Python's integers or LLVM's."""
    if isinstance(index, int):
        index = _INDEX(index)
    if isinstance(stride, int):
        stride = _INDEX(stride)
    return builder.gep(pointer, [builder.mul(index, stride)])


def _emit_load_register(builder: Any, pointer: Any, offset: int) -> Any:
    return vectors.emit_load(builder, _emit_offset(builder, pointer, offset), _REGISTER_LANES)


def _emit_variable(builder: Any, first_value: Any) -> Any:
    with builder.goto_entry_block():  # LLVM keeps in registers only what is allocated there.
        variable = builder.alloca(first_value.type)
    builder.store(first_value, variable)
    return variable


def _emit_running_sum(builder: Any) -> Any:
    return _emit_variable(builder, _REGISTER([0.0] * _REGISTER_LANES))


def _emit_accumulate(builder: Any, running_sum: Any, left: Any, right: Any) -> None:
    updated = vectors.emit_multiply_add(builder, left, right, builder.load(running_sum))
    builder.store(updated, running_sum)


def _emit_if_equal(builder: Any, value: Any, constant: int) -> Any:
    return builder.if_then(builder.icmp_signed("==", value, _INDEX(constant)))


@contextmanager
def _emit_loop(builder: Any, count: Any) -> Iterator[Any]:
    """Repeat what the block emits `count` times, and give it the index."""
    counter = _emit_variable(builder, _INDEX(0))
    test = builder.append_basic_block("test")
    body = builder.append_basic_block("body")
    after = builder.append_basic_block("after")
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.load(counter)
    builder.cbranch(builder.icmp_signed("<", index, count), body, after)
    builder.position_at_end(body)
    yield index
    builder.store(builder.add(index, _INDEX(1), flags=["nsw"]), counter)
    builder.branch(test)
    builder.position_at_end(after)
