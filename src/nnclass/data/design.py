"""Encoded predictors, as models see them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnclass.data.outliers import Fence, is_constant
from nnclass.data.table import as_slice

_BLOCK_CELLS = 500_000
_FEWEST_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Variable:
    """A number, or with `levels` a code into them. `column` is where it came from."""

    name: str
    column: str
    levels: list[str] | None = None
    fence: Fence | None = None
    term: str = ""  # Its coefficient's name, where that is not its own.
    fill: float = 0.0  # What stands for a blank.
    has_blanks: bool = False  # In the training rows.
    transform: str | None = None


@dataclass(frozen=True)
class Draws:
    """The values that multiple imputation gave one variable's blanks."""

    blank: np.ndarray
    values: np.ndarray  # (imputations, blanks)


@dataclass(frozen=True)
class Term:
    """One column of a model matrix: a number, or the indicator of a level."""

    name: str
    variable: int
    level: int | None = None


def terms_of(variables: list[Variable]) -> list[Term]:
    terms = []
    for index, variable in enumerate(variables):
        if variable.levels is None:
            terms.append(Term(variable.term or variable.name, index))
        else:
            others = list(enumerate(variable.levels))[1:]
            terms += [Term(f"{variable.name}={level}", index, code) for code, level in others]
    return terms


@dataclass(frozen=True)
class Design:
    """Some rows of the encoded variables. Subsets share the arrays, so folds cost no copy."""

    variables: list[Variable]
    arrays: list[np.ndarray]
    rows: np.ndarray
    left_out: tuple[str, ...] = ()  # Columns that were offered and have no variable.
    # `arrays` have their wild cells drawn in. Those that had any are also here, as they were.
    originals: dict[int, np.ndarray] = field(default_factory=dict)
    blanks: dict[int, np.ndarray] = field(default_factory=dict)  # Where `arrays` were filled.
    # For a variable of many levels, a hash of each cell, which tells its pooled levels apart too.
    hashes: dict[int, np.ndarray] = field(default_factory=dict)
    # What subsets share, so that it is worked out once.
    _distinct: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    _origins: Sequence[int] | None = None  # Each variable's key in `_distinct`.
    _terms: list[Term] = field(default_factory=list)
    draws: dict[int, Draws] = field(default_factory=dict)  # Only of training rows.

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def terms(self) -> list[Term]:
        if not self._terms:
            self._terms[:] = terms_of(self.variables)
        return self._terms

    def take(self, rows: np.ndarray | slice) -> Design:
        return replace(self, rows=self.rows[rows])

    def select(self, chosen: Sequence[int]) -> Design:
        """Only these variables."""
        originals, blanks, hashes = (
            {new: each[old] for new, old in enumerate(chosen) if old in each}
            for each in self._sides
        )
        return Design(
            [self.variables[at] for at in chosen],
            [self.arrays[at] for at in chosen],
            self.rows,
            self.left_out,
            originals,
            blanks,
            hashes,
            self._distinct,
            [self._origins[at] if self._origins else at for at in chosen],
        )

    def extended(self, variables: list[Variable], arrays: list[np.ndarray]) -> Design:
        """With more variables. Not for a design from `select`."""
        return replace(
            self,
            variables=self.variables + variables,
            arrays=self.arrays + arrays,
            _distinct=dict(self._distinct),
            _terms=[],
        )

    def by_name(self) -> list[int]:
        """The variables in an order that moving the table's columns does not change."""
        return sorted(range(len(self.variables)), key=lambda at: self.variables[at].name.casefold())

    @cached_property
    def is_whole(self) -> bool:
        """These are all the rows of the arrays, in order."""
        return len(self.rows) == len(self.arrays[0]) and isinstance(as_slice(self.rows), slice)

    def values(self, variable: int) -> np.ndarray:
        """Not to be written to."""
        return self.arrays[variable] if self.is_whole else self.arrays[variable].take(self.rows)

    @cached_property
    def matrix(self) -> np.ndarray:
        """float64 (variables, rows), with levels as their codes."""
        whole = self.arrays if self.is_whole else [each.take(self.rows) for each in self.arrays]
        return np.array(whole, float)

    def observed(self, variable: int) -> np.ndarray:
        """Of each row: its value is the table's own."""
        blank = self.draws[variable].blank if variable in self.draws else self.blanks.get(variable)
        return np.ones(len(self), bool) if blank is None else ~blank[self.rows]

    def completions(self) -> Iterator[Design]:
        """One for each imputation, or else itself."""
        if not self.draws:
            yield self
            return
        for number in range(len(next(iter(self.draws.values())).values)):
            arrays = dict(enumerate(self.arrays))
            originals = dict(self.originals)
            for at, draws in self.draws.items():
                for each in (each for each in (arrays, originals) if at in each):
                    each[at] = each[at].copy()
                    each[at][draws.blank] = draws.values[number]
            yield self._holding(list(arrays.values()), self.rows, originals)

    def distinct(self, variable: int) -> tuple[np.ndarray, np.ndarray]:
        """Sorted values, not all of which need occur in these rows, and each row's place."""
        key = self._origins[variable] if self._origins else variable
        if key not in self._distinct:
            values, places = np.unique(self.arrays[variable], return_inverse=True)
            self._distinct[key] = values, places.astype(np.int32)
        values, places = self._distinct[key]
        return values, places[self.rows]

    def ranks(self, variable: int) -> np.ndarray:
        """Each row's mid-rank among these rows, from -0.5 to 0.5."""
        values, places = self.distinct(variable)
        counts = np.bincount(places, minlength=len(values))
        return ((counts.cumsum() - counts / 2) / len(places) - 0.5)[places]

    def term_values(self, term: int) -> np.ndarray:
        values = self.values(self.terms[term].variable)
        level = self.terms[term].level
        return values if level is None else (values == level).astype(np.float64)

    def varies(self, term: int) -> bool:
        return not is_constant(self.term_values(term))

    def tally(self, term: int, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """A term's sorted values in these rows, and how often each occurs."""
        if self.terms[term].level is None:
            values, places = self.distinct(self.terms[term].variable)
        else:
            values = np.arange(2.0)
            places = self.term_values(term).astype(int)
        counts = np.bincount(places, weights, len(values))
        return values[counts > 0], counts[counts > 0]

    def blocks(self, more_cells: int = 0) -> Iterator[tuple[slice, Design]]:
        """Runs of rows that are small enough to work on, with so many more cells in each row."""
        rows = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // (len(self.variables) + more_cells))
        for part in (slice(at, at + rows) for at in range(0, max(1, len(self)), rows)):
            yield part, self if len(self) <= rows and self.is_whole else self.detached(part)

    def detached(self, part: slice = slice(None)) -> Design:
        """These rows, with arrays that hold no others."""
        chosen = part if self.is_whole else self.rows[part]
        arrays = [array[chosen] for array in self.arrays]
        sides = ({at: array[chosen] for at, array in each.items()} for each in self._sides)
        return self._holding(arrays, np.arange(len(arrays[0])), *sides)

    def with_values_of(self, other: Design, variables: list[int]) -> Design:
        """For a whole design, and another of as many rows."""
        arrays = list(self.arrays)
        sides = [dict(each) for each in self._sides]
        for at in variables:
            arrays[at] = other.values(at)
            for own, others in zip(sides, other._sides, strict=True):
                own.pop(at, None)
                own |= {at: others[at][other.rows]} if at in others else {}
        return self._holding(arrays, self.rows, *sides)

    def as_given(self) -> Design:
        """With wild cells as the table has them."""
        if not self.originals:
            return self
        arrays = [self.originals.get(index, array) for index, array in enumerate(self.arrays)]
        return self._holding(arrays, self.rows)

    @property
    def _sides(self) -> tuple[dict[int, np.ndarray], ...]:
        return self.originals, self.blanks, self.hashes

    def _holding(self, arrays: list[np.ndarray], rows: np.ndarray, *sides: Any) -> Design:
        return Design(self.variables, arrays, rows, self.left_out, *sides, _terms=self._terms)  # type: ignore[misc]
