"""One column's cells, and what they mean as numbers or as text levels."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING_MARKS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "#N/A", "<NA>", "NULL")
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_WHOLE_NUMBER = r"^(-?\d+)\.0+$"
_GUARDED = r"^'('*[-=+@\t\r])"  # What results/csv_files.py puts before a would-be formula.


@dataclass(frozen=True)
class Dialect:
    """How a file spells its cells."""

    missing: list[str] = field(default_factory=lambda: list(MISSING_MARKS))
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None


def tidy(text: str) -> str:
    """The one spelling of a name or level: trimmed, accents composed, `3.0` as `3`."""
    text = unicodedata.normalize("NFC", text.strip())
    for pattern in _WHOLE_NUMBER, _GUARDED:
        text = re.sub(pattern, r"\1", text)
    return text


def sort_labels(labels: list[str]) -> list[str]:
    """Numbers by value, otherwise by character."""
    if all(re.match(NUMBER, label) for label in labels):
        return sorted(labels, key=lambda label: (float(label), label))
    return sorted(labels)


def joined(cells: pa.Array, separator: str) -> bytes:
    """Without a Python string for each of a million cells."""
    as_one_list = pa.ListArray.from_arrays([0, len(cells)], cells.cast(pa.string()))
    return pc.binary_join(as_one_list, separator)[0].as_buffer().to_pybytes()


def _tidy_all(cells: pa.Array) -> pa.Array:
    """`tidy` at the speed that a million ids need."""
    cells = pc.utf8_trim_whitespace(cells)
    for pattern in _WHOLE_NUMBER, _GUARDED:
        cells = pc.replace_substring_regex(cells, pattern, r"\1")
    if pc.all(pc.string_is_ascii(cells)).as_py() is False:
        cells = pa.array([unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()])
    return cells


def compact(cells: pa.Array, dialect: Dialect) -> pa.Array:
    """Text cells as floats when all are plain numbers, which saves time and memory later."""
    if cells.type != pa.string() or dialect.decimal != "." or dialect.thousands:
        return cells

    def unmarked(part: pa.Array) -> pa.Array:
        return pc.if_else(pc.is_in(part, pa.array(dialect.missing)), None, part)

    with suppress(pa.ArrowInvalid):
        pc.cast(unmarked(cells[:64]), pa.float64())  # A failing cast is slow, so try a few first.
        with suppress(pa.ArrowInvalid):
            return pc.cast(cells, pa.float64())
        return pc.cast(unmarked(cells), pa.float64())
    return cells


class Column:
    """Cells in pieces that each hold either text or numbers."""

    def __init__(self, name: str, pieces: list[pa.Array], dialect: Dialect) -> None:
        self.name, self._pieces, self._dialect = name, pieces, dialect
        self.is_numeric = all(piece.type != pa.string() for piece in pieces)

    @classmethod
    def of_numbers(cls, name: str, numbers: np.ndarray) -> "Column":
        return cls(name, [pa.array(numbers)], Dialect())

    @cached_property
    def numbers(self) -> np.ndarray:
        """float64: NaN where a cell is missing, infinite where it is not a finite number."""
        parts = [self._numbers_in(piece) for piece in self._pieces]
        numbers = parts[0] if len(parts) == 1 else np.concatenate(parts)
        marks = self._parse(pa.array(self._dialect.missing, pa.string()))
        if len(marks := marks[np.isfinite(marks)]):
            numbers = np.where(np.isin(numbers, marks), np.nan, numbers)
        if all(piece.type == pa.float64() for piece in self._pieces):
            self._pieces = [pa.array(numbers)]  # Shares the memory.
        return numbers

    @cached_property
    def text(self) -> tuple[np.ndarray, pa.Array]:
        """Each cell's place among the distinct spellings, -1 if missing; and those spellings."""
        cells = pa.chunked_array([pc.cast(piece, pa.string()) for piece in self._pieces])
        raw = pc.dictionary_encode(cells.fill_null("").combine_chunks())
        spellings = _tidy_all(raw.dictionary)
        blank = pc.is_in(spellings, pa.array([*self._dialect.missing, ""]))
        merged = pc.dictionary_encode(pc.if_else(blank, None, spellings))
        codes = merged.indices.fill_null(-1).to_numpy()[raw.indices.to_numpy()]
        return codes, merged.dictionary

    def strings(self) -> pa.Array:
        codes, spellings = self.text
        return spellings.take(pa.array(codes, mask=codes < 0)).fill_null("")

    def content(self) -> bytes:
        exact = all(piece.type == pa.float64() for piece in self._pieces)
        return self.numbers.tobytes() if exact else joined(self.strings(), "\0")

    def keeping(self, labels: list[str]) -> "Column":
        """This column, with these spellings as values even where they usually mean missing."""
        missing = [mark for mark in self._dialect.missing if mark not in labels]
        return Column(self.name, self._pieces, replace(self._dialect, missing=missing))

    def take(self, rows: np.ndarray) -> "Column":
        if self.is_numeric:
            return Column.of_numbers(self.name, self.numbers[rows])
        return Column(self.name, [self.strings().take(rows)], self._dialect)

    def cell(self, row: int) -> str:
        codes, spellings = self.text
        return spellings[codes[row]].as_py() if codes[row] >= 0 else ""

    def counts(self, rows: np.ndarray) -> tuple[pa.Array, np.ndarray]:
        """The spellings that occur in these rows, and how often."""
        codes, spellings = self.text
        counts = np.bincount(codes[rows] + 1, minlength=len(spellings) + 1)[1:]
        return spellings.filter(pa.array(counts > 0)), counts[counts > 0]

    def positions_in(self, levels: list[str], rows: np.ndarray) -> np.ndarray:
        """Each cell's place in `levels`, an exact match before one in another case.

        -1 is a missing cell and -2 a value that is not among them.
        """
        codes, spellings = self.text
        known = pa.array(levels, pa.string())
        exact = pc.index_in(spellings, known)
        any_case = pc.index_in(pc.utf8_lower(spellings), pc.utf8_lower(known))
        places = pc.coalesce(exact, any_case).fill_null(-2).to_numpy()
        return np.append(places, np.int32(-1))[codes[rows]]

    def _numbers_in(self, piece: pa.Array) -> np.ndarray:
        if piece.type != pa.string():
            return pc.cast(piece, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        distinct = pc.dictionary_encode(piece.fill_null(""))
        spellings = pc.utf8_trim_whitespace(distinct.dictionary)
        marks = pa.array([mark.lower() for mark in (*self._dialect.missing, "")])
        blank = pc.is_in(pc.utf8_lower(spellings), marks).to_numpy(zero_copy_only=False)
        return np.where(blank, np.nan, self._parse(spellings))[distinct.indices.to_numpy()]

    def _parse(self, cells: pa.Array) -> np.ndarray:
        decimal, thousands = self._dialect.decimal, self._dialect.thousands
        cells = pc.replace_substring(cells, "−", "-")
        if thousands:
            mark = r"[ \x{a0}\x{202f}]" if thousands == " " else f"[{thousands}]"
            grouped = rf"^[-+]?\d{{1,3}}({mark}\d{{3}})+([{decimal}]\d*)?$"
            joined = pc.replace_substring_regex(cells, mark, "")
            cells = pc.if_else(pc.match_substring_regex(cells, grouped), joined, cells)
        if decimal == ",":  # A point is then no part of a number.
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
        valid = pc.if_else(pc.match_substring_regex(cells, NUMBER), cells, "inf")
        return pc.cast(valid, pa.float64()).to_numpy(zero_copy_only=False)
