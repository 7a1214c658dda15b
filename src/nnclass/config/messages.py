"""Turns a schema violation into a message with its line and remedy."""

from typing import Any, TypeAliasType, get_args

from pydantic import ValidationError

from nnclass.config.base import Section
from nnclass.config.schema import Config
from nnclass.config.yaml_tree import Document, Location
from nnclass.errors import NNClassError, quoted, suggestion


def explain(failure: ValidationError, document: Document) -> NNClassError:
    # A misspelt key also shows as a missing one, and the misspelling is the cause.
    error: Any = min(
        failure.errors(), key=lambda each: (each["type"] != "extra_forbidden", -len(each["loc"]))
    )
    location = _follow(document.tree, error["loc"])
    where, kind, context = document.where(location), error["type"], error.get("ctx", {})
    key = ".".join(map(str, location)) or "the config"
    if kind == "extra_forbidden":
        # These two are used up before the schema sees a config.
        keys = _valid_keys(error["loc"]) + (["extends", "vary"] if len(location) == 1 else [])
        remedy = suggestion(str(location[-1]), keys)
        return NNClassError(f"unknown key {quoted(key)}.", remedy, where)
    if kind == "missing":
        return NNClassError(f"{key} needs the key `{error['loc'][-1]}`.", "Add it.", where)
    if kind == "union_tag_not_found":
        kinds = (
            "simulated, cirrhosis or table"
            if key == "dataset"
            else "logistic, network, trees or auto"
        )
        return NNClassError(f"{key} needs the key `kind`.", f"Add one, such as {kinds}.", where)
    if kind == "union_tag_invalid":
        remedy = suggestion(context["tag"], context["expected_tags"].replace("'", "").split(", "))
        where = document.where((*location, "kind"))
        return NNClassError(f"unknown kind {quoted(context['tag'])} in {key}.", remedy, where)
    if kind == "value_error":
        return NNClassError(f"in {key}, {context['error']}", "", where)
    remedy = error["msg"].replace("Input should", "It must").split(", unable")[0] + "."
    if kind in ("model_type", "model_attributes_type", "dict_type"):
        remedy = "It must hold `key: value` pairs, such as {kind: ...}."
    return NNClassError(f"{key} cannot be {quoted(error['input'])}.", remedy, where)


def _follow(tree: Any, path: Location) -> Location:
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
        elif step in (keys := _keys(sections[0])):
            sections = _sections_in(keys[step])
    return [str(key) for key in _keys(sections[0])]


def _keys(section: type[Section]) -> dict[str | int, Any]:
    section.model_rebuild()
    return {field.alias or key: field.annotation for key, field in section.model_fields.items()}


def _sections_in(annotation: Any) -> list[type[Section]]:
    if isinstance(annotation, TypeAliasType):
        return _sections_in(annotation.__value__)
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return [annotation]
    return [section for inner in get_args(annotation) for section in _sections_in(inner)]
