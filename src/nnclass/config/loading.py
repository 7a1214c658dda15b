"""From a YAML file, overrides and sweep points to validated configs."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import ValidationError

from nnclass import limits
from nnclass.config import grids
from nnclass.config.base import Section
from nnclass.config.datasets import EXTRA_TRAIN, TABLE, TEST_PATH, DatasetSpec
from nnclass.config.extending import extended, read_config
from nnclass.config.keys import GRIDS, SWEEP_OPTIONS, dotted, holds, holds_names, locate, value_at
from nnclass.config.messages import explain, refuse_unknown_removal
from nnclass.config.schema import (
    Config,
    DecisionOnly,
    DecisionSpec,
    Recipe,
    SweepPlan,
    SweepPoint,
    TrainingOnly,
)
from nnclass.config.yaml_tree import Document, as_plain_data, flow_text, parse, without_empty
from nnclass.errors import NNClassError, quoted

type Overrides = Sequence[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Experiment:
    """A named config, which remembers where each of its keys was written."""

    name: str
    config: Config
    points: list[SweepPoint]
    document: Document
    variant: str = ""

    @property
    def full_name(self) -> str:
        """The path of its folder within the results."""
        return f"{self.name}/{self.variant}" if self.variant else self.name

    def renamed(self, name: str) -> Experiment:
        return replace(self, name=name)

    def where(self, *location: str | int) -> str:
        """Where a key was written, for errors. With no key, the config's own name."""
        return self.document.where(location) if location else self.document.source

    @property
    def recipe(self) -> Recipe:
        config = self.config
        sweep = None
        if config.sweep:
            sweep = SweepPlan(
                self.points, config.sweep.folds, config.split.seed, self.where("sweep")
            )
        return Recipe(config.model, config.scaling, config.seed, sweep, self.where("model"))


@dataclass(frozen=True)
class Variants:
    """A config with `vary`, as one experiment for each combination of values."""

    name: str
    keys: list[str]  # Those that are varied.
    labels: dict[str, list[str]]  # For each variant, a label for its value of each key.
    experiments: list[Experiment]

    def renamed(self, name: str) -> Variants:
        return replace(
            self, name=name, experiments=[each.renamed(name) for each in self.experiments]
        )


class _Setting(NamedTuple):
    """A value for a dotted key, from `--set` or from `vary`. None removes the key."""

    key: str
    value: Any
    where: str


def experiments_in(opened: Experiment | Variants) -> list[Experiment]:
    """The experiments of an opened config, whether or not it has `vary`."""
    return opened.experiments if isinstance(opened, Variants) else [opened]


def open_config(
    config: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Overrides = (),
    name: str | None = None,
    frames: Collection[str] = (),
) -> Experiment | Variants:
    """Validate a config file, or a mapping whose paths are relative to the working folder.

    `frames` are the keys of the tables for which the caller has DataFrames.
    """
    if isinstance(config, Mapping):
        folder = Path.cwd()
        document = extended(Document(name or "config", as_plain_data(config)), folder, ())
        name = name or "run"
    else:
        path = Path(config).resolve()
        folder = path.parent
        document = extended(read_config(Path(config)), folder, (path,))
        name = name or Path(config).stem

    # Settings of `vary` decide which variants there are. The rest are applied to each variant.
    settings = []
    for setting in _settings_from(overrides):
        if setting.key.split(".")[0] == "vary":
            _set(document, setting)
        else:
            settings.append(setting)
    variants = grids.variants_of(document) if "vary" in document.tree else {}

    def experiment(variant: str, options: Sequence[grids.Option]) -> Experiment:
        varied = _variant(document, options, settings)
        _make_way_for_frames(varied, frames)
        valid = _validate(Config, varied, folder)
        _check_source(valid.dataset, TABLE in frames, varied.where(("dataset",)))
        fits = valid.fits * len(variants)
        limits.enforce(fits, limits.FITS, "fits", "Use fewer variants.", document.source)
        return Experiment(name, valid, _sweep_points(valid, varied, folder), varied, variant)

    if not variants:
        return experiment("", ())
    labels = {variant: [each.label for each in options] for variant, options in variants.items()}
    experiments = [experiment(variant, options) for variant, options in variants.items()]
    return Variants(name, list(map(str, document.tree["vary"])), labels, experiments)


def _make_way_for_frames(document: Document, frames: Collection[str]) -> None:
    """Change the keys of the tables that are given as DataFrames, so that they name no file."""
    dataset = document.tree.get("dataset")
    if TABLE in frames and isinstance(dataset, dict):
        dataset.setdefault("kind", "table")
        dataset.pop("path", None)
    for key, argument in {TEST_PATH: "test_data=", EXTRA_TRAIN: "extra_data="}.items():
        if key in frames:
            # The key stays, so that the stored config cannot be refitted without those rows.
            document.override(key, "(a DataFrame)", argument)


def _variant(
    document: Document, options: Sequence[grids.Option], settings: list[_Setting]
) -> Document:
    """A copy of the document with one variant's values, and then those of `--set`."""
    variant = document.copy()
    variant.tree.pop("vary", None)
    varied = [
        _Setting(each.key, each.value, document.where(("vary", each.key))) for each in options
    ]
    for setting in varied:
        override(variant, setting.key, setting.value, setting.where)
    for setting in settings:
        grids.refuse_setting_varied(document, setting.key, setting.value)
        _set(variant, setting)
    for setting in varied + settings:
        grids.refuse_setting_swept(variant.tree, setting.key, setting.value, setting.where)
    return variant


def _set(document: Document, setting: _Setting) -> None:
    """Apply one `--set`."""
    if setting.key == "extends":
        remedy = "Write a config that extends it."
        raise NNClassError("`extends` cannot be set.", remedy, setting.where)
    if setting.value is None:
        _refuse_absent_name(document.tree, setting)
    override(document, setting.key, setting.value, setting.where)


def _refuse_absent_name(tree: dict[str, Any], removal: _Setting) -> None:
    """`--set` may not remove a column or a varied key that is not among those listed."""
    location = locate(tree, removal.key)
    parent = location[:-1]
    name = location[-1]
    if not holds_names(parent) and dotted(parent) not in GRIDS:
        return
    listed = value_at(tree, parent)
    if listed and not holds(listed, (name,)) and name not in SWEEP_OPTIONS:
        problem = f"`{dotted(parent)}` has no key {quoted(name)} to remove."
        raise NNClassError(problem, f"It is {flow_text(listed)}.", removal.where)


def override(document: Document, key: str, value: Any, where: str) -> None:
    """Set a dotted key in the document, or with None remove it, unless it is misspelt."""
    if value is None:
        refuse_unknown_removal(locate(document.tree, key), where)
    document.override(key, value, where)


def _check_source(dataset: DatasetSpec, has_frame: bool, where: str) -> None:
    if has_frame and dataset.kind == "simulated":
        problem = "a simulated dataset makes its own rows, so it has no use for `data=`."
        raise NNClassError(problem, "Use `kind: table`.", where)
    if not has_frame and dataset.kind == "table" and not dataset.path:
        remedy = "Add it. In Python, `data=` takes a DataFrame instead."
        raise NNClassError("dataset needs the key `path`.", remedy, where)


def _settings_from(overrides: Overrides) -> list[_Setting]:
    if isinstance(overrides, Mapping):
        pairs = list(as_plain_data(overrides).items())
    elif isinstance(overrides, str):
        pairs = [_parse_pair(overrides)]
    else:
        pairs = [_parse_pair(pair) for pair in overrides]
    return [_Setting(key, value, f"--set {key}") for key, value in pairs]


def _parse_pair(pair: str) -> tuple[str, Any]:
    """The key and the value of `KEY=VALUE`."""
    key, equals, text = pair.partition("=")
    if not equals:
        raise NNClassError("expected KEY=VALUE.", "For example: model.l2=0.001", f"--set {pair}")
    key = key.strip()
    if text.strip() in ("", "null", "~"):
        return key, None
    value = parse(text, f"--set {key}", locate({}, key)).tree
    if value is None:
        problem = f"YAML reads {text} as a comment, so there is no value."
        raise NNClassError(problem, f"Put it in quotes: '\"{text}\"'.", f"--set {key}")
    return key, value


def _validate[Valid: Section](schema: type[Valid], document: Document, folder: Path) -> Valid:
    try:
        return schema.model_validate(document.tree, context={"folder": folder})
    except ValidationError as error:
        raise explain(error, document) from None


def _sweep_points(config: Config, document: Document, folder: Path) -> list[SweepPoint]:
    """Validate the config as each point of its sweep would change it."""
    if not config.sweep:
        return []
    grids.refuse_replaced_keys(document, "sweep")
    points = []
    for settings in grids.sweep_settings(config.sweep, config.seed):
        variant = document.copy()
        del variant.tree["sweep"]
        for key, value in settings.items():
            override(variant, key, value, document.where(("sweep", key)))
        point = _validate(Config, variant, folder)
        points.append(SweepPoint(settings, point.model, point.scaling))
    return points


def as_yaml(config: Config, folder: Path) -> str:
    """The config with every default, as it must read in a file in `folder`."""
    tree = config.as_tree()
    for (section, key), path in config.files.items():
        if path.anchor == folder.anchor:
            tree[section][key] = Path(os.path.relpath(path, folder)).as_posix()
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True, default_flow_style=None)


def decision_from(rule: str | Mapping[str, Any], where: str) -> DecisionSpec | None:
    """Validate a `decision` section that is given alone, as YAML text or as data."""
    if isinstance(rule, str):
        section = without_empty(parse(rule, where).tree)
    else:
        section = as_plain_data(rule)
    return _validate(DecisionOnly, Document(where, {"decision": section}), Path()).decision


def recipe_from(tree: dict[str, Any], where: str) -> Recipe:
    """Validate a config's `seed`, `scaling` and `model`, given without the rest of it."""
    valid = _validate(TrainingOnly, Document(where, as_plain_data(tree)), Path())
    return Recipe(valid.model, valid.scaling, valid.seed, None, where)
