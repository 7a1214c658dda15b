"""The settings in which two runs differ."""

from pathlib import Path
from typing import Any

from nnclass.comparison.entries import Entry
from nnclass.store.format import CONFIG
from nnclass.store.migrations import LATER_KEYS
lazy from nnclass.config.yaml_tree import flow_text

_PATH_KEYS = "path", "train_ids", "extra_train"  # How the keys that name files end.
_SHOWN_HASH_LENGTH = 8


def data_hashes(entry: Entry) -> dict[str, str | None]:
    """The hash of each file that a run read, by config key. Empty if it has no record of them."""
    origin = entry.result and entry.result.origin
    return origin["data_hashes"] if origin else {}


def config_changes(baseline: Entry, other: Entry) -> dict[str, tuple[str, str]]:
    """The baseline's value and the other run's, as text, for each dotted key that differs."""
    first = baseline.result
    second = other.result
    if not (first and second and first.has(CONFIG) and second.has(CONFIG)):
        return {}
    changes = _differences(first.config, second.config, "")
    if first.origin and second.origin:  # Some baselines do not say what their data was.
        changes |= _differences(_short_hashes(baseline), _short_hashes(other), "data_hashes")
    return changes


def _short_hashes(entry: Entry) -> dict[str, str | None]:
    hashes = data_hashes(entry)
    return {key: digest[:_SHOWN_HASH_LENGTH] if digest else None for key, digest in hashes.items()}


def _differences(first: Any, second: Any, key: str) -> dict[str, tuple[str, str]]:
    if _is_list_of_mappings(first) and isinstance(second, list):
        return _mapping_differences(dict(enumerate(first)), dict(enumerate(second)), key)
    if isinstance(first, dict) and isinstance(second, dict):
        return _mapping_differences(first, second, key)
    if key.endswith(_PATH_KEYS) and first and second:
        # Each path is relative to its own run's folder.
        first = Path(first).name
        second = Path(second).name
    if first == second:
        return {}
    return {key: (_as_text(first), _as_text(second))}


def _mapping_differences(
    first: dict[Any, Any], second: dict[Any, Any], key: str
) -> dict[str, tuple[str, str]]:
    # Between two kinds of model, every other key differs and none of them is news.
    names = ["kind"] if first.get("kind") != second.get("kind") else first | second
    changes: dict[str, tuple[str, str]] = {}
    for name in names:
        default = LATER_KEYS.get(name) if "kind" in first or not key else None
        inner_key = f"{key}.{name}".lstrip(".")
        changes |= _differences(first.get(name, default), second.get(name, default), inner_key)
    return changes


def _is_list_of_mappings(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _as_text(value: Any) -> str:
    return "-" if value is None else flow_text(value)
