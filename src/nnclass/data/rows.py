"""What is known of each row beside its predictors. Every per-row field is declared here alone."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from nnclass.data.columns import Column
from nnclass.data.date_columns import date_layout, read_dates
from nnclass.data.table import Table
from nnclass.data.weights import Weights, relative
from nnclass.errors import ColumnError, quoted

_SUMMARIES_OF_SITES = {
    "(pooled)": "all sites together",
    "(a new site)": "the range that is expected at another site",
}

_WIDEST_WEIGHT_RATIO = 1e30  # Networks and trees hold weights in single precision.


@dataclass(frozen=True)
class RowFields:
    """Arrays with one entry for each row. They travel from the table to predictions.npz."""

    labels: np.ndarray
    ids: pa.Array
    groups: pa.DictionaryArray | None = None
    subgroups: pa.DictionaryArray | None = None
    sampling_weights: np.ndarray | None = None
    times: np.ndarray | None = None
    sites: pa.DictionaryArray | None = None
    own_folds: pa.DictionaryArray | None = None
    is_extra: np.ndarray | None = None  # Trained on, and never held out.
    repeat: np.ndarray | None = None  # This and `fold` count from 1, in held-out rows.
    fold: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def present(self) -> dict[str, Any]:
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: values for name, values in found.items() if values is not None}

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(**{name: values.take(chosen) for name, values in self.present().items()})

    def followed_by(self, extra: RowFields) -> Self:
        def joined(own: Any, more: Any) -> Any:
            if isinstance(own, np.ndarray):
                return np.append(own, more)
            both = pa.concat_arrays([own.cast(pa.string()), more.cast(pa.string())])
            return both.dictionary_encode() if isinstance(own, pa.DictionaryArray) else both

        both = {name: joined(own, getattr(extra, name)) for name, own in self.present().items()}
        return type(self)(**both, is_extra=np.arange(len(self) + len(extra)) >= len(self))

    @property
    def group_codes(self) -> np.ndarray | None:
        return None if self.groups is None else self.groups.indices.to_numpy()

    @cached_property
    def weights(self) -> Weights:
        """With a mean of 1 in these rows."""
        return relative(self.sampling_weights)

    def class_sizes(self, classes: int = 0) -> np.ndarray:
        return np.bincount(self.labels, self.weights, classes)


@dataclass(frozen=True)
class FieldSource:
    """A field that is read from the column that a config key names."""

    key: str
    heading: str  # In predictions.csv.
    # From the table, the column, the rows' positions, and the column's layout if it is in `dates`.
    read: Callable[[Table, Column, np.ndarray, str], Any]
    stays_a_predictor: bool = False


def _read_levels(table: Table, column: Column, positions: np.ndarray, _: str) -> pa.DictionaryArray:
    return column.strings().take(positions).dictionary_encode()


def _names_of(what: str) -> Callable[[Table, Column, np.ndarray, str], pa.DictionaryArray]:
    def read(table: Table, column: Column, positions: np.ndarray, _: str) -> pa.DictionaryArray:
        column = replace(column, own_marks=())  # A group can be number 99.
        _refuse_blanks(table, column, positions[column.text[0][positions] < 0], what)
        return _read_levels(table, column, positions, "")

    return read


def _read_sites(table: Table, column: Column, positions: np.ndarray, _: str) -> pa.DictionaryArray:
    sites = _names_of("site")(table, column, positions, "")
    for code, name in enumerate(sites.dictionary.to_pylist()):
        if name in _SUMMARIES_OF_SITES:
            row = positions[sites.indices.to_numpy() == code][0]
            problem = (
                f"a site cannot be called {quoted(name)}: the results use that name for "
                f"{_SUMMARIES_OF_SITES[name]}."
            )
            raise ColumnError(problem, "Rename the site.", table.where(column.name, row))
    return sites


def _refuse_blanks(table: Table, column: Column, blank: np.ndarray, what: str) -> None:
    if len(blank):
        where = table.where(column.name, blank[0])
        raise ColumnError(f"this row has no {what}.", f"Fill in every row's {what}.", where)


def _read_weights(table: Table, column: Column, positions: np.ndarray, _: str) -> np.ndarray:
    weights = replace(column, own_marks=()).numbers[positions]
    _refuse_blanks(table, column, positions[np.isnan(weights)], "weight")
    wrong = positions[(weights < 0) | np.isinf(weights)]
    if len(wrong):
        problem = f"a weight cannot be {quoted(column.cell(wrong[0]))}."
        raise ColumnError(
            problem, "Give numbers that are not negative.", table.where(column.name, wrong[0])
        )
    if not weights.any():
        raise ColumnError(
            "every weight is zero.", "Is this the `weight`?", table.where(column.name)
        )
    slight = positions[(weights > 0) & (weights < weights.max() / _WIDEST_WEIGHT_RATIO)]
    if len(slight):
        raise ColumnError(
            f"this weight is over {_WIDEST_WEIGHT_RATIO:.0e} times smaller than the largest.",
            "Correct the largest, or set this one to 0 to leave its row out.",
            table.where(column.name, slight[0]),
        )
    return weights


def _read_times(table: Table, column: Column, positions: np.ndarray, layout: str) -> np.ndarray:
    times = replace(column, own_marks=()).numbers[positions]
    if np.isinf(times).any():
        dates = read_dates(
            table, column, positions, layout or date_layout(table, column, positions)
        )
        times = np.where(np.isnat(dates), np.nan, dates.astype(np.int64))
    _refuse_blanks(table, column, positions[np.isnan(times)], "time")
    return times


FIELD_SOURCES = {
    "groups": FieldSource("split.group", "group", _names_of("group")),
    "sites": FieldSource("split.leave_out", "site", _read_sites),
    "sampling_weights": FieldSource("dataset.weight", "weight", _read_weights),
    "times": FieldSource("split.time", "time", _read_times),
    "own_folds": FieldSource("split.fold_column", "given_fold", _names_of("fold")),
    "subgroups": FieldSource("subgroup", "subgroup", _read_levels, stays_a_predictor=True),
}
