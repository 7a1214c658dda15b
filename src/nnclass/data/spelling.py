"""The one spelling of a name, a level or an id, whatever format it came in."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_REWRITES = {
    r"^(-?\d+)\.0+$": r"\1",
    r"^'('*[-=+@\t\r])": r"\1",  # What store/csv_files.py puts before a would-be formula.
    r"\r\n?": "\n",
}
_MIDNIGHT = r"[ tT]00:00(:00(\.0+)?)?$"


def tidy(text: str) -> str:
    """Trimmed, accents composed, `3.0` as `3`."""
    text = unicodedata.normalize("NFC", text.strip())
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    return text


def tidy_all(cells: pa.Array) -> pa.Array:
    """`tidy` at the speed that a million ids need."""
    cells = pc.utf8_trim_whitespace(cells)
    if pc.all(pc.ascii_is_alnum(cells)).as_py() is not False:
        return cells
    for pattern, replacement in _REWRITES.items():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    if pc.all(pc.string_is_ascii(cells)).as_py() is False:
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
    whole = (np.abs(numbers) < 2.0**63) & (numbers == np.floor(numbers))
    digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(whole, digits, pa.array(numbers, from_pandas=True).cast(pa.string()))


def loosely(cells: pa.Array) -> pa.Array:
    """Equal for spellings of one value: in another case, True for 1, or a date at midnight."""
    cells = pc.replace_substring_regex(pc.utf8_lower(cells), _MIDNIGHT, "")
    truths = pc.index_in(cells, pa.array(["false", "true"])).cast(pa.string())
    return pc.coalesce(truths, cells)


def matching(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def sort_labels(labels: list[str]) -> list[str]:
    """Numbers by value, otherwise by character."""
    if all(re.match(NUMBER, label) for label in labels):
        return sorted(labels, key=lambda label: (float(label), label))
    return sorted(labels)


def joined(cells: pa.Array, separator: str) -> bytes:
    """Without a Python string for each of a million cells."""
    as_one_list = pa.ListArray.from_arrays([0, len(cells)], cells.cast(pa.string()))
    return pc.binary_join(as_one_list, separator)[0].as_buffer().to_pybytes()
