"""Which text is a date: whatever one of these layouts parses."""

import re
from contextlib import suppress
from datetime import datetime

_TIME = r"([ T,]+\d\d?:\d\d.*)?$"
_LAYOUTS = [
    *("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y"),
    *(
        layout.replace("MONTH", month)
        for month in ("%b", "%B")
        for layout in (
            *("%d-MONTH-%Y", "%d-MONTH-%y", "%dMONTH%Y", "%dMONTH%y", "MONTH-%d-%Y"),
            *("%A-MONTH-%d-%Y", "%A-%d-MONTH-%Y", "%a-%d-MONTH-%Y", "%a-MONTH-%d-%Y"),
            *("MONTH-%Y", "MONTH-%y", "%d-MONTH"),
        )
    ),
]
_SHAPE = re.compile(r"(?i)\d+-\d+-\d+$|.*(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)")


def are_dates(spellings: list[str]) -> list[bool]:
    days = [re.sub(r"[-/., ]+", "-", re.sub(_TIME, "", text, count=1)) for text in spellings]
    unparsed = {day for day in days if _SHAPE.match(day)}
    parsed: set[str] = set()
    for layout in _LAYOUTS:
        for day in unparsed - parsed:
            with suppress(ValueError):
                # In a leap year if it has none, so that 29 February parses.
                dated = (day, layout) if "y" in layout.lower() else (f"{day} 2000", f"{layout} %Y")
                datetime.strptime(*dated)
                parsed.add(day)
    return [day in parsed for day in days]
