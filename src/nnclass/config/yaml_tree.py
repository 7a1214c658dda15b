"""YAML as plain data whose scalars stay text, with the line of every key.

YAML's own typing makes `yes` a boolean, `010` eight and `1e-3` a string, so the schema converts.
"""

import copy
from dataclasses import dataclass, field
from typing import Any

import yaml

from nnclass import limits
from nnclass.errors import NNClassError, quoted

type Location = tuple[str | int, ...]


@dataclass
class Document:
    source: str
    tree: Any = None
    places: dict[Location, str] = field(default_factory=dict)
    emptied: list[Location] = field(default_factory=list)  # Keys given with no value.

    def copy(self) -> Document:
        return Document(self.source, copy.deepcopy(self.tree), dict(self.places))

    def override(self, key: str, value: Any, where: str) -> None:
        location: Location
        section, _, inner = key.partition(".")
        if section in ("sweep", "vary") and inner:  # Their own keys hold dots.
            location = (section, inner)
            self.tree.setdefault(section, {})[inner] = value
            if value is None:
                del self.tree[section][inner]
        else:
            location = assign(self.tree, key, copy.deepcopy(value))
        kept = self.places.items()
        self.places = {at: line for at, line in kept if at[: len(location)] != location}
        self.places[location] = where

    def where(self, location: Location) -> str:
        while location and location not in self.places:
            location = location[:-1]
        return self.places.get(location, self.source)


def parse(text: str, source: str) -> Document:
    document = Document(source)
    try:
        _check_nesting(text, source)
        node = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise NNClassError(
            f"this is not valid YAML: {getattr(error, 'problem', None) or error}.",
            "Indent with spaces, close each bracket, and quote text that holds : # [ ] or commas.",
            f"{source}:{mark.line + 1}" if mark else source,
        ) from None
    if node is not None:
        document.tree = _Builder(document).build(node, ())
    return document


def _check_nesting(text: str, source: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        limits.enforce(depth, limits.CONFIG_DEPTH, "levels of nesting", "Flatten it.", source)


class _Builder:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._values = 0

    def build(self, node: yaml.Node, location: Location, depth: int = 0) -> Any:
        where, remedy = self._line_of(node), "Use fewer aliases, and none that holds itself."
        self._values += 1
        limits.enforce(self._values, limits.CONFIG_VALUES, "config values", remedy, where)
        limits.enforce(depth, limits.CONFIG_DEPTH, "levels of nesting", remedy, where)
        self._document.places.setdefault(location, where)
        if isinstance(node, yaml.ScalarNode):
            return node.value
        if isinstance(node, yaml.SequenceNode):
            items = enumerate(node.value)
            return [self.build(item, (*location, index), depth + 1) for index, item in items]
        return self._mapping(node, location, depth + 1)

    def _mapping(self, node: yaml.Node, location: Location, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            where = self._line_of(key)
            if not isinstance(key, yaml.ScalarNode):
                raise NNClassError("a key must be plain text.", "Remove its brackets.", where)
            if key.value in own:
                raise NNClassError(f"{quoted(key.value)} is given twice.", "Keep one.", where)
            if key.tag.endswith(":merge") and isinstance(value, yaml.MappingNode):
                merged |= self.build(value, location, depth)
                continue
            self._document.places[(*location, key.value)] = where
            unset = value.tag.endswith(":null")
            self._document.emptied += [(*location, key.value)] * unset
            own[key.value] = None if unset else self.build(value, (*location, key.value), depth)
        return {key: value for key, value in (merged | own).items() if value is not None}

    def _line_of(self, node: yaml.Node) -> str:
        return f"{self._document.source}:{node.start_mark.line + 1}"


def assign(tree: Any, dotted_key: str, value: Any) -> Location:
    """Set, or with None remove, a key such as `model.stages.0.model.l2`."""
    steps: list[str | int] = []
    *parents, last = dotted_key.split(".")
    for name in *parents, last:
        if isinstance(tree, list) and name.isdecimal() and int(name) < len(tree):
            steps.append(int(name))
        elif isinstance(tree, dict):
            steps.append(name)
        else:
            raise NNClassError(
                f"{quoted(dotted_key)} leads nowhere: there is no {quoted(name)} to set.",
                "Join keys with dots and count list items from 0, as in model.stages.0.model.l2.",
            )
        if len(steps) <= len(parents):
            tree = tree.setdefault(name, {}) if isinstance(tree, dict) else tree[steps[-1]]
    tree[steps[-1]] = value
    if value is None:
        del tree[steps[-1]]
    return tuple(steps)


def flow_text(value: Any) -> str:
    """A config value on one line, as a user would type it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {flow_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow_text, value)) + "]"
    return str(value)
