"""Tables and numbers as text, for terminals and pages alike."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TextTable:
    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""
    text_columns: tuple[int, ...] = (0,)  # The others are numbers, set to the right.
    is_folded: bool | None = None  # On a page. By default, if it is long.

    def in_parts(self, most: int = 8) -> list[list[int]]:
        """Sets of columns that fit across a page, each with the leading text columns."""
        columns = list(range(len(self.headers)))
        lead = next(at for at in range(3) if at == 2 or at not in self.text_columns) or 1
        rest = columns[lead:]
        parts = max(1, math.ceil(len(rest) / (most - lead)))
        size = max(1, math.ceil(len(rest) / parts))
        return [columns[:lead] + rest[at * size : (at + 1) * size] for at in range(parts)]


def number(value: float | None, style: str = ".3f") -> str:
    if value is None or math.isnan(value):
        return "-"
    return format(value, ".3g" if abs(value) >= 1e6 and style.endswith("f") else style)


def span(low: float | None, high: float | None, style: str = ".3f") -> str:
    return "-" if low is None else f"{number(low, style)} to {number(high, style)}"


def with_interval(scores: Mapping[str, Any], name: str, style: str = ".3f") -> str:
    interval = scores.get(f"{name}_interval")
    value = number(scores.get(name), style)
    return f"{value} ({span(interval[0], interval[1], style)})" if interval else value
