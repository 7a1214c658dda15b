"""What every file format yields: a header, and blocks of cells below it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nnclass.data.columns import tidy
from nnclass.data.table import match_name
from nnclass.errors import NNClassError

Block = list[pa.Array]
Stream = tuple[list[str], Iterable[Block]]

HEADER_SEARCH_ROWS = 100


def header_row(rows: list[list[str]], expected: Sequence[str], path: Path) -> int:
    """The first row that holds the expected columns, or else the most of them."""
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


def without_empty_rows(block: Block) -> Block:
    empty = pa.repeat(True, len(block[0]))
    for cells in block:
        empty = pc.and_(empty, pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True))
        if not empty.true_count:
            return block
    return [cells.filter(pc.invert(empty)) for cells in block]
