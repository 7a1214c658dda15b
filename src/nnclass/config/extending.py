"""Reading a config file, on top of those that it `extends`."""

import os
from pathlib import Path
from typing import Any

from nnclass import limits
from nnclass.config.datasets import PATH_KEYS, SPLIT_METHODS
from nnclass.config.yaml_tree import Document, Location, parse
from nnclass.errors import NNClassError


def read_config(path: Path, where: str = "") -> Document:
    try:
        size = path.stat().st_size
        limits.enforce(size, limits.CONFIG_BYTES, "bytes of config", "Is this a YAML file?", path)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        remedy = "Give the path of a YAML file. `nnclass init` writes examples."
        what = f"{path}, which it extends" if where else "this config"
        raise NNClassError(
            f"cannot read {what}: {error.strerror}.", remedy, where or path
        ) from None
    except UnicodeError:
        raise NNClassError("this is not UTF-8 text.", "Save it as UTF-8.", path) from None
    document = parse(text, str(path))
    if not isinstance(document.tree, dict):
        remedy = "Start with `dataset: {kind: cirrhosis}`, or run `nnclass init` for examples."
        raise NNClassError("a config is a set of `key: value` lines.", remedy, path)
    return document


def extended(document: Document, folder: Path, trail: tuple[Path, ...]) -> Document:
    """`trail` holds the files that have led here."""
    if (name := document.tree.pop("extends", None)) is None:
        return document
    where = document.where(("extends",))
    if not isinstance(name, str | os.PathLike):
        raise NNClassError("`extends` names one file.", "That file can extend another.", where)
    path = (folder / Path(name).expanduser()).resolve()
    if path in trail:
        cycle = " extends ".join(each.name for each in (*trail[trail.index(path) :], path))
        raise NNClassError(f"these configs form a cycle: {cycle}.", "Remove one `extends`.", where)
    limits.enforce(len(trail), limits.EXTENDED_FILES, "extended files", "Shorten the chain.", where)
    shown = Path(os.path.relpath(path)) if path.is_relative_to(Path.cwd()) else path
    base = extended(read_config(shown, where), path.parent, (*trail, path))
    tree = _merged(_anchored(base.tree, "", path.parent), document.tree, (), document.emptied)
    return Document(document.source, tree, base.places | document.places)


def _anchored(value: Any, key: str, folder: Path) -> Any:
    """With each path made independent of the file that takes it over."""
    if key in PATH_KEYS and isinstance(value, str):
        return str(folder / Path(value).expanduser())
    if key == "vary" and isinstance(value, dict):
        return {inner: _each(options, inner, folder) for inner, options in value.items()}
    if isinstance(value, dict):
        return {
            name: _anchored(item, f"{key}.{name}".lstrip("."), folder)
            for name, item in value.items()
        }
    return value


def _each(options: Any, key: str, folder: Path) -> Any:
    if isinstance(options, dict):
        return {name: _anchored(option, key, folder) for name, option in options.items()}
    return (
        [_anchored(each, key, folder) for each in options] if isinstance(options, list) else options
    )


def _merged(base: Any, own: Any, location: Location, emptied: list[Location]) -> Any:
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    # Keys that belong to one choice go when another is made.
    if own.get("kind", base.get("kind")) != base.get("kind") or (
        location == ("decision",) and not set(own) & set(base)
    ):
        return own
    if location == ("split",) and (chosen := set(own) & set(SPLIT_METHODS)):
        others = {*SPLIT_METHODS, *([] if "folds" in chosen else ["repeats"])}
        others |= set() if chosen & {"folds", "test_fraction", "train_size"} else {"time"}
        base = {key: value for key, value in base.items() if key not in others}
    merged = base | {
        key: _merged(base.get(key), value, (*location, key), emptied) for key, value in own.items()
    }
    return {
        key: value
        for key, value in merged.items()
        if value is not None and (*location, key) not in emptied
    }
