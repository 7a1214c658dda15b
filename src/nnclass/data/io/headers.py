"""Finding the header among the first rows of a file or a sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from nnclass.data.io.stream import Reading
from nnclass.data.spelling import NUMBER, tidy
from nnclass.errors import NNClassError, listed

SEARCHED_ROWS = 100


@dataclass(frozen=True)
class Top:
    row: int  # The header's, or with no header the first of the data.
    found: int  # How many of the expected columns it holds.
    leads: bool  # No row above is as wide, as one would be in a list of variables.


def find_top(rows: Sequence[list[str]], reading: Reading) -> Top | None:
    """The first row that holds the expected columns, or else the most. None if all are empty."""
    widths = [len(row) - row.count("") for row in rows]
    widest = max(widths, default=0)
    if not (widest):
        return None
    if not reading.dialect.header:
        return Top(next(index for index, width in enumerate(widths) if width), 0, True)
    expected = [tidy(name).casefold() for name in reading.expected]
    best = None
    for index, row in enumerate(rows):
        # Export details such as "Target, outcome" are narrower than the table below them.
        if 2 * widths[index] > widest or (len(expected) > 1 and widths[index]):
            names = {tidy(cell).casefold() for cell in row}
            found = sum(name in names for name in expected)
            top = Top(index, found, max(widths[:index], default=0) < widths[index])
            if found == len(expected):
                return top
            if best is None or found > best.found:
                best = top
    return best


def refuse_data_as_header(
    rows: Sequence[list[str]], top: int, reading: Reading, where: object
) -> None:
    header = rows[top]
    expected = {name.casefold() for name in reading.expected}
    others = [row for row in rows if row != header and len(row) == len(header)]
    numbering = [str(place) for place in range(len(header) + 1)]
    if not reading.dialect.header or header in (numbering[1:], numbering[:-1]):
        return
    if reading.borrowed and expected <= {tidy(cell).casefold() for cell in header}:
        return  # These are the names that the model was trained on.

    def is_value(place: int) -> bool:
        cell = header[place]
        return bool(re.match(NUMBER, cell)) or any(row[place] == cell for row in others)

    named = [place for place, cell in enumerate(header) if cell]
    if any(not is_value(place) for place in named if header[place].casefold() in expected):
        return
    if 2 * sum(map(is_value, named)) > len(named):
        raise NNClassError(
            f"the header holds numbers or other values, not names: {listed(header, 5)}.",
            "If the file has no header, set `header: false` (or give --no-header). "
            "Its columns are then called 1, 2 and so on.",
            where,
        )


def numbered(width: int, reading: Reading, where: object) -> list[str]:
    """The names of a table with no header."""
    if not reading.numberings:
        return [str(place) for place in range(1, width + 1)]
    for names in reading.numberings:
        if len(names) == width:
            return list(names)
    problem = (
        f"this table has {width} columns, and the training table had {len(reading.numberings[0])}."
    )
    raise NNClassError(problem, "With no header, give all of them, or all but the target.", where)


def empty_table(where: object) -> NNClassError:
    return NNClassError("this table is empty.", "It needs a header and rows.", where)
