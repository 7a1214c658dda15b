"""How text spells numbers and missing values."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnclass.data.spelling import NUMBER, loosely, matching

DEFAULT_NA_VALUES = ("NA", "N/A", "NaN", "#N/A", "<NA>", "NULL")  # In any letter case.
# A mark is what all of a column's numbers carry: one of these, or a unit such as kg.
TRUTH = "true/false"
DURATION = "days"
PERCENT = "%"
CURRENCIES = tuple("$€£¥₹₩")

_SPACE = r"[ \x{a0}\x{202f}]"
_CLOCK = (
    r"^(?:(?P<days>-?\d+) days?,? ?\+?)?"
    r"(?:(?P<sign>-?)(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)?$"
)
_SIGNS = "".join(CURRENCIES)
_MARKED = re.compile(
    rf"[-+−(]?(?P<before>[{_SIGNS}])?\s?[-−(]?[.,]?\d[\d.,'\s]*?"
    rf"(?P<after>\s?[%{_SIGNS}]|\s[^\d\s]{{1,8}}|°?[a-zµ]{{2}}[^\d\s]{{0,6}}|°[CF])?\)?"
)


@dataclass(frozen=True)
class Dialect:
    """How a file is written."""

    missing: list[str] = field(default_factory=list)  # Beside the usual marks, in every column.
    missing_by_column: dict[str, list[str]] = field(default_factory=dict)
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    header: bool = True


def commonest_unit(spellings: list[str]) -> str:
    """Of cells that are not plain numbers. Empty if none has a mark."""
    marks = Counter(filter(None, map(_unit_of, spellings)))
    return marks.most_common(1)[0][0] if marks else ""


def _unit_of(spelling: str) -> str:
    if spelling.lower() in ("true", "false"):
        return TRUTH
    if re.match(_CLOCK, spelling):
        return DURATION
    found = _MARKED.fullmatch(spelling)
    return (found["before"] or found["after"] or "").strip() if found else ""


def parse_numbers(cells: pa.Array, dialect: Dialect, mark: str = "") -> np.ndarray:
    """Each trimmed cell as it is shown, with or without the mark. Infinite if it is no number."""
    if mark == TRUTH:
        places = pc.index_in(loosely(cells), pa.array(["0", "1", "0.0", "1.0"]))
        return np.array([0, 1, 0, 1, np.inf])[places.fill_null(4).to_numpy()]
    if mark == DURATION:
        plain = parse_numbers(cells, dialect)
        return np.where(np.isfinite(plain), plain, _days(cells))
    decimal = dialect.decimal
    thousands = dialect.thousands
    cells = pc.replace_substring(cells, "−", "-")
    if mark in CURRENCIES:  # Money is grouped by the other sign, and bracketed when it is owed.
        thousands = thousands or ("," if decimal == "." else ".")
        cells = pc.replace_substring_regex(cells, r"^(\D*)\((.*)\)$", r"-\1\2")
        cells = pc.replace_substring_regex(cells, rf"^\Q{mark}\E\s*-$", "0")
    if mark:
        around = rf"^([-+]?)\Q{mark}\E{_SPACE}*|{_SPACE}*\Q{mark}\E$"
        cells = pc.replace_substring_regex(cells, around, r"\1")
    if thousands:
        gap = _SPACE if thousands == " " else f"[{thousands}]"
        grouped = rf"^[-+]?\d{{1,3}}({gap}\d{{3}})+([{decimal}]\d*)?$"
        closed = pc.replace_substring_regex(cells, gap, "")
        cells = pc.if_else(pc.match_substring_regex(cells, grouped), closed, cells)
    if decimal == ",":  # A point is then no part of a number.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    valid = pc.if_else(pc.match_substring_regex(cells, NUMBER), cells, "inf")
    return pc.cast(valid, pa.float64()).to_numpy(zero_copy_only=False)


def _days(cells: pa.Array) -> np.ndarray:
    """Of `28:30:00`, as spreadsheets write it, and `1 days 04:30:00`, as pandas does."""
    parts = pc.extract_regex(cells, _CLOCK)

    def part(name: str) -> np.ndarray:
        text = pc.struct_field(parts, name).fill_null("inf")
        return pc.if_else(pc.equal(text, ""), "0", text).cast(pa.float64()).to_numpy()

    backwards = pc.equal(pc.struct_field(parts, "sign"), "-").fill_null(False)
    clock = part("hours") * 3600 + part("minutes") * 60 + part("seconds")
    if matching(cells, r":\d\d:").any():  # Beside 1:02:03, is 59:59 in hours or in minutes?
        clock[matching(cells, r"^-?\d+:\d\d$")] = np.inf
    return (part("days") * 86400 + np.where(backwards, -clock, clock)) / 86400
