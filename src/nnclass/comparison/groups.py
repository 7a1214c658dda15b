"""Sorting a config's variants into groups, each of which has a baseline of its own."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from nnclass.comparison.entries import Entry
from nnclass.store.format import PREDICTIONS_NPZ
from nnclass.store.read import Result
lazy from nnclass.config.datasets import TABLE, TEST_PATH

_SHARE = "split.train_fraction"


@dataclass(frozen=True)
class Member:
    """A variant, or a rival that was fitted beside one."""

    entry: Entry
    labels: dict[str, str]  # Of its value of each varied key.
    run: Result | None  # Its own, or that on whose folds a rival was fitted. None if it failed.

    def labelled(self, keys: list[str]) -> tuple[str, ...]:
        return tuple(self.labels[key] for key in keys)

    def name_by(self, keys: list[str]) -> str:
        """What it would be called if only these keys were varied."""
        return ", ".join(_setting(key, self.labels[key]) for key in keys)


@dataclass(frozen=True)
class Grouping:
    by_rows: list[list[Member]]  # Those of one list were scored on the same rows.
    groups: list[list[Member]]  # The same, each cut by training share unless one would be alone.
    row_keys: list[str]  # The varied keys that decide the scored rows.
    share_key: str | None  # The varied key that decides `train_fraction`.

    @property
    def keys(self) -> list[str]:
        """The varied keys that tell the groups apart."""
        if self.share_key is None or len(self.groups) == len(self.by_rows):
            return self.row_keys
        return list(dict.fromkeys([*self.row_keys, self.share_key]))


def grouping_of(members: list[Member], keys: list[str]) -> Grouping:
    """Group by scored rows, and then by training share. Groups keep the order of `members`."""
    rows = {member.entry.name: _scored_rows(member.run) for member in members if member.run}
    row_keys = _row_keys(members, keys, rows)
    known = {member.labelled(row_keys): rows[member.entry.name] for member in members if member.run}
    # A variant that failed goes where its labels would have put it.
    by_rows = _cut(
        members, lambda each: known.get(each.labelled(row_keys), each.labelled(row_keys))
    )
    share_key = _share_key(members, keys)
    groups = by_rows
    if share_key:
        groups = [part for same in by_rows for part in _cut(same, lambda m: m.labels[share_key])]
    return Grouping(by_rows, groups, row_keys if len(by_rows) > 1 else [], share_key)


def title_of(members: list[Member], keys: list[str]) -> str:
    """The values that these members have of some keys, such as `a, seed=1`."""
    labels = {key: dict.fromkeys(member.labels[key] for member in members) for key in keys}
    return ", ".join(_setting(key, " or ".join(labels[key])) for key in keys)


def keys_varied_in(members: list[Member]) -> list[str]:
    """The keys in which these members differ."""
    return [key for key in members[0].labels if len({each.labels[key] for each in members}) > 1]


def table_of(run: Result) -> Hashable:
    """What is equal for runs on one table, whatever their target, columns and split."""
    dataset = run.config["dataset"]
    if dataset["kind"] == "simulated":
        return dataset["seed"]
    hashes = run.origin["data_hashes"] if run.origin else {}
    return hashes.get(TABLE, dataset.get("path")), dataset.get("sheet")


def _setting(key: str, label: str) -> str:
    """A label, with its key where it would mean nothing alone."""
    if key in ("model", "dataset", "split", TABLE):
        return label
    return f"{key.rpartition('.')[2]}={label}"


def _cut(members: list[Member], value_of: Callable[[Member], Hashable]) -> list[list[Member]]:
    """The members by value, or all together if that would leave one of them alone."""
    parts: dict[Hashable, list[Member]] = {}
    for member in members:
        parts.setdefault(value_of(member), []).append(member)
    return list(parts.values()) if all(len(part) > 1 for part in parts.values()) else [members]


def _scored_rows(run: Result) -> Hashable:
    """What is equal for runs that were scored on the same rows, in the same folds."""
    metrics = run.metrics
    source: Hashable = None
    if "id" not in run.config["dataset"]:  # Row numbers and labels can agree between two files.
        hashes = run.origin["data_hashes"] if run.origin else {}
        source = hashes.get(TEST_PATH)
        if source is None and _is_sorted_by_class(run):
            source = table_of(run)
    weights: Hashable = metrics.get("weights_hash")
    if "follow_up" in metrics:  # Censoring weights differ with the predictors.
        weights = metrics["follow_up"]["horizon"], run.config["dataset"].get("weight")
    return metrics["test_rows_hash"], metrics.get("folds_hash"), weights, source


def _is_sorted_by_class(run: Result) -> bool:
    if not run.has(PREDICTIONS_NPZ):
        return False
    labels = run.test.actual[: len(run.test) // run.test.repeats]
    return bool(np.count_nonzero(np.diff(labels)) < len(run.classes))


def _row_keys(members: list[Member], keys: list[str], rows: dict[str, Hashable]) -> list[str]:
    """The fewest keys whose labels decide the `rows` of each member that was fitted."""
    fitted = [member for member in members if member.run]
    deciding = list(keys)
    for key in sorted(keys, key=_may_change_rows):
        labels = {member.labels[key] for member in members}
        if _may_change_rows(key) and labels != {member.labels[key] for member in fitted}:
            continue  # All the variants of some value failed, so their rows are not known.
        rest = [other for other in deciding if other != key]
        outcomes = {(member.labelled(rest), rows[member.entry.name]) for member in fitted}
        if len(outcomes) == len({member.labelled(rest) for member in fitted}):
            deciding = rest
    return deciding


def _may_change_rows(key: str) -> bool:
    return key.partition(".")[0] in ("dataset", "split") and key != _SHARE


def _share_key(members: list[Member], keys: list[str]) -> str | None:
    if _SHARE in keys:
        return _SHARE
    if "split" not in keys:
        return None
    shares = {each.run.config["split"].get("train_fraction", 1) for each in members if each.run}
    return "split" if len(shares) > 1 else None
