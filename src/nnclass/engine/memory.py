"""Pointers and atomic counters for compiled code."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from nnclass.engine import records

type Pointer = Any
FLOATS = types.CPointer(types.float32)


def _caster(element: Any) -> Callable[[int], Pointer]:
    @intrinsic
    def cast(_: Any, address: Any) -> Any:
        pointer = types.CPointer(element)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], context.get_value_type(pointer))

        return pointer(types.int64), generate

    return cast


floats = _caster(types.float32)
doubles = _caster(types.float64)
integers = _caster(types.int32)
counters = _caster(types.int64)


def _reader(record_type: records.RecordType) -> Callable[[int, int], records.Record]:
    """Makes a function from the address of an array of records, and an index, to one of them."""
    record = from_dtype(record_type.dtype)

    @intrinsic
    def read(_: Any, address: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            offset = builder.mul(values[1], values[1].type(record_type.dtype.itemsize))
            return builder.inttoptr(builder.add(values[0], offset), context.get_value_type(record))

        return record(types.int64, types.int64), generate

    return read


layer_at = _reader(records.LAYER)
network_at = _reader(records.NETWORK)
rows_at = _reader(records.ROWS)
segment_at = _reader(records.SEGMENT)
plan_at = _reader(records.PLAN)
feature_at = _reader(records.FEATURE)
features_at = _reader(records.FEATURES)
stack_at = _reader(records.STACK)


@type_callable(operator.add)
def _type_offset(_: Any) -> Any:
    def typer(pointer, offset):  # type: ignore[no-untyped-def]
        if isinstance(pointer, types.CPointer) and isinstance(offset, types.Integer):
            return pointer
        return None

    return typer


@lower_builtin(operator.add, types.CPointer, types.Integer)
def _offset(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(values[0], [values[1]])


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        # For reading, into every level of the cache, as data.
        arguments = [values[0], *map(ir.IntType(32), (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments
        )

    return types.void(pointer), generate


@intrinsic
def observe(_: Any, counter: Any) -> Any:
    """Read a counter, and with it all that was written before it was published."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load_atomic(values[0], "acquire", 8)

    return types.int64(counter), generate


@intrinsic
def publish(_: Any, counter: Any, value: Any) -> Any:
    """Set a counter after all earlier writes."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store_atomic(values[1], values[0], "release", 8)

    return types.void(counter, types.int64), generate


@intrinsic
def raise_to(_: Any, counter: Any, value: Any) -> Any:
    """Raise a counter to at least `value`, atomically, and return what it held."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.atomic_rmw("max", values[0], values[1], "acq_rel")

    return types.int64(counter, types.int64), generate
