"""The settings in which two runs differ."""

from pathlib import Path
from typing import Any

from nnclass.comparison.entries import Entry
from nnclass.store.format import CONFIG
from nnclass.store.migrations import LATER_KEYS
lazy from nnclass.config.yaml_tree import flow_text


def data_hashes(entry: Entry) -> dict[str, str | None]:
    origin = entry.result and entry.result.origin
    return origin["data_hashes"] if origin else {}


def config_changes(baseline: Entry, other: Entry) -> dict[str, tuple[str, str]]:
    results = [e.result for e in (baseline, other) if e.result and e.result.has(CONFIG)]
    if len(results) < 2:
        return {}
    changes = _differences(results[0].config, results[1].config, "")
    if all(result.origin for result in results):  # Some baselines do not say what their data was.
        first, second = (
            {key: found and found[:8] for key, found in data_hashes(entry).items()}
            for entry in (baseline, other)
        )
        changes |= _differences(first, second, "data_hashes")
    return changes


def _differences(first: Any, second: Any, key: str) -> dict[str, tuple[str, str]]:
    if (
        isinstance(first, list)
        and isinstance(second, list)
        and first
        and isinstance(first[0], dict)
    ):
        first = dict(enumerate(first))
        second = dict(enumerate(second))
    if isinstance(first, dict) and isinstance(second, dict):
        # Between two kinds of model, every other key differs and none of them is news.
        names = ["kind"] if first.get("kind") != second.get("kind") else first | second
        found: dict[str, tuple[str, str]] = {}
        for name in names:
            absent = LATER_KEYS.get(name) if "kind" in first or not key else None
            one = first.get(name, absent)
            other = second.get(name, absent)
            found |= _differences(one, other, f"{key}.{name}".lstrip("."))
        return found
    if (
        key.endswith(("path", "train_ids", "extra_train")) and first and second
    ):  # Relative to two folders.
        first = Path(first).name
        second = Path(second).name
    texts = ["-" if value is None else flow_text(value) for value in (first, second)]
    return {} if first == second else {key: (texts[0], texts[1])}
