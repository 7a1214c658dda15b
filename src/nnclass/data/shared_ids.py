"""Ids that `extra_train` shares with a scored table: the same people, or only the same numbers?"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnclass.data.columns import Column
from nnclass.data.sample import Sample

_FEWEST_PAIRS = 10  # Fewer cannot show that rows are unrelated.
_NEIGHBOURS = 5  # On each side.
_STANDARD_ERRORS = 4
_LARGEST_MEAN_GAP = 10  # Between ids that still count rows.
_NEAR_COPY = 0.25  # Of the least distance between two unrelated rows.


@dataclass(frozen=True)
class SharedIds:
    """Two masks of the extra rows."""

    shared: np.ndarray  # The row's id is a scored row's too.
    same_unit: np.ndarray  # Of those, the rows that must be taken for the same person.


def shared_ids(extra: Sample, scored: Sample, predictors: list[str]) -> SharedIds:
    """Find the extra rows that share an id with a scored row, which is called their twin.

    A shared id names one person, unless both tables count their rows from the same start and
    twins are no more alike than rows of neighbouring numbers. Even then, a near copy does.
    """
    extra_ids = _plain(extra.rows.ids)
    scored_ids = _plain(scored.rows.ids)
    twins = pc.index_in(extra_ids, scored_ids, skip_nulls=True).fill_null(-1).to_numpy()
    shared = twins >= 0
    if shared.sum() < _FEWEST_PAIRS or not _are_numbered_alike(extra, scored):
        return SharedIds(shared, shared)

    rows = np.flatnonzero(shared)
    rows = rows[np.argsort(twins[rows])]
    first = extra.take(rows)
    second = scored.take(twins[rows])
    total = _distances(first.labels, second.labels, are_ranks=False)
    is_related = _twins_are_closer(total)
    for name in filter(scored.predictors.has, predictors):
        distances = _column_distances(
            first.predictors.column(name).take(first.positions),
            second.predictors.column(name).take(second.positions),
        )
        is_related |= _twins_are_closer(distances)
        total += distances
    if is_related or _twins_are_closer(total):
        return SharedIds(shared, shared)
    near_copies = np.zeros(len(extra), bool)
    to_twin = total[0]
    to_neighbours = total[1:]
    near_copies[rows] = to_twin < _NEAR_COPY * to_neighbours.min()
    return SharedIds(shared, near_copies)


def _plain(ids: pa.Array) -> pa.Array:
    """The ids in lower case, without the leading zeros that spreadsheets drop. A blank is null."""
    plain = pc.replace_substring_regex(pc.utf8_lower(ids), r"^0+(\d)", r"\1")
    return pc.if_else(pc.equal(plain, ""), None, plain)


def _are_numbered_alike(extra: Sample, scored: Sample) -> bool:
    """Whether both have distinct ids that end in a number, and start about as low."""
    starts = []
    for sample in extra, scored:
        ids = sample.rows.ids
        endings = pc.extract_regex(ids, r"^\D*(?P<number>\d{1,15})$")
        if endings.null_count or len(ids.unique()) < len(ids):
            return False
        numbers = endings.field("number").cast(pa.int64()).to_numpy()
        if np.ptp(numbers) >= _LARGEST_MEAN_GAP * len(numbers):
            return False
        starts.append(numbers.min())
    return abs(starts[0] - starts[1]) < _FEWEST_PAIRS  # The first rows may have been left out.


def _column_distances(first: Column, second: Column) -> np.ndarray:
    numbers = np.append(first.numbers, second.numbers)
    are_numbers = not np.isinf(numbers).any()
    if are_numbers:
        _, codes = np.unique(numbers, return_inverse=True)
    else:
        both = pa.concat_arrays([first.strings(), second.strings()])
        codes = both.dictionary_encode().indices.to_numpy()
    first_codes, second_codes = np.split(codes, 2)
    return _distances(first_codes, second_codes, are_ranks=are_numbers)


def _distances(first: np.ndarray, second: np.ndarray, are_ranks: bool) -> np.ndarray:
    """Distances from 0 to 1, as (pairings, rows).

    The first pairing is of each row with its twin, and the rest are with the twin's neighbours.
    Neighbours are the yardstick because two tables that are sorted alike resemble each other.
    """
    shifts = [0, *range(1, _NEIGHBOURS + 1), *range(-_NEIGHBOURS, 0)]
    others = np.array([np.roll(second, shift) for shift in shifts])
    if are_ranks:
        return np.abs(first - others) / max(1, first.max(), second.max())
    return (first != others).astype(float)


def _twins_are_closer(distances: np.ndarray) -> bool:
    """Whether rows are closer to their twins than to the neighbours, beyond chance."""
    gains = distances[1:].mean(axis=0) - distances[0]
    spread = gains.std(ddof=1)
    return bool(gains.mean() > _STANDARD_ERRORS * spread / np.sqrt(len(gains)))
