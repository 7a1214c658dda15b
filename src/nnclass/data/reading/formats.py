"""Each file format as a header and a stream of blocks of cells."""

import csv
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nnclass.data.columns import Dialect
from nnclass.data.reading.blocks import (
    HEADER_SEARCH_ROWS,
    Block,
    Stream,
    header_row,
    without_empty_rows,
)
from nnclass.data.reading.delimited import open_delimited
from nnclass.data.table import match_name
from nnclass.errors import NNClassError, quoted, suggestion

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_ROWS = 50_000


def open_file(path: Path, dialect: Dialect, expected: Sequence[str]) -> Stream:
    """The header is the first row that holds the `expected` columns."""
    reader = {".xlsx": _workbook, ".xlsm": _workbook, ".parquet": _parquet, ".pq": _parquet}
    if path.suffix.lower() in (".xls", ".ods", ".sav", ".dta", ".rds", ".zip"):
        raise NNClassError("this format is not read.", "Save it as CSV, xlsx or Parquet.", path)
    with _reading(path, dialect):
        header, blocks = reader.get(path.suffix.lower(), open_delimited)(path, dialect, expected)

    def guarded() -> Iterator[Block]:
        with _reading(path, dialect):
            yield from blocks

    return header, guarded()


def open_frame(frame: "pd.DataFrame") -> Stream:
    block = []
    for _, series in frame.items():
        try:
            block.append(_text_or_numbers(pa.array(series, from_pandas=True)))
        except (pa.ArrowException, OverflowError):  # Mixed types.
            cells = zip(series, series.isna(), strict=True)
            block.append(pa.array(["" if blank else str(cell) for cell, blank in cells]))
    return [str(name) for name in frame.columns], [block]


@contextmanager
def _reading(path: Path, dialect: Dialect) -> Iterator[None]:
    try:
        yield
    except (NNClassError, MemoryError):
        raise
    except UnicodeError:
        remedy = "Save it as UTF-8, or name its `encoding`, such as cp1252 or utf-16."
        raise NNClassError(f"this is not {dialect.encoding} text.", remedy, path) from None
    except FileNotFoundError:
        remedy = "Check the path. In a config it is relative to the config file."
        raise NNClassError("there is no such file.", remedy, path) from None
    except (OSError, EOFError, ValueError, LookupError, BadZipFile, zlib.error, csv.Error) as error:
        remedy = "Check that it is a whole CSV, xlsx or Parquet file, as its name says."
        raise NNClassError(f"cannot read this table: {error}.", remedy, path) from None
    except pa.ArrowException as error:
        raise NNClassError(f"cannot read this table: {error}.", "", path) from None


def _workbook(path: Path, dialect: Dialect, expected: Sequence[str]) -> Stream:
    # pandas would turn error cells such as #DIV/0! into missing values.
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    name = dialect.sheet or book.sheetnames[0]
    if not (found := match_name(name, book.sheetnames)):
        raise NNClassError(f"no sheet is {quoted(name)}.", suggestion(name, book.sheetnames), path)
    sheet = book[found[0]]
    sheet.reset_dimensions()

    def spell(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).replace(".", dialect.decimal)
        return "" if cell is None else str(cell)

    rows = ([spell(cell) for cell in row] for row in sheet.iter_rows(values_only=True))
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    above, width = header_row(top, expected, path), max(map(len, top))

    def blocks() -> Iterator[Block]:
        block = top[above + 1 :]
        while block := block + list(islice(rows, _BLOCK_ROWS)):
            padded = ((row + [""] * width)[:width] for row in block)
            yield without_empty_rows([pa.array(cells) for cells in zip(*padded, strict=True)])
            block = []

    return (top[above] + [""] * width)[:width], blocks()


def _parquet(path: Path, dialect: Dialect, expected: Sequence[str]) -> Stream:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(path)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    batches = file.iter_batches(_BLOCK_ROWS, columns=names)
    return names, ([_text_or_numbers(cells) for cells in batch.columns] for batch in batches)


def _text_or_numbers(cells: Any) -> pa.Array:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False")
    if pa.types.is_integer(cells.type) or cells.type in (pa.float32(), pa.float64()):
        return cells
    return pc.cast(cells, pa.string())
