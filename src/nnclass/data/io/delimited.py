"""CSV and its relatives, plain or gzipped."""

import codecs
import gzip
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import IO, Any

from nnclass.data.io.headers import SEARCHED_ROWS
from nnclass.data.io.stream import Block, Finishers, Reading, Stream, repeated_headers
from nnclass.data.io.text_layout import TextLayout, find_layout
from nnclass.data.io.text_rows import BadRows, StrayQuote, parse_rows
from nnclass.errors import NNClassError, Problems, counted
from nnclass.notices import Kind, Notice

_BLOCK_CHARACTERS = 4 << 20
_PARSERS = 2


def open_delimited(path: Path, reading: Reading) -> Stream:
    encoding = reading.dialect.encoding
    encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open

    def opened() -> IO[str]:
        return opener(path, "rt", encoding=encoding, newline="")

    with opened() as text:
        lines = list(islice(text, SEARCHED_ROWS))
    if any("\0" in line for line in lines):
        raise UnicodeError
    layout = find_layout(lines, reading, path)
    notices = []
    if layout.has_row_names:
        told = f"The header of {path.name} is one field short, so each row starts with its name."
        notices.append(Notice.of(Kind.READ_AS, told, path.name))
    gap = f'{layout.separator} "'
    spaced = gap in "".join(
        lines[: layout.lines_above + 1][-2:]
    )  # Arrow keeps such quotes as text.

    def pieces() -> Iterator[str]:
        with opened() as text:
            for _ in range(layout.lines_above):
                text.readline()
            while piece := _whole_rows(text):
                yield piece.replace(gap, f'{layout.separator}"') if spaced else piece

    def blocks(finishers: Finishers) -> Iterator[Block]:
        rows = headers = empty = parsed = 0
        try:
            for block, repeats, blank in _parse_ahead(pieces(), layout, finishers):
                rows = rows + block.length
                parsed = parsed + 1
                headers = headers + repeats
                empty = empty + blank
                yield block
        except StrayQuote as quote:
            with closing(pieces()) as again:  # type: ignore[type-var]
                above = layout.lines_above + sum(map(_count_lines, islice(again, parsed)))
            raise quote.as_error(path, above) from None
        except BadRows as bad:
            problems = Problems()
            for row, problem, remedy in bad.args:
                problems.errors.append(
                    NNClassError(problem, remedy, f"{path}, data row {rows + row}")
                )
            problems.raise_any()
        notices.extend(repeated_headers(headers, path))
        if empty:
            told = f"Left out {counted(empty, 'row')} of {path.name} in which every cell is empty."
            notices.append(Notice.of(Kind.ROWS_LEFT_OUT, told, f"empty rows of {path.name}"))

    return Stream(layout.header, blocks, notices=notices)


def _count_lines(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _parse_ahead(
    pieces: Iterator[str], layout: TextLayout, finishers: Finishers
) -> Iterator[tuple[Block, int, int]]:
    """Other threads parse the next pieces while this one reads, or the caller works."""
    with ThreadPoolExecutor(_PARSERS) as parsers:
        started = (parsers.submit(parse_rows, piece, layout, finishers) for piece in pieces)
        coming = deque(islice(started, _PARSERS))
        while coming:
            coming.extend(islice(started, 1))
            yield coming.popleft().result()


def _whole_rows(text: IO[str]) -> str:
    """The next few megabytes, ending at a line's end that is not inside quotes."""
    lines = [text.read(_BLOCK_CHARACTERS), text.readline()]
    # Searching is faster than counting.
    quotes = sum(part.count('"') for part in lines if '"' in part)
    while quotes % 2 and len(lines) < 1000 and (line := text.readline()):
        lines.append(line)
        quotes += line.count('"')
    return "".join(lines)
