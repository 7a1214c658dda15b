"""Reading a file or a DataFrame, whole or a part at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pyarrow as pa

from nnclass import limits
from nnclass.data.columns import Column, Dialect, compact, tidy
from nnclass.data.reading.blocks import Block
from nnclass.data.reading.formats import open_file, open_frame
from nnclass.data.table import Table, match_name
from nnclass.errors import NNClassError, listed

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "Path | pd.DataFrame"


def read_table(
    source: Source, dialect: Dialect, expected: Sequence[str], verbatim: Sequence[str] = ()
) -> Table:
    """`verbatim` columns keep their spelling even where it looks like a number, as in `007`."""
    label, names, blocks = _open(source, dialect, expected, verbatim)
    table = _assemble(label, names, list(blocks), dialect, 1)
    if not table.length:
        raise NNClassError("this table has a header and no rows.", "Check the export.", label)
    return table


def read_parts(
    source: Source, dialect: Dialect, expected: Sequence[str], verbatim: Sequence[str]
) -> Iterator[Table]:
    """At least one table, each small enough to hold."""
    label, names, blocks = _open(source, dialect, expected, verbatim)
    first_row = 1
    for block in blocks:
        table = _assemble(label, names, [block], dialect, first_row)
        first_row += table.length
        yield table
    if first_row == 1:
        yield _assemble(label, names, [], dialect, first_row)


def _open(
    source: Source, dialect: Dialect, expected: Sequence[str], verbatim: Sequence[str]
) -> tuple[str, list[str], Iterator[Block]]:
    if isinstance(source, Path):
        label, (header, blocks) = str(source), open_file(source, dialect, expected)
    else:
        label, (header, blocks) = "the DataFrame", open_frame(source)
    limits.enforce(len(header), limits.ENCODED_COLUMNS, "columns", "Select fewer.", label)
    names = [tidy(name) for name in header]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        problem = f"more than one column is called {listed(twice)}."
        raise NNClassError(problem, "Give each duplicate column its own name.", label)
    as_text = {found for name in verbatim for found in match_name(name, names)}

    def compacted(block: Block) -> Block:
        pairs = zip(names, block, strict=True)
        return [cells if name in as_text else compact(cells, dialect) for name, cells in pairs]

    return label, names, (compacted(block) for block in blocks if block and len(block[0]))


def _assemble(
    label: str, names: list[str], blocks: list[Block], dialect: Dialect, first_row: int
) -> Table:
    blocks = blocks or [[pa.array([], pa.string())] * len(names)]
    columns = {}
    for index, name in enumerate(names):
        column = Column(
            name or f"(column {index + 1})", [block[index] for block in blocks], dialect
        )
        if name or len(column.text[1]):  # An empty column with no name is only a stray separator.
            columns[column.name] = column
    return Table(label, columns, sum(len(block[0]) for block in blocks if block), first_row)
