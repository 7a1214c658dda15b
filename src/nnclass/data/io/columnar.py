"""Parquet and Feather."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
lazy from pyarrow.feather import read_table
lazy from pyarrow.parquet import ParquetFile

from nnclass.data.columns import Declared
from nnclass.data.io.frames import from_arrow
from nnclass.data.io.stream import Block, Converters, Reading, Stream

_BLOCK_ROWS = 50_000

# Reads the columns with these names, a batch of rows at a time.
type _BatchReader = Callable[[list[str]], Iterable[pa.RecordBatch]]


def open_parquet(path: Path, reading: Reading) -> Stream:
    """Open a Parquet file, of which only the wanted columns will be read."""
    file = ParquetFile(path)

    def batches(names: list[str]) -> Iterable[pa.RecordBatch]:
        return file.iter_batches(_BLOCK_ROWS, columns=names)

    return _stream(file.schema_arrow, file.metadata.num_rows, batches)


def open_feather(path: Path, reading: Reading) -> Stream:
    """Open a Feather or Arrow file."""
    table = read_table(path)

    def batches(names: list[str]) -> Iterable[pa.RecordBatch]:
        return table.select(names).to_batches(_BLOCK_ROWS)

    return _stream(table.schema, len(table), batches)


def _stream(schema: pa.Schema, length: int, batches: _BatchReader) -> Stream:
    stored = [name for name in schema.names if not name.startswith("__index_level_")]
    ranges = {
        name: ids
        for name, ids in _range_indexes(schema).items()
        if len(ids) == length and name not in stored
    }
    header = [*stored, *ranges]
    declared: dict[int, Declared] = {}

    def blocks(places: Converters) -> Iterator[Block]:
        start = 0
        for batch in batches([header[place] for place in places if place < len(stored)]):
            if not len(batch):
                continue
            cells = {}
            for place in places:
                name = header[place]
                if name in ranges:
                    ids = ranges[name][start : start + len(batch)]
                    cells[place] = pa.array(np.arange(ids.start, ids.stop, ids.step))
                else:
                    cells[place], declared[place] = from_arrow(batch[name])
            start += len(batch)
            yield Block(len(batch), cells)

    return Stream(header, blocks, declared)


def _range_indexes(schema: pa.Schema) -> dict[str, range]:
    """The named indexes of evenly spaced ids, which pandas stores only as a description."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    return {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and isinstance(index["name"], str)
    }
