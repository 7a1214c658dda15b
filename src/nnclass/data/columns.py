"""One column's cells, and what they are as numbers or as levels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnclass.data.notation import (
    DEFAULT_NA_VALUES,
    PERCENT,
    TRUTH,
    Dialect,
    commonest_unit,
    parse_numbers,
)
from nnclass.data.spelling import joined, loosely, sort_labels, spell, tidy_all

BLANK = -1
UNKNOWN = -2
_NAMES_LIKE_NA = pa.array(["Na", "Nan"])  # Sodium, and a person.


@dataclass(frozen=True)
class Declared:
    """What a typed source says of a column, beyond its cells."""

    levels: bool = False
    labels: dict[str, str] = field(default_factory=dict)  # For each code, in the codes' order.
    unit: str = ""  # That its cells are shown with, such as %.
    missing: tuple[str, ...] = ()  # Codes that were read as blanks, and that new rows may hold.
    unusable: str = ""  # Why no model can use it.
    damage: tuple[str, str] | None = None  # A problem and its remedy.


_NOTHING_DECLARED = Declared()


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` are text, numbers, booleans or dates. Only text is ever parsed."""

    name: str
    cells: pa.Array
    dialect: Dialect = field(default_factory=Dialect)
    declared: Declared = field(default_factory=Declared)
    na_values: tuple[str, ...] = ()  # The missing values that the config names.
    default_na_values: tuple[str, ...] = DEFAULT_NA_VALUES
    _cache: dict = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_numbers(cls, name: str, numbers: np.ndarray) -> Self:
        return cls(name, pa.array(numbers))

    @property
    def is_text(self) -> bool:
        return self.cells.type == pa.string()

    @property
    def is_numeric(self) -> bool:
        return pa.types.is_floating(self.cells.type) or pa.types.is_integer(self.cells.type)

    @property
    def is_plain_numbers(self) -> bool:
        """Whether it is typed as numbers, and its source says no more of it."""
        return self.is_numeric and self.declared == _NOTHING_DECLARED

    @property
    def numbers(self) -> np.ndarray:
        """float64: NaN where a cell is missing, infinite where it is not a plain, finite number."""
        return self.numbers_in("")

    def numbers_in(self, mark: str) -> np.ndarray:
        """The same, where cells may carry this mark."""
        if mark not in self._cache:
            self._cache[mark] = self._read_numbers(mark)
        return self._cache[mark]

    def unit_in(self, rows: np.ndarray) -> str:
        """The one that most of these cells carry, of those that are not plain numbers."""
        if self.is_numeric:
            return self.declared.unit
        odd = self.counts(rows[np.isinf(self.numbers[rows])])[0]
        return commonest_unit(odd[:50].to_pylist())

    @cached_property
    def text(self) -> tuple[np.ndarray, pa.Array]:
        """Each cell's place among the distinct spellings, -1 if missing; and those spellings."""
        places, spellings = self._distinct
        blank = self._are_na_values(spellings)
        labels = self.declared.labels
        if labels:
            labelled = pc.index_in(spellings, pa.array(list(labels)))
            spellings = pc.coalesce(pa.array(list(labels.values())).take(labelled), spellings)
        merged = pc.dictionary_encode(pc.if_else(blank, None, spellings))
        return merged.indices.fill_null(BLANK).to_numpy()[places], merged.dictionary

    def strings(self) -> pa.Array:
        codes, spellings = self.text
        return spellings.take(pa.array(codes, mask=codes < 0)).fill_null("")

    def content(self) -> bytes:
        plain = self.cells.type == pa.float64()
        values = self.numbers.tobytes() if plain else joined(self.as_written.strings(), "\0")
        declared = self.declared
        # Stored hashes of DataFrames rest on this exact text.
        described = (
            f"Declared(levels={declared.levels!r}, labels={declared.labels!r}, "
            f"mark={declared.unit!r}, missing={declared.missing!r}, "
            f"unusable={declared.unusable!r}, damage={declared.damage!r})"
        )
        return values + described.encode()

    def keeping(self, labels: Iterable[str]) -> Column:
        """This column, with these spellings as values even where they usually mean missing."""
        kept = {label.lower() for label in labels}
        own, usual = (
            tuple(mark for mark in marks if mark.lower() not in kept)
            for marks in (self.na_values, self.default_na_values)
        )
        return self._with_na_values(own, usual)

    @property
    def literal(self) -> Column:
        """With NA and its like as values, unless the config names them."""
        return self._with_na_values(self.na_values, ())

    @property
    def as_written(self) -> Column:
        """With only empty cells missing."""
        return self._with_na_values((), ())

    def take(self, rows: np.ndarray) -> Column:
        return replace(self, cells=self.cells.take(rows))

    def cell(self, row: int) -> str:
        codes, spellings = self.text
        return spellings[codes[row]].as_py() if codes[row] >= 0 else ""

    def counts(self, rows: np.ndarray) -> tuple[pa.Array, np.ndarray]:
        """The spellings that occur in these rows, and how often."""
        codes, spellings = self.text
        counts = np.bincount(codes[rows] + 1, minlength=len(spellings) + 1)[1:]
        return spellings.filter(pa.array(counts > 0)), counts[counts > 0]

    def in_order(self, levels: list[str]) -> list[str]:
        """By the codes of value labels, and otherwise sorted."""
        labels = self.declared.labels.values()
        places = {label: place for place, label in enumerate(labels)}
        return sorted(sort_labels(levels), key=lambda level: places.get(level, len(labels)))

    def positions_in(
        self, levels: list[str], rows: np.ndarray, codes: Mapping[str, str] | None = None
    ) -> np.ndarray:
        """Each cell's place in `levels`, or BLANK or UNKNOWN. An exact match comes first.

        `codes` are those behind the levels, if they were value labels.
        """
        cells, spellings = self.keeping(levels).text
        names = [*levels, *(codes or {})]
        known = pa.array(names, pa.string())
        found = pc.index_in(spellings, known)
        if found.null_count:
            found = pc.coalesce(found, pc.index_in(loosely(spellings), loosely(known)))
        if found.null_count and self.is_numeric:
            found = pc.coalesce(found, self._places_by_value(spellings, known))
        behind = [levels.index(level) for level in (codes or {}).values()]
        level_of = np.array([*range(len(levels)), *behind, UNKNOWN], np.int32)
        places = level_of[found.fill_null(len(names)).to_numpy()]
        return np.append(places, np.int32(BLANK))[cells[rows]]

    def _places_by_value(self, spellings: pa.Array, known: pa.Array) -> pa.Array:
        """A typed 7 is the level `007`, if no other level is that number."""
        code_of = {label: code for code, label in self.declared.labels.items()}
        if code_of:
            spellings = pa.array([code_of.get(label, label) for label in spellings.to_pylist()])
        mark = self.declared.unit
        values = parse_numbers(loosely(known), Dialect())
        values = np.where(np.isfinite(values), values, parse_numbers(known, self.dialect, mark))
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        # Past 15 digits, different codes round to one float.
        exact = np.isfinite(values) & (counts[places] == 1) & (np.abs(values) < 1e15)
        own = parse_numbers(spellings, Dialect()) * (100 if mark == PERCENT else 1)
        return pc.index_in(pa.array(own.round(12)), pa.array(values.round(12), mask=~exact))

    def _with_na_values(self, own: tuple[str, ...], usual: tuple[str, ...]) -> Column:
        if (own, usual) == (self.na_values, self.default_na_values):
            return self
        if (own, usual) not in self._cache:
            twin = replace(self, na_values=own, default_na_values=usual)
            vars(twin)["_distinct"] = self._distinct
            self._cache[own, usual] = twin
        return self._cache[own, usual]

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, pa.Array]:
        encoded = pc.dictionary_encode(self.cells, null_encoding="encode")
        return encoded.indices.to_numpy(), tidy_all(spell(encoded.dictionary).fill_null(""))

    def _are_na_values(self, spellings: pa.Array, names_too: bool = False) -> pa.Array:
        lower = pc.utf8_lower(spellings)
        own, usual = (
            pc.is_in(lower, pa.array([mark.lower() for mark in (*marks, "")]))
            for marks in (self.na_values, self.default_na_values)
        )
        return pc.or_(
            own, usual if names_too else pc.and_not(usual, pc.is_in(spellings, _NAMES_LIKE_NA))
        )

    def _read_numbers(self, mark: str) -> np.ndarray:
        if self.is_numeric:
            numbers = pc.cast(self.cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            if mark == PERCENT == self.declared.unit:
                numbers = np.round(numbers * 100, 12)
            elif mark == TRUTH:
                numbers = np.where(
                    (numbers == 0) | (numbers == 1) | np.isnan(numbers), numbers, np.inf
                )
        else:
            # Not the tidied spellings: under `thousands: "."`, 3.000 is not 3.
            encoded = pc.dictionary_encode(spell(self.cells).fill_null(""))
            spellings = pc.utf8_trim_whitespace(encoded.dictionary)
            blank = self._are_na_values(spellings, names_too=True).to_numpy(zero_copy_only=False)
            parsed = parse_numbers(spellings, self.dialect, mark)
            numbers = np.where(blank, np.nan, parsed)[encoded.indices.to_numpy()]
        if self.na_values:
            codes = pa.array(self.na_values)
            codes = np.append(parse_numbers(codes, self.dialect), parse_numbers(codes, Dialect()))
            if self.cells.type == pa.float32():
                codes = codes.astype(np.float32)
            numbers = np.where(np.isin(numbers, codes[np.isfinite(codes)]), np.nan, numbers)
        return numbers
