"""A column of levels, with the rare ones of a wide column pooled."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from nnclass.data.columns import Column, sort_labels
from nnclass.data.design import Variable
from nnclass.data.encoding.base import MISSING, OTHER, LeftOut, Roles, UnusualCells
from nnclass.data.encoding.kinds import CONSTANT, EMPTY, refuse_case_twins
from nnclass.data.stored import Node
from nnclass.data.table import Table
from nnclass.errors import NNClassError, counted, listed, quoted
from nnclass.notices import Kind, Notice

WIDE_LEVELS = 20
RARE_ROWS = 10
MOST_LEVELS = 100


@dataclass
class CategoryEncoder:
    kind: ClassVar[str] = "category"
    name: str
    levels: list[str]
    commonest: int
    missing_rows: int
    pooled: int  # Rare levels can identify people, so only their number is kept.

    @classmethod
    def learn(cls, table: Table, column: Column, rows: np.ndarray, roles: Roles) -> Self | LeftOut:
        name = column.name
        if name in roles.transforms:
            problem = f"{quoted(name)} holds categories, so it cannot be transformed."
            raise NNClassError(problem, "Remove it from `transform:`.", table.source)
        spellings, counts = column.counts(rows)
        count_of = dict(zip(spellings.to_pylist(), counts.tolist(), strict=True))
        levels = sort_labels(list(count_of))
        if name not in roles.categorical:
            refuse_case_twins(table, name, levels, "the column under `categorical:`")
        common = set(levels)
        if len(levels) > WIDE_LEVELS:
            ranked = sorted(levels, key=lambda level: -count_of[level])[:MOST_LEVELS]
            common = {level for level in ranked if count_of[level] >= RARE_ROWS}
        if not common:
            return LeftOut(f"no level has {RARE_ROWS} rows") if levels else EMPTY
        if len(levels) == 1 and counts[0] == len(rows):
            return CONSTANT
        kept = [level for level in levels if level in common]
        commonest = int(np.argmax([count_of[level] for level in kept]))
        return cls(name, kept, commonest, len(rows) - int(counts.sum()), len(levels) - len(kept))

    @property
    def variables(self) -> list[Variable]:
        extras = [name for name, has in ((OTHER, self.pooled), (MISSING, self.missing_rows)) if has]
        return [Variable(self.name, self.name, self.levels + extras)]

    def encode(self, table: Table, rows: np.ndarray, unusual: UnusualCells) -> list[np.ndarray]:
        codes = table.column(self.name).positions_in(self.levels, rows)
        blank, unseen, named = codes == -1, codes == -2, len(self.levels)
        codes[unseen] = named if self.pooled else self.commonest
        codes[blank] = named + bool(self.pooled) if self.missing_rows else self.commonest
        unusual.add(self.name, Kind.NEW_LEVEL, unseen.sum())
        if not self.missing_rows:
            unusual.add(self.name, Kind.NEW_BLANK, blank.sum())
        return [codes]

    def stand_in(self, kind: Kind) -> str:
        if kind == Kind.NEW_LEVEL and self.pooled:
            return f"{OTHER}, which holds the rare ones"
        return f"the commonest level, {quoted(self.levels[self.commonest])}"

    def describe(self) -> str:
        text = f"{counted(len(self.levels), 'level')}: {listed(self.levels, 4)}"
        return f"{text}; {self.pooled} rare ones pooled" if self.pooled else text

    def notices(self) -> list[Notice]:
        text = f"Pooled {counted(self.pooled, 'rare level')} of {quoted(self.name)} as {OTHER}."
        return [Notice.of(Kind.LEVELS_POOLED, text, self.name)] if self.pooled else []

    def dump(self) -> Node:
        return {
            "name": self.name,
            "levels": self.levels,
            "commonest": self.commonest,
            "missing_rows": self.missing_rows,
            "pooled": self.pooled,
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(
            node["name"], node["levels"], node["commonest"], node["missing_rows"], node["pooled"]
        )
