"""A column of numbers: transformed, with blanks and codes for no value filled and marked."""

import math
from dataclasses import astuple, dataclass
from typing import ClassVar, Self

import numpy as np

from nnclass.data.columns import Column
from nnclass.data.design import Variable
from nnclass.data.encoders.base import IMPUTED, MISSING, LeftOut, Roles, UnusualCells
from nnclass.data.encoders.drift import Profile, Tally
from nnclass.data.encoders.kinds import CONSTANT, EMPTY
from nnclass.data.encoders.refusals import not_a_number
from nnclass.data.notation import CURRENCIES, DURATION, TRUTH
from nnclass.data.outliers import Fence, find_sentinels, is_constant, learn_fence
from nnclass.data.sample import Sample
from nnclass.data.stored import Node
from nnclass.data.table import Table
from nnclass.data.transforms import TRANSFORMS
from nnclass.data.weights import quantiles
from nnclass.errors import ColumnError, quoted
from nnclass.notices import Kind, Notice

_STORED = (
    "name",
    "term",
    "mark",
    "transform",
    "sentinels",
    "median",
    "missing_rows",
    "indicator",
    "is_tick",
    "is_imputed",
)


@dataclass
class NumberEncoder:
    kind: ClassVar[str] = "number"
    name: str
    term: str
    mark: str
    transform: str | None
    sentinels: list[float]
    median: float
    missing_rows: int
    indicator: bool
    is_tick: bool  # It has one value, or a blank.
    fence: Fence | None
    profile: Profile | None  # Before any transform. Format 1 has none.
    is_imputed: bool  # Its blanks and sentinels then have no indicators.

    @classmethod
    def learn(cls, sample: Sample, name: str, roles: Roles) -> Self | LeftOut:
        table = sample.predictors
        rows = sample.positions
        mark = roles.type_of(name).mark
        transform = roles.transforms.get(name)
        ordered = (given := table.numbers(name, mark)[sample.index]).copy()
        ordered.sort()  # Blanks go last.
        if math.isnan(ordered.item(-1)):
            ordered = ordered[: ordered.searchsorted(np.nan)]
        if not len(ordered):
            return EMPTY
        low = ordered.item(0)
        high = ordered.item(-1)
        missing_rows = len(rows) - len(ordered)
        if math.isinf(low) or math.isinf(high):
            _read(table, table.column(name), rows, mark)
        is_tick = is_constant(ordered, are_sorted=True)
        if (is_tick) and not missing_rows:
            return CONSTANT
        sentinels = [] if name in roles.keep else find_sentinels(ordered)
        if sentinels:
            given = np.where(np.isin(given, sentinels), np.nan, given)
            ordered = ordered[~np.isin(ordered, sentinels)]
        profile = Profile.of(ordered)
        if transform:
            given = _transformed(table, name, rows, given, transform)
            ordered = TRANSFORMS[transform](ordered)
        weights = sample.rows.sampling_weights
        if (weights) is None:
            median = (ordered.item((len(ordered) - 1) // 2) + ordered.item(len(ordered) // 2)) / 2
        else:
            known = ~np.isnan(given)
            median = float(quantiles(given[known], [0.5], weights[known])[0])
        fence = None if name in roles.keep else learn_fence(ordered, median)
        term = f"{name}={_spelling_of_true(table.column(name), rows)}" if mark == TRUTH else ""
        is_imputed = roles.imputes and not is_tick
        return cls(
            name,
            term,
            mark,
            transform,
            sentinels,
            median,
            missing_rows,
            missing_rows > 0 and not is_imputed,
            is_tick,
            fence,
            profile,
            is_imputed,
        )

    @property
    def variables(self) -> list[Variable]:
        marked = [MISSING] * self.indicator + [f"{code:.15g}" for code in self.sentinels]
        indicators = [Variable(f"{self.name}={value}", self.name) for value in marked]
        number = Variable(
            self.name,
            self.name,
            fence=self.fence,
            term=self.term,
            fill=self.median,
            has_blanks=self.missing_rows > 0 and not self.is_imputed,
            transform=self.transform,
        )
        return (
            indicators if self.is_tick else [number] if self.is_imputed else [number, *indicators]
        )

    @property
    def fills_blanks(self) -> bool:
        return bool(self.missing_rows or self.sentinels) and not (self.is_tick or self.is_imputed)

    @property
    def takes_cells_as_they_are(self) -> bool:
        """Unless they are blank or wild."""
        return not (self.mark or self.transform or self.sentinels or self.indicator or self.is_tick)

    def encode(self, table: Table, rows: np.ndarray, unusual: UnusualCells) -> list[np.ndarray]:
        return self.read_and_encode(table, rows, unusual)[1]

    def read_and_encode(
        self, table: Table, rows: np.ndarray, unusual: UnusualCells
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The first is before any transform, with NaN where there is no value."""
        given = table.numbers(self.name, self.mark)[rows]
        if np.count_nonzero(np.isinf(given)):
            column = table.column(self.name)
            given = _read(table, column, rows, self.mark or self._harmless_mark(column, rows))
        blanks = int(np.count_nonzero(blank := np.isnan(given)))
        coded = [given == code for code in self.sentinels]
        for each in coded:
            given[each] = np.nan
        if not self.missing_rows:
            unusual.add(self.name, Kind.NEW_BLANK, blanks)
        if blanks and unusual.tallies is not None:
            unusual.tallies[self.name].blanks += blanks
        numbers = given
        if self.transform:
            numbers = _transformed(table, table.name_of(self.name), rows, given, self.transform)
        if self.is_tick:
            unticked = ~np.isclose(numbers, self.median, rtol=1e-6, atol=1e-14)
            unusual.add(self.name, Kind.NEW_LEVEL, (unticked & ~blank).sum())
            return given, [unticked.astype(np.float64)]
        marked = [] if self.is_imputed else [blank] * self.indicator + coded
        return given, [numbers, *(each.astype(np.float64) for each in marked)]

    def as_written(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """Before any transform, with NaN where there is no value."""
        numbers = _read(table, table.column(self.name), rows, self.mark)
        return np.where(np.isin(numbers, self.sentinels), np.nan, numbers)

    def _harmless_mark(self, column: Column, rows: np.ndarray) -> str:
        """One that new cells may carry though the training cells had none."""
        mark = column.mark(rows)
        profile = self.profile
        is_binary = profile is None or (profile.low in (0, 1) and profile.high in (0, 1))
        return mark if mark in (DURATION, *CURRENCIES) or (mark == TRUTH and is_binary) else ""

    def stand_in(self, kind: Kind) -> str:
        filled = IMPUTED if self.is_imputed else "the training median"
        return "a blank" if kind == Kind.NEW_LEVEL else filled

    def drift(self, tally: Tally, training_rows: int) -> str | None:
        return self.profile.drift(tally) if self.profile and not self.is_tick else None

    def describe(self) -> str:
        what = {TRUTH: "true or false", "": "number"}.get(self.mark, f"number in {self.mark}")
        what = "one value or a blank" if self.is_tick else what
        codes = "".join(f"; {code:.15g} is no value" for code in self.sentinels)
        return (f"{what}, {self.transform}" if self.transform else what) + codes

    def notices(self) -> list[Notice]:
        codes = " and ".join(f"{code:.15g}" for code in self.sentinels)
        text = (
            f"{quoted(self.name)} repeats {codes}, far from its other values. Like a blank, that "
            f"{'is imputed' if self.is_imputed else 'gets the median and its own indicator'}. "
            "If it is real, list the column under `keep:`."
        )
        return [Notice.of(Kind.READ_AS, text, self.name)] if self.sentinels else []

    def dump(self) -> Node:
        return {key: getattr(self, key) for key in _STORED} | {
            "fence": self.fence and [self.fence.reach, self.fence.limit],
            "profile": self.profile and list(astuple(self.profile)),
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(
            **{key: node[key] for key in _STORED},
            fence=node["fence"] and Fence(node["median"], *node["fence"]),
            profile=node["profile"] and Profile(*node["profile"]),
        )


def _spelling_of_true(column: Column, rows: np.ndarray) -> str:
    return next((s for s in column.counts(rows)[0].to_pylist() if s.lower() == "true"), "True")


def _read(table: Table, column: Column, rows: np.ndarray, mark: str) -> np.ndarray:
    numbers = column.numbers_with(mark)[rows]
    bad = np.isinf(numbers)
    if (bad).any():
        raise not_a_number(table, column, rows[bad][0], mark)
    return numbers


def _transformed(
    table: Table, name: str, rows: np.ndarray, given: np.ndarray, transform: str
) -> np.ndarray:
    with np.errstate(all="ignore"):
        numbers = TRANSFORMS[transform](given)
    bad = ~np.isfinite(numbers) & ~np.isnan(given)
    if (bad).any():
        raise ColumnError(
            f"{transform} of {given[bad][0]:g} is not defined.",
            "Correct the value, list it under `missing:`, or change `transform:`.",
            table.where(name, rows[bad][0]),
        )
    return numbers
