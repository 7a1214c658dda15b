"""Tables that are in memory already."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
lazy import pandas as pd

from nnclass.data.columns import Declared
from nnclass.data.io.headers import numbered
from nnclass.data.io.stream import Block, Finishers, Reading, Stream
from nnclass.data.io.typed import from_arrow, from_objects
from nnclass.data.table import match_name
from nnclass.errors import NNClassError

LABEL = "the DataFrame"


def as_frame(table: Any) -> pd.DataFrame:
    """From pandas, Polars or Arrow, or whatever pandas can make a DataFrame of."""
    try:
        if isinstance(table, pa.Table):  # Or long ids with a blank among them become floats.
            return table.to_pandas(integer_object_nulls=True)
        return table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    except TypeError, ValueError:
        problem = f"a {type(table).__name__} is not a table."
        raise NNClassError(problem, "Give a DataFrame.") from None


def open_frame(frame: pd.DataFrame, reading: Reading) -> Stream:
    header = [str(name) for name in frame.columns]
    series = [each for _, each in frame.items()]
    if not reading.dialect.header and list(frame.columns) == list(range(len(header))):
        header = numbered(len(header), reading, LABEL)
    asked = [*reading.expected, *reading.verbatim, *(reading.only or ())]
    for level, name in enumerate(frame.index.names):  # An index is a column only when asked for.
        if isinstance(name, str) and match_name(name, asked) and not match_name(name, header):
            header.append(name)
            series.append(frame.index.get_level_values(level).to_series())
    by_place: dict[int, Declared] = {}

    def blocks(finishers: Finishers) -> Iterator[Block]:
        cells = {}
        for place in finishers:
            cells[place], by_place[place] = from_series(series[place], reading.dialect.decimal)
        yield Block(len(frame), cells)

    return Stream(header, blocks, by_place)


def from_series(series: pd.Series, decimal: str) -> tuple[pa.Array, Declared]:
    if series.dtype.name == "category":
        levels = from_series(series.cat.categories.to_series(), decimal)[0]
        codes = series.cat.codes.to_numpy()
        return levels.take(pa.array(codes, mask=codes < 0)), Declared(levels=True)
    if series.dtype.name.startswith(("period", "interval")):
        series = series.astype(str).where(series.notna())
    if series.dtype != object:
        with suppress(pa.ArrowException):
            return from_arrow(pa.array(series, from_pandas=True))
    cells = zip(series.tolist(), series.isna().tolist(), strict=True)
    return from_objects([None if blank else cell for cell, blank in cells], decimal)
