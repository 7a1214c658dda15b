"""The one spelling of a name, a level or an id, whatever format it came in."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
EXACT_BELOW = 1e15  # Past 15 digits, different whole numbers can round to one float.
_REWRITES = {
    r"^(-?\d+)\.0+$": r"\1",
    r"^'('*[-=+@\t\r])": r"\1",  # What store/csv_files.py puts before a would-be formula.
    r"\r\n?": "\n",
}
_COMPILED_REWRITES = {re.compile(pattern): text for pattern, text in _REWRITES.items()}
_MIDNIGHT = r"[ tT]00:00(:00(\.0+)?)?$"


def tidy(text: str) -> str:
    """Trim the text, compose its accents, and write `3.0` as `3`."""
    text = unicodedata.normalize("NFC", text.strip())
    for pattern, replacement in _COMPILED_REWRITES.items():
        text = pattern.sub(replacement, text)
    return text


def tidy_all(cells: pa.Array) -> pa.Array:
    """Apply `tidy` to each cell, at the speed that a million ids need."""
    cells = pc.utf8_trim_whitespace(cells)
    if pc.ascii_is_alnum(cells).false_count == 0:
        return cells
    for pattern, replacement in _REWRITES.items():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    if pc.string_is_ascii(cells).false_count > 0:
        cells = pa.array([unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()])
    return cells


def spell(cells: pa.Array) -> pa.Array:
    """Typed cells as text. A whole number has all its digits and no point."""
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False")
    if pa.types.is_temporal(cells.type):
        return pc.replace_substring_regex(cells.cast(pa.string()), _MIDNIGHT, "")
    if not pa.types.is_floating(cells.type):
        return cells.cast(pa.string())
    numbers = cells.to_numpy(zero_copy_only=False)
    is_whole = (np.abs(numbers) < 2.0**63) & (numbers == np.floor(numbers))
    digits = pa.array(np.where(is_whole, numbers, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(is_whole, digits, pa.array(numbers, from_pandas=True).cast(pa.string()))


def loosely(cells: pa.Array) -> pa.Array:
    """Respell cells for loose matching: in lower case, true as 1, and with no 00:00 on a date."""
    cells = pc.replace_substring_regex(pc.utf8_lower(cells), _MIDNIGHT, "")
    truths = pc.index_in(cells, pa.array(["false", "true"])).cast(pa.string())
    return pc.coalesce(truths, cells)


def matching(cells: pa.Array, pattern: str) -> np.ndarray:
    """A mask of the cells in which this regular expression is found."""
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def sort_labels(labels: list[str]) -> list[str]:
    """Sort labels by value if all are numbers, and otherwise by character."""
    if all(re.match(NUMBER, label) for label in labels):
        return sorted(labels, key=lambda label: (float(label), label))
    return sorted(labels)


def joined(cells: pa.Array, separator: str) -> bytes:
    """Join the cells as UTF-8, without making a Python string for each."""
    as_one_list = pa.ListArray.from_arrays([0, len(cells)], cells.cast(pa.string()))
    return pc.binary_join(as_one_list, separator)[0].as_buffer().to_pybytes()


def utf8_buffers(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes behind a string array, and their offsets. Cell i ends where cell i + 1 starts."""
    _, offset_buffer, text_buffer = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    return np.frombuffer(text_buffer or b"", np.uint8), offsets
