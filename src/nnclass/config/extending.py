"""Reading a config file, on top of those that it `extends`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from nnclass import limits
from nnclass.config.base import path_from
from nnclass.config.datasets import PATH_KEYS, SplitSpec
from nnclass.config.grids import refuse_inherited_grids
from nnclass.config.keys import (
    GRIDS,
    SWEEP_OPTIONS,
    Location,
    drop_if_spent,
    holds,
    holds_names,
    locate,
)
from nnclass.config.messages import refuse_unknown_removal
from nnclass.config.yaml_tree import Document, empty_keys, parse, without_empty
from nnclass.errors import NNClassError


def read_config(path: Path, where: str = "") -> Document:
    """Parse one config file. `where` is the `extends` key that names it, if one does."""
    try:
        size = path.stat().st_size
        limits.enforce(size, limits.CONFIG_BYTES, "bytes of config", "Is this a YAML file?", path)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        remedy = "Give the path of a YAML file. `nnclass init` writes examples."
        what = f"{path}, which it extends" if where else "this config"
        problem = f"cannot read {what}: {error.strerror}."
        raise NNClassError(problem, remedy, where or path) from None
    except UnicodeError:
        raise NNClassError("this is not UTF-8 text.", "Save it as UTF-8.", path) from None
    document = parse(text, str(path))
    if not isinstance(document.tree, dict):
        remedy = "Start with `dataset: {kind: cirrhosis}`, or run `nnclass init` for examples."
        raise NNClassError("a config is a set of `key: value` lines.", remedy, path)
    if path.is_file():  # A pipe could not be read again.
        document.files = (path.resolve(),)
    return document


def extended(document: Document, folder: Path, trail: tuple[Path, ...]) -> Document:
    """The document on top of its parents. `trail` holds the files that have led here."""
    base = _parent(document, folder, trail)
    emptied = empty_keys(document.tree)
    for location in emptied:
        _check_removal(location, base, document.where(location))
    refuse_inherited_grids(base, document)
    tree = _merged(base.tree, document.tree, ())
    for location in emptied:
        if holds(base.tree, location):
            drop_if_spent(tree, str(location[0]))
    places = base.places | document.places
    return Document(document.source, tree, places, document.files + base.files)


def _check_removal(location: Location, base: Document, where: str) -> None:
    """Raise unless the empty key at `location` is one that a config can remove."""
    refuse_unknown_removal(location, where)
    is_grid_key = len(location) == 2 and location[0] in GRIDS and location[1] not in SWEEP_OPTIONS
    if is_grid_key and not holds(base.tree, location):
        problem = f"`{location[1]}` has no values to {location[0]} over."
        raise NNClassError(problem, "Give a list such as [0.1, 1], or delete the key.", where)


def _parent(document: Document, folder: Path, trail: tuple[Path, ...]) -> Document:
    """What the document extends, which may be nothing. Its `extends` key is used up."""
    name = document.tree.pop("extends", None)
    if name is None:
        return Document(document.source, {})
    where = document.where(("extends",))
    if not isinstance(name, str | os.PathLike):
        raise NNClassError("`extends` names one file.", "That file can extend another.", where)
    path = path_from(folder, name).resolve()
    if path in trail:
        files = [*trail[trail.index(path) :], path]
        cycle = " extends ".join(file.name for file in files)
        raise NNClassError(f"these configs form a cycle: {cycle}.", "Remove one `extends`.", where)
    limits.enforce(len(trail), limits.EXTENDED_FILES, "extended files", "Shorten the chain.", where)
    shown = Path(os.path.relpath(path)) if path.is_relative_to(Path.cwd()) else path
    base = extended(read_config(shown, where), path.parent, (*trail, path))
    return replace(base, tree=_anchored(base.tree, "", path.parent))


def _anchored(value: Any, key: str, folder: Path) -> Any:
    """The value of a dotted key, with each path in it joined to its own config's folder."""
    if key in PATH_KEYS and isinstance(value, str):
        return str(path_from(folder, value))
    if not isinstance(value, dict):
        return value
    if key == "vary":
        return {name: _anchored_options(options, name, folder) for name, options in value.items()}
    return {
        name: _anchored(item, f"{key}.{name}".lstrip("."), folder) for name, item in value.items()
    }


def _anchored_options(options: Any, key: str, folder: Path) -> Any:
    """`_anchored` for each of the values that `vary` gives to a key."""
    if isinstance(options, dict):
        return {name: _anchored(option, key, folder) for name, option in options.items()}
    if isinstance(options, list):
        return [_anchored(option, key, folder) for option in options]
    return options


def _merged(base: Any, child: Any, location: Location) -> Any:
    """`child` on top of `base`, which are both at this place in their configs."""
    if not (isinstance(base, dict) and isinstance(child, dict)):
        return without_empty(child, location)
    merged = _inherited(base, child, location)
    for key, value in child.items():
        if value is not None:
            merged[key] = _merged(merged.get(key), value, (*location, key))
        elif _names_variants(location) and key not in merged:
            merged[key] = None
        else:
            merged.pop(key, None)
    return merged


def _names_variants(location: Location) -> bool:
    return len(location) == 2 and location[0] == "vary"


def _inherited(base: dict[str, Any], child: dict[str, Any], location: Location) -> dict[str, Any]:
    """The keys of `base`, less those that belong to a choice which `child` makes otherwise."""
    if len(location) > 2 and location[0] == "vary":  # A variant's value is the section it sets.
        _, varied_key, _, *inner = location
        location = (*locate({}, str(varied_key)), *inner)
    if holds_names(location) or _names_variants(location):
        return dict(base)
    given = {key for key, value in child.items() if value is not None}
    changes_kind = "kind" in given and "kind" in base and child["kind"] != base["kind"]
    changes_rule = location == ("decision",) and given and given.isdisjoint(base)
    if changes_kind or changes_rule:
        return {}
    replaced = SplitSpec.keys_replaced_by(given) if location == ("split",) else set()
    return {key: value for key, value in base.items() if key not in replaced}
