"""The shape of a delimited file: its separator, its header and where its rows begin."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nnclass.data.io.headers import empty_table, find_top, numbered, refuse_data_as_header
from nnclass.data.io.stream import Reading

_SEPARATORS = ",\t;| "
_ROWS_COMPARED = 20


@dataclass(frozen=True)
class TextLayout:
    separator: str
    header: list[str]  # One name for each field of a row.
    written_header: list[str]  # As it would stand if the file repeated it.
    lines_above: int
    has_row_names: bool


@dataclass(frozen=True)
class _Candidate:
    separator: str
    rows: list[list[str]]  # The record that would start on each line.
    ends: list[int]
    top: int
    found: int

    @property
    def body(self) -> list[list[str]]:
        rows = []
        line = self.ends[self.top]
        while line < len(self.rows):
            rows.append(self.rows[line])
            line = self.ends[line]
        return [row for row in rows if any(row)]

    @property
    def merit(self) -> tuple[int, ...]:
        header = self.rows[self.top]
        width = max(place for place, name in enumerate(header, 1) if name)
        body = self.body[:_ROWS_COMPARED]
        fitting = sum(width <= len(row) <= len(header) + 1 for row in body)
        agrees = width > 1 and 2 * fitting >= len(body)
        return agrees and self.found > 0, self.found, agrees, self.separator != " ", width


def find_layout(lines: list[str], reading: Reading, path: Path) -> TextLayout:
    """The right separator is the one under which the header holds the expected columns."""
    lines = [line.removeprefix("\ufeff") for line in lines]  # Joined files keep theirs.
    text = "".join(lines)
    marks = [mark for mark in _SEPARATORS if mark == "," or mark in text]
    candidates = [each for mark in marks if (each := _candidate(lines, mark, reading))]
    if not candidates:
        raise empty_table(path)
    best = max(candidates, key=lambda candidate: candidate.merit)
    refuse_data_as_header(best.rows, best.top, reading, path)
    written = header = best.rows[best.top]
    if not reading.dialect.header:
        return TextLayout(best.separator, numbered(len(header), reading, path), [], best.top, False)
    body = [row for row in best.body if row != header]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header)
    has_row_names = False
    # A last separator may follow only the header, or only the rows.
    if not any(header[width:]) and not any(
        any(row[len(header) :]) for row in body if len(row) == width
    ):
        header = (header + [""] * width)[:width]
    elif has_row_names := width == len(header) + 1 > 2 and _start_with_names(body):
        header = ["", *header]
    return TextLayout(best.separator, header, written, best.ends[best.top], has_row_names)


def _candidate(lines: list[str], separator: str, reading: Reading) -> _Candidate | None:
    rows = []
    ends = []
    for start in range(len(lines)):  # Lines above the header have their own shape and quotes.
        spaced = separator not in "\t "
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=spaced)
        row = []
        with suppress(csv.Error):  # A long line under the wrong separator.
            row = [cell.strip() for cell in next(reader)]
        rows.append(row)
        ends.append(start + max(1, reader.line_num))
    top = find_top(rows, reading)
    return _Candidate(separator, rows, ends, top.row, top.found) if top else None


def _start_with_names(body: list[list[str]]) -> bool:
    """R writes a header one field short, over row names that are all different."""
    names = {row[0] for row in body if row[0] and not re.fullmatch(r"-?\d*\.\d{2,}|-.*", row[0])}
    return len(names) == len(body)
