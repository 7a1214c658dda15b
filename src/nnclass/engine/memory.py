"""The basics of compiled code: marking its functions, pointers, records and atomic counters.

An `@intrinsic` takes numba's typing context and the types of its arguments. It returns its
signature, and a function that emits its LLVM instructions.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.extending import intrinsic, lower_builtin, register_jitable, type_callable

from nnclass.engine import records
from nnclass.engine.forest import NODE

type Pointer = Any

# Marks a function that kernels call. NumPy's error model makes no test for division by zero.
compiled = register_jitable(error_model="numpy")


def emit_call(builder: Any, name: str, result_type: Any, arguments: list[Any]) -> Any:
    """Emit a call to one of LLVM's built-in functions."""
    try:
        function = builder.module.get_global(name)
    except KeyError:
        function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
        function = ir.Function(builder.module, function_type, name)
    return builder.call(function, arguments)


@compiled
def smaller(first: int, second: int) -> int:
    """The lesser of two whole numbers. It compiles more quickly than `min`."""
    return first if first < second else second


def _pointer_maker(element_type: Any) -> Callable[[int], Pointer]:
    """Make a function that turns an address into a pointer to such elements."""
    pointer_type = types.CPointer(element_type)

    @intrinsic
    def to_pointer(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            (address,) = arguments
            return builder.inttoptr(address, context.get_value_type(pointer_type))

        return pointer_type(types.int64), generate

    return to_pointer


floats = _pointer_maker(types.float32)
doubles = _pointer_maker(types.float64)
octets = _pointer_maker(types.uint8)
integers = _pointer_maker(types.int32)
unsigned_integers = _pointer_maker(types.uint32)
longs = _pointer_maker(types.int64)


def _record_reader(dtype: np.dtype) -> Callable[[int, int], records.Record]:
    """Make a function from the address of an array of records, and an index, to one of them."""
    record_type = from_dtype(dtype)

    @intrinsic
    def record_at(_: Any, address: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            address, index = arguments
            offset = builder.mul(index, index.type(dtype.itemsize))
            start = builder.add(address, offset)
            return builder.inttoptr(start, context.get_value_type(record_type))

        return record_type(types.int64, types.int64), generate

    return record_at


layer_at = _record_reader(records.LAYER.dtype)
network_at = _record_reader(records.NETWORK.dtype)
rows_at = _record_reader(records.ROWS.dtype)
segment_at = _record_reader(records.SEGMENT.dtype)
plan_at = _record_reader(records.PLAN.dtype)
feature_at = _record_reader(records.FEATURE.dtype)
features_at = _record_reader(records.FEATURES.dtype)
stack_at = _record_reader(records.STACK.dtype)
node_at = _record_reader(NODE)


@type_callable(operator.add)
def _type_pointer_sum(_: Any) -> Any:
    """Let `pointer + n` be the pointer that is n elements further on, as in C."""

    def typer(pointer, offset):  # type: ignore[no-untyped-def]
        if isinstance(pointer, types.CPointer) and isinstance(offset, types.Integer):
            return pointer
        return None

    return typer


@lower_builtin(operator.add, types.CPointer, types.Integer)
def _emit_pointer_sum(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer, offset = arguments
    return builder.gep(pointer, [offset])


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    """Start to bring the memory at a pointer into the processor's cache."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        option = ir.IntType(32)
        for_reading = option(0)
        into_every_level = option(3)
        as_data = option(1)
        options = [for_reading, into_every_level, as_data]
        emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), [*arguments, *options])

    return types.void(pointer), generate


@intrinsic
def atomic_load(_: Any, counter: Any) -> Any:
    """Read a counter, and with it all that its writer wrote before it."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        (counter,) = arguments
        return builder.load_atomic(counter, "acquire", align=8)

    return types.int64(counter), generate


@intrinsic
def atomic_store(_: Any, counter: Any, value: Any) -> Any:
    """Set a counter after all earlier writes."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        counter, value = arguments
        builder.store_atomic(value, counter, "release", align=8)

    return types.void(counter, types.int64), generate


@intrinsic
def atomic_max(_: Any, counter: Any, value: Any) -> Any:
    """Raise a counter to at least `value`, and return what it held."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        counter, value = arguments
        return builder.atomic_rmw("max", counter, value, "acq_rel")

    return types.int64(counter, types.int64), generate
