"""CSV and its relatives, plain or gzipped."""

import codecs
import csv
import gzip
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from nnclass.data.columns import Dialect
from nnclass.data.reading.blocks import (
    HEADER_SEARCH_ROWS,
    Block,
    Stream,
    header_row,
    without_empty_rows,
)
from nnclass.errors import NNClassError, quoted

_SEPARATORS = "\t;,|"
_BLOCK_CHARACTERS = 8 << 20
_PIECES_AHEAD = 2
_END = "end"


def _separator(line: str, below: str) -> str:
    """Column names can hold other separators, so one that the line below repeats is preferred."""
    sniffer = csv.Sniffer()
    counts = {mark: line.count(mark) for mark in _SEPARATORS}
    sniffer.preferred = sorted(
        counts, key=lambda mark: (counts[mark] != below.count(mark), -counts[mark])
    )
    return sniffer.sniff(
        line.rstrip("\n")[:2000] + ",", _SEPARATORS
    ).delimiter  # One column is CSV.


def open_delimited(path: Path, dialect: Dialect, expected: Sequence[str]) -> Stream:
    encoding = "utf-8-sig" if codecs.lookup(dialect.encoding).name == "utf-8" else dialect.encoding
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding) as text:
        lines = list(islice(text, HEADER_SEARCH_ROWS))
    if any("\0" in line for line in lines):
        raise UnicodeError
    # Lines above the header have their own shape, so each candidate is split by itself.
    separators = [_separator(*pair) for pair in zip_longest(lines, lines[1:], fillvalue="")]
    rows = [
        next(csv.reader([line], delimiter=mark), [])
        for line, mark in zip(lines, separators, strict=True)
    ]
    above = header_row(rows, expected, path)
    separator = separators[above]
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=separator != "\t")
    header = next(reader)
    above += reader.line_num
    first = next((row for row in reader if any(row)), header)
    # A last separator may follow only the header, or only the rows.
    if not any(header[len(first) :] + first[len(header) :]):
        header = (header + [""] * len(first))[: len(first)]
    spaced = f'{separator} "' in lines[above - 1]  # Arrow would keep such quotes as text.

    def pieces() -> Iterator[str]:
        with opener(path, "rt", encoding=encoding) as text:
            for _ in range(above):
                text.readline()
            while piece := _whole_rows(text):
                yield piece.replace(f'{separator} "', f'{separator}"') if spaced else piece

    return header, _parse_ahead(pieces(), separator, len(header), path)


class _BadRowError(Exception):
    """Its arguments are the row's number within a piece, the problem and the remedy."""


def _parse_ahead(pieces: Iterator[str], separator: str, width: int, path: Path) -> Iterator[Block]:
    """Other threads parse the next pieces while the caller converts this one."""
    rows_before = 0
    with ThreadPoolExecutor(_PIECES_AHEAD) as parsers:
        started = (parsers.submit(_parse, piece, separator, width) for piece in pieces)
        coming = deque(islice(started, _PIECES_AHEAD))
        while coming:
            coming.extend(islice(started, 1))
            try:
                block = without_empty_rows(coming.popleft().result())
            except _BadRowError as error:
                row, problem, remedy = error.args
                where = f"{path}, data row {rows_before + row}"
                raise NNClassError(problem, remedy, where) from None
            rows_before += len(block[0])
            yield block


def _whole_rows(text: IO[str]) -> str:
    """The next few megabytes, ending at a line's end that is not inside quotes."""
    lines = [text.read(_BLOCK_CHARACTERS) + text.readline()]
    quotes = lines[0].count('"') if '"' in lines[0] else 0  # Searching is faster than counting.
    while quotes % 2 and len(lines) < 1000 and (line := text.readline()):
        lines.append(line)
        quotes += line.count('"')
    return "".join(lines)


def _parse(text: str, separator: str, width: int) -> Block:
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
                check_utf8=False,
                strings_can_be_null=True,
                null_values=[""],
                column_types=dict.fromkeys(names, pa.string()),
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise _BadRowError(
            row.number,
            f"this row has {row.actual_columns} fields and the header has "
            f"{row.expected_columns}: {quoted(row.text)}.",
            f"Complete or remove the row, and quote any value that holds {separator!r}.",
        ) from None
    if table[-1][-1].as_py() != _END:
        raise _BadRowError(
            len(table), "a quote opens here and never closes.", "Close or remove it."
        )
    return [cells[:-1] for cells in table.combine_chunks().to_batches()[0].columns]
