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
    if wanted in names or (wanted := tidy(wanted)) in names:
        return [wanted]
    return [name for name in names if name.casefold() == wanted.casefold()]


@dataclass
class Table:
    source: str
    columns: Mapping[str, Column]
    length: int
    first_row: int = 1  # Above 1 for a later part of a long file.
    header: list[str] = field(default_factory=list)  # With the columns that were not read.
    sheet: str | None = None  # Where there was a choice.
    appended: str = ""  # The source of any rows past `length`.
    notices: list[Notice] = field(default_factory=list)

    def has(self, name: str) -> bool:
        return bool(match_name(name, self.columns))

    def name_of(self, name: str, role: str = "") -> str:
        """As the header spells it."""
        if name in self.columns:
            return name
        names = dict.fromkeys([*self.columns, *filter(None, self.header)])
        found = match_name(name, names)
        if len(found) == 1:
            return found[0]
        if found:
            problem = f"{quoted(name)} could be {listed(found)}."
            remedy = "Use its exact name."
        else:
            problem = f"there is no column {quoted(name)}" + (f", which {role}." if role else ".")
            remedy = suggestion(name, names)
        raise NNClassError(problem, remedy, self.source)

    def column(self, name: str, role: str = "") -> Column:
        column = self.columns[self.name_of(name, role)]
        if column.declared.damage:
            raise ColumnError(*column.declared.damage, self.where(column.name))
        return column

    def content_hash(self) -> str:
        digest = hashlib.sha256(repr(list(self.columns)).encode())
        for column in self.columns.values():
            digest.update(column.content())
        return digest.hexdigest()

    def where(self, column: str, row: int | None = None) -> str:
        if row is not None and row >= self.length and self.appended:
            return f"{self.appended}, column {quoted(column)}, data row {row - self.length + 1}"
        place = f"{self.source}, column {quoted(column)}"
        return place if row is None else f"{place}, data row {self.first_row + row}"
