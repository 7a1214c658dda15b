"""The one door into compiled code, which takes raw addresses and checks nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

type Lengths = Mapping[str, int]


@dataclass(frozen=True)
class Buffer:
    """What compiled code expects at an address: C-ordered elements along named axes."""

    element: type[np.generic] | np.dtype
    axes: tuple[str, ...]
    written: bool = False
    optional: bool = False  # Compiled code tests this address against 0.

    def address(self, name: str, array: np.ndarray | None, lengths: Lengths) -> int:
        """Where the array starts, if it is as expected. The caller keeps it alive."""
        shape = tuple([lengths[axis] for axis in self.axes])
        if array is None and (self.optional or 0 in shape):
            return 0
        if not isinstance(array, np.ndarray):
            fault = f"be an array, not {type(array).__name__}"
        elif array.dtype != self.element:
            fault = f"hold {np.dtype(self.element)}, not {array.dtype}"
        elif array.shape != shape:
            fault = f"have the shape {shape}, not {array.shape}"
        elif not (array.flags.c_contiguous and array.flags.aligned):
            fault = "be aligned and contiguous in C order"
        elif self.written and not array.flags.writeable:
            fault = "be writable"
        else:
            return array.ctypes.data
        raise ValueError(f"the engine's {name} must {fault}")


class RecordType:
    """The fields of a record: whole numbers, real numbers, and the addresses of buffers."""

    def __init__(self, whole: str, real: str = "", **buffers: Buffer) -> None:
        fields = [(name, "i8") for name in (*buffers, *whole.split())]
        self.dtype = np.dtype(fields + [(name, "f8") for name in real.split()], align=True)
        self.buffers = buffers


class FilledRecord:
    """One record, as `array`. It keeps alive every buffer whose address it holds."""

    def __init__(self, record_type: RecordType, lengths: Lengths, **fields: Any) -> None:
        self.array = np.zeros(1, record_type.dtype)
        self._record_type = record_type
        self._alive: dict[str, np.ndarray | None] = {}
        for name in record_type.buffers:
            self.point(name, fields.pop(name, None), lengths)
        for name, number in fields.items():
            self.array[name] = number
        self.address: int = self.array.ctypes.data

    def point(self, name: str, buffer: np.ndarray | None, lengths: Lengths) -> None:
        self.array[name] = self._record_type.buffers[name].address(name, buffer, lengths)
        self._alive[name] = buffer
