"""From a YAML file, overrides and sweep points to validated configs."""

import os
import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from nnclass import limits
from nnclass.config import clashes
from nnclass.config.base import Section
from nnclass.config.datasets import EXTRA_TRAIN, TABLE, TEST_PATH, DatasetSpec
from nnclass.config.extending import extended, read_config
from nnclass.config.keys import locate
from nnclass.config.messages import explain
from nnclass.config.recipe import Recipe, SweepPlan, SweepPoint
from nnclass.config.schema import Config, DecisionOnly, DecisionSpec, TrainingOnly
from nnclass.config.varying import Option, combinations
from nnclass.config.yaml_tree import Document, as_plain_data, parse, without_empty
from nnclass.errors import NNClassError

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
        """Its folder within the results."""
        return f"{self.name}/{self.variant}" if self.variant else self.name

    def renamed(self, name: str) -> Experiment:
        return replace(self, name=name)

    def where(self, *location: str | int) -> str:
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
    """A config with `vary`."""

    name: str
    keys: list[str]
    labels: dict[str, list[str]]  # For each variant, of its value of each key.
    experiments: list[Experiment]

    def renamed(self, name: str) -> Variants:
        return replace(
            self, name=name, experiments=[each.renamed(name) for each in self.experiments]
        )


def experiments_in(opened: Experiment | Variants) -> list[Experiment]:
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
    settings = []
    for key, value in _pairs(overrides):
        if key.partition(".")[0] == "vary":
            _set(document, key, value)
        else:
            settings.append((key, value))
    chosen = combinations(document) if "vary" in document.tree else {}

    def experiment(variant: str, options: Sequence[Option]) -> Experiment:
        varied = _variant(document, options, settings)
        _make_way_for_frames(varied, frames)
        valid = _validate(Config, varied, folder)
        _check_source(valid.dataset, TABLE in frames, varied.where(("dataset",)))
        fits = valid.fits * len(chosen)
        limits.enforce(fits, limits.FITS, "fits", "Use fewer variants.", document.source)
        return Experiment(name, valid, _sweep_points(valid, varied, folder), varied, variant)

    if not chosen:
        return experiment("", ())
    labels = {variant: [option.label for option in options] for variant, options in chosen.items()}
    experiments = [experiment(variant, options) for variant, options in chosen.items()]
    return Variants(name, list(map(str, document.tree["vary"])), labels, experiments)


def _make_way_for_frames(document: Document, frames: Collection[str]) -> None:
    dataset = document.tree.get("dataset")
    if TABLE in frames and isinstance(dataset, dict):
        dataset.setdefault("kind", "table")
        dataset.pop("path", None)
    for key, argument in {TEST_PATH: "test_data=", EXTRA_TRAIN: "extra_data="}.items():
        if key in frames:
            # The key stays, so that the stored config cannot be refitted without those rows.
            document.override(key, "(a DataFrame)", argument)


def _variant(
    document: Document, options: Sequence[Option], settings: list[tuple[str, Any]]
) -> Document:
    """A copy of the document with one variant's values, and then those of `--set`."""
    variant = document.copy()
    variant.tree.pop("vary", None)
    given = []
    for option in options:
        where = document.where(("vary", option.key))
        override(variant, option.key, option.value, where)
        given.append((option.key, option.value, where))
    for key, value in settings:
        clashes.refuse_setting_varied(document, key, value)
        _set(variant, key, value)
        given.append((key, value, f"--set {key}"))
    for key, value, where in given:
        clashes.refuse_setting_swept(variant.tree, key, value, where)
    return variant


def _set(document: Document, key: str, value: Any) -> None:
    where = f"--set {key}"
    if key == "extends":
        raise NNClassError("`extends` cannot be set.", "Write a config that extends it.", where)
    if value is None:
        clashes.refuse_absent_name(document.tree, locate(document.tree, key), where)
    override(document, key, value, where)


def override(document: Document, key: str, value: Any, where: str) -> None:
    if value is None:
        clashes.refuse_unknown_removal(locate(document.tree, key), where)
    document.override(key, value, where)


def _check_source(dataset: DatasetSpec, has_frame: bool, where: str) -> None:
    if has_frame and dataset.kind == "simulated":
        problem = "a simulated dataset makes its own rows, so it has no use for `data=`."
        raise NNClassError(problem, "Use `kind: table`.", where)
    if not has_frame and dataset.kind == "table" and not dataset.path:
        remedy = "Add it. In Python, `data=` takes a DataFrame instead."
        raise NNClassError("dataset needs the key `path`.", remedy, where)


def _pairs(overrides: Overrides) -> list[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        return list(as_plain_data(overrides).items())
    return [
        _split_pair(pair) for pair in ([overrides] if isinstance(overrides, str) else overrides)
    ]


def _split_pair(pair: str) -> tuple[str, Any]:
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
    sweep = config.sweep
    if not (sweep):
        return []
    clashes.refuse_replaced_keys(document, "sweep")
    chosen: set[int] = set()
    draw = random.Random(config.seed)
    while len(chosen) < sweep.size:
        chosen.add(draw.randrange(sweep.grid_size) if sweep.size < sweep.grid_size else len(chosen))
    points = []
    for number in sorted(chosen):
        settings: dict[str, Any] = {}
        for key, values in reversed(sweep.grid.items()):
            number, index = divmod(number, len(values))
            settings = {key: values[index], **settings}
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
    """A `decision` section alone, as YAML text or as data."""
    section = (
        without_empty(parse(rule, where).tree) if isinstance(rule, str) else as_plain_data(rule)
    )
    return _validate(DecisionOnly, Document(where, {"decision": section}), Path()).decision


def recipe_from(tree: dict[str, Any], where: str) -> Recipe:
    """From a config's `seed`, `scaling` and `model` alone."""
    valid = _validate(TrainingOnly, Document(where, as_plain_data(tree)), Path())
    return Recipe(valid.model, valid.scaling, valid.seed, None, where)
