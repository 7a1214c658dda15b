"""From a YAML file, overrides and sweep points to validated configs."""

import copy
import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from nnclass import limits
from nnclass.config.base import Section
from nnclass.config.datasets import DatasetSpec
from nnclass.config.extending import extended, read_config
from nnclass.config.messages import explain
from nnclass.config.recipe import Recipe, SweepPlan, SweepPoint
from nnclass.config.schema import Config, DecisionOnly, DecisionSpec, TrainingOnly
from nnclass.config.varying import Option, combinations
from nnclass.config.yaml_tree import Document, parse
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
        config, sweep = self.config, None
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
    has_frame: bool = False,
) -> Experiment | Variants:
    """A mapping's paths are relative to the working folder. A frame stands in for `path`."""
    if isinstance(config, Mapping):
        own = Document(name or "config", copy.deepcopy(dict(config)))
        name, folder, trail = name or "run", Path.cwd(), []
    else:
        own, trail = read_config(Path(config)), [Path(config).resolve()]
        name, folder = name or Path(config).stem, trail[0].parent
    document = extended(own, folder, tuple(trail))
    pairs = list(
        overrides.items() if isinstance(overrides, Mapping) else map(_split_pair, overrides)
    )
    settings = [(key, value) for key, value in pairs if key.partition(".")[0] != "vary"]
    for key, value in pairs:
        if key.partition(".")[0] == "vary":
            document.override(key, value, f"--set {key}")

    def experiment(variant: str, options: Sequence[Option]) -> Experiment:
        own = document.copy()
        own.tree.pop("vary", None)
        for option in options:
            own.override(option.key, option.value, document.where(("vary", option.key)))
        for key, value in settings:
            if varied := next((o.key for o in options if f"{o.key}.".startswith(f"{key}.")), None):
                remedy = f"Set `vary.{varied}` to a list instead."
                raise NNClassError(
                    f"`{varied}` is varied, so it cannot be set.", remedy, f"--set {key}"
                )
            own.override(key, value, f"--set {key}")
        if has_frame and isinstance(dataset := own.tree.get("dataset"), dict):
            dataset.setdefault("kind", "table")
            dataset.pop("path", None)
        valid = _validate(Config, own, folder)
        _check_source(valid.dataset, has_frame, own.where(("dataset",)))
        limits.enforce(
            valid.fits * count, limits.FITS, "fits", "Use fewer variants.", document.source
        )
        return Experiment(name, valid, _sweep_points(valid, own, folder), own, variant)

    chosen = combinations(document) if "vary" in document.tree else {}
    if not (count := len(chosen)):
        return experiment("", ())
    labels = {variant: [option.label for option in options] for variant, options in chosen.items()}
    experiments = [experiment(variant, options) for variant, options in chosen.items()]
    return Variants(name, list(map(str, document.tree["vary"])), labels, experiments)


def _check_source(dataset: DatasetSpec, has_frame: bool, where: str) -> None:
    if has_frame and dataset.kind == "simulated":
        problem = "a simulated dataset makes its own rows, so it has no use for `data=`."
        raise NNClassError(problem, "Use `kind: table`.", where)
    if not has_frame and dataset.kind == "table" and not dataset.path:
        remedy = "Add it. In Python, `data=` takes a DataFrame instead."
        raise NNClassError("dataset needs the key `path`.", remedy, where)


def _split_pair(pair: str) -> tuple[str, Any]:
    key, equals, text = pair.partition("=")
    if not equals:
        raise NNClassError("expected KEY=VALUE.", "For example: model.l2=0.001", f"--set {pair}")
    unset = text.strip() in ("", "null", "~")
    return key.strip(), None if unset else parse(text, f"--set {key}").tree


def _validate[Valid: Section](schema: type[Valid], document: Document, folder: Path) -> Valid:
    try:
        return schema.model_validate(document.tree, context={"folder": folder})
    except ValidationError as error:
        raise explain(error, document) from None


def _sweep_points(config: Config, document: Document, folder: Path) -> list[SweepPoint]:
    if not (sweep := config.sweep):
        return []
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
            variant.override(key, value, document.where(("sweep", key)))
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
    section = parse(rule, where).tree if isinstance(rule, str) else rule
    return _validate(DecisionOnly, Document(where, {"decision": section}), Path()).decision


def recipe_from(tree: dict[str, Any], where: str) -> Recipe:
    """From a config's `seed`, `scaling` and `model` alone."""
    valid = _validate(TrainingOnly, Document(where, tree), Path())
    return Recipe(valid.model, valid.scaling, valid.seed, None, where)
