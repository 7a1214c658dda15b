"""Stata, SPSS and SAS files, with their value labels and declared missing codes."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from nnclass.data.columns import Declared
from nnclass.data.notation import DURATION
from nnclass.data.reading.frames import from_series
from nnclass.data.reading.stream import Block, Finishers, Reading, Stream
from nnclass.data.reading.typed import as_text
from nnclass.data.spelling import tidy

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def catalog_of(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    beside = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    is_sas = path.suffix.lower() in (".sas7bdat", ".xpt")
    return next((each for each in beside if is_sas and each.exists()), None)


def open_statistical(path: Path, reading: Reading) -> Stream:
    import pyreadstat

    path.open("rb").close()  # For the system's own words on a file that cannot be read.
    encoding = None if reading.dialect.encoding == "utf-8" else reading.dialect.encoding

    def call(reader: str, file: Path, **options: Any) -> Any:
        try:
            return getattr(pyreadstat, reader)(file, encoding=encoding, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise ValueError(error) from None

    read = partial(call, READERS[path.suffix.lower()], path)
    about = read(metadataonly=True)[1]
    labels = dict(about.variable_value_labels)
    if catalog := catalog_of(path):
        stored = call("read_sas7bcat", catalog)[1].value_labels
        formats = {_without_width(name): codes for name, codes in stored.items()}
        for name, shown_as in about.original_variable_types.items():
            labels[name] = formats.get(_without_width(shown_as or ""), {})
    by_place: dict[int, Declared] = {}

    def blocks(finishers: Finishers) -> Iterator[Block]:
        names, cells = {place: about.column_names[place] for place in finishers}, {}
        frame = read(usecols=list(names.values()))[0]
        for place, name in names.items():
            series = frame[name]
            if series.dtype == object and any(isinstance(cell, dt.time) for cell in series):
                # As a time of day, a duration would lose its whole days.
                ticks = read(usecols=[name], disable_datetime_conversion=True)[0][name]
                in_a_day = 86400e3 if path.suffix.lower() == ".dta" else 86400
                cells[place], declared = pa.array(ticks / in_a_day), Declared(mark=DURATION)
            else:
                cells[place], declared = from_series(series, reading.dialect.decimal)
            by_place[place] = replace(declared, labels=_by_code(labels.get(name, {})))
        yield Block(len(frame), cells)

    return Stream(about.column_names, blocks, by_place)


def _without_width(sas_format: str) -> str:
    return sas_format.rstrip(".0123456789").upper()


def _by_code(labels: dict[Any, str]) -> dict[str, str]:
    codes = sorted(labels, key=lambda code: (isinstance(code, str), code))
    return {tidy(as_text(code)): tidy(labels[code]) for code in codes if labels[code].strip()}
