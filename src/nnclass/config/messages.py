"""The errors for keys and values that the schema refuses, each with its line and remedy."""

from typing import Any, TypeAliasType, get_args

from pydantic import ValidationError

from nnclass.config.base import Section
from nnclass.config.keys import GRIDS, Location, dotted, holds_names
from nnclass.config.models import FEWEST_KNOTS, MOST_KNOTS
from nnclass.config.schema import Config
from nnclass.config.yaml_tree import Document, flow_text
from nnclass.errors import NNClassError, quoted, suggestion

_WANTED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "a single name",
    "string_too_short": "a column's name",
    "path_type": "the path of one file",
    "list_type": "a list, in square brackets",
}


def explain(failure: ValidationError, document: Document) -> NNClassError:
    """One error, in a config's words, for the most telling of pydantic's complaints."""
    error: Any = min(failure.errors(), key=_precedence)
    location = _location_in(document.tree, error["loc"])
    where = document.where(location)
    kind = error["type"]
    context = error.get("ctx", {})
    key = dotted(location) or "the config"
    if kind == "extra_forbidden":
        keys = _valid_keys(error["loc"])
        if len(location) == 1:
            keys += ["extends", "vary"]  # These are used up before the schema sees a config.
        remedy = suggestion(str(location[-1]), keys)
        return NNClassError(f"unknown key {quoted(key)}.", remedy, where)
    if kind == "missing":
        return NNClassError(f"{key} needs the key `{error['loc'][-1]}`.", "Add it.", where)
    if kind == "union_tag_not_found":
        if key == "dataset":
            kinds = "simulated, cirrhosis or table"
        else:
            kinds = "logistic, network, trees or auto"
        return NNClassError(f"{key} needs the key `kind`.", f"Add one, such as {kinds}.", where)
    if kind == "union_tag_invalid":
        remedy = suggestion(context["tag"], context["expected_tags"].replace("'", "").split(", "))
        where = document.where((*location, "kind"))
        return NNClassError(f"unknown kind {quoted(context['tag'])} in {key}.", remedy, where)
    if kind == "value_error":
        return NNClassError(f"in {key}, {context['error']}", "", where)
    given = quoted(flow_text(error["input"]))
    return NNClassError(f"{key} cannot be {given}.", _what_is_wanted(error, location), where)


def refuse_unknown_removal(location: Location, where: str) -> None:
    """Raise if a key that is being removed is misspelt, since it will never reach the schema."""
    known = [*_every_key(), *GRIDS, "extends"]
    for depth, step in enumerate(location):
        parent = location[:depth]
        is_in_grid = len(parent) == 1 and parent[0] in GRIDS
        if is_in_grid or holds_names(parent):
            return
        if not str(step).isdecimal() and step not in known:
            problem = f"unknown key {quoted(dotted(location))}."
            raise NNClassError(problem, suggestion(str(step), known), where)


def _precedence(error: Any) -> tuple[bool, int]:
    """Sort unknown keys first, since a misspelt key also shows as missing, and then the deepest."""
    return error["type"] != "extra_forbidden", -len(error["loc"])


def _what_is_wanted(error: Any, location: Location) -> str:
    """The remedy for a wrong value, in a config's words where pydantic would use Python's."""
    kind = error["type"]
    context = error.get("ctx", {})
    if "count" in error["loc"][-1:] and "splines" in location:
        return f"A spline has from {FEWEST_KNOTS} to {MOST_KNOTS} knots."
    if kind in ("model_type", "model_attributes_type", "dict_type"):
        if holds_names(location):
            name = "LABEL" if location[0] == "decision" else "COLUMN"
            return f"It must be a mapping: {{{name}: ...}}."
        example = ", such as {kind: ...}" if kind == "model_attributes_type" else ""
        return f"It must hold `key: value` pairs{example}."
    if kind == "less_than_equal":
        return f"It must be at most {context['le']:,.10g}."
    if kind == "too_short":
        return f"It must list at least {context['min_length']}."
    if kind == "too_long":
        return f"It must list at most {context['max_length']:,}."
    if kind in _WANTED:
        return f"It must be {_WANTED[kind]}."
    requirement, _, _ = str(error["msg"]).partition(", unable")
    return requirement.replace("Input should", "It must") + "."


def _every_key() -> list[str]:
    """The keys of all sections."""
    keys: dict[str, None] = {}
    sections: list[type[Section]] = [Config]
    for section in sections:  # It grows as sections are found.
        for key, annotation in _keys(section).items():
            keys[str(key)] = None
            sections += [each for each in _sections_in(annotation) if each not in sections]
    return list(keys)


def _location_in(tree: Any, path: Location) -> Location:
    """The path's steps that are in the document.

    pydantic adds a step for each choice between alternatives.
    """
    location = []
    for step in path:
        in_list = isinstance(tree, list) and isinstance(step, int)
        if in_list or (isinstance(tree, dict) and step in tree):
            location.append(step)
            tree = tree[step]
    return tuple(location)


def _valid_keys(path: Location) -> list[str]:
    """The keys of the section that holds the last step of pydantic's path."""
    sections: list[type[Section]] = [Config]
    for step in path[:-1]:
        if len(sections) > 1 and isinstance(step, str):  # The `kind` that chose between them.
            sections = [each for each in sections if step in get_args(_keys(each)["kind"])]
            continue
        keys = _keys(sections[0])
        if step in keys:
            sections = _sections_in(keys[step])
    return [str(key) for key in _keys(sections[0])]


def _keys(section: type[Section]) -> dict[str | int, Any]:
    """Each key of a section, as a config spells it, with its type."""
    section.model_rebuild()
    return {field.alias or key: field.annotation for key, field in section.model_fields.items()}


def _sections_in(annotation: Any) -> list[type[Section]]:
    """The sections that a value of this type can be or hold."""
    if isinstance(annotation, TypeAliasType):
        return _sections_in(annotation.__value__)
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return [annotation]
    return [section for inner in get_args(annotation) for section in _sections_in(inner)]
