"""Dotted keys, such as `model.stages.0.model.l2`, and the places that they name in a config.

A place is a `Location`: the keys and list indices that lead to it. Nothing here needs the schema.
"""

import re
from typing import Any

from nnclass.errors import NNClassError, quoted

type Location = tuple[str | int, ...]

GRIDS = "vary", "sweep"
SWEEP_OPTIONS = "sample", "folds"  # The keys of `sweep` that are not swept.
SWITCHES = "early_stopping", "embedding"  # Sections that `true` turns on.
TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# The keys of these mappings are the user's columns or classes, which may hold dots.
_BY_NAME = re.compile(
    r"dataset\.(levels|dates|transform|missing)|decision\.(weights|costs)|model(\.\w+)*\.splines"
)
_COSTS = ("decision", "costs")


def dotted(location: Location) -> str:
    """The dotted key that names this place."""
    return ".".join(map(str, location))


def holds_names(location: Location) -> bool:
    """Whether the mapping at this place has the user's names as its keys, and not config keys."""
    return location[:2] == _COSTS or bool(_BY_NAME.fullmatch(dotted(location)))


def is_within(location: Location, section: Location) -> bool:
    """Whether the place is this section, or inside it."""
    return location[: len(section)] == section


def locate(tree: Any, key: str, value: Any = None) -> Location:
    """The place that a dotted key names in `tree`, whether or not anything is there yet.

    `value` is what will be put there. A list is never an item of a column's own list.
    """
    section, _, inner = key.partition(".")
    if section in GRIDS and inner:  # Their own keys are dotted.
        return section, inner
    location: Location = ()
    steps = key.split(".")
    while steps:
        # An empty list of names, such as `missing: []`, can give way to a mapping.
        has_items = isinstance(tree, list) and (len(tree) > 0 or not holds_names(location))
        if has_items and steps[0].isdecimal():
            location += (int(steps.pop(0)),)
        elif holds_names(location):
            return location + _locate_name(tree, steps, location == _COSTS, value)
        else:
            location += (steps.pop(0),)
        tree = value_at(tree, location[-1:])
    return location


def _locate_name(mapping: Any, steps: list[str], is_costs: bool, value: Any) -> Location:
    """The rest of a location, inside a mapping whose keys are the user's names.

    Since a name may hold dots, the steps are one name, unless they lead into its list or costs.
    """
    name = ".".join(steps)
    if not isinstance(mapping, dict):
        mapping = {}
    if name in mapping or isinstance(value, list | dict):
        return (name,)
    if is_costs and len(steps) > 1:
        return _locate_cost(mapping, steps)
    column, _, index = name.rpartition(".")
    items = mapping.get(column)
    if isinstance(items, list) and index.isdecimal() and int(index) < len(items):
        return column, int(index)
    return (name,)


def _locate_cost(costs: dict[str, Any], steps: list[str]) -> Location:
    """Cut the steps into two labels: after the longest known label, or else in the middle."""
    pairs = [(".".join(steps[:cut]), ".".join(steps[cut:])) for cut in range(1, len(steps))]
    for first, second in reversed(pairs):
        if first in costs:
            return first, second
    return pairs[len(pairs) // 2]


def holds(tree: Any, location: Location) -> bool:
    """Whether the place is in the tree, even with an empty value."""
    if not location:
        return True
    step = location[0]
    if isinstance(tree, list):
        is_there = str(step).isdecimal() and int(step) < len(tree)
        return is_there and holds(tree[int(step)], location[1:])
    return isinstance(tree, dict) and step in tree and holds(tree[step], location[1:])


def value_at(tree: Any, location: Location) -> Any:
    """The value at this place, or None if the place is not in the tree."""
    if not holds(tree, location):
        return None
    for step in location:
        tree = tree[int(step) if isinstance(tree, list) else step]
    return tree


def assign(tree: Any, location: Location, value: Any) -> None:
    """Put the value at this place, making the mappings that lead to it."""
    for depth, step in enumerate(location, 1):
        is_item = isinstance(step, int) and step < len(tree)
        if not isinstance(tree, dict) and not is_item:
            raise _leads_nowhere(location, depth - 1, tree)
        if depth == len(location):
            tree[step] = value
            return
        if _gives_way(location[:depth], value_at(tree, (step,)), location[depth]):
            tree[step] = {}
        tree = tree[step]


def remove(tree: Any, location: Location) -> None:
    """Take out what is at this place, if anything. A section goes with its last rule or key."""
    if not holds(tree, location):
        return
    del value_at(tree, location[:-1])[location[-1]]
    if len(location) > 1:
        drop_if_spent(tree, str(location[0]))


def drop_if_spent(tree: dict[str, Any], section: str) -> None:
    """Remove a `decision`, `vary` or `sweep` that removals have left with nothing to say."""
    keys = tree.get(section)
    is_optional = section in ("decision", *GRIDS)
    if is_optional and isinstance(keys, dict) and set(keys) <= set(SWEEP_OPTIONS):
        del tree[section]


def _gives_way(location: Location, value: Any, next_step: str | int) -> bool:
    """Whether a mapping can take this value's place with nothing lost."""
    if value is None:
        return True
    text = str(value).lower()
    if holds_names(location):
        return isinstance(next_step, str) and text in ("[]", "false")
    return location[-1] in SWITCHES and text in TRUTHS


def _leads_nowhere(location: Location, depth: int, value: Any) -> NNClassError:
    holder = dotted(location[:depth])
    problem = f"{quoted(dotted(location))} leads nowhere: "
    if not isinstance(value, list):
        problem += f"`{holder}` is {quoted(value)}, which holds no keys."
        return NNClassError(problem, f"Give the whole of `{holder}`.")
    problem += f"`{holder}` is a list with no item {quoted(location[depth])}."
    return NNClassError(problem, f"Count its items from 0, or give the whole of `{holder}`.")
