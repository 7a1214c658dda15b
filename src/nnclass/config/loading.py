"""From a YAML file, overrides and sweep points to validated configs."""

import copy
import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from nnclass import limits
from nnclass.config.messages import explain
from nnclass.config.schema import Config, DecisionSpec
from nnclass.config.yaml_tree import Document, Location, assign, parse
from nnclass.errors import NNClassError

Overrides = Sequence[str] | Mapping[str, Any]


@dataclass(frozen=True)
class SweepPoint:
    settings: dict[str, Any]
    config: Config


@dataclass(frozen=True)
class Experiment:
    """A named config, which remembers where each of its keys was written."""

    name: str
    config: Config
    points: list[SweepPoint]
    document: Document

    def where(self, *location: str | int) -> str:
        return self.document.where(location) if location else self.document.source


def open_experiment(
    config: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Overrides = (),
    name: str | None = None,
) -> Experiment:
    if isinstance(config, Mapping):
        return experiment_from(config, name or "run", overrides)
    path = Path(config)
    try:
        size = path.stat().st_size
        limits.enforce(size, limits.CONFIG_BYTES, "bytes of config", "Is this a YAML file?", path)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        remedy = "Give the path of a YAML file. `nnclass init` writes examples."
        raise NNClassError(f"cannot read this config: {error.strerror}.", remedy, path) from None
    except UnicodeError:
        raise NNClassError("this is not UTF-8 text.", "Save it as UTF-8.", path) from None
    return _build(name or path.stem, parse(text, str(path)), overrides, path.resolve().parent)


def experiment_from(tree: Mapping[str, Any], name: str, overrides: Overrides = ()) -> Experiment:
    """From Python data, whose paths are relative to the working folder."""
    return _build(name, Document(name, copy.deepcopy(dict(tree))), overrides, Path.cwd())


def _build(name: str, document: Document, overrides: Overrides, folder: Path) -> Experiment:
    if not isinstance(document.tree, dict):
        remedy = "Start with `dataset: {kind: cirrhosis}`, or run `nnclass init` for examples."
        raise NNClassError("a config is a set of `key: value` lines.", remedy, document.source)
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_split_pair, overrides)
    for key, value in pairs:
        _override(document, key, value, f"--set {key}")
    config = _validate(document, folder)
    return Experiment(name, config, _sweep_points(config, document, folder), document)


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


def _validate(document: Document, folder: Path) -> Config:
    try:
        return Config.model_validate(document.tree, context={"folder": folder})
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
        points.append(SweepPoint(settings, _validate(variant, folder)))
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
    tree = {"dataset": {"kind": "simulated"}, "decision": section}
    return experiment_from(tree, where).config.decision
