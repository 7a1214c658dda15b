"""Dates in text: whatever one of these layouts parses."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnclass.data.columns import Column
from nnclass.data.table import Table
from nnclass.errors import ColumnError, quoted

ISO = "%Y-%m-%d"
_GAPS = r"[-/., ]+"
_CLOCK = (
    r"[ T,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)[.\d]*)? ?(?P<half>[AaPp][Mm])?.*$"
)
LAYOUTS = [
    *(ISO, "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y"),
    *(
        layout.replace("MONTH", month)
        for month in ("%b", "%B")
        for layout in (
            *("%d-MONTH-%Y", "%d-MONTH-%y", "%dMONTH%Y", "%dMONTH%y", "MONTH-%d-%Y"),
            *("%A-MONTH-%d-%Y", "%A-%d-MONTH-%Y", "%a-%d-MONTH-%Y", "%a-MONTH-%d-%Y"),
            *("MONTH-%Y", "MONTH-%y", "%d-MONTH"),
        )
    ),
    *("%Y%m%d", "%Y-%m"),  # These are dates only where a config says so.
]
_SHAPE = re.compile(r"(?i)\d+-\d+-\d+$|.*(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)")


def as_layout(written: str) -> str:
    """Any mark between a date's parts stands for any other."""
    return re.sub(_GAPS, "-", written)


def date_layout(table: Table, column: Column, rows: np.ndarray) -> str:
    found = layouts_of(spellings := column.counts(rows)[0])
    if len(found) > 1:
        ways = " or ".join(
            f'{{{column.name}: "{layout.replace("-", "/")}"}}' for layout in found[:2]
        )
        raise ColumnError(
            f"dates such as {quoted(spellings[0])} can be read in more than one way.",
            f"Write them as 2024-01-31, or set `dataset.dates` to {ways}.",
            table.where(column.name),
        )
    return found[0] if found else ISO


def read_dates(table: Table, column: Column, rows: np.ndarray, layout: str) -> np.ndarray:
    """datetime64[s], with NaT for a blank. ISO dates are always understood."""
    codes, spellings = column.text
    layouts = [layout, ISO]
    if layout == ISO and len(own := layouts_of(column.counts(rows)[0])) == 1:
        layouts += own
    dates = np.append(parse_dates(spellings, layouts), np.datetime64("NaT", "s"))[codes[rows]]
    wrong = rows[np.isnat(dates) & (codes[rows] >= 0)]
    if len(wrong):
        raise ColumnError(
            f"{quoted(column.cell(wrong[0]))} is not a date like the others, or not clearly one.",
            "Write it as 2024-01-31, or list it under `missing:`.",
            table.where(column.name, wrong[0]),
        )
    return dates


def are_dates(spellings: pa.Array) -> np.ndarray:
    days = _days_of(spellings).to_pylist()
    unparsed = {day for day in days if _SHAPE.match(day)}
    parsed = {day for layout in LAYOUTS for day in unparsed if _parse(day, layout)}
    return np.array([day in parsed for day in days])


def layouts_of(spellings: pa.Array) -> list[str]:
    """Those that parse the most of these, but for any that reads them as an earlier one does."""
    days = _days_of(spellings).unique().to_pylist()
    sample = days[:: 1 + len(days) // 20]
    hopeful = [layout for layout in LAYOUTS if any(_parse(day, layout) for day in sample)]
    readings = {tuple(_parse(day, layout) for day in days): layout for layout in reversed(hopeful)}
    parsed = {layout: sum(map(bool, dates)) for dates, layout in readings.items()}
    return [layout for layout in hopeful if parsed.get(layout) == max(parsed.values())]


def parse_dates(spellings: pa.Array, layouts: Sequence[str]) -> np.ndarray:
    """datetime64[s], as the clock showed it, by the first layout that fits. NaT where none does."""
    days = _days_of(spellings).dictionary_encode()
    dates = np.full(len(days.dictionary), "NaT", "datetime64[s]")
    for layout in layouts:
        left = np.flatnonzero(np.isnat(dates))
        dates[left] = [_parse(day, layout) for day in days.dictionary.take(left).to_pylist()]
    clock = pc.extract_regex(spellings, _CLOCK)

    def part(name: str) -> np.ndarray:
        digits = pc.utf8_lpad(pc.struct_field(clock, name).fill_null(""), 1, "0")
        return digits.cast(pa.int64()).to_numpy()

    half = pc.utf8_lower(pc.struct_field(clock, "half").fill_null("")).to_numpy(
        zero_copy_only=False
    )
    hours = np.where(half == "", part("hour"), part("hour") % 12 + 12 * (half == "pm"))
    return dates[days.indices.to_numpy()] + (3600 * hours + 60 * part("minute") + part("second"))


def _days_of(spellings: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.replace_substring_regex(spellings, _CLOCK, ""), _GAPS, "-")


def _parse(day: str, layout: str) -> datetime | None:
    with suppress(ValueError):
        # In a leap year if it has none, so that 29 February parses.
        return datetime.strptime(
            *((day, layout) if "y" in layout.lower() else (f"{day} 2000", f"{layout} %Y"))
        )
    return None
