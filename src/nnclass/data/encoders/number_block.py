"""All of a table's number columns at once. Most need only a check that their cells are ordinary."""

from functools import cached_property

import numpy as np

from nnclass.data.encoders.base import UnusualCells
from nnclass.data.encoders.drift import Profiles
from nnclass.data.encoders.number import NumberEncoder
from nnclass.data.table import Table, as_slice
from nnclass.errors import NNClassError

_CELLS_AT_ONCE = 100_000
_FINITE = float(np.finfo(float).max)

# An array that is ready as it is, or what the column's own encoder gave or raised.
type Encoded = np.ndarray | list[np.ndarray] | NNClassError


class NumberBlock:
    def __init__(self, columns: list[NumberEncoder]) -> None:
        self._columns = columns
        self.names = [column.name for column in columns]
        self._low, self._high = np.array(list(map(_ordinary, columns))).reshape(-1, 2).T

    @cached_property
    def profiles(self) -> Profiles:
        return Profiles([column.profile for column in self._columns])

    def encode(self, table: Table, rows: np.ndarray, unusual: UnusualCells) -> list[Encoded]:
        index = as_slice(rows)
        step = 1 + _CELLS_AT_ONCE // (1 + len(rows))
        encoded = []
        counts = []
        for part in (slice(at, at + step) for at in range(0, len(self.names), step)):
            given = table.matrix(self.names[part], index)
            ends = (
                np.minimum.reduce(given, 1, initial=np.inf),
                np.maximum.reduce(given, 1, initial=-np.inf),
            )
            own: list[Encoded] = list(given)
            is_ordinary = (self._low[part] <= ends[0]) & (ends[1] <= self._high[part])
            others = (~is_ordinary).nonzero()[0].tolist()
            given = given.copy() if others and unusual.tallies is not None else given
            for at in others:
                try:
                    read, own[at] = self._columns[part.start + at].read_and_encode(
                        table, rows, unusual
                    )
                except NNClassError as error:
                    read = np.full(len(rows), np.nan)
                    own[at] = error
                if unusual.tallies is not None:
                    given[at] = read
                    ends[0][at] = np.nan
            if unusual.tallies is not None:
                counts.append(self.profiles.count(part, given, ends))
            encoded += own
        if counts:
            unusual.number_counts = unusual.number_counts + np.concatenate(counts, axis=1)
        return encoded


def _ordinary(column: NumberEncoder) -> tuple[float, float]:
    """The range of the cells that need no encoding."""
    if not column.takes_cells_as_they_are:
        return np.nan, np.nan
    fence = column.fence
    if fence:
        return fence.centre - fence.limit, fence.centre + fence.limit
    return -_FINITE, _FINITE
