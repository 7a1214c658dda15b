"""The two grids of a config, `vary` and `sweep`, which each give several values to dotted keys.

This module lists their combinations, and refuses a setting that a grid would replace unseen.
"""

import hashlib
import math
import random
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import PurePath
from typing import Any

from nnclass import limits
from nnclass.config.datasets import PATH_KEYS
from nnclass.config.keys import GRIDS, SWEEP_OPTIONS, Location, holds, is_within, locate, value_at
from nnclass.config.schema import SweepSpec
from nnclass.config.yaml_tree import Document, flow_text
from nnclass.errors import NNClassError, quoted

_PLAIN_NAME = re.compile(r"\w([\w .=+,-]{0,98}[\w+-])?")
_RESULT_SUFFIXES = ".html", ".json", ".png", ".svg", ".pdf"  # Of files beside the variants.
_LONGEST_VALUE = 40  # Characters, within a variant's name.
_LONGEST_NAME = 120
_SHORTENED_NAME = 110  # Before the digest is added.
_VERBS = {"vary": "varied", "sweep": "swept"}


@dataclass(frozen=True)
class Option:
    """One of the values that `vary` gives to a key."""

    key: str
    value: Any
    label: str  # For people.
    name: str  # For a folder.


def variants_of(document: Document) -> dict[str, tuple[Option, ...]]:
    """Each variant's name, with its option for each varied key. The first is the baseline."""
    grid = document.tree["vary"]
    where = document.where(("vary",))
    if not isinstance(grid, dict) or not grid:
        remedy = "For example: vary: {model.step_size: [0.1, 1]}"
        raise NNClassError("`vary` needs a key and its values.", remedy, where)
    short_keys = _short_keys(document, list(grid))
    options = [_options(key, values, short_keys[key], document) for key, values in grid.items()]
    count = math.prod(map(len, options))
    limits.enforce(count, limits.VARIANTS, "variants", "Shorten the lists.", where)
    refuse_replaced_keys(document, "vary")

    variants = {}
    taken = set()
    for combination in product(*options):
        name = _variant_name(combination)
        if name.casefold() in taken:  # Some file systems ignore case.
            remedy = "Give each value once, or name them: {NAME: VALUE, ...}."
            raise NNClassError(f"two variants would be called {quoted(name)}.", remedy, where)
        taken.add(name.casefold())
        variants[name] = combination
    return variants


def _short_keys(document: Document, keys: list[str]) -> dict[str, str]:
    """Each key's last step, such as `l2`, or the whole key where two would end alike."""
    last_steps = [str(locate(document.tree, key.removeprefix("sweep."))[-1]) for key in keys]
    return {
        key: step if last_steps.count(step) == 1 else key
        for key, step in zip(keys, last_steps, strict=True)
    }


def _options(key: str, values: Any, short_key: str, document: Document) -> list[Option]:
    where = document.where(("vary", key))
    if key.split(".")[0] in ("vary", "extends"):
        raise NNClassError(f"`{key}` cannot be varied.", "Write a config for each.", where)
    if not isinstance(values, list | tuple | dict) or not values:
        remedy = "Give a list such as [0.1, 1], or names and values such as {slow: 0.1, fast: 1}."
        raise NNClassError(f"`{key}` needs values to vary over.", remedy, where)
    if isinstance(values, dict):
        return _named_options(key, values, where)
    return [
        Option(key, value, flow_text(shown), f"{_slug(short_key)}={_slug(shown)}")
        for value, shown in zip(values, _shown_values(key, list(values)), strict=True)
    ]


def is_plain_name(name: str) -> bool:
    """Whether a file or a folder beside the variants can be called so."""
    return bool(_PLAIN_NAME.fullmatch(name)) and not name.lower().endswith(_RESULT_SUFFIXES)


def _named_options(key: str, values: dict[Any, Any], where: str) -> list[Option]:
    for name in map(str, values):
        if not is_plain_name(name):
            remedy = "A name becomes a folder, so use letters, digits, spaces and dashes."
            raise NNClassError(f"{quoted(name)} cannot name a variant.", remedy, where)
    return [Option(key, value, str(name), str(name)) for name, value in values.items()]


def _shown_values(key: str, values: list[Any]) -> list[Any]:
    """The values, with paths cut down to their file names if those tell them apart."""
    if key not in PATH_KEYS:
        return values
    names = [PurePath(value).name if isinstance(value, str) else value for value in values]
    are_distinct = len(set(map(str, names))) == len(names)
    return names if are_distinct else values


def _variant_name(combination: tuple[Option, ...]) -> str:
    name = ",".join(option.name for option in combination)
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:_SHORTENED_NAME]}-{_digest(name)}"


def _slug(value: Any) -> str:
    """A value as short text that can be part of a folder's name."""
    text = flow_text(value).replace("kind: ", "")
    text = re.sub(r"[^\w.+-]+", "-", text).strip("-.") or "none"
    if str(value).startswith("-"):  # A minus sign, which has just been stripped.
        text = f"-{text}"
    if len(text) <= _LONGEST_VALUE:
        return text
    return f"{text[:_LONGEST_VALUE]}-{_digest(text)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]


def sweep_settings(sweep: SweepSpec, seed: int) -> list[dict[str, Any]]:
    """The value of each swept key at each point: the whole grid, or a random `sample` of it."""
    if sweep.size == sweep.grid_size:
        return [_grid_point(sweep.grid, number) for number in range(sweep.grid_size)]
    generator = random.Random(seed)
    numbers: set[int] = set()
    while len(numbers) < sweep.size:
        numbers.add(generator.randrange(sweep.grid_size))
    return [_grid_point(sweep.grid, number) for number in sorted(numbers)]


def _grid_point(grid: dict[str, list[Any]], number: int) -> dict[str, Any]:
    """The combination with this number, counting from 0 with the last key changing fastest."""
    indices = {}
    for key, values in reversed(grid.items()):
        number, indices[key] = divmod(number, len(values))
    return {key: values[indices[key]] for key, values in grid.items()}


def refuse_replaced_keys(document: Document, section: str) -> None:
    """Within `vary` or `sweep`, a section must come before the keys inside it."""
    earlier: dict[str, Location] = {}
    for key, location in _grid_keys(document.tree, section).items():
        for inner, inner_location in earlier.items():
            if is_within(inner_location, location):
                problem = f"`{key}` would replace `{inner}`."
                raise NNClassError(problem, f"Put `{key}` first.", document.where((section,)))
        earlier[key] = location


def refuse_inherited_grids(base: Document, child: Document) -> None:
    """The child may not set a key to which its parent's `vary` or `sweep` goes on giving values."""
    for section in GRIDS:
        is_removed = section in child.tree and child.tree[section] is None
        if is_removed:
            continue
        for key, location in _grid_keys(base.tree, section).items():
            if holds(child.tree, location) and not holds(child.tree, (section, key)):
                raise NNClassError(
                    f"`{key}` is {_VERBS[section]} at {base.where((section, key))}, "
                    "which would replace what is given here.",
                    f"To use this value, add `{section}: {{{key}: null}}`.",
                    child.where(location),
                )


def refuse_setting_varied(document: Document, key: str, value: Any) -> None:
    """`--set` may not undo what tells the variants apart."""
    location = locate(document.tree, key, value)
    for varied, varied_location in _grid_keys(document.tree, "vary").items():
        options = document.tree["vary"][varied]
        inner = location[len(varied_location) :]
        if is_within(varied_location, location):
            problem = f"`{varied}` is varied, so it cannot be set."
        elif is_within(location, varied_location) and _differ_at(options, inner):
            problem = f"the variants of `{varied}` differ in `{key}`, so it cannot be set."
        else:
            continue
        remedy = f"Set `vary.{varied}` to a list instead, or to nothing to stop varying it."
        raise NNClassError(problem, remedy, f"--set {key}")


def refuse_setting_swept(tree: dict[str, Any], key: str, value: Any, where: str) -> None:
    """Neither `vary` nor `--set` may give a value that each sweep point would replace."""
    location = locate(tree, key, value)
    for swept, swept_location in _grid_keys(tree, "sweep").items():
        inner = swept_location[len(location) :]
        value_holds_swept = is_within(swept_location, location) and holds(value, inner)
        if is_within(location, swept_location) or value_holds_swept:
            raise NNClassError(
                f"`{swept}` is swept, which would replace what is given here.",
                f"Give it in one place. `--set sweep.{swept}=` takes it out of the sweep.",
                where,
            )


def _grid_keys(tree: dict[str, Any], section: str) -> dict[str, Location]:
    """Each key that `vary` or `sweep` gives values to, with its place in the config."""
    grid = tree.get(section)
    if not isinstance(grid, dict):
        return {}
    return {key: locate(tree, key) for key in grid if key not in SWEEP_OPTIONS}


def _differ_at(options: Any, inner: Location) -> bool:
    """Whether the options of a varied key differ at this place within them."""
    values: Iterable[Any] = options.values() if isinstance(options, dict) else options
    return len({flow_text(value_at(value, inner)) for value in values}) > 1
