"""Refusing a setting that another would replace unseen, and the removal of a misspelt key."""

from collections.abc import Iterable, Sequence
from typing import Any

from nnclass.config.keys import (
    GRIDS,
    SWEEP_OPTIONS,
    Location,
    dotted,
    holds,
    holds_names,
    is_within,
    locate,
    value_at,
)
from nnclass.config.messages import every_key
from nnclass.config.yaml_tree import Document, flow_text
from nnclass.errors import NNClassError, quoted, suggestion

_VERBS = {"vary": "varied", "sweep": "swept"}


def grid_keys(tree: dict[str, Any], section: str) -> dict[str, Location]:
    """Each key that `vary` or `sweep` gives values to, with its place in the config."""
    grid = tree.get(section)
    if not isinstance(grid, dict):
        return {}
    return {key: locate(tree, key) for key in grid if key not in SWEEP_OPTIONS}


def refuse_replaced_keys(document: Document, section: str) -> None:
    """Within `vary` or `sweep`, a section must come before the keys inside it."""
    earlier: dict[str, Location] = {}
    for key, location in grid_keys(document.tree, section).items():
        for inner, inner_location in earlier.items():
            if is_within(inner_location, location):
                where = document.where((section,))
                raise NNClassError(
                    f"`{key}` would replace `{inner}`.", f"Put `{key}` first.", where
                )
        earlier[key] = location


def refuse_inherited_grids(base: Document, child: Document) -> None:
    """The child may not set a key to which its parent's `vary` or `sweep` goes on giving values."""
    for section in GRIDS:
        if holds(child.tree, (section,)) and child.tree[section] is None:
            continue
        for key, location in grid_keys(base.tree, section).items():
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
    for varied, varied_location in grid_keys(document.tree, "vary").items():
        if is_within(varied_location, location):
            problem = f"`{varied}` is varied, so it cannot be set."
        elif is_within(location, varied_location) and _differ(
            document.tree["vary"][varied], location[len(varied_location) :]
        ):
            problem = f"the variants of `{varied}` differ in `{key}`, so it cannot be set."
        else:
            continue
        remedy = f"Set `vary.{varied}` to a list instead, or to nothing to stop varying it."
        raise NNClassError(problem, remedy, f"--set {key}")


def _differ(options: Any, inner: Location) -> bool:
    values: Iterable[Any] = options.values() if isinstance(options, dict) else options
    return len({flow_text(value_at(value, inner)) for value in values}) > 1


def refuse_setting_swept(tree: dict[str, Any], key: str, value: Any, where: str) -> None:
    """Neither `vary` nor `--set` may give a value that each sweep point would replace."""
    location = locate(tree, key, value)
    for swept, swept_location in grid_keys(tree, "sweep").items():
        if is_within(location, swept_location) or (
            is_within(swept_location, location) and holds(value, swept_location[len(location) :])
        ):
            raise NNClassError(
                f"`{swept}` is swept, which would replace what is given here.",
                f"Give it in one place. `--set sweep.{swept}=` takes it out of the sweep.",
                where,
            )


def refuse_unknown_removal(location: Location, where: str) -> None:
    """An empty value never reaches the schema, so its key is checked here."""
    known = [*every_key(), *GRIDS, "extends"]
    for depth, step in enumerate(location):
        if holds_names(location[:depth]) or location[:depth] in [(grid,) for grid in GRIDS]:
            return
        if not str(step).isdecimal() and step not in known:
            problem = f"unknown key {quoted(dotted(location))}."
            raise NNClassError(problem, suggestion(str(step), known), where)


def refuse_absent_name(tree: dict[str, Any], location: Sequence[str | int], where: str) -> None:
    """`--set` may not remove a column or a varied key that is not among those listed."""
    *parents, name = location
    holder = tuple(parents)
    listed = value_at(tree, holder)
    has_own_keys = holds_names(holder) or dotted(holder) in GRIDS
    if has_own_keys and listed and not holds(listed, (name,)) and name not in SWEEP_OPTIONS:
        problem = f"`{dotted(holder)}` has no key {quoted(name)} to remove."
        raise NNClassError(problem, f"It is {flow_text(listed)}.", where)
