"""A piece of a delimited file as cells, with no row lost or shifted."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nnclass.data.io.stream import Block, Finishers
from nnclass.data.io.text_layout import TextLayout
from nnclass.data.spelling import NUMBER
from nnclass.errors import NNClassError, quoted

_END = "end"
_LINE_END = r"\r*\n|\r"
_MOST_RAGGED_ROWS = 1000


class BadRows(Exception):
    """Each argument is a row's number within the piece, the problem and the remedy."""


class StrayQuote(Exception):
    """A quote has swallowed `inside`, which is part of `text`."""

    def __init__(self, text: str, inside: str, closes: bool = True) -> None:
        start = max(0, text.find(inside.split('"')[0] or inside))
        self.first = len(re.findall(_LINE_END, text[:start])) + 1
        self.last = self.first + len(re.findall(_LINE_END, inside)) if closes else None

    def as_error(self, path: Path, lines_above: int) -> NNClassError:
        end = f"closes on line {lines_above + self.last}" if self.last else "never closes"
        return NNClassError(
            f"a quote opens here and {end}, which would make one cell of several rows.",
            'Remove it, or quote the whole cell and write the mark twice: "5"" scar".',
            f"{path}, line {lines_above + self.first}",
        )


def parse_rows(text: str, layout: TextLayout, finishers: Finishers) -> tuple[Block, int, int]:
    """The block, and the numbers of repeated headers and of empty rows that it leaves out."""
    columns, headers = _split(text, layout)
    if '"' in text:
        _refuse_swallowed_rows(text, columns, layout.separator)
    columns, empty = _without(columns, [""] * len(columns))
    if len(layout.written_header) == len(columns) > 1:
        columns, more = _without(columns, layout.written_header)
        headers += more
    cells = {place: finish(columns[place]) for place, finish in finishers.items()}
    return Block(len(columns[0]), cells), headers, empty


def _split(text: str, layout: TextLayout) -> tuple[list[pa.Array], int]:
    separator = layout.separator
    width = len(layout.header)
    ragged: list[tuple[Any, int]] = []
    skipped: list[bool] = []  # Whether each was a header.

    def on_ragged(row: Any) -> str:
        fields = [field.strip(' "\ufeff') for field in row.text.split(separator)]
        if not any(fields) or fields == layout.written_header:
            skipped.append(any(fields))
        else:
            ragged.append((row, row.number - len(skipped)))
        return "skip" if len(ragged) < _MOST_RAGGED_ROWS else "error"

    # A quote that never closes would swallow all later rows unnoticed, but for this last one.
    ending = f"\n{separator.join([_END] * width)}\n"
    content = (text + ending).encode()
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
    for row, _ in ragged:
        if row.text.rstrip().endswith(ending.rstrip()):
            raise StrayQuote(text, row.text[: row.text.rindex(ending.rstrip())], closes=False)
        if re.search(_LINE_END, row.text.strip()) and row.text.count(separator) >= 2 * width - 2:
            raise StrayQuote(text, row.text.strip())
    if ragged:
        remedy = f"Complete or remove the row, and quote any value that holds {separator!r}."
        raise BadRows(
            *(
                (
                    number,
                    f"this row has {row.actual_columns} fields and the header has {width}: "
                    f"{quoted(row.text)}.",
                    remedy,
                )
                for row, number in ragged
            )
        )
    last = table[-1][-1].as_py()
    if (last) != _END:
        raise StrayQuote(text, last.removesuffix(ending), closes=False)
    return [cells[:-1] for cells in table.combine_chunks().to_batches()[0].columns], sum(skipped)


def _without(columns: list[pa.Array], row: list[str]) -> tuple[list[pa.Array], int]:
    """The columns without rows equal to this one, and how many those were."""
    same = pa.repeat(True, len(columns[0]))
    for cells, value in zip(reversed(columns), reversed(row), strict=True):
        trimmed = pc.utf8_trim(cells, ' \t\xa0"\ufeff')  # Joined files keep their byte-order marks.
        same = pc.and_(same, pc.equal(trimmed, value).fill_null(not value))
        if not same.true_count:
            return columns, 0
    return [cells.filter(pc.invert(same)) for cells in columns], same.true_count


def _refuse_swallowed_rows(text: str, columns: list[pa.Array], separator: str) -> None:
    """A real line break in a cell is followed by prose, and a swallowed one by a row."""
    for place, cells in enumerate(columns):
        data = cells.buffers()[2]
        if data is None or not re.search(b"[\r\n]", memoryview(data)):
            continue
        for cell in cells.filter(pc.match_substring_regex(cells, "[\r\n]")).to_pylist():
            first, *inner, last = (line.split(separator) for line in re.split(_LINE_END, cell))
            rows = [fields for fields in inner if len(fields) == len(columns)]
            if len(first) == len(columns) - place and len(last) == place + 1:
                rows.append([*last[:-1], *first])
            if any(_is_like_a_row(fields, columns, place) for fields in rows[:5]):
                raise StrayQuote(text, cell)


def _is_like_a_row(fields: list[str], columns: list[pa.Array], quoted_place: int) -> bool:
    alike = 0
    for place, (field, cells) in enumerate(zip(fields, columns, strict=True)):
        if field and place != quoted_place:
            known = cells[:200].drop_null().to_pylist()
            numbers = re.match(NUMBER, field.strip().replace(",", ".")) and any(
                re.match(NUMBER, cell.strip().replace(",", ".")) for cell in known
            )
            alike += bool(numbers or field in known)
    return 3 * alike >= len(columns) - 1 > 0
