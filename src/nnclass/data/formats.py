"""Each file format as a header and a stream of blocks of cells."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nnclass.data.columns import Dialect, tidy
from nnclass.data.table import match_name
from nnclass.errors import NNClassError, quoted, suggestion

if TYPE_CHECKING:
    import pandas as pd

Block = list[pa.Array]
Stream = tuple[list[str], Iterable[Block]]

_SEPARATORS = "\t;,|"
_BLOCK_CHARACTERS = 4 << 20
_END = "end"
_BLOCK_ROWS = 50_000
_HEADER_SEARCH_ROWS = 100


def open_file(path: Path, dialect: Dialect, expected: Sequence[str]) -> Stream:
    """The header is the first row that holds the `expected` columns."""
    reader = {".xlsx": _workbook, ".xlsm": _workbook, ".parquet": _parquet, ".pq": _parquet}
    if path.suffix.lower() in (".xls", ".ods", ".sav", ".dta", ".rds", ".zip"):
        raise NNClassError("this format is not read.", "Save it as CSV, xlsx or Parquet.", path)
    with _reading(path, dialect):
        header, blocks = reader.get(path.suffix.lower(), _delimited)(path, dialect, expected)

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
    except NNClassError:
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


def _header_row(rows: list[list[str]], expected: Sequence[str], path: Path) -> int:
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(widths):
        raise NNClassError("this table is empty.", "It needs a header and rows.", path)
    best, most = 0, -1
    for index, row in enumerate(rows):
        # Export details such as "Target, outcome" are narrower than the table below them.
        if 2 * widths[index] > max(widths) or len(expected) > 1:
            names = [tidy(cell) for cell in row]
            found = sum(bool(match_name(name, names)) for name in expected)
            if found == len(expected):
                return index
            if found > most:
                best, most = index, found
    return best


def _separator(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_SEPARATORS, key=line.count, reverse=True)
    return sniffer.sniff(line.rstrip("\n") + ",", _SEPARATORS).delimiter  # One column is CSV too.


def _delimited(path: Path, dialect: Dialect, expected: Sequence[str]) -> Stream:
    encoding = "utf-8-sig" if codecs.lookup(dialect.encoding).name == "utf-8" else dialect.encoding
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding) as text:
        lines = list(islice(text, _HEADER_SEARCH_ROWS))
    if any("\0" in line for line in lines):
        raise UnicodeError
    # Lines above the header have their own shape, so each candidate is split by itself.
    rows = [next(csv.reader([line], delimiter=_separator(line[:2000])), []) for line in lines]
    above = _header_row(rows, expected, path)
    separator = _separator(lines[above][:2000])
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=separator != "\t")
    header = next(reader)
    above += reader.line_num
    first = next((row for row in reader if any(row)), header)
    if not any(
        header[len(first) :] + first[len(header) :]
    ):  # A separator after one, not the other.
        header = (header + [""] * len(first))[: len(first)]
    spaced = f'{separator} "' in lines[above - 1]  # Arrow would keep such quotes as text.

    def blocks() -> Iterator[Block]:
        rows_before = 0
        with opener(path, "rt", encoding=encoding) as text:
            for _ in range(above):
                text.readline()
            while piece := _whole_rows(text):
                piece = piece.replace(f'{separator} "', f'{separator}"') if spaced else piece
                block = _parse(piece, separator, len(header), path, rows_before)
                rows_before += len(block[0])
                yield block

    return header, blocks()


def _whole_rows(text: IO[str]) -> str:
    """The next few megabytes, ending at a line's end that is not inside quotes."""
    lines = [text.read(_BLOCK_CHARACTERS) + text.readline()]
    quotes = lines[0].count('"') if '"' in lines[0] else 0
    while quotes % 2 and len(lines) < 1000 and (line := text.readline()):
        lines.append(line)
        quotes += line.count('"')
    return "".join(lines)


def _parse(text: str, separator: str, width: int, path: Path, rows_before: int) -> Block:
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(separator + ' "'):
            return "skip"
        ragged.append(row)
        return "error"

    # A quote that never closes would swallow all later rows unnoticed, but for this last one.
    content = f"{text}\n{separator.join([_END] * width)}\n".encode()
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content)),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise NNClassError(
            f"this row has {row.actual_columns} fields and the header has "
            f"{row.expected_columns}: {quoted(row.text)}.",
            f"Complete or remove the row, and quote any value that holds {separator!r}.",
            f"{path}, data row {rows_before + row.number}",
        ) from None
    if table[-1][-1].as_py() != _END:
        where = f"{path}, data row {rows_before + len(table)}"
        raise NNClassError("a quote opens here and never closes.", "Close or remove it.", where)
    return [column.combine_chunks()[:-1] for column in table.columns]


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
    top = list(islice(rows, _HEADER_SEARCH_ROWS))
    above, width = _header_row(top, expected, path), max(map(len, top))

    def blocks() -> Iterator[Block]:
        block = top[above + 1 :]
        while block := block + list(islice(rows, _BLOCK_ROWS)):
            padded = ((row + [""] * width)[:width] for row in block)
            yield [pa.array(cells, pa.string()) for cells in zip(*padded, strict=True)]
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
