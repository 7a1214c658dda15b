"""Named columns, and finding one by the name that a user gave."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from nnclass.data.columns import Column
from nnclass.data.spelling import tidy
from nnclass.errors import ColumnError, NNClassError, listed, quoted, suggestion
from nnclass.notices import Notice


def match_name(wanted: str, names: Collection[str]) -> list[str]:
    """The exact name if it is there, else those that differ from it only in case."""
    if wanted in names:
        return [wanted]
    wanted = tidy(wanted)
    if wanted in names:
        return [wanted]
    return [name for name in names if name.casefold() == wanted.casefold()]


@dataclass
class Table:
    """The columns that were read from one source, and what errors need to point into it."""

    source: str
    columns: Mapping[str, Column]
    length: int
    first_row: int = 1  # Above 1 for a later part of a long file.
    header: list[str] = field(default_factory=list)  # With the columns that were not read.
    sheet: str | None = None  # Set if the workbook has several.
    appended: str = ""  # The source of any rows past `length`.
    notices: list[Notice] = field(default_factory=list)

    def has(self, name: str) -> bool:
        """Whether a column of this name was read, in any letter case."""
        return bool(match_name(name, self.columns))

    def name_of(self, name: str, role: str = "") -> str:
        """A column's name as the header spells it. Raises unless exactly one column matches.

        `role` ends the error's sentence "there is no column 'x', which ...".
        """
        if name in self.columns:
            return name
        names = dict.fromkeys([*self.columns, *filter(None, self.header)])
        matches = match_name(name, names)
        if len(matches) == 1:
            return matches[0]
        if matches:
            problem = f"{quoted(name)} could be {listed(matches)}."
            remedy = "Use its exact name."
        else:
            clause = f", which {role}" if role else ""
            problem = f"there is no column {quoted(name)}{clause}."
            remedy = suggestion(name, names)
        raise NNClassError(problem, remedy, self.source)

    def column(self, name: str, role: str = "") -> Column:
        """The column that `name_of` finds. Raises if its source says that it is damaged."""
        column = self.columns[self.name_of(name, role)]
        if column.declared.damage:
            raise ColumnError(*column.declared.damage, self.where(column.name))
        return column

    def content_hash(self) -> str:
        """A SHA-256 of the columns' names and cells, which stands for a table that has no file."""
        digest = hashlib.sha256(repr(list(self.columns)).encode())
        for column in self.columns.values():
            digest.update(column.content())
        return digest.hexdigest()

    def where(self, column: str, row: int | None = None) -> str:
        """The place of a column, or of its cell in a row that counts from 0, for errors."""
        if row is not None and row >= self.length and self.appended:
            return f"{self.appended}, column {quoted(column)}, data row {row - self.length + 1}"
        place = f"{self.source}, column {quoted(column)}"
        return place if row is None else f"{place}, data row {self.first_row + row}"
