"""Cells of any type that a source has, as text, numbers, booleans or dates."""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from nnclass.data.columns import Declared
from nnclass.data.notation import DURATION

_TICKS_IN_A_DAY = {"s": 86400, "ms": 86400e3, "us": 86400e6, "ns": 86400e9}
_TEXT_TYPES = pa.string(), pa.large_string(), pa.string_view()


def from_arrow(cells: Any) -> tuple[pa.Array, Declared]:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    kind = cells.type
    types = pa.types
    if types.is_dictionary(kind):
        cells, declared = from_arrow(cells.dictionary_decode())
        return cells, replace(declared, levels=True)
    if types.is_duration(kind) or types.is_time(kind):
        ticks = cells.view(pa.int32() if kind.bit_width == 32 else pa.int64())
        days = ticks.to_numpy(zero_copy_only=False) / _TICKS_IN_A_DAY[kind.unit]
        return pa.array(days), Declared(unit=DURATION)
    if types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64()) if kind.scale <= 0 else _through_text(cells), Declared()
        return cells.cast(pa.string()), Declared()  # Only a code has so many digits.
    if kind in _TEXT_TYPES or types.is_null(kind):
        return cells.cast(pa.string()), Declared()
    if kind == pa.float16():
        return cells.cast(pa.float32()), Declared()
    if types.is_primitive(kind) and not types.is_interval(kind):
        return cells, Declared()
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name == "arrow.uuid":
        return from_objects(cells.to_pylist(), ".")
    if types.is_binary(kind) or types.is_large_binary(kind):
        with suppress(pa.ArrowInvalid):  # Older writers store all text so.
            return cells.cast(pa.string()), Declared()
    unusable = f"it holds {'nested' if types.is_nested(kind) else 'binary'} values"
    return pa.nulls(len(cells), pa.string()), Declared(unusable=unusable)


def _through_text(decimals: pa.Array) -> pa.Array:
    """Arrow's direct cast can miss the nearest float."""
    return decimals.cast(pa.string()).cast(pa.float64())


def from_objects(cells: Sequence[Any], decimal: str) -> tuple[pa.Array, Declared]:
    """None is blank. Cells of mixed types become text that reads back as the same values."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {dt.time, dt.timedelta} and kinds:
        return pa.array([_in_days(cell) for cell in cells], pa.float64()), Declared(unit=DURATION)
    if kinds and all(issubclass(kind, list | tuple | dict | set | np.ndarray) for kind in kinds):
        return pa.nulls(len(cells), pa.string()), Declared(unusable="it holds nested values")
    if len(kinds) <= 1 or kinds == {int, float}:
        with suppress(pa.ArrowException, OverflowError):
            return from_arrow(pa.array(cells))
    return pa.array([as_text(cell, decimal) for cell in cells], pa.string()), Declared()


def as_text(cell: Any, decimal: str = ".") -> str:
    if isinstance(cell, dt.time | dt.timedelta):
        cell = _in_days(cell)
    if isinstance(cell, float):
        whole = cell.is_integer() and abs(cell) < 2**63
        return str(int(cell)) if whole else repr(float(cell)).replace(".", decimal)
    return "" if cell is None else str(cell)


def _in_days(cell: dt.time | dt.timedelta | None) -> float | None:
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell, None) - dt.datetime.min
    return None if cell is None else cell.total_seconds() / 86400
