"""Stata, SPSS and SAS files, with their value labels and declared missing codes."""

import datetime as dt
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
lazy import pyreadstat

from nnclass.data.columns import Column, Declared
from nnclass.data.io.frames import from_series
from nnclass.data.io.stream import Block, Finishers, Reading, Stream
from nnclass.data.io.typed import as_text
from nnclass.data.notation import DURATION
from nnclass.data.spelling import NUMBER, tidy

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_MOST_CODES_IN_A_RANGE = 100


def catalog_of(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    beside = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    is_sas = path.suffix.lower() in (".sas7bdat", ".xpt")
    return next((each for each in beside if is_sas and each.exists()), None)


def open_statistical(path: Path, reading: Reading) -> Stream:
    path.open("rb").close()  # For the system's own words on a file that cannot be read.
    encoding = None if reading.dialect.encoding == "utf-8" else reading.dialect.encoding

    def call(reader: str, file: Path, **options: Any) -> Any:
        try:
            return getattr(pyreadstat, reader)(file, encoding=encoding, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise ValueError(error) from None

    read = partial(call, READERS[path.suffix.lower()], path)
    is_spss = READERS[path.suffix.lower()] == "read_sav"
    about = read(metadataonly=True, **({"user_missing": True} if is_spss else {}))[1]
    labels = dict(about.variable_value_labels)
    catalog = catalog_of(path)
    if catalog:
        stored = call("read_sas7bcat", catalog)[1].value_labels
        formats = {_without_width(name): codes for name, codes in stored.items()}
        for name, shown_as in about.original_variable_types.items():
            labels[name] = formats.get(_without_width(shown_as or ""), {})
    by_place: dict[int, Declared] = {}

    def blocks(finishers: Finishers) -> Iterator[Block]:
        names = {place: about.column_names[place] for place in finishers}
        cells = {}
        frame = read(usecols=list(names.values()))[0]
        for place, name in names.items():
            series = frame[name]
            if series.dtype == object and any(isinstance(cell, dt.time) for cell in series):
                # As a time of day, a duration would lose its whole days.
                ticks = read(usecols=[name], disable_datetime_conversion=True)[0][name]
                in_a_day = 86400e3 if path.suffix.lower() == ".dta" else 86400
                cells[place] = pa.array(ticks / in_a_day)
                declared = Declared(unit=DURATION)
            else:
                cells[place], declared = from_series(series, reading.dialect.decimal)
            if about.readstat_variable_types[name] == "float" and cells[place].type == pa.float64():
                cells[place] = cells[place].cast(pa.float32())
            own = _by_code(labels.get(name, {}))
            absent = _codes_in(about.missing_ranges.get(name, []))
            absent += [own[code] for code in absent if code in own]
            if any(re.match(NUMBER, label) and label != code for code, label in own.items()):
                # As in R's factors. Codes beside such labels would be taken for one another.
                labelled = Column(name, cells[place], declared=Declared(labels=own)).as_written
                cells[place] = labelled.strings()
                declared = Declared(levels=True)
                own = {}
            by_place[place] = replace(declared, labels=own, missing=tuple(absent))
        yield Block(len(frame), cells)

    return Stream(about.column_names, blocks, by_place)


def _codes_in(ranges: list[dict[str, Any]]) -> list[str]:
    """Of a range, its ends and any few whole numbers between."""
    codes = []
    for low, high in ((each["lo"], each["hi"]) for each in ranges):
        is_short = not isinstance(low, str) and high - low <= _MOST_CODES_IN_A_RANGE
        codes += [low, high, *(range(math.ceil(low), math.floor(high)) if is_short else ())]
    return list(dict.fromkeys(map(as_text, codes)))


def _without_width(sas_format: str) -> str:
    return sas_format.rstrip(".0123456789").upper()


def _by_code(labels: dict[Any, str]) -> dict[str, str]:
    codes = sorted(labels, key=lambda code: (isinstance(code, str), code))
    return {tidy(as_text(code)): tidy(labels[code]) for code in codes if labels[code].strip()}
