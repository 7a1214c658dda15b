"""A column of levels, with the rare ones of a wide column pooled."""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from nnclass.data.columns import BLANK, UNKNOWN, Column
from nnclass.data.design import Variable
from nnclass.data.encoders.base import IMPUTED, MISSING, OTHER, LeftOut, Roles, UnusualCells
from nnclass.data.encoders.drift import Tally, has_risen
from nnclass.data.encoders.kinds import CONSTANT, EMPTY
from nnclass.data.encoders.refusals import refuse_case_twins
from nnclass.data.notation import MISSING_MARKS
from nnclass.data.sample import Sample
from nnclass.data.spelling import loosely
from nnclass.data.splitting.ids import id_keys
from nnclass.data.stored import Node
from nnclass.data.table import Table
from nnclass.errors import ColumnError, NNClassError, counted, listed, quoted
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
    pooled_rows: int
    codes: dict[str, str]  # The level of each code, where the file had value labels.
    is_imputed: bool  # A blank is then no level.
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def learn(cls, sample: Sample, name: str, roles: Roles) -> Self | LeftOut:
        table = sample.predictors
        rows = sample.positions
        column = table.column(name)
        if name in roles.transforms:
            problem = f"{quoted(name)} holds categories, so it cannot be transformed."
            raise NNClassError(problem, "Remove it from `transform:`.", table.source)
        declared = name in roles.categorical or column.declared.levels or column.declared.labels
        column = column.literal if declared else column
        spellings, counts = column.counts(rows)
        count_of = dict(zip(spellings.to_pylist(), counts.tolist(), strict=True))
        levels = column.in_order(list(count_of))
        if name not in roles.categorical:
            refuse_case_twins(table, name, levels, "the column under `categorical:`")
        remarks = [roles.type_of(name).remark]
        stated = roles.levels.get(name)
        if stated:
            count_of = _stated_counts(table, table.column(name), rows, stated)
            levels = list(count_of)
            counts = np.array(list(count_of.values()))
            if levels and (absent := [level for level in stated if level not in count_of]):
                remarks.append(
                    f"No training row of {quoted(name)} has the level {listed(absent)}. The "
                    f"reference is {quoted(levels[0])}."
                )
        common = set(levels)
        if len(levels) > WIDE_LEVELS and not stated:
            ranked = sorted(levels, key=lambda level: -count_of[level])[:MOST_LEVELS]
            common = {level for level in ranked if count_of[level] >= RARE_ROWS}
        if not levels:
            return EMPTY
        if len(levels) == 1 and counts[0] == len(rows):
            return CONSTANT
        kept = [level for level in levels if level in common]
        sizes = [count_of[level] for level in kept]
        present = int(counts.sum())
        codes = {code: level for code, level in column.declared.labels.items() if level in common}
        remarks.append(_on_marks(column, rows))
        return cls(
            name,
            kept,
            int(np.argmax(sizes or [0])),
            len(rows) - present,
            len(levels) - len(kept),
            present - sum(sizes),
            codes,
            roles.imputes and len(kept) > 1,
            list(filter(None, remarks)),
        )

    @property
    def variables(self) -> list[Variable]:
        return [Variable(self.name, self.name, self._all_levels)]

    @property
    def fills_blanks(self) -> bool:
        return self.missing_rows > 0 and len(self.levels) > 1 and not self.is_imputed

    @property
    def is_wide(self) -> bool:
        return len(self.levels) + self.pooled > WIDE_LEVELS

    @property
    def _all_levels(self) -> list[str]:
        has_blank = self.missing_rows and not self.is_imputed
        return self.levels + [OTHER] * bool(self.pooled) + [MISSING] * bool(has_blank)

    def encode(self, table: Table, rows: np.ndarray, unusual: UnusualCells) -> list[np.ndarray]:
        codes = table.column(self.name).positions_in(self.levels, rows, self.codes)
        blank = codes == BLANK
        unseen = codes == UNKNOWN
        codes[unseen] = self._place(Kind.NEW_LEVEL)
        codes[blank] = self._place(Kind.NEW_BLANK)
        unusual.add(self.name, Kind.NEW_LEVEL, unseen.sum())
        if not self.missing_rows:
            unusual.add(self.name, Kind.NEW_BLANK, blank.sum())
        if unusual.tallies is not None:
            unusual.tallies[self.name].blanks += int(blank.sum())
            unusual.tallies[self.name].unseen += int(unseen.sum())
        return [codes]

    def _place(self, kind: Kind) -> int:
        """Of an unseen level or a blank."""
        if kind == Kind.NEW_BLANK and self.is_imputed:
            return BLANK
        if kind == Kind.NEW_LEVEL and self.pooled:
            return len(self.levels)
        # In a column of ticks and blanks, anything else is no tick.
        if self.missing_rows and (kind == Kind.NEW_BLANK or len(self.levels) == 1):
            return len(self.levels) + bool(self.pooled)
        marks = (place for place, level in enumerate(self.levels) if level in MISSING_MARKS)
        return next(marks, self.commonest) if kind == Kind.NEW_BLANK else self.commonest

    def stand_in(self, kind: Kind) -> str:
        place = self._place(kind)
        if (place) == BLANK:
            return IMPUTED
        if place >= len(self.levels):
            return {OTHER: f"{OTHER}, which holds the rare ones", MISSING: "a blank"}[
                self._all_levels[place]
            ]
        which = "commonest level," if place == self.commonest else "level"
        return f"the {which} {quoted(self.levels[place])}"

    def drift(self, tally: Tally, training_rows: int) -> str | None:
        if not self.levels or not has_risen(
            tally.unseen, tally.rows, self.pooled_rows, training_rows
        ):
            return None
        share = f"{tally.unseen / tally.rows:.0%} of rows"
        return (
            f"has unseen levels in {share}. Is it coded as in training: {listed(self.levels, 4)}?"
        )

    def describe(self) -> str:
        if not self.levels:
            return f"{self.pooled:,} levels, all rare, which only `auto` tells apart"
        text = f"{counted(len(self.levels), 'level')}: {listed(self.levels, 4)}"
        return f"{text}; {self.pooled} rare ones pooled" if self.pooled else text

    def notices(self) -> list[Notice]:
        found = [Notice.of(Kind.READ_AS, text, self.name) for text in self.remarks]
        text = f"Pooled {counted(self.pooled, 'rare level')} of {quoted(self.name)} as {OTHER}."
        return [*found, Notice.of(Kind.LEVELS_POOLED, text, self.name)] if self.pooled else found

    def dump(self) -> Node:
        return {key: getattr(self, key) for key in _STORED} | {
            "codes": list(map(list, self.codes.items()))
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(**{key: node[key] for key in _STORED}, codes=dict(node["codes"]))


_STORED = "name", "levels", "commonest", "missing_rows", "pooled", "pooled_rows", "is_imputed"


def _stated_counts(
    table: Table, column: Column, rows: np.ndarray, levels: list[str]
) -> dict[str, int]:
    """Of those that occur, in order."""
    codes = {code: level for code, level in column.declared.labels.items() if level in levels}
    places = column.positions_in(levels, rows, codes)
    others = rows[places == UNKNOWN]
    if len(others):
        raise ColumnError(
            f"{quoted(column.cell(others[0]))} is not among its `levels`, {listed(levels)}.",
            "Correct it, add it to `levels`, or list it under `missing`.",
            table.where(column.name, others[0]),
        )
    counts = np.bincount(places[places != BLANK], minlength=len(levels)).tolist()
    return {level: count for level, count in zip(levels, counts, strict=True) if count}


def cell_hashes(column: Column, rows: np.ndarray) -> np.ndarray:
    codes, spellings = column.literal.text
    return np.append(id_keys(loosely(spellings), 0), np.uint64(0))[codes[rows]]


def _on_marks(column: Column, rows: np.ndarray) -> str:
    blank = rows[column.text[0][rows] == BLANK]
    if not len(blank):
        return ""
    marks, counts = column.literal.counts(blank)
    return (
        f"Read {listed(marks)} as missing in {counted(int(counts.sum()), 'row')} of "
        f"{quoted(column.name)}. If it is a level, list the column under `categorical:`."
        if len(marks)
        else ""
    )
