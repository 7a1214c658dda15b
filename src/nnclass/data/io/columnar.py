"""Parquet and Feather."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
lazy from pyarrow.feather import read_table
lazy from pyarrow.parquet import ParquetFile

from nnclass.data.columns import Declared
from nnclass.data.io.stream import BLOCK_ROWS, Block, Finishers, Reading, Stream
from nnclass.data.io.typed import from_arrow


def open_parquet(path: Path, reading: Reading) -> Stream:
    file = ParquetFile(path)
    return _stream(
        file.schema_arrow,
        file.metadata.num_rows,
        lambda names: file.iter_batches(BLOCK_ROWS, columns=names),
    )


def open_feather(path: Path, reading: Reading) -> Stream:
    table = read_table(path)
    return _stream(
        table.schema, len(table), lambda names: table.select(names).to_batches(BLOCK_ROWS)
    )


def _stream(
    schema: pa.Schema, length: int, batches: Callable[[list[str]], Iterable[pa.RecordBatch]]
) -> Stream:
    stored = [name for name in schema.names if not name.startswith("__index_level_")]
    # pandas stores an index of evenly spaced ids only as this description.
    ranges = {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(index, dict) and isinstance(index["name"], str)
    }
    ranges = {
        name: ids for name, ids in ranges.items() if len(ids) == length and name not in stored
    }
    header = [*stored, *ranges]
    by_place: dict[int, Declared] = {}

    def blocks(finishers: Finishers) -> Iterator[Block]:
        start = 0
        for batch in batches([header[place] for place in finishers if place < len(stored)]):
            cells = {}
            for place in finishers:
                ids = ranges.get(header[place], range(0))[start : start + len(batch)]
                if ids:
                    cells[place] = pa.array(np.arange(ids.start, ids.stop, ids.step))
                elif len(batch):
                    cells[place], by_place[place] = from_arrow(batch[header[place]])
            start += len(batch)
            yield Block(len(batch), cells)

    return Stream(header, blocks, by_place)
