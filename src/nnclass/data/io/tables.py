"""Reading a file or a DataFrame, whole or a part at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import pyarrow as pa
lazy import pandas as pd

from nnclass import limits
from nnclass.data.columns import Column, Declared
from nnclass.data.io import frames
from nnclass.data.io.compacting import compact
from nnclass.data.io.formats import open_file
from nnclass.data.io.stream import Block, Finishers, Reading, Stream
from nnclass.data.notation import DEFAULT_NA_VALUES
from nnclass.data.spelling import tidy
from nnclass.data.table import Table, match_name
from nnclass.errors import NNClassError, listed, quoted

type Source = Path | pd.DataFrame


def read_table(source: Source, reading: Reading) -> Table:
    opened = _Opened.of(source, reading)
    blocks = list(opened.blocks())
    if not blocks:
        raise NNClassError(
            "this table has a header and no rows.", "Check the export.", opened.label
        )
    mixed = [name for place, name in opened.chosen.items() if len(_types(blocks, place)) > 1]
    if mixed:
        # Text came late in a column whose earlier spellings were not kept.
        del blocks
        return read_table(source, replace(reading, verbatim=[*reading.verbatim, *mixed]))
    return opened.table(blocks, 1)


def read_parts(source: Source, reading: Reading) -> Iterator[Table]:
    """At least one table, each small enough to hold. Their notices are whole after the last."""
    opened = _Opened.of(source, reading)
    first_row = 1
    for block in opened.blocks():
        yield opened.table([block], first_row)
        first_row += block.length
    if first_row == 1:
        yield opened.table([], first_row)


def _types(blocks: list[Block], place: int) -> set[pa.DataType]:
    pieces = (block.cells[place] for block in blocks)
    return {piece.type for piece in pieces if piece.null_count < len(piece)}


@dataclass
class _Opened:
    label: str
    stream: Stream
    reading: Reading

    @classmethod
    def of(cls, source: Source, reading: Reading) -> Self:
        if isinstance(source, Path):
            stream = open_file(source, reading)
            sheet = f", sheet {quoted(stream.sheet)}" if stream.sheet else ""
            return cls(f"{source}{sheet}", stream, reading)
        return cls(frames.LABEL, frames.open_frame(source, reading), reading)

    @cached_property
    def header(self) -> list[str]:
        names = enumerate(map(tidy, self.stream.header), 1)
        return [name or f"(column {place})" for place, name in names]

    @cached_property
    def verbatim(self) -> set[str]:
        more = filter(self.reading.also_verbatim, self.header) if self.reading.also_verbatim else ()
        return self._found(*self.reading.verbatim, *more)

    @cached_property
    def chosen(self) -> dict[int, str]:
        """The columns to read, by place."""
        reading = self.reading
        wanted = set(self.header) if reading.only is None else self._found(*reading.only)
        wanted = (
            wanted - self._found(*reading.skipped) | self._found(*reading.expected) | self.verbatim
        )
        chosen = {place: name for place, name in enumerate(self.header) if name in wanted}
        limits.enforce(len(chosen), limits.ENCODED_COLUMNS, "columns", "Select fewer.", self.label)
        twice = [name for name, count in Counter(chosen.values()).items() if count > 1]
        if twice:
            problem = f"more than one column is called {listed(twice)}."
            raise NNClassError(problem, "Give each duplicate column its own name.", self.label)
        return chosen

    @cached_property
    def na_values(self) -> dict[str, tuple[str, ...]]:
        dialect = self.reading.dialect
        marks = dict.fromkeys(self.header, tuple(dialect.missing))
        for name, more in dialect.missing_by_column.items():
            marks |= {found: (*marks[found], *more) for found in self._found(name)}
        return marks

    def blocks(self) -> Iterator[Block]:
        dialect = self.reading.dialect
        finishers: Finishers = {}
        for place, name in self.chosen.items():
            if name in self.verbatim or dialect.decimal != "." or dialect.thousands:
                finishers[place] = lambda cells: cells
            else:
                finishers[place] = partial(
                    compact, missing=[*DEFAULT_NA_VALUES, *self.na_values[name]]
                )
        return (block for block in self.stream.blocks(finishers) if block.length)

    def table(self, blocks: list[Block], first_row: int) -> Table:
        """Empties the blocks as it goes, so that the cells are never held twice."""
        columns = {}
        stream = self.stream
        for place, name in self.chosen.items():
            kind = next(iter(_types(blocks, place)), pa.string())
            pieces = [block.cells.pop(place).cast(kind) for block in blocks]
            cells = (
                pieces[0] if len(pieces) == 1 else pa.chunked_array(pieces, kind).combine_chunks()
            )
            declared = stream.declared.get(place, Declared())
            marks = self.na_values[name]
            marks += tuple(code for code, label in declared.labels.items() if label in marks)
            column = Column(name, cells, self.reading.dialect, declared, marks)
            # An empty column with no name is only a stray separator.
            if stream.header[place].strip() or name in self.reading.expected or len(column.text[1]):
                columns[name] = column
        length = sum(block.length for block in blocks)
        header = [
            name
            for place, name in enumerate(self.header)
            if place not in self.chosen or name in columns
        ]
        return Table(
            self.label, columns, length, first_row, header, stream.sheet, notices=stream.notices
        )

    def _found(self, *wanted: str) -> set[str]:
        names = dict.fromkeys(self.header)
        return {found for name in wanted for found in match_name(name, names)}
