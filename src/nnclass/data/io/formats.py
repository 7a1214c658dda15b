"""Each file's reader, and its failures as messages."""

import csv
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa

from nnclass.data.io import statistical
from nnclass.data.io.columnar import open_feather, open_parquet
from nnclass.data.io.delimited import open_delimited
from nnclass.data.io.stream import Block, Finishers, Reading, Stream
from nnclass.errors import NNClassError
lazy from nnclass.data.io.workbooks import open_workbook


def _open_workbook(path: Path, reading: Reading) -> Stream:
    return open_workbook(path, reading)


_WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"
_READERS: dict[str, Callable[[Path, Reading], Stream]] = {
    **dict.fromkeys(_WORKBOOKS, _open_workbook),
    **dict.fromkeys([".parquet", ".pq"], open_parquet),
    **dict.fromkeys([".feather", ".arrow"], open_feather),
    **dict.fromkeys(statistical.READERS, statistical.open_statistical),
}
_NOT_READ = ".rds", ".rda", ".rdata", ".zip", ".json", ".pkl", ".numbers"
_DAMAGE = OSError, EOFError, ValueError, LookupError, BadZipFile, zlib.error, csv.Error, ParseError


def open_file(path: Path, reading: Reading) -> Stream:
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise NNClassError("this format is not read.", "Save it as CSV, xlsx or Parquet.", path)
    if not reading.borrowed:
        if reading.dialect.sheet and suffix not in _WORKBOOKS:
            raise NNClassError(
                "this is no workbook, so it has no `sheet`.", "Remove the key.", path
            )
        if not reading.dialect.header and suffix in set(_READERS) - set(_WORKBOOKS):
            raise NNClassError("this format names its columns.", "Remove `header: false`.", path)
    with _explained(path, reading):
        stream = _READERS.get(suffix, open_delimited)(path, reading)

    def blocks(finishers: Finishers) -> Iterator[Block]:
        with _explained(path, reading):
            yield from stream.blocks(finishers)

    return replace(stream, blocks=blocks)


@contextmanager
def _explained(path: Path, reading: Reading) -> Iterator[None]:
    try:
        yield
    except NNClassError, MemoryError:
        raise
    except UnicodeError:
        remedy = "Save it as UTF-8, or name its `encoding`, such as cp1252 or utf-16."
        raise NNClassError(f"this is not {reading.dialect.encoding} text.", remedy, path) from None
    except FileNotFoundError:
        remedy = "Check the path. In a config it is relative to the config file."
        raise NNClassError("there is no such file.", remedy, path) from None
    except BaseException as error:
        # calamine reports some damage as a Rust panic, whose class cannot be imported.
        if (
            not isinstance(error, (*_DAMAGE, pa.ArrowException))
            and type(error).__name__ != "PanicException"
        ):
            raise
        remedy = "Check that the file is whole, has no password, and is what its name says."
        raise NNClassError(f"cannot read this table: {error}.", remedy, path) from None
