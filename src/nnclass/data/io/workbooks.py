"""Spreadsheets: xlsx, xls, xlsb and ods."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import python_calamine as calamine

from nnclass.data.columns import Declared
from nnclass.data.io import headers
from nnclass.data.io.sheet_markup import Markup, read_markup
from nnclass.data.io.stream import Block, Finishers, Reading, Stream, repeated_headers
from nnclass.data.io.typed import as_text, from_objects
from nnclass.data.notation import PERCENT
from nnclass.data.table import match_name
from nnclass.errors import NNClassError, quoted, suggestion
from nnclass.notices import Kind, Notice

_CELLS: dict[str, Any] = {"skip_empty_area": False, "preserve_errors": True, "empty_as_none": True}
_ROWS_OF_A_SUMMARY = 10


@dataclass(frozen=True)
class _Sheet:
    cells: Any
    markup: Markup
    first_rows: list[list[str]]
    top: headers.Top


def open_workbook(path: Path, reading: Reading) -> Stream:
    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(book, path, reading)
    except calamine.CalamineError as error:
        raise ValueError(error) from None
    headers.refuse_data_as_header(sheet.first_rows, sheet.top.row, reading, path)
    rows = sheet.cells.to_python(**_CELLS)
    start = sheet.top.row
    if reading.dialect.header:
        header, start = _header(sheet)
    else:
        margin = sheet.cells.start[1]
        header = [""] * margin + headers.numbered(len(rows[0]) - margin, reading, path)
    _fill_merged_cells(rows, start, sheet.markup)
    written = rows[sheet.top.row] if reading.dialect.header else None
    body = [row for row in rows[start:] if not all(map(_is_blank, row))]
    kept = [row for row in body if row != written]
    by_place: dict[int, Declared] = {}

    def blocks(finishers: Finishers) -> Iterator[Block]:
        columns = list(zip(*kept, strict=True))
        cells = {}
        for place in finishers if kept else ():
            cells[place], by_place[place] = _read_column(
                columns[place], place, sheet.markup, reading.dialect.decimal
            )
        yield Block(len(kept), cells)

    stream = Stream(header, blocks, by_place, repeated_headers(len(body) - len(kept), path))
    if len(book.sheet_names) > 1:
        stream.sheet = name = sheet.cells.name
        if not match_name(reading.dialect.sheet or "", [name]):
            text = f"Read the sheet {quoted(name)} of {path.name}. `sheet` chooses another."
            stream.notices.append(Notice.of(Kind.READ_AS, text, path.name))
    return stream


def _choose_sheet(book: Any, path: Path, reading: Reading) -> _Sheet:
    """The one that is named, or the first visible one that holds the expected columns."""
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
    wanted = reading.dialect.sheet
    if wanted:
        found = match_name(wanted, every := [each.name for each in sheets])
        if found:
            names = found[:1]
        elif not reading.borrowed:
            raise NNClassError(f"no sheet is {quoted(wanted)}.", suggestion(wanted, every), path)
    best = None
    for name in names:
        markup = read_markup(path, name)
        cells = book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
        with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
            markup.merged = cells.merged_cell_ranges
        searched = headers.SEARCHED_ROWS + (cells.start or (0, 0))[0]
        first_rows = [
            [as_text(_value(cell)).strip() for cell in row]
            for row in cells.to_python(nrows=searched, **_CELLS)
        ]
        top = headers.find_top(first_rows, reading)
        if top:
            sheet = _Sheet(cells, markup, first_rows, top)
            is_table = top.leads and cells.height > _ROWS_OF_A_SUMMARY
            if is_table and top.found == len(reading.expected) * reading.dialect.header:
                return sheet
            if best is None or (top.found, cells.height) > (best.top.found, best.cells.height):
                best = sheet
    if best is None:
        raise headers.empty_table(path)
    return best


def _header(sheet: _Sheet) -> tuple[list[str], int]:
    """And the row below it. Names that are merged downwards show a header of several rows."""
    first = sheet.top.row
    last = max((end[0] for start, end in sheet.markup.merged if start[0] == first), default=first)
    levels = zip(*sheet.first_rows[first : last + 1], strict=True)
    return [next(filter(None, reversed(names)), "") for names in levels], last + 1


def _fill_merged_cells(rows: list[list[Any]], start: int, markup: Markup) -> None:
    """Downwards only: a cell merged across columns is a remark, not a value of each."""
    for (first, column), (last, _) in markup.merged:
        if start <= first < len(rows) and column < len(rows[first]):
            for row in rows[first + 1 : last + 1]:
                row[column] = rows[first][column]


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _value(cell: Any) -> Any:
    return cell.value if isinstance(cell, calamine.CellError) else cell


def _read_column(cells: Any, place: int, markup: Markup, decimal: str) -> tuple[pa.Array, Declared]:
    if set(map(type, cells)) & {str, calamine.CellError}:
        cells = [None if cell == "" else _value(cell) for cell in cells]
    array, declared = from_objects(cells, decimal)
    shown = markup.percentages[place]
    if (shown) and (count := sum(type(c) in (int, float) for c in cells)):
        if 2 * shown > count and array.type == pa.string():
            cells = [
                as_text(round(cell * 100.0, 12), decimal) + PERCENT
                if type(cell) in (int, float)
                else cell
                for cell in cells
            ]
            array = from_objects(cells, decimal)[0]
        elif 2 * shown > count:
            declared = replace(declared, unit=PERCENT)
    cell = markup.uncomputed.get(place)
    if cell:
        problem = f"it holds formulas without stored values, as in {cell}."
        remedy = "Open the workbook in a spreadsheet program and save it, or `drop` the column."
        declared = replace(declared, damage=(problem, remedy))
    return array, declared
