"""A column of dates, as its calendar parts."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from nnclass.data.columns import BLANK
from nnclass.data.date_columns import read_dates
from nnclass.data.design import Variable
from nnclass.data.encoders.base import IMPUTED, MISSING, LeftOut, Roles, UnusualCells
from nnclass.data.encoders.drift import Tally
from nnclass.data.encoders.kinds import CONSTANT, EMPTY
from nnclass.data.sample import Sample
from nnclass.data.stored import Node
from nnclass.data.table import Table
from nnclass.notices import Kind, Notice

_LEVELS = {
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
}
_SECONDS_IN_A_YEAR = 365.2425 * 86400


@dataclass
class DateEncoder:
    kind: ClassVar[str] = "date"
    name: str
    layout: str
    parts: list[str]  # Those that vary in the training rows.
    median: int  # Seconds since 1970.
    missing_rows: int
    is_imputed: bool  # Its blanks then have no indicator.

    @classmethod
    def learn(cls, sample: Sample, name: str, roles: Roles) -> Self | LeftOut:
        table = sample.predictors
        rows = sample.positions
        layout = roles.type_of(name).mark
        dates = read_dates(table, table.column(name), rows, layout)
        dates = dates[~np.isnat(dates)]
        if not len(dates):
            return EMPTY
        parts = [name for name, values in _parts_of(dates).items() if np.ptp(values)]
        median = int(np.median(dates.astype(np.int64)))
        found = cls(
            name, layout, parts, median, len(rows) - len(dates), roles.imputes and bool(parts)
        )
        return found if found.variables else CONSTANT

    @property
    def variables(self) -> list[Variable]:
        medians = _parts_of(np.array([self.median], "datetime64[s]"))
        variables = []
        for part in self.parts:
            variable = Variable(f"{self.name}:{part}", self.name, _LEVELS.get(part))
            fill = medians[part].item() if self.is_imputed else variable.fill
            variables.append(replace(variable, fill=fill))
        if self._has_indicator:
            variables.append(Variable(f"{self.name}={MISSING}", self.name))
        return variables

    @property
    def fills_blanks(self) -> bool:
        return self._has_indicator and bool(self.parts)

    @property
    def _has_indicator(self) -> bool:
        return self.missing_rows > 0 and not self.is_imputed

    def encode(self, table: Table, rows: np.ndarray, unusual: UnusualCells) -> list[np.ndarray]:
        dates = read_dates(table, table.column(self.name), rows, self.layout)
        dates[blank := np.isnat(dates)] = np.datetime64(self.median, "s")
        if not self.missing_rows:
            unusual.add(self.name, Kind.NEW_BLANK, blank.sum())
        if unusual.tallies is not None:
            unusual.tallies[self.name].blanks += int(blank.sum())
        parts = _parts_of(dates)
        arrays = [parts[name] for name in self.parts]
        if self.is_imputed:
            for name, array in zip(self.parts, arrays, strict=True):
                array[blank] = BLANK if name in _LEVELS else np.nan
        return [*arrays, blank.astype(float)] if self._has_indicator else arrays

    def stand_in(self, kind: Kind) -> str:
        return IMPUTED if self.is_imputed else "the training median"

    def drift(self, tally: Tally, training_rows: int) -> str | None:
        return None  # New rows are expected to be later.

    def describe(self) -> str:
        return f"date: {', '.join(self.parts)}"

    def notices(self) -> list[Notice]:
        return []

    def dump(self) -> Node:
        return dict(vars(self))

    @classmethod
    def load(cls, node: Node) -> Self:
        return cls(
            node["name"],
            node["layout"],
            node["parts"],
            node["median"],
            node["missing_rows"],
            node["is_imputed"],
        )


def _parts_of(dates: np.ndarray) -> dict[str, np.ndarray]:
    days = dates.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    return {
        "year": 1970 + dates.astype(np.int64) / _SECONDS_IN_A_YEAR,  # With its fraction.
        "month": (months.astype(np.int64) % 12).astype(np.int32),
        "day": (days - months).astype(np.float64) + 1,
        "weekday": ((days.astype(np.int64) + 3) % 7).astype(np.int32),
        "hour": (dates - days).astype(np.float64) / 3600,
    }
