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
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from nnclass.engine.records import LANES

type Vector = Any
FLOAT = ir.FloatType()
INT = ir.IntType(32)
VECTOR = ir.VectorType(FLOAT, LANES)
_BITS = ir.VectorType(INT, LANES)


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
    return builder.shuffle_vector(left, right, ir.VectorType(INT, len(picks))(picks))


def emit_broadcast(builder: Any, number: Any, lanes: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(FLOAT, lanes)(ir.Undefined), number, INT(0))
    return emit_shuffle(builder, first, first, [0] * lanes)


def emit_load(builder: Any, pointer: Any, lanes: int = LANES) -> Any:
    return builder.load(builder.bitcast(pointer, ir.VectorType(FLOAT, lanes).as_pointer()), align=4)


def emit_store(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=4)


def emit_multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return _emit_call(builder, "fmuladd", left, right, addend)


def emit_halves_sum(builder: Any, value: Any, lanes: int) -> Any:
    """Add the halves of a vector to each other until `lanes` remain."""
    while (count := value.type.count) > lanes:
        low = emit_shuffle(builder, value, value, list(range(count // 2)))
        high = emit_shuffle(builder, value, value, list(range(count // 2, count)))
        value = builder.fadd(low, high)
    return value


def _emit_call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(kind, [kind] * len(values)), f"llvm.{name}.v{kind.count}f32"
    )
    return builder.call(function, values)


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


def _as_vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        value
        if kind == _vector
        else emit_broadcast(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Vector]:
    """Turn `emit(builder, *vectors)` into a function that compiled code can call."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_as_vectors(context, builder, signature, values))

    def typer(_: Any, *arguments: Any) -> Any:
        return _vector(*arguments), generate

    typer.__name__ = emit.__name__
    typer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
    return intrinsic(typer)


def _define_operator(function: Any, instruction: str) -> None:
    def typer(left, right):  # type: ignore[no-untyped-def]
        return _vector if _vector in (left, right) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _as_vectors(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=("contract",))

    type_callable(function)(lambda _: typer)
    for operands in (_vector, _vector), (_vector, types.Number), (types.Number, _vector):
        lower_builtin(function, *operands)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def load(_: Any, pointer: Any) -> Any:
    return _vector(pointer), lambda context, builder, _, values: emit_load(builder, values[0])


@intrinsic
def store(_: Any, pointer: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        emit_store(builder, *values)

    return types.void(pointer, value), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.extract_element(emit_halves_sum(builder, values[0], 1), INT(0))

    return types.float32(value), generate


@_lanewise
def broadcast(builder: Any, number: Any) -> Any:
    return number


@_lanewise
def where_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return _emit_where_less(builder, left, right, then, otherwise)


@_lanewise
def where_equal(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("==", left, right), then, otherwise)


@_lanewise
def sqrt(builder: Any, x: Any) -> Any:
    return _emit_call(builder, "sqrt", x)


def _emit_exp_ratio(builder: Any, x: Any, sign: float) -> tuple[Any, Any, Any]:
    """2^n, p and q with e^(sign x) = 2^n p / q to 4e-7, where n is whole and p / q is near 1.

    The result stays within e^±40, which keeps slow subnormal numbers away.
    """
    x = _emit_where_less(builder, _constant(40.0), x, _constant(40.0), x)
    x = _emit_where_less(builder, x, _constant(-40.0), _constant(-40.0), x)
    # Adding 1.5 * 2^23 rounds to a whole number; the 127 is the exponent's bias.
    rounder = _constant(1.5 * 2**23 + 127)
    to_base_two = _constant(sign / math.log(2))
    shifted = emit_multiply_add(builder, x, to_base_two, rounder)
    fraction = emit_multiply_add(builder, x, to_base_two, builder.fsub(rounder, shifted))
    power = builder.bitcast(builder.shl(builder.bitcast(shifted, _BITS), _bits(23)), VECTOR)
    above, below = (
        _emit_polynomial(builder, fraction, [1.0, odd, 25.0391067])
        for odd in (8.6778388, -8.6778388)
    )
    return power, above, below


@_lanewise
def exp(builder: Any, x: Any) -> Any:
    power, above, below = _emit_exp_ratio(builder, x, 1)
    return builder.fdiv(builder.fmul(power, above), below)


@_lanewise
def sigmoid(builder: Any, x: Any) -> Any:
    power, above, below = _emit_exp_ratio(builder, x, -1)
    return builder.fdiv(below, emit_multiply_add(builder, power, above, below))


@_lanewise
def log(builder: Any, x: Any) -> Any:
    """n log 2 + 2 artanh((m - 1) / (m + 1)) for x = m 2^n with m near 1. Needs x > 0."""
    bits = builder.bitcast(x, _BITS)
    exponent = builder.ashr(builder.sub(bits, _bits(0x3F3504F3)), _bits(23))  # From sqrt(1/2).
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, _bits(23))), VECTOR)
    one = _constant(1.0)
    ratio = builder.fdiv(builder.fsub(mantissa, one), builder.fadd(mantissa, one))
    series = _emit_polynomial(builder, builder.fmul(ratio, ratio), [2 / 7, 2 / 5, 2 / 3, 2.0])
    whole = builder.fmul(builder.sitofp(exponent, VECTOR), _constant(math.log(2)))
    keep_nan = builder.fsub(x, x)
    return emit_multiply_add(builder, ratio, series, builder.fadd(whole, keep_nan))
