"""`nnclass init`: a config for a table, or the examples. Nothing is overwritten."""

import os
import re
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from nnclass.config.datasets import DEFAULT_TEST_FRACTION
from nnclass.config.loading import open_experiment
from nnclass.data.dataset import Dataset
from nnclass.data.encoding.encoder import TableEncoder
from nnclass.data.encoding.kinds import NotANumberError, looks_like_id, names_units
from nnclass.errors import ColumnError, NNClassError, listed, quoted
from nnclass.report.text import printable
from nnclass.results.folder import create_file
from nnclass.workflows.preparation import read_dataset

CONFIGS = Path("configs")
_FOLDS_BELOW_ROWS = 5000
_PLACEHOLDER = re.compile(r"[-?._–—*]+|(?i:null|none|unknown|missing|n\.?[ad]\.?)")


def write_examples() -> dict[Path, bool]:
    """Each example's path, and whether it was written rather than found there."""
    source = Path(str(resources.files("nnclass"))) / "examples"
    if not source.is_dir():  # An editable install; wheels carry a copy of configs/.
        source = source.parents[2] / "configs"
    targets = {CONFIGS / example.name: example for example in sorted(source.glob("*.yaml"))}
    return {
        target: create_file(target, example.read_bytes()) for target, example in targets.items()
    }


def write_config(table: Path, target: str, options: dict[str, Any]) -> tuple[Path, dict[str, str]]:
    """Returns the config's path, and what was made of each column."""
    path = CONFIGS / f"{Path(table.name.removesuffix('.gz')).stem}.yaml"
    spec: dict[str, Any] = {"kind": "table", "path": str(table), "target": target, **options}
    split: dict[str, Any] = {}
    try:
        described = _inspect(spec, split)
    except NotANumberError:
        raise
    except ColumnError as error:
        # The remedy is a config key, so there must be a config to put it in.
        if _create(path, table, spec, split, {}):
            error.remedy += f"\nWrote {path}, which will run once this is settled."
        raise
    if not _create(path, table, spec, split, described):
        raise NNClassError("this config exists already.", "Rename or delete it first.", path)
    return path, described


def _inspect(spec: dict[str, Any], split: dict[str, Any]) -> dict[str, str]:
    """Fill in the two sections, and say what each column is."""
    dataset = _load(spec, {})
    classes, remarks = dataset.layout.classes, {}
    split |= _choose_split(dataset)
    if "column" in split:
        remarks[split["column"]] = "says which rows train and which test"
    for name in filter(looks_like_id, dataset.roles.predictors):
        column = dataset.raw.columns[name]
        if "id" not in spec and len(column.text[1]) == dataset.raw.length:
            spec["id"], remarks[name] = name, "the id, copied into predictions"
        elif not {"group", "column"} & set(split) and names_units(column, dataset.sample.positions):
            split["group"], remarks[name] = name, "a repeated id: its rows stay on one side"
    dataset, encoder = _settle_columns(spec, split, classes, remarks)
    found = remarks | encoder.describe(dataset.roles.predictors)
    found[dataset.layout.target] = f"the target, with {len(classes)} classes: {listed(classes)}"
    return {name: found[name] for name in dataset.raw.columns}


def _create(
    path: Path, table: Path, spec: dict[str, Any], split: dict[str, Any], described: dict[str, str]
) -> bool:
    relative = Path(os.path.relpath(table.parent.resolve() / table.name, CONFIGS.resolve()))
    text = _config_text(path, spec | {"path": relative.as_posix()}, split, described)
    return create_file(path, text.encode())


def _load(spec: dict[str, Any], split: dict[str, Any]) -> Dataset:
    return read_dataset(open_experiment({"dataset": spec, "split": split}, name="nnclass init"))


def _choose_split(dataset: Dataset) -> dict[str, Any]:
    for name in dataset.roles.predictors:
        column = dataset.raw.columns[name]
        if not column.is_numeric:
            sides = column.positions_in(["train", "test"], dataset.sample.positions)
            if set(sides.tolist()) == {0, 1}:
                return {"column": name}
    return (
        {"folds": 5}
        if len(dataset.sample) < _FOLDS_BELOW_ROWS
        else {"test_fraction": DEFAULT_TEST_FRACTION}
    )


def _settle_columns(
    spec: dict[str, Any], split: dict[str, Any], classes: list[str], remarks: dict[str, str]
) -> tuple[Dataset, TableEncoder]:
    """Add to `spec` until the table reads. Each addition shows in the config."""
    while True:
        dataset = _load(spec, split)
        try:
            return dataset, TableEncoder.learn(dataset.sample, dataset.roles)
        except NotANumberError as error:
            if error.is_other_notation:
                error.remedy = "Give --decimal or --thousands to say how this file writes numbers."
                raise
            if _PLACEHOLDER.fullmatch(error.value):
                spec.setdefault("missing", []).append(error.value)
                if error.value in classes:
                    spec["classes"] = classes  # Or that class would count as missing too.
            else:
                spec.setdefault("drop", []).append(error.column)
                remarks[error.column] = (
                    f"DROPPED: it mixes numbers with text such as {quoted(error.value)}. "
                    "To use it, correct those cells, or see `missing` and `categorical`"
                )


def _config_text(
    path: Path, spec: dict[str, Any], split: dict[str, Any], described: dict[str, str]
) -> str:
    def lines(section: dict[str, Any]) -> list[str]:
        options: dict[str, Any] = {
            "allow_unicode": True,
            "width": 10**6,
            "default_flow_style": True,
        }
        return [
            f"  {yaml.safe_dump({key: value}, **options).strip()[1:-1]}"
            for key, value in section.items()
        ]

    def comment(text: str) -> str:
        return "# " + " ".join(printable(text).splitlines())

    width = min(30, max(map(len, described), default=0))
    hints = {
        "drop": "[COLUMN]  # anything that is not known before the outcome",
        "categorical": "[COLUMN]  # numbers that are really codes",
        "transform": "{COLUMN: log10}",
        "missing": '["-999"]  # more spellings of a missing value',
    }
    return "\n".join(
        [
            comment(f"Run it with: nnclass fit {path.as_posix()}"),
            "dataset:",
            *lines(spec),
            *(f"  # {key}: {hint}" for key, hint in hints.items() if key not in spec),
            "",
            "split:",
            *lines(split),
            *(
                []
                if "group" in split
                else ["  # group: COLUMN  # keeps one patient's rows on one side"]
            ),
            "",
            "model:",
            "  kind: auto  # or logistic, or network",
            "",
            comment("What nnclass made of each column:" if described else ""),
            *(comment(f"  {name:{width}}  {text}") for name, text in described.items()),
            "",
        ]
    )
