"""The combinations that `vary` asks for, and the name of each."""

import hashlib
import math
import re
from dataclasses import dataclass
from itertools import product
from pathlib import PurePath
from typing import Any

from nnclass import limits
from nnclass.config.clashes import refuse_replaced_keys
from nnclass.config.datasets import PATH_KEYS
from nnclass.config.keys import locate
from nnclass.config.yaml_tree import Document, flow_text
from nnclass.errors import NNClassError, quoted

_PLAIN_NAME = re.compile(r"\w([\w .=+,-]{0,98}[\w+-])?")
_LONGEST_VALUE = 40


@dataclass(frozen=True)
class Option:
    key: str
    value: Any
    label: str  # For people.
    name: str  # For a folder.


def combinations(document: Document) -> dict[str, tuple[Option, ...]]:
    """By the variant's name. The first is the baseline of the rest."""
    grid = document.tree["vary"]
    where = document.where(("vary",))
    if not isinstance(grid, dict) or not grid:
        remedy = "For example: vary: {model.step_size: [0.1, 1]}"
        raise NNClassError("`vary` needs a key and its values.", remedy, where)
    tails = [_last_step(document, key) for key in grid]
    options = [
        _options(str(key), values, tail if tails.count(tail) == 1 else key, document)
        for (key, values), tail in zip(grid.items(), tails, strict=True)
    ]
    limits.enforce(
        math.prod(map(len, options)), limits.VARIANTS, "variants", "Shorten the lists.", where
    )
    refuse_replaced_keys(document, "vary")
    found: dict[str, tuple[Option, ...]] = {}
    taken = set()
    for chosen in product(*options):
        name = ",".join(option.name for option in chosen)
        name = name if len(name) <= 120 else f"{name[:110]}-{_digest(name)}"
        if name.casefold() in taken:  # Some file systems ignore case.
            remedy = "Give each value once, or name them: {NAME: VALUE, ...}."
            raise NNClassError(f"two variants would be called {quoted(name)}.", remedy, where)
        taken.add(name.casefold())
        found[name] = chosen
    return found


def _last_step(document: Document, key: str) -> str:
    """Such as `l2`, or a column's whole name."""
    return str(locate(document.tree, key.removeprefix("sweep."))[-1])


def _options(key: str, values: Any, short_key: str, document: Document) -> list[Option]:
    where = document.where(("vary", key))
    if key.partition(".")[0] in ("vary", "extends"):
        raise NNClassError(f"`{key}` cannot be varied.", "Write a config for each.", where)
    if not isinstance(values, list | tuple | dict) or not values:
        remedy = "Give a list such as [0.1, 1], or names and values such as {slow: 0.1, fast: 1}."
        raise NNClassError(f"`{key}` needs values to vary over.", remedy, where)
    if not isinstance(values, dict):
        shown = [
            PurePath(each).name if key in PATH_KEYS and isinstance(each, str) else each
            for each in values
        ]
        shown = shown if len(set(map(str, shown))) == len(shown) else list(values)
        return [
            Option(key, value, flow_text(label), f"{_slug(short_key)}={_slug(label)}")
            for value, label in zip(values, shown, strict=True)
        ]
    for name in map(str, values):
        if not _PLAIN_NAME.fullmatch(name) or name.lower().endswith(
            (".html", ".json", ".png", ".svg", ".pdf")
        ):
            remedy = "A name becomes a folder, so use letters, digits, spaces and dashes."
            raise NNClassError(f"{quoted(name)} cannot name a variant.", remedy, where)
    return [Option(key, value, str(name), str(name)) for name, value in values.items()]


def _slug(value: Any) -> str:
    text = re.sub(r"[^\w.+-]+", "-", flow_text(value).replace("kind: ", "")).strip("-.") or "none"
    text = f"-{text}" if str(value).startswith("-") else text
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}-{_digest(text)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]
