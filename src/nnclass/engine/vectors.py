"""A numba type for 32 float32 lanes, so that kernels do not depend on auto-vectorisation.

LLVM maps a vector to whatever registers the processor has. Numbers broadcast in arithmetic and are
narrowed to float32. NaN always propagates, which is how divergence shows.
"""

import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from nnclass.engine.memory import emit_call
from nnclass.engine.records import FLOAT_BYTES, LANES

type Vector = Any
FLOAT = ir.FloatType()
INT = ir.IntType(32)
VECTOR = ir.VectorType(FLOAT, LANES)
_BITS = ir.VectorType(INT, LANES)

_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127
_ROOT_HALF_BITS = 0x3F3504F3  # The float32 nearest to sqrt(1/2).
_LARGEST_EXPONENT = 40.0  # Staying within e^±40 keeps slow subnormal numbers away.


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


_vector = _VectorType()


# Instruction builders, shared with the matrix products.


def emit_shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    """Emit a vector of the picked lanes, which count through `left` and then `right`."""
    return builder.shuffle_vector(left, right, ir.VectorType(INT, len(picks))(picks))


def emit_broadcast(builder: Any, number: Any, lanes: int = LANES) -> Any:
    """Emit a vector with one float32 in every lane."""
    first = builder.insert_element(ir.VectorType(FLOAT, lanes)(ir.Undefined), number, INT(0))
    return emit_shuffle(builder, first, first, [0] * lanes)


def emit_load(builder: Any, pointer: Any, lanes: int = LANES) -> Any:
    """Emit a read of a vector from a pointer to float32."""
    vector_pointer = builder.bitcast(pointer, ir.VectorType(FLOAT, lanes).as_pointer())
    return builder.load(vector_pointer, align=FLOAT_BYTES)


def emit_store(builder: Any, pointer: Any, value: Any) -> None:
    """Emit a write of a vector to a pointer to float32."""
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=FLOAT_BYTES)


def emit_multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    """Emit left * right + addend, as one instruction where the processor has it."""
    return _emit_math(builder, "fmuladd", left, right, addend)


def emit_halves_sum(builder: Any, value: Any, lanes: int) -> Any:
    """Add the halves of a vector to each other until `lanes` remain."""
    while value.type.count > lanes:
        half = value.type.count // 2
        low = emit_shuffle(builder, value, value, list(range(half)))
        high = emit_shuffle(builder, value, value, list(range(half, 2 * half)))
        value = builder.fadd(low, high)
    return value


def _emit_math(builder: Any, name: str, *operands: Any) -> Any:
    vector_type = operands[0].type
    return emit_call(builder, f"llvm.{name}.v{vector_type.count}f32", vector_type, list(operands))


def _constant(value: float) -> Any:
    return VECTOR([value] * LANES)


def _bits(value: int) -> Any:
    return _BITS([value] * LANES)


def _emit_polynomial(builder: Any, x: Any, highest_first: list[float]) -> Any:
    result = _constant(highest_first[0])
    for coefficient in highest_first[1:]:
        result = emit_multiply_add(builder, result, x, _constant(coefficient))
    return result


def _emit_where_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


def _emit_as_vector(builder: Any, value: Any) -> Any:
    """Broadcast a signed integer or a float, and pass a vector through."""
    if value.type == VECTOR:
        return value
    if isinstance(value.type, ir.IntType):
        value = builder.sitofp(value, FLOAT)
    elif isinstance(value.type, ir.DoubleType):
        value = builder.fptrunc(value, FLOAT)
    return emit_broadcast(builder, value)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Vector]:
    """Turn `emit(builder, *vectors)` into a function that compiled code can call."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return emit(builder, *[_emit_as_vector(builder, argument) for argument in arguments])

    def typer(_: Any, *argument_types: Any) -> Any:
        return _vector(*argument_types), generate

    typer.__name__ = emit.__name__
    # numba counts the arguments from the signature. Its context takes the place of the builder.
    typer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
    return intrinsic(typer)


def _define_operator(function: Any, instruction: str) -> None:
    """Make an arithmetic operator work between two vectors, or a vector and a number."""

    def typer(left, right):  # type: ignore[no-untyped-def]
        return _vector if _vector in (left, right) else None

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        operands = [_emit_as_vector(builder, argument) for argument in arguments]
        # "contract" lets LLVM fuse a product with a sum.
        return getattr(builder, instruction)(*operands, flags=("contract",))

    type_callable(function)(lambda context: typer)
    lower_builtin(function, _vector, _vector)(generate)
    lower_builtin(function, _vector, types.Number)(generate)
    lower_builtin(function, types.Number, _vector)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def load(_: Any, pointer: Any) -> Any:
    """Read the vector that starts at a pointer."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit_load(builder, *values)

    return _vector(pointer), generate


@intrinsic
def store(_: Any, pointer: Any, value: Any) -> Any:
    """Write a vector, starting at a pointer."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        emit_store(builder, *values)

    return types.void(pointer, value), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        (vector,) = values
        return builder.extract_element(emit_halves_sum(builder, vector, 1), INT(0))

    return types.float32(value), generate


@_lanewise
def broadcast(builder: Any, number: Any) -> Any:
    """Return a vector with the number in every lane."""
    return number


@_lanewise
def where_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, take `then` if left < right, or else `otherwise`."""
    return _emit_where_less(builder, left, right, then, otherwise)


@_lanewise
def where_equal(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, take `then` if left == right, or else `otherwise`."""
    return builder.select(builder.fcmp_ordered("==", left, right), then, otherwise)


@_lanewise
def sqrt(builder: Any, x: Any) -> Any:
    return _emit_math(builder, "sqrt", x)


def _emit_exp_ratio(builder: Any, x: Any, sign: float) -> tuple[Any, Any, Any]:
    """Emit 2^n, p and q with e^(sign x) = 2^n p / q to 4e-7, for a whole n and p / q near 1."""
    highest = _constant(_LARGEST_EXPONENT)
    lowest = _constant(-_LARGEST_EXPONENT)
    x = _emit_where_less(builder, highest, x, highest, x)
    x = _emit_where_less(builder, x, lowest, lowest, x)
    # Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the lowest bits.
    rounder = _constant(1.5 * 2**_MANTISSA_BITS + _EXPONENT_BIAS)
    to_base_two = _constant(sign / math.log(2))
    shifted = emit_multiply_add(builder, x, to_base_two, rounder)
    fraction = emit_multiply_add(builder, x, to_base_two, builder.fsub(rounder, shifted))
    power_bits = builder.shl(builder.bitcast(shifted, _BITS), _bits(_MANTISSA_BITS))
    power = builder.bitcast(power_bits, VECTOR)
    # A ratio of quadratics that approximates 2^fraction between -1/2 and 1/2.
    numerator = _emit_polynomial(builder, fraction, [1.0, 8.6778388, 25.0391067])
    denominator = _emit_polynomial(builder, fraction, [1.0, -8.6778388, 25.0391067])
    return power, numerator, denominator


@_lanewise
def exp(builder: Any, x: Any) -> Any:
    power, numerator, denominator = _emit_exp_ratio(builder, x, 1)
    return builder.fdiv(builder.fmul(power, numerator), denominator)


@_lanewise
def sigmoid(builder: Any, x: Any) -> Any:
    power, numerator, denominator = _emit_exp_ratio(builder, x, -1)
    return builder.fdiv(denominator, emit_multiply_add(builder, power, numerator, denominator))


@_lanewise
def log(builder: Any, x: Any) -> Any:
    """Return n log 2 + 2 artanh((m - 1) / (m + 1)), for x = m 2^n with m near 1. Needs x > 0."""
    bits = builder.bitcast(x, _BITS)
    exponent = builder.ashr(builder.sub(bits, _bits(_ROOT_HALF_BITS)), _bits(_MANTISSA_BITS))
    mantissa_bits = builder.sub(bits, builder.shl(exponent, _bits(_MANTISSA_BITS)))
    mantissa = builder.bitcast(mantissa_bits, VECTOR)
    one = _constant(1.0)
    ratio = builder.fdiv(builder.fsub(mantissa, one), builder.fadd(mantissa, one))
    series = _emit_polynomial(builder, builder.fmul(ratio, ratio), [2 / 7, 2 / 5, 2 / 3, 2.0])
    log_power = builder.fmul(builder.sitofp(exponent, VECTOR), _constant(math.log(2)))
    zero_or_nan = builder.fsub(x, x)
    return emit_multiply_add(builder, ratio, series, builder.fadd(log_power, zero_or_nan))
