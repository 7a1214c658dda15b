"""Checking that each key of `dataset` which names a column can apply to it."""

from collections.abc import Mapping
from itertools import combinations

from nnclass.data.encoders.base import ColumnType, Roles
from nnclass.errors import NNClassError, Problems, listed, quoted
from nnclass.notices import Kind, Notice

# For each key, the columns that it names, as the header spells them.
type NamedColumns = Mapping[str, list[str]]

_FOR_PREDICTORS = "categorical", "levels", "keep", "transform", "dates"
_COMPATIBLE = {"categorical", "levels"}, {"keep", "transform"}
_MAPPINGS = "levels", "transform", "dates", "missing"
_NEVER_PREDICTORS = "target", "id", "dataset.weight"


def refuse_conflicts(named: NamedColumns, special: Mapping[str, str], problems: Problems) -> None:
    """`special` has the column of each key, such as `target`, that makes one no predictor."""
    pairs = [pair for pair in combinations(_FOR_PREDICTORS, 2) if set(pair) not in _COMPATIBLE]
    for first, second in [*pairs, ("predictors", "drop")]:
        both = sorted(set(named[first]) & set(named[second]))
        if both:
            problem = f"`{first}` and `{second}` both name {listed(both)}."
            problems.add(NNClassError(problem, "Remove it from one of them."))
    for key in _MAPPINGS:
        for column in {column for column in named[key] if named[key].count(column) > 1}:
            problems.add(NNClassError(f"`{key}` names {quoted(column)} twice.", "Keep one."))
    for role, column in special.items():
        if role != "target" and column == special.get("target"):
            problem = f"{quoted(column)} cannot be both the `target` and the `{role}`."
            problems.add(NNClassError(problem, f"Give `{role}` another column."))
        if column in named["predictors"]:
            problem = f"{quoted(column)} cannot be both the `{role}` and among the `predictors`."
            problems.add(NNClassError(problem, "Remove it from `predictors`."))
        for key in _refused_keys(role):
            if column in named[key]:
                problem = f"`{key}` names {quoted(column)}, which is the `{role}` and no predictor."
                problems.add(NNClassError(problem, f"Remove it from `{key}`."))
        if role == "id" and column in named["missing"]:
            problem = f"`missing` names the id, {quoted(column)}, which is always copied as it is."
            problems.add(NNClassError(problem, "Remove it from `missing`."))


def _refused_keys(role: str) -> list[str]:
    """A column of the split may be a predictor in another variant, so its settings can stay."""
    return ["levels", "keep", "transform", "dates"] if role in _NEVER_PREDICTORS else ["levels"]


def refuse_unlisted_dates(named: NamedColumns, side_columns: set[str], problems: Problems) -> None:
    """`dates` asks for a column to be used, so `predictors` may not leave it out."""
    accounted_for = {*named["predictors"], *named["drop"], *side_columns}
    unlisted = [column for column in named["dates"] if column not in accounted_for]
    if named["predictors"] and unlisted:
        problem = f"`dates` names {listed(unlisted)}, which `predictors` leaves out."
        problems.add(NNClassError(problem, "Add it to `predictors`, or remove it from `dates`."))


def notices_on_unused(
    named: NamedColumns, predictors: list[str], side_columns: Mapping[str, str]
) -> list[Notice]:
    """For each setting of a column that is no predictor. `side_columns` are by config key."""
    role_of = {column: role for role, column in side_columns.items()}
    notices = []
    for key in (*_FOR_PREDICTORS, "missing"):
        for column in dict.fromkeys(named[key]):
            role = role_of.get(column)
            applies = (key, role) in [("categorical", "target"), ("dates", "split.time")]
            if column in predictors or applies or (key == "missing" and role):
                continue
            kind = Kind.UNUSED_SETTING
            if column in named["drop"]:
                reason = "`drop` leaves out"
            elif role and role != "subgroup":
                reason = f"is the `{role}` and no predictor"
            else:
                reason = "`predictors` leaves out"
                kind = kind if key == "missing" else Kind.NOT_AS_STATED
            text = f"`{key}` has no effect on {quoted(column)}, which {reason}."
            notices.append(Notice.of(kind, text, f"{key}: {column}"))
    return notices


def notices_on_keep(roles: Roles) -> list[Notice]:
    """For each column under `keep` that was read as levels all the same."""
    return [
        Notice.of(
            Kind.NOT_AS_STATED,
            f"`keep` has no effect on {quoted(column)}, which holds text and was read as levels.",
            f"keep: {column}",
        )
        for column, found in roles.types.items()
        if column in roles.keep and isinstance(found, ColumnType) and found.kind == "category"
    ]
