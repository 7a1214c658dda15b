"""From a YAML file, overrides and sweep points to validated configs."""

import copy
import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from nnclass import limits
from nnclass.config.base import Section
from nnclass.config.datasets import DatasetSpec
from nnclass.config.messages import explain
from nnclass.config.recipe import Recipe, SweepPlan, SweepPoint
from nnclass.config.schema import Config, DecisionOnly, DecisionSpec, TrainingOnly
from nnclass.config.yaml_tree import Document, Location, assign, parse
from nnclass.errors import NNClassError

Overrides = Sequence[str] | Mapping[str, Any]
Valid = TypeVar("Valid", bound=Section)


@dataclass(frozen=True)
class Experiment:
    """A named config, which remembers where each of its keys was written."""

    name: str
    config: Config
    points: list[SweepPoint]
    document: Document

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


def open_experiment(
    config: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Overrides = (),
    name: str | None = None,
    has_frame: bool = False,
) -> Experiment:
    """A mapping's paths are relative to the working folder. A frame stands in for `path`."""
    if isinstance(config, Mapping):
        document, stem, folder = (
            Document(name or "config", copy.deepcopy(dict(config))),
            "run",
            Path.cwd(),
        )
    else:
        path = Path(config)
        document, stem, folder = _read(path), path.stem, path.resolve().parent
    if not isinstance(document.tree, dict):
        remedy = "Start with `dataset: {kind: cirrhosis}`, or run `nnclass init` for examples."
        raise NNClassError("a config is a set of `key: value` lines.", remedy, document.source)
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_split_pair, overrides)
    for key, value in pairs:
        _override(document, key, value, f"--set {key}")
    if has_frame and isinstance(dataset := document.tree.get("dataset"), dict):
        dataset.setdefault("kind", "table")
        dataset.pop("path", None)
    valid = _validate(Config, document, folder)
    _check_source(valid.dataset, has_frame, document.where(("dataset",)))
    return Experiment(name or stem, valid, _sweep_points(valid, document, folder), document)


def _read(path: Path) -> Document:
    try:
        size = path.stat().st_size
        limits.enforce(size, limits.CONFIG_BYTES, "bytes of config", "Is this a YAML file?", path)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        remedy = "Give the path of a YAML file. `nnclass init` writes examples."
        raise NNClassError(f"cannot read this config: {error.strerror}.", remedy, path) from None
    except UnicodeError:
        raise NNClassError("this is not UTF-8 text.", "Save it as UTF-8.", path) from None
    return parse(text, str(path))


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


def _override(document: Document, key: str, value: Any, where: str) -> None:
    location: Location
    if key.startswith("sweep."):  # A sweep's own keys hold dots.
        location = ("sweep", key.removeprefix("sweep."))
        document.tree.setdefault("sweep", {})[location[1]] = value
    else:
        location = assign(document.tree, key, copy.deepcopy(value))
    kept = document.places.items()
    document.places = {at: line for at, line in kept if at[: len(location)] != location}
    document.places[location] = where


def _validate(schema: type[Valid], document: Document, folder: Path) -> Valid:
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
    base = {key: value for key, value in document.tree.items() if key != "sweep"}
    points = []
    for number in sorted(chosen):
        settings: dict[str, Any] = {}
        for key, values in reversed(sweep.grid.items()):
            number, index = divmod(number, len(values))
            settings = {key: values[index], **settings}
        variant = Document(document.source, copy.deepcopy(base), document.places)
        for key, value in settings.items():
            _override(variant, key, value, document.where(("sweep", key)))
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
