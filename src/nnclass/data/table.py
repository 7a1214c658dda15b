"""Named columns, and finding one by the name that a user gave."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from nnclass.data.columns import Column, tidy
from nnclass.errors import NNClassError, listed, quoted, suggestion


def match_name(wanted: str, names: Iterable[str]) -> list[str]:
    """The exact name if it is there, else those that differ from it only in case."""
    names = list(names)
    if wanted in names or (wanted := tidy(wanted)) in names:
        return [wanted]
    return [name for name in names if name.casefold() == wanted.casefold()]


@dataclass
class Table:
    source: str
    columns: dict[str, Column]
    length: int
    first_row: int = 1  # Above 1 for a later part of a long file.

    def has(self, name: str) -> bool:
        return bool(match_name(name, self.columns))

    def column(self, name: str, role: str = "") -> Column:
        found = match_name(name, self.columns)
        if len(found) == 1:
            return self.columns[found[0]]
        if found:
            problem, remedy = f"{quoted(name)} could be {listed(found)}.", "Use its exact name."
        else:
            problem = f"there is no column {quoted(name)}" + (f", which {role}." if role else ".")
            remedy = suggestion(name, self.columns)
        raise NNClassError(problem, remedy, self.source)

    def content_hash(self) -> str:
        digest = hashlib.sha256(repr(list(self.columns)).encode())
        for column in self.columns.values():
            digest.update(column.content())
        return digest.hexdigest()

    def where(self, column: str, row: int) -> str:
        return f"{self.source}, column {quoted(column)}, data row {self.first_row + row}"
