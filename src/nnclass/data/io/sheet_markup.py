"""What a sheet shows that calamine does not tell: percentages, uncomputed formulas, ODS merges."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, is_zipfile

from nnclass.errors import NNClassError

type Range = tuple[tuple[int, int], tuple[int, int]]  # Its first and last (row, column), from 0.
_BUILT_IN_PERCENTAGES = {"9", "10"}
_MOST_EMPTY_CELLS = 50_000_000
_CELL = rb'<(?:\w+:)?c (?=[^>]*\br="([A-Z]+)(\d+)")'
_FORMULA = rb"<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</(?:\w+:)?f>)\s*"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


@dataclass
class Markup:
    percentages: Counter[int] = field(default_factory=Counter)  # Cells in each column.
    uncomputed: dict[int, str] = field(default_factory=dict)  # A cell of each such column.
    merged: list[Range] = field(default_factory=list)


def read_markup(path: Path, sheet: str) -> Markup:
    """Empty for the binary formats, xls and xlsb."""
    if is_zipfile(path):
        with ZipFile(path) as book:
            if "xl/workbook.xml" in book.namelist():
                return _of_xlsx(book, sheet, f"{path}, sheet {sheet!r}")
            if "content.xml" in book.namelist():
                return _of_ods(book.read("content.xml"), sheet)
    return Markup()


def _of_xlsx(book: ZipFile, sheet: str, where: str) -> Markup:
    contents = book.read("xl/workbook.xml")
    entry = next(e for e in fromstring(contents).iterfind(".//{*}sheet") if e.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = next(each.get("Target", "") for each in links if each.get("Id") == link)
    cells = book.read(posixpath.normpath(posixpath.join("/xl", target))[1:])
    markup = Markup()
    _refuse_far_cell(cells, where)
    styles = _percentage_styles(book)
    if styles:
        styled = _CELL + rb'(?=[^>]*\bs="(?:%b)")[^>]*(?<!/)>' % "|".join(styles).encode()
        markup.percentages.update(_column(letters) for letters, _ in re.findall(styled, cells))
    if b"f>" in cells:
        # An empty text result is stored as such. XlsxWriter stores 0 for every result.
        formulas = re.findall(
            _CELL + rb"([^>]*)>\s*" + _FORMULA + rb"(?:<(?:\w+:)?v>([^<]*))?", cells
        )
        placeholders = b"fullCalcOnLoad" in contents and {each[3] for each in formulas} == {b"0"}
        for letters, row, attributes, value in formulas:
            if placeholders or not (value or b't="str"' in attributes):
                markup.uncomputed.setdefault(_column(letters), (letters + row).decode())
    return markup


def _percentage_styles(book: ZipFile) -> list[str]:
    if "xl/styles.xml" not in book.namelist():
        return []
    styles = fromstring(book.read("xl/styles.xml"))
    formats = _BUILT_IN_PERCENTAGES | {
        each.get("numFmtId")
        for each in styles.iterfind("{*}numFmts/*")
        if "%" in re.sub(r'"[^"]*"|[\\_*].', "", each.get("formatCode", ""))
    }
    listed = enumerate(styles.iterfind("{*}cellXfs/*"))
    return [str(number) for number, style in listed if style.get("numFmtId") in formats]


def _refuse_far_cell(cells: bytes, where: str) -> None:
    """calamine would allocate every cell up to it."""
    stated = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', cells[:2000])
    if stated and (_column(stated[1]) + 1) * int(stated[2]) > _MOST_EMPTY_CELLS:
        filled = re.findall(_CELL + rb"[^>]*(?<!/)>\s*<(?!/)", cells)
        places = [(int(row), _column(letters) + 1, letters + row) for letters, row in filled]
        lowest = max(places)
        widest = max(places, key=lambda place: place[1])
        if lowest[0] * widest[1] - len(places) > _MOST_EMPTY_CELLS:
            far = " and ".join(dict.fromkeys(place[2].decode() for place in (lowest, widest)))
            problem = f"this sheet is nearly empty, but has values as far out as {far}."
            raise NNClassError(problem, "Delete the cells outside the table.", where)


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _of_ods(content: bytes, sheet: str) -> Markup:
    markup = Markup()
    row = 0
    if b'"percentage"' not in content and b"rows-spanned" not in content:
        return markup
    tables = fromstring(content).iter(f"{_TABLE}table")
    for cells in next(t for t in tables if t.get(f"{_TABLE}name") == sheet).iter(
        f"{_TABLE}table-row"
    ):
        rows = int(cells.get(f"{_TABLE}number-rows-repeated", 1))
        column = 0
        for cell in cells:
            repeats, down, across = (
                int(cell.get(f"{_TABLE}number-{name}", 1))
                for name in ("columns-repeated", "rows-spanned", "columns-spanned")
            )
            if cell.get(f"{_OFFICE}value-type") == "percentage":
                markup.percentages.update(dict.fromkeys(range(column, column + repeats), rows))
            if down > 1:
                markup.merged.append(((row, column), (row + down - 1, column + across - 1)))
            column += repeats
        row += rows
    return markup
