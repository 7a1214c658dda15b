"""What is asked of every file format, and what each yields: a header, and blocks of cells."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from nnclass.data.columns import Declared
from nnclass.data.notation import Dialect
from nnclass.errors import counted
from nnclass.notices import Kind, Notice

BLOCK_ROWS = 50_000


@dataclass(frozen=True)
class Reading:
    """Which columns of a table are wanted, and how it is written."""

    dialect: Dialect = field(default_factory=Dialect)
    expected: Sequence[str] = ()  # The header is the first row that holds these.
    verbatim: Sequence[str] = ()  # Read, and their text keeps its spelling, as in `1.10`.
    only: Sequence[str] | None = None  # All that are read beside those.
    skipped: Sequence[str] = ()
    also_verbatim: Callable[[str], bool] | None = None  # Asked of each name in the header.
    borrowed: bool = False  # The dialect is another file's, so its sheet need not be here.
    numberings: Sequence[Sequence[str]] = ()  # With no header, the names for each allowed width.


@dataclass(frozen=True)
class Block:
    length: int
    cells: dict[int, pa.Array]  # By place in the header.


# For each place that is to be read, what to do to its cells, on whichever thread has them.
type Finishers = dict[int, Callable[[pa.Array], pa.Array]]


@dataclass
class Stream:
    header: list[str]
    blocks: Callable[[Finishers], Iterator[Block]]
    declared: dict[int, Declared] = field(default_factory=dict)  # Whole by the first block.
    notices: list[Notice] = field(default_factory=list)  # Whole after the last.
    sheet: str | None = None


def repeated_headers(count: int, path: Path) -> list[Notice]:
    text = f"Left out {counted(count, 'repeated header row')} of {path.name}."
    return [Notice.of(Kind.ROWS_LEFT_OUT, text, f"headers of {path.name}")] if count else []
