"""An array or DataFrame of numbers alone, as one matrix. Columns are read only if asked for."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np
lazy import pandas as pd

from nnclass.data.columns import Column
from nnclass.data.io.frames import LABEL, as_frame
from nnclass.data.io.stream import Reading
from nnclass.data.io.tables import read_table
from nnclass.data.spelling import tidy
from nnclass.data.table import Rows, Table

type Cells = pd.DataFrame | np.ndarray
_CELLS_TURNED_AT_ONCE = 30_000  # They stay in cache.


def read_named(cells: Cells, names: tuple[str, ...], reading: Reading) -> Table:
    """With these names for its columns. `reading` must have no missing values of its own."""
    columns = _ColumnsOnDemand(cells, names, reading)
    kinds = {cells.dtype} if isinstance(cells, np.ndarray) else set(cells.dtypes.tolist())
    if (
        columns.places
        and len(cells)
        and all(isinstance(k, np.dtype) and k.kind in "fiu" for k in kinds)
    ):
        return _MatrixTable(
            columns, _by_column(cells if isinstance(cells, np.ndarray) else cells.to_numpy())
        )
    return columns.table


def _by_column(by_row: np.ndarray) -> np.ndarray:
    if by_row.flags.f_contiguous:
        return by_row.T.astype(np.float64, copy=False)
    matrix = np.empty(by_row.shape[::-1])
    step = max(16, _CELLS_TURNED_AT_ONCE // by_row.shape[1])
    for start in range(0, len(by_row), step):
        matrix[:, start : start + step] = by_row[start : start + step].T
    return matrix


@lru_cache(maxsize=8)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    """Empty unless the names are as reading would leave them."""
    places = {name: place for place, name in enumerate(names) if name and tidy(name) == name}
    return places if len(places) == len(names) else {}


class _ColumnsOnDemand(Mapping[str, Column]):
    def __init__(self, cells: Cells, names: tuple[str, ...], reading: Reading) -> None:
        self._cells = cells
        self._names = names
        self._reading = reading
        self.places = _places(names)

    @cached_property
    def table(self) -> Table:
        return read_table(as_frame(self._cells).set_axis(self._names, axis=1), self._reading)

    def __getitem__(self, name: str) -> Column:
        return self.table.columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self.places

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


class _MatrixTable(Table):
    def __init__(self, columns: _ColumnsOnDemand, matrix: np.ndarray) -> None:
        super().__init__(LABEL, columns, matrix.shape[1])
        self._places = columns.places
        self._matrix = matrix

    def holds_plain_numbers(self, name: str) -> bool:
        return True

    def numbers(self, name: str, mark: str = "") -> np.ndarray:
        if mark or name not in self._places:
            return super().numbers(name, mark)
        return self._matrix[self._places[name]]

    def matrix(self, names: Sequence[str], rows: Rows) -> np.ndarray:
        places = [self._places.get(name, -1) for name in names]
        if -1 in places:
            return super().matrix(names, rows)
        run = range(places[0], places[0] + len(places))
        return self._matrix[slice(run.start, run.stop) if places == list(run) else places][:, rows]
