"""Turns a schema violation into a message with its line and remedy."""

from typing import Any

from pydantic import ValidationError

from nnclass.config.base import Section
from nnclass.config.yaml_tree import Document, Location
from nnclass.errors import NNClassError, quoted, suggestion


def explain(failure: ValidationError, document: Document) -> NNClassError:
    # A misspelt key also shows as a missing one, and the misspelling is the cause.
    error: Any = min(
        failure.errors(), key=lambda each: (each["type"] != "extra_forbidden", -len(each["loc"]))
    )
    location, parent = _follow(document.tree, error["loc"])
    where, kind, context = document.where(location), error["type"], error.get("ctx", {})
    key = ".".join(map(str, location)) or "the config"
    if kind == "extra_forbidden":
        remedy = suggestion(str(location[-1]), _valid_keys(location, parent))
        return NNClassError(f"unknown key {quoted(key)}.", remedy, where)
    if kind == "missing":
        return NNClassError(f"{key} needs the key `{error['loc'][-1]}`.", "Add it.", where)
    if kind == "union_tag_not_found":
        kinds = "simulated, cirrhosis or table" if key == "dataset" else "logistic, network or auto"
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


def _follow(tree: Any, path: Location) -> tuple[Location, Any]:
    """The path's steps that are in the document, and the last step's parent.

    pydantic adds a step for each choice between alternatives.
    """
    location, parent = [], tree
    for step in path:
        in_list = isinstance(tree, list) and isinstance(step, int)
        if in_list or (isinstance(tree, dict) and step in tree):
            location.append(step)
            parent, tree = tree, tree[step]
    return tuple(location), parent


def _valid_keys(location: Location, parent: dict[str, Any]) -> list[str]:
    holder = next((step for step in reversed(location[:-1]) if isinstance(step, str)), None)
    if holder in ("dataset", "model", "members"):
        name = f"{parent['kind']}spec"
    else:
        name = {None: "config", "stages": "stagespec"}.get(holder, f"{holder}spec".replace("_", ""))
    section = next(each for each in Section.__subclasses__() if each.__name__.lower() == name)
    return [field.alias or key for key, field in section.model_fields.items()]
