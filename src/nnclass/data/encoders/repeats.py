"""Columns that say the same as an earlier one."""

from hashlib import blake2b

import numpy as np

from nnclass.data.encoders.base import ColumnEncoder, LeftOut
from nnclass.data.encoders.category import CategoryEncoder
from nnclass.data.encoders.number import NumberEncoder
from nnclass.errors import quoted

_GLIMPSE = 32
type Arrays = np.ndarray | list[np.ndarray]


class Repeats:
    def __init__(self) -> None:
        self._unhashed: dict[bytes, tuple[str, list[np.ndarray]] | None] = {}
        self._by_hash: dict[bytes, str] = {}

    def unless_repeated(self, column: ColumnEncoder, encoded: Arrays) -> Arrays | LeftOut:
        """Columns that go missing together get one indicator between them."""
        arrays = encoded if isinstance(encoded, list) else [encoded]
        if isinstance(column, CategoryEncoder) and not column.levels:
            return encoded
        first = self._first_with(arrays, column.name)
        if (first) != column.name:
            return LeftOut(f"it duplicates {quoted(first)}")
        if isinstance(column, NumberEncoder) and column.indicator and not column.is_tick:
            column.indicator = self._first_with(arrays[1:2], column.name) == column.name
            return arrays if column.indicator else [arrays[0], *arrays[2:]]
        return encoded

    def _first_with(self, arrays: list[np.ndarray], name: str) -> str:
        """Whole arrays are hashed only once their first cells have matched another's."""
        glimpse = b"".join([array[:_GLIMPSE].tobytes() for array in arrays])
        if glimpse not in self._unhashed:
            self._unhashed[glimpse] = name, arrays
            return name
        earlier = self._unhashed[glimpse]
        if earlier:
            self._by_hash[_hash(earlier[1])] = earlier[0]
            self._unhashed[glimpse] = None
        return self._by_hash.setdefault(_hash(arrays), name)


def _hash(arrays: list[np.ndarray]) -> bytes:
    return b"".join(blake2b(np.ascontiguousarray(array).data).digest() for array in arrays)
